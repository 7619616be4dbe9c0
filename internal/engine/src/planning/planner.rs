//! Asking the planner, in a scratch checkout and within the limits on money.

use std::path::PathBuf;

use galley_contract::{
    ActivityKind, CommitId, Error, Permission, PlanAnswer, PlanRequest, Session, Settings, TaskId,
    Usage, digest,
};
use galley_process::ProcessScope;
use galley_task::WaitReason;
use galley_vcs::{Repo, Start, Worktree};
use galley_work::{
    AgentCall, EvidenceName, Job, JobKey, LocalWorker, Outcome, Question, Reply, ShellSettings,
    Worker,
};

use super::MAX_TASKS;
use crate::activity::Progress;
use crate::agents::{RunEnding, settle_run};
use crate::error::{StepError, wrong_outcome};
use crate::intake::ValidatedTask;
use crate::scratch::{self, ScratchDir};
use crate::services::Services;
use crate::{Result, sandboxes, waiting, words};

/// One conversation with the agent that plans.
pub(super) struct Planner<'a> {
    services: &'a Services,
    scope: &'a ProcessScope,
    settings: Settings,
    checkout: Worktree,
    /// It comes after the checkout, which it removes as it is dropped.
    scratch: ScratchDir,
    session: Option<Session>,
    runs: u32,
    pub base: CommitId,
    pub evidence: PathBuf,
    pub usage: Usage,
}

impl<'a> Planner<'a> {
    /// Checks out the base of `trial`, whose executor is to plan.
    pub fn start(
        services: &'a Services,
        repo: &Repo,
        scope: &'a ProcessScope,
        trial: ValidatedTask,
    ) -> Result<Self> {
        let settings = trial.resolved.settings;
        let base = trial.admitted.base.ok_or_else(|| {
            let message = format!("{} has no commits to plan from", repo.root().display());
            Error::conflict(message).hint("Make a first commit there")
        })?;
        galley_agent::check_ready(&settings.executor, &services.config, Permission::ReadOnly)
            .map_err(|missing| Error::needs_user(missing).hint("Or name another with --planner"))?;
        check_daily_cap(services)?;
        let sandboxes = sandboxes::of(&services.root, &settings, Some(repo))?;
        sandboxes::check(sandboxes.as_ref(), progress(services))?;
        let repo = &repo.clone().confined(sandboxes);

        let place = digest(repo.root().as_os_str().as_encoded_bytes());
        let id = TaskId::from_text(&format!("plan-{place:.16}"));
        let scratch = ScratchDir::take(
            services,
            id,
            "another plan for this repository",
            repo,
            scope,
        )?;
        scratch::clear_abandoned(services);
        let start = Start {
            head: base.clone(),
            base: base.clone(),
            tree: repo.objects()?.tree_of(&base)?,
            conflicts: Vec::new(),
        };
        let cli = settings.executor.cli.name();
        let text = format!("The planner ({cli}) is reading commit {}", base.short());
        services.reporter.emit(None, ActivityKind::Step, &text);
        Ok(Self {
            services,
            scope,
            evidence: scratch.new_evidence(true)?,
            checkout: Worktree::create_sparse(repo, scratch.site(), &start, &settings.sparse)?,
            settings,
            scratch,
            session: None,
            runs: 0,
            base,
            usage: Usage::default(),
        })
    }

    /// The first request for `goal`.
    pub fn request(&self, goal: &str) -> PlanRequest {
        let checks = galley_task::baseline_checks(&self.settings).into_iter();
        PlanRequest {
            goal: goal.to_owned(),
            max_tasks: MAX_TASKS,
            checks: checks
                .filter_map(|it| it.commands.first().cloned())
                .collect(),
            commands: self.settings.commands.clone(),
            forbidden_paths: self.settings.forbidden_paths.describe(),
            ..PlanRequest::default()
        }
    }

    /// Its answer, or why that cannot be read.
    pub fn ask(&mut self, request: &PlanRequest) -> Result<Result<PlanAnswer, String>> {
        loop {
            check_daily_cap(self.services)?;
            return match self.run(request)? {
                RunEnding::Answered(Reply::Plan(answer)) => Ok(Ok(answer)),
                RunEnding::Answered(_) => Err(wrong_outcome()),
                RunEnding::Unreadable(fault) => Ok(Err(fault)),
                RunEnding::Crashed(_, what) => {
                    Err(Error::internal(format!("the planner {what}")).hint(self.evidence_hint()))
                }
                // Its conversation is lost, and the request holds all that a new one needs.
                RunEnding::Void(None) => continue,
                RunEnding::Void(Some(StepError::Wait(reason))) => {
                    Err(must_wait(self.services, &reason).unwrap_or_else(|| {
                        Error::transient("the planner is rate limited").hint("Try again soon")
                    }))
                }
                RunEnding::Void(Some(error)) => Err(error.into_error()),
            };
        }
    }

    pub fn evidence_hint(&self) -> String {
        format!("Its output is in {}", words::path(&self.evidence))
    }

    fn run(&mut self, request: &PlanRequest) -> Result<RunEnding> {
        self.runs += 1;
        let name = format!("planner-{}", self.runs);
        let settings = &self.settings;
        let agent = crate::spending::agent_to_run(self.services, &settings.executor);
        let call = AgentCall {
            name: "(planner)".to_owned(),
            agent: agent.clone(),
            question: Question::Plan(Box::new(request.clone())),
            folder: None,
            evidence: EvidenceName::new(&name),
            permission: Permission::ReadOnly,
            network: false,
            timeout_ms: settings.limits.timeout_ms,
            forbidden: settings.forbidden_paths.clone(),
            resume: self.session.take().filter(|session| session.fits(&agent)),
            shell: ShellSettings::of(settings),
        };
        let spend_key = self.evidence.join(&name);
        let key = JobKey {
            owner: self.scratch.id.clone(),
            attempt: self.runs,
            name,
        };
        let progress = progress(self.services);
        let config = &self.services.config;
        let worker = LocalWorker::new(&mut self.checkout, &self.evidence, config, self.scope);
        let job = Job::Execute(Box::new(call.clone()));
        let Outcome::Executed(run) = worker.run(&key, &job, &progress)? else {
            return Err(wrong_outcome());
        };
        for refusal in sandboxes::take_refusals(self.checkout.repo().sandboxes()) {
            progress.emit(ActivityKind::Warning, &refusal);
        }
        let (run, ending) = settle_run(self.services, &call, &spend_key.to_string_lossy(), *run)?;
        self.usage += run.usage;
        self.session = run.session;
        Ok(ending)
    }
}

fn progress(services: &Services) -> Progress<'_> {
    Progress {
        reporter: &services.reporter,
        task: None,
    }
}

/// A paused provider is tried all the same, as the waiting person may just have logged in.
fn check_daily_cap(services: &Services) -> Result {
    must_wait(services, &WaitReason::DailySpend).map_or(Ok(()), Err)
}

fn must_wait(services: &Services, reason: &WaitReason) -> Option<Error> {
    let wait = waiting::explain_reason(services, reason)?;
    Some(Error::transient(format!(
        "the planner has to wait: {}",
        wait.text
    )))
}
