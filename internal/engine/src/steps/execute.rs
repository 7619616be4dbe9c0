//! Running the executor's program: for an attempt, and in its other roles.

use galley_contract::{
    ActivityKind, ExecutorAnswer, Failure, FailureKind, OrLog, ParentTask, Phase, Role,
    head_and_tail, one_line, printable, some_of,
};
use galley_review::redact;
use galley_task::{AgentRun, Event, RunResult, Task, work_order};
use galley_work::{AgentCall, EvidenceName, Job, Outcome, Question, Reply};

use super::env::{Expected, StepEnv};
use super::{clean_checkout, remote, watch};
use crate::agents::{RunEnding, settle_run};
use crate::error::{StepResult, wrong_outcome};
use crate::spending;

/// The most of any one text in an executor's answer that is kept.
const MAX_TEXT_BYTES: usize = 100_000;

/// How a run that counts ended.
pub(super) enum Ending {
    Answered(Reply),
    /// The program ended well, but its answer has this fault.
    Unreadable(String),
    Crashed(FailureKind, String),
}

pub(super) fn start_attempt(task: &Task, env: &mut StepEnv) -> StepResult {
    let settings = task.run_settings()?;
    spending::check_task_caps(&settings.limits, task.usage, Phase::Executor)?;
    spending::check_available(env.services, &settings.executor)?;
    watch::start(task, env)?;
    env.record(Event::AttemptStarted)
}

pub(super) fn execute(task: &Task, env: &mut StepEnv) -> StepResult {
    clean_checkout::prepare_during(task, env, |env| run_attempt(task, env))
}

fn run_attempt(task: &Task, env: &mut StepEnv) -> StepResult {
    let settings = task.run_settings()?;
    let attempt = task.attempt()?.number;
    let agent = spending::agent_to_run(env.services, &settings.executor);
    let cli = agent.cli.name();
    env.emit(
        ActivityKind::Step,
        &format!("Attempt {attempt}: the executor ({cli}) is working"),
    );
    let mut request = work_order(env.id, task, task.admission()?, settings);
    request.parents = parents(task, env)?;
    let question = Question::Attempt(Box::new(request));
    let (run, ending) = call_executor(task, env, question, EvidenceName::attempt(attempt))?;
    let result = match &ending {
        Ending::Answered(Reply::Attempt(answer)) => {
            RunResult::Executed(Box::new(without_secrets(answer.clone())))
        }
        Ending::Answered(_) => return Err(wrong_outcome().into()),
        // Its answer is only a claim. The files are the work, and they are judged all the same.
        Ending::Unreadable(_) => RunResult::Executed(Box::default()),
        Ending::Crashed(kind, message) => {
            RunResult::Crashed(Failure::new(Phase::Executor, *kind, redact(message)))
        }
    };
    env.record(Event::AgentRan {
        attempt,
        run,
        result,
    })?;
    if let Ending::Unreadable(fault) = ending {
        let fault = one_line(&fault, 300);
        env.notice(
            task,
            format!("The executor's answer could not be read: {fault}"),
        )?;
    }
    Ok(())
}

fn parents(task: &Task, env: &StepEnv) -> StepResult<Vec<ParentTask>> {
    let mut parents = Vec::new();
    for id in &task.admission()?.spec.depends_on {
        let Some(parent) = env
            .services
            .tasks
            .load(id)
            .or_log("read a dependency")
            .flatten()
        else {
            continue;
        };
        let summary = parent.answers().next().map(|answer| answer.summary.clone());
        parents.push(ParentTask {
            id: id.to_string(),
            goal: parent.goal.clone(),
            summary: summary.unwrap_or_default(),
        });
    }
    Ok(parents)
}

