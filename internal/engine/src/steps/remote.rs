//! A task's jobs as requests to workers, and what is done at home with their results.
//!
//! The task's worktree stays here. An executor's tree is written into it as soon as it returns, so
//! that staging, the gates, the commit and a takeover are those of any task.

use std::cell::RefCell;
use std::sync::{Mutex, PoisonError};

use galley_agent::Run;
use galley_contract::{CheckResult, Error, SetupCommand, Usage, WorkersSettings};
use galley_remote::{CheckoutSpec, JobRequest, JobResult, Work};
use galley_task::{Event, JobEvent, RemoteJob, Task};
use galley_vcs::{Start, Worktree};
use galley_work::{
    AgentCall, CheckJob, CheckoutRole, EvidenceName, Job, JobIo, JobKey, Outcome, Question, Reply,
    ShellSettings, StageJob, Worker,
};

use super::env::{Expected, StepEnv};
use super::{clean_checkout, set_up, stage, workspace};
use crate::Result;
use crate::dispatch::{Dispatcher, Returned};
use crate::error::{StepResult, required, wrong_outcome};

/// Records an event, from any thread.
pub(super) type Record<'a> = dyn Fn(Event) -> Result + Sync + 'a;

/// Checks for a worker to run.
pub(super) struct Checks {
    pub start: Start,
    pub checks: Vec<galley_contract::Check>,
    pub logs: EvidenceName,
    pub kind: ChecksKind,
}

/// What checks are run for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ChecksKind {
    /// To judge the submission, or the base before there is one.
    Judge,
    /// The same, in a checkout that an executor may have written in.
    JudgeInWorktree,
    /// To compare the submission with another tree.
    Compare,
    /// To see them fail without the change.
    Prove,
}

/// Whether the task's jobs go to workers.
pub(super) fn is_in_use(task: &Task) -> bool {
    task.settings().is_some_and(|it| it.workers.is_some())
}

/// Has a worker run `commands` on the worktree's files, and gives the one that failed, with its
/// output.
pub(super) fn set_up(
    task: &Task,
    env: &mut StepEnv,
    commands: &[SetupCommand],
) -> StepResult<Option<String>> {
    let start = worktree_start(task, env)?;
    let role = CheckoutRole::Executor;
    let mut request = request(task, env, "set-up", role, start, Work::SetUp)?;
    request.checkout.setup = commands.to_vec();
    match outcome(run(task, env, &request)?.result)? {
        Outcome::SetUp { failure, .. } => Ok(failure),
        _ => Err(wrong_outcome().into()),
    }
}

/// Has a worker run an agent that may write, and brings its files home. `usage` is the task's.
///
/// If an earlier daemon gave the job to a fallback, that becomes the call's agent.
pub(super) fn execute(
    task: &Task,
    env: &mut StepEnv,
    name: &str,
    call: &mut AgentCall,
    usage: Usage,
) -> StepResult<Run<Reply>> {
    let stage = StageJob {
        // The hook runs at home.
        is_finished: false,
        ..stage::job(task, EvidenceName::new("staging"))?
    };
    let work = Work::Execute {
        call: Box::new(call.clone()),
        stage: Box::new(stage),
    };
    let start = worktree_start(task, env)?;
    let mut request = request(task, env, name, CheckoutRole::Executor, start, work)?;
    request.usage = usage;
    if let Question::FindSetup(_) = call.question {
        request.checkout.setup.clear();
    }
    let returned = run(task, env, &request)?;
    bring_home(task, env, &returned)?;
    if let Some(sent) = returned.request.calls().first() {
        call.agent = sent.agent.clone();
    }
    let Outcome::Executed(mut run) = prepared_outcome(returned.result)? else {
        return Err(wrong_outcome().into());
    };
    let question = |it: &JobRequest| serde_json::json!(it.calls().first().map(|it| &it.question));
    run.had_other_prompt = question(&returned.request) != question(&request);
    Ok(*run)
}

/// One result for each check, or else the set-up command that failed, with its output.
pub(super) fn check(
    task: &Task,
    env: &mut StepEnv,
    checks: Checks,
) -> StepResult<Result<Vec<CheckResult>, String>> {
    let wanted = checks.checks.clone();
    let logs = checks.logs.clone();
    let work = Work::Check {
        job: Box::new(CheckJob {
            tree: checks.start.tree.clone(),
            checks: checks.checks,
            folder: clean_checkout::task_folder(task)?,
            shell: ShellSettings::of(task.run_settings()?),
            logs: checks.logs,
        }),
        is_other_tree: matches!(checks.kind, ChecksKind::Compare | ChecksKind::Prove),
        is_quiet: checks.kind == ChecksKind::Prove,
    };
    let role = match checks.kind {
        ChecksKind::JudgeInWorktree => CheckoutRole::Executor,
        _ => CheckoutRole::Checks,
    };
    let request = request(task, env, "checks", role, checks.start, work)?;
    match outcome(run(task, env, &request)?.result)? {
        Outcome::Checked { mut results, .. } if results.len() == wanted.len() => {
            // Which checks have to pass, and which files may be read, is not a worker's to say.
            for (result, check) in results.iter_mut().zip(wanted) {
                result.id = check.id;
                result.required = check.required;
                let log = EvidenceName::new(&result.log);
                let log = if log.as_ref().starts_with(&logs) {
                    &log
                } else {
                    &logs
                };
                result.log = log.as_ref().to_owned();
            }
            Ok(Ok(results))
        }
        Outcome::SetUp {
            failure: Some(failure),
            ..
        } => Ok(Err(failure)),
        _ => Err(wrong_outcome().into()),
    }
}

/// Like [`check`], in a checkout that an executor may have written in.
pub(super) fn check_in_worktree(
    task: &Task,
    env: &mut StepEnv,
    checks: Vec<galley_contract::Check>,
    logs: EvidenceName,
) -> StepResult<Vec<CheckResult>> {
    let checks = Checks {
        start: worktree_start(task, env)?,
        checks,
        logs: logs.clone(),
        kind: ChecksKind::JudgeInWorktree,
    };
    match check(task, env, checks)? {
        Ok(results) => Ok(results),
        Err(failure) => Ok(vec![super::checks::broken_setup(env, &failure, &logs)?]),
    }
}

/// Has a worker run review jobs, for the length of `work`.
pub(super) fn with_reviewers<T>(
    task: &Task,
    env: &mut StepEnv,
    work: impl FnOnce(&dyn Worker, &Record) -> StepResult<T>,
) -> StepResult<T> {
    let start = worktree_start(task, env)?;
    let template = request(task, env, "", CheckoutRole::Executor, start, Work::SetUp)?;
    let (output, notices) = with_dispatcher(task, env, |dispatcher| {
        let worker = RemoteReviewers {
            workers: workers(task)?,
            dispatcher,
            template,
            notices: RefCell::default(),
        };
        let output = work(&worker, dispatcher.record);
        Ok((output, worker.notices.into_inner()))
    })?;
    env.task_notices(task, notices)?;
    output
}

struct RemoteReviewers<'a> {
    workers: &'a WorkersSettings,
    dispatcher: &'a Dispatcher<'a>,
    /// A request in which only the key and the work are still to be filled in.
    template: JobRequest,
    notices: RefCell<Vec<String>>,
}

impl Worker for RemoteReviewers<'_> {
    fn run(&self, key: &JobKey, job: &Job, io: &dyn JobIo) -> Result<Outcome> {
        let Job::Review(job) = job else {
            return Err(wrong_outcome());
        };
        let request = JobRequest {
            key: key.clone(),
            work: Work::Review(job.clone()),
            ..self.template.clone()
        };
        let mut result = self.dispatcher.run(self.workers, &request, io)?.result;
        self.notices.borrow_mut().append(&mut result.notices);
        prepared_outcome(result)
    }
}

/// Cancels the job that a task still has on a worker, if any, and brings its work home.
///
/// A failure is only reported. The worktree is still to be saved, and a requeue finds the job.
pub(super) fn recall(task: &Task, env: &mut StepEnv) {
    if let Err(error) = try_to_recall(task, env) {
        let text = format!(
            "The task's job could not be brought home: {}",
            error.into_error()
        );
        env.emit(galley_contract::ActivityKind::Warning, &text);
    }
}

fn try_to_recall(task: &Task, env: &mut StepEnv) -> StepResult {
    let state = env.events.remote_state(task);
    if !state.job.as_ref().is_some_and(RemoteJob::is_open) {
        return Ok(());
    }
    match with_dispatcher(task, env, |dispatcher| dispatcher.recall())? {
        Some(returned) if task.has_worktree() => bring_home(task, env, &returned),
        _ => Ok(()),
    }
}