/// Puts a question to the executor's program, within the task's limits on money.
///
/// A run that came to nothing is recorded here. The caller records the other kind, together with
/// what it makes of the answer.
pub(super) fn call_executor(
    task: &Task,
    env: &mut StepEnv,
    question: Question,
    evidence: EvidenceName,
) -> StepResult<(AgentRun, Ending)> {
    let settings = task.run_settings()?;
    let role = question.role();
    let name = AgentRun::name_for(role);
    let mut call = AgentCall {
        agent: settings.executor.clone(),
        question,
        folder: if role == Role::Setup {
            None
        } else {
            task.admission()?.folder.clone()
        },
        evidence,
        permission: settings.permission,
        network: settings.network,
        timeout_ms: settings.limits.timeout_ms,
        forbidden: settings.forbidden_paths.clone(),
        resume: task.executor.sessions.get(&name).cloned(),
        shell: galley_work::ShellSettings::of(settings),
        name,
    };
    let phase = if role == Role::Executor {
        Phase::Executor
    } else {
        Phase::Setup
    };
    // An agent that resumes its conversation remembers this.
    let earlier_work = match &call.question {
        Question::Attempt(request) => request.earlier_work.clone(),
        _ => None,
    };
    let mut usage = task.usage;
    let mut number = task.executor.run_count(&call.name);
    loop {
        spending::check_task_caps(&settings.limits, usage, phase)?;
        spending::check_available(env.services, &settings.executor)?;
        let agent = spending::agent_to_run(env.services, &settings.executor);
        if let Some(paused) = &agent.stands_in_for {
            env.emit(
                ActivityKind::Note,
                &format!("{} stands in for {paused}, which is paused", agent.label()),
            );
        }
        call.resume.take_if(|session| !session.fits(&agent));
        if let Question::Attempt(request) = &mut call.question {
            request.earlier_work = earlier_work.clone().filter(|_| call.resume.is_none());
        }
        number += 1;
        let key = format!("{role}-{number}");
        let run = if remote::is_in_use(task) {
            // The worker caps it, since its own login says whether the run is metered.
            call.agent = agent;
            remote::execute(task, env, &key, &mut call, usage)?
        } else {
            call.agent = spending::capped(&agent, &settings.limits, usage);
            match env.run_job(task, &key, &Job::Execute(Box::new(call.clone())))? {
                Outcome::Executed(run) => *run,
                _ => return Err(wrong_outcome().into()),
            }
        };
        if !run.denied.is_empty() {
            report_denials(task, env, role, &run.denied)?;
        }
        // A run that ended while no Galley watched may be older than the last instruction.
        let is_outdated = run.had_other_prompt
            && role == Role::Executor
            && !task.instructions.unheard().is_empty();
        let (run, mut ending) = settle_run(env.services, &call, &format!("{}/{key}", env.id), run)?;
        if let RunEnding::Crashed(..) = ending
            && let Err(full) = env.wait_if_disk_is_full(task)
        {
            ending = RunEnding::Void(Some(full.into()));
        }
        let error = match ending {
            _ if is_outdated => None,
            RunEnding::Answered(reply) => return Ok((run, Ending::Answered(reply))),
            RunEnding::Unreadable(fault) => return Ok((run, Ending::Unreadable(fault))),
            RunEnding::Crashed(kind, what) => {
                return Ok((run, Ending::Crashed(kind, format!("The {role} {what}"))));
            }
            RunEnding::Void(error) => error,
        };
        usage += run.usage;
        call.resume.clone_from(&run.session);
        let attempt = env.job_key(task, key).attempt;
        env.record(Event::AgentRan {
            attempt,
            run,
            result: RunResult::Void,
        })?;
        if let Some(error) = error {
            return Err(error);
        }
    }
}

fn report_denials(task: &Task, env: &mut StepEnv, role: Role, denied: &[String]) -> StepResult {
    let notice = format!(
        "The {role} was denied {}. To allow a tool, add it to `executor.allow_tools`.",
        some_of(denied, 5)
    );
    match role {
        Role::Executor => env.notice(task, printable(&redact(&notice))),
        _ => env.task_notices(task, [notice]),
    }
}

/// The answer's words end up in commit messages, pull requests and other agents' prompts.
fn without_secrets(mut answer: ExecutorAnswer) -> ExecutorAnswer {
    let mut texts: Vec<&mut String> = vec![&mut answer.summary];
    texts.extend(&mut answer.commit_message);
    texts.extend(&mut answer.verification);
    texts.extend(&mut answer.decisions);
    texts.extend(&mut answer.risks);
    texts.extend(&mut answer.scope_expansions);
    texts.extend(
        answer
            .acceptance_criteria
            .iter_mut()
            .map(|claim| &mut claim.evidence),
    );
    texts.extend(
        answer
            .declined_findings
            .iter_mut()
            .map(|declined| &mut declined.reason),
    );
    for question in &mut answer.questions {
        texts.push(&mut question.text);
        texts.extend(&mut question.options);
    }
    for text in texts {
        *text = head_and_tail(&printable(&redact(text)), MAX_TEXT_BYTES);
    }
    answer
}