fn run(task: &Task, env: &mut StepEnv, request: &JobRequest) -> StepResult<Returned> {
    let progress = env.progress();
    let returned = with_dispatcher(task, env, |dispatcher| {
        dispatcher.run(workers(task)?, request, &progress)
    })?;
    env.task_notices(task, returned.result.notices.clone())?;
    Ok(returned)
}

fn with_dispatcher<T>(
    task: &Task,
    env: &mut StepEnv,
    work: impl FnOnce(&Dispatcher) -> Result<T>,
) -> Result<T> {
    let scope = env.workspace.scope().clone();
    let repo = env.repo(task)?.with_scope(&scope.unstoppable());
    let state = RefCell::new(env.events.remote_state(task));
    let events = Mutex::new(&mut *env.events);
    let record = |event| {
        let mut events = events.lock().unwrap_or_else(PoisonError::into_inner);
        events.record(event)
    };
    work(&Dispatcher {
        services: env.services,
        id: env.id,
        dir: env.dir,
        repo,
        scope,
        shutdown: env.workspace.shutdown.as_deref(),
        state,
        record: &record,
    })
}

/// Writes the tree that an executor left into the task's worktree. No stop cuts that short.
fn bring_home(task: &Task, env: &mut StepEnv, returned: &Returned) -> StepResult {
    let (Work::Execute { .. }, Some(notes)) = (&returned.request.work, &returned.result.staging)
    else {
        return Ok(());
    };
    let scope = env.workspace.scope().unstoppable();
    let repo = env.repo(task)?.with_scope(&scope);
    env.workspace.worktree = None;
    let worktree = Worktree::open(&repo, workspace::site(env.id, env.dir, task)?)?;
    let mut worktree = required(worktree, "worktree")?;
    if *worktree.tree() != notes.tree {
        worktree.switch(&Start {
            tree: notes.tree.clone(),
            ..workspace::start(task, &repo)?
        })?;
        worktree.saved_ref()?;
    }
    if let Some(paths) = notes.withheld_paths() {
        let notice = format!(
            "An agent's edits to {paths} held what looks like a secret, so they never left the \
             worker."
        );
        env.task_notices(task, [notice])?;
    }
    env.record(Event::Remote(JobEvent::BroughtHome {
        attempt: returned.request.key.attempt,
        notes: Box::new(notes.clone()),
    }))
}

/// The files that are in the task's worktree now, which a person may have edited.
fn worktree_start(task: &Task, env: &mut StepEnv) -> Result<Start> {
    Ok(Start {
        tree: env.worktree(task)?.save()?,
        ..workspace::start(task, &env.repo(task)?)?
    })
}

fn request(
    task: &Task,
    env: &StepEnv,
    name: &str,
    role: CheckoutRole,
    start: Start,
    work: Work,
) -> Result<JobRequest> {
    let idle_timeout = env.services.config.idle_timeout();
    Ok(JobRequest {
        series: String::new(),
        key: env.job_key(task, name),
        settings: galley_contract::Settings {
            workers: None,
            ..task.run_settings()?.clone()
        },
        checkout: CheckoutSpec {
            role,
            base: start.base,
            head: start.head,
            tree: start.tree,
            conflicts: start.conflicts,
            setup: clean_checkout::setup_commands(task)?.to_vec(),
            inputs: set_up::inputs(task, false)?,
        },
        work,
        usage: task.usage,
        idle_timeout_ms: u64::try_from(idle_timeout.as_millis()).unwrap_or(u64::MAX),
    })
}

fn workers(task: &Task) -> Result<&WorkersSettings> {
    required(task.run_settings()?.workers.as_ref(), "workers")
}

fn outcome(result: JobResult) -> Result<Outcome> {
    let place = format!("on the worker {}", result.worker);
    result
        .outcome
        .map_err(|fault| Error::from(fault).context(place))
}

/// Like [`outcome`], for work to which a failed set-up is an error.
fn prepared_outcome(result: JobResult) -> Result<Outcome> {
    let place = format!("on the worker {}", result.worker);
    match outcome(result)? {
        Outcome::SetUp {
            failure: Some(failure),
            ..
        } => Err(Error::needs_user(failure).context(place)),
        outcome => Ok(outcome),
    }
}
