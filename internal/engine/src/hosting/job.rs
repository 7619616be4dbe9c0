//! Running one job on a worker: the checkout, its set-up, the work, and what goes back.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use galley_agent::Run;
use galley_config::{DaemonConfig, Interval};
use galley_contract::{Error, RepoPath, TaskId, TreeId, Usage, head_and_tail};
use galley_process::ProcessScope;
use galley_remote::{
    JobRequest, JobResult, LiveLog, Parcel, Ticket, Work, gather_evidence, write_files,
};
use galley_task::StagingNotes;
use galley_vcs::{ParcelFiles, Repo, Site, Worktree};
use galley_work::{
    AgentCall, CheckoutRole, Job, JobIo, JobKey, LocalWorker, Outcome, Reply, ReviewJob, StageJob,
    TaskContext, Worker,
};

use super::hosted_task::HostedTask;
use crate::activity::Progress;
use crate::checks::{self, CheckoutPlan, CleanCheckout};
use crate::error::wrong_outcome;
use crate::{Result, sandboxes, spending};

/// One job while it runs.
struct HostedJob<'a> {
    task: &'a HostedTask<'a>,
    id: &'a TaskId,
    request: &'a JobRequest,
    repo: Repo,
    config: &'a DaemonConfig,
    scope: &'a ProcessScope,
    log: &'a LiveLog,
    progress: Progress<'a>,
    first_port: u16,
    staging: Option<StagingNotes>,
    notices: Vec<String>,
}

/// Gives the result with its evidence, and the tree that goes back.
pub(super) fn run(
    task: &HostedTask,
    clone: &Repo,
    ticket: &Ticket,
    parcel: Parcel<JobRequest>,
    scope: &ProcessScope,
    log: &Arc<LiveLog>,
) -> (Parcel<JobResult>, TreeId) {
    let request = &parcel.message;
    let mut reporter = task.services.reporter.muted();
    let observer = log.clone();
    reporter.observe(move |_, line| observer.emit(line.kind, &line.text));
    let config = DaemonConfig {
        idle_timeout: Some(Interval(Duration::from_millis(request.idle_timeout_ms))),
        ..DaemonConfig::clone(&task.services.config)
    };
    let mut staging = None;
    let mut notices = Vec::new();
    let outcome = task.confined(clone).and_then(|repo| {
        let (first_port, _ports) = checks::reserve_ports(task.services, &task.series)?;
        let mut job = HostedJob {
            task,
            id: &ticket.id,
            request,
            repo,
            config: &config,
            scope,
            log,
            progress: Progress {
                reporter: &reporter,
                task: None,
            },
            first_port,
            staging: None,
            notices: Vec::new(),
        };
        let outcome = job.run(&parcel.files);
        notices = [job.notices, sandboxes::take_refusals(job.repo.sandboxes())].concat();
        staging = job.staging;
        outcome
    });
    let tree = staging
        .as_ref()
        .map_or(&request.checkout.tree, |it| &it.tree);
    let tree = tree.clone();
    let result = Parcel {
        files: gather_evidence(&task.evidence, &request.outputs()),
        message: JobResult {
            runs: log.runs(),
            lines: log.lines(),
            staging,
            notices,
            ..JobResult::of(String::new(), outcome.map_err(Into::into))
        },
    };
    (result, tree)
}

impl<'a> HostedJob<'a> {
    fn run(&mut self, inputs: &ParcelFiles) -> Result<Outcome> {
        let spec = &self.request.checkout;
        let known_site = self.task.existing_site(spec.role);
        let mut checkout = self.open_checkout()?;
        let is_resumed = self.task.unfinished().as_ref() == Some(self.id)
            && !self.request.calls().is_empty()
            && checkout.worktree().is_ok();
        if !is_resumed {
            // Another job's run must not be taken for this one's.
            for folder in self.request.outputs() {
                galley_vcs::remove_all(&self.task.evidence.join(folder))?;
            }
            write_files(&self.task.evidence, inputs)?;
            if spec.role == CheckoutRole::Executor && self.task.unfinished().is_some() {
                checkout.distrust()?;
                self.task.set_unfinished(None)?;
            }
        }
        if let Some(sandboxes) = self.repo.sandboxes() {
            sandboxes.backend()?;
        }
        let outcome = match &self.request.work {
            Work::SetUp => checkout.prepare(&spec.start()).map(failed_setup),
            Work::Check { .. } => self.check(&mut checkout),
            Work::Execute { .. } | Work::Review(_) => {
                self.run_agents(&mut checkout, known_site.as_ref(), is_resumed)
            }
        };
        self.notices.append(&mut checkout.notices);
        outcome
    }

    fn open_checkout(&self) -> Result<CleanCheckout<'a>> {
        let spec = &self.request.checkout;
        let checkout = CleanCheckout::open(CheckoutPlan {
            repo: self.repo.clone(),
            site: self.task.site(&self.repo, spec.role)?,
            settings: &self.task.settings,
            setup: &spec.setup,
            inputs: Some(spec.inputs.clone()),
            first_port: Some(self.first_port),
            attempt: self.request.key.attempt,
            evidence: &self.task.evidence,
            config: self.config,
            scope: self.scope.clone(),
            progress: self.progress,
        })?;
        Ok(checkout.in_role(spec.role))
    }

    fn check(&self, checkout: &mut CleanCheckout) -> Result<Outcome> {
        let Work::Check {
            job,
            is_other_tree,
            is_quiet,
        } = &self.request.work
        else {
            return Err(wrong_outcome());
        };
        let run = |checkout: &mut CleanCheckout| {
            let task = self.task;
            let _turn = checks::wait_for_turn(
                task.services,
                &self.repo,
                &task.settings,
                self.scope,
                self.progress,
            )?;
            let check = match is_quiet {
                true => CleanCheckout::check_quietly,
                false => CleanCheckout::check,
            };
            check(
                checkout,
                job.checks.clone(),
                job.folder.clone(),
                job.logs.clone(),
            )
        };
        let start = self.request.checkout.start();
        let results = if *is_other_tree {
            checkout.on_other_tree(&start, |checkout, _| run(checkout))?
        } else {
            match checkout.prepare(&start)? {
                Some(failure) => Err(failure),
                None => Ok(run(checkout)?),
            }
        };
        Ok(match results {
            Ok(results) => Outcome::Checked {
                results,
                notices: Vec::new(),
            },
            Err(failure) => failed_setup(Some(failure)),
        })
    }

    fn run_agents(
        &mut self,
        checkout: &mut CleanCheckout,
        known_site: Option<&Site>,
        is_resumed: bool,
    ) -> Result<Outcome> {
        let mut calls = Vec::new();
        for call in self.request.calls() {
            if has_conversation(call, known_site) {
                calls.push(self.own_call(call)?);
            } else {
                self.log.reviewer_finished(call, not_resumed())?;
            }
        }
        if calls.is_empty() {
            return Ok(match self.request.work {
                Work::Review(_) => Outcome::Reviewed { undone: Vec::new() },
                _ => Outcome::Executed(Box::new(not_resumed())),
            });
        }
        if !is_resumed && let Some(failure) = self.prepare_for_agents(checkout)? {
            return Ok(failed_setup(Some(failure)));
        }
        self.task.set_unfinished(Some(self.id))?;
        let worktree = checkout.worktree()?;
        match &self.request.work {
            Work::Review(job) => self.review(
                worktree,
                ReviewJob {
                    calls,
                    ..job.clone()
                },
            ),
            Work::Execute { stage, .. } => self.execute(worktree, calls.remove(0), stage),
            _ => Err(wrong_outcome()),
        }
    }

    /// Gives the set-up command that failed, unless the change may be what broke it. The agents are
    /// then the ones to find that out, and to mend it.
    fn prepare_for_agents(&mut self, checkout: &mut CleanCheckout) -> Result<Option<String>> {
        let spec = &self.request.checkout;
        let Some(failure) = checkout.prepare(&spec.start())? else {
            return Ok(None);
        };
        if self.repo.objects()?.tree_of(&spec.base)? == spec.tree {
            return Ok(Some(failure));
        }
        self.notices.push(format!(
            "An agent had to work without a whole set-up, which fails on the changed files. {}",
            head_and_tail(&failure, 1500)
        ));
        Ok(None)
    }

    /// `call`, for the programs and the logins of this machine.
    fn own_call(&self, call: &AgentCall) -> Result<AgentCall> {
        galley_agent::readiness(&call.agent, self.config, call.permission)?;
        let mut call = call.clone();
        if let Work::Execute { .. } = self.request.work {
            let limits = &self.task.settings.limits;
            call.agent = spending::capped(&call.agent, limits, self.request.usage);
        }
        Ok(call)
    }

    fn review(&self, worktree: &mut Worktree, job: ReviewJob) -> Result<Outcome> {
        // A crash may have come between a reviewer's edit and the look for one.
        let earlier = worktree.tidy()?;
        match self.run_job(worktree, &self.request.key, &Job::Review(job), self.scope)? {
            Outcome::Reviewed { undone } => Ok(Outcome::Reviewed {
                undone: [earlier, undone].concat(),
            }),
            _ => Err(wrong_outcome()),
        }
    }

    /// The files are staged however the run ends, so that its work goes home.
    fn execute(
        &mut self,
        worktree: &mut Worktree,
        call: AgentCall,
        stage: &StageJob,
    ) -> Result<Outcome> {
        let key = &self.request.key;
        let job = Job::Execute(Box::new(call.clone()));
        let outcome = self.run_job(worktree, key, &job, self.scope);
        if let Ok(Outcome::Executed(run)) = &outcome {
            self.log.reviewer_finished(&call, (**run).clone())?;
        }
        self.staging = Some(self.stage(worktree, stage)?);
        outcome
    }

    /// Makes a tree of the files. Each file that holds a secret stays as the job brought it.
    fn stage(&self, worktree: &mut Worktree, job: &StageJob) -> Result<StagingNotes> {
        let job = Job::Stage(Box::new(job.clone()));
        let scope = self.scope.unstoppable();
        let Outcome::Staged(staged) = self.run_job(worktree, &self.request.key, &job, &scope)?
        else {
            return Err(wrong_outcome());
        };
        let mut withheld = staged.inspected.secrets;
        withheld.retain(|hit| !self.task.settings.allow_secrets.covers(&hit.path));
        let paths: Vec<RepoPath> = withheld.iter().map(|hit| hit.path.clone()).collect();
        let tree = if paths.is_empty() {
            staged.tree
        } else {
            worktree.submission_with(&self.request.checkout.tree, &paths)?
        };
        Ok(StagingNotes {
            tree,
            excluded: staged.excluded,
            ignored: staged.ignored,
            unresolved: staged.unresolved,
            withheld,
        })
    }

    fn run_job(
        &self,
        worktree: &mut Worktree,
        key: &JobKey,
        job: &Job,
        scope: &ProcessScope,
    ) -> Result<Outcome, Error> {
        let worker = LocalWorker::new(worktree, &self.task.evidence, self.config, scope);
        let context = TaskContext {
            first_port: Some(self.first_port),
            checkout: CheckoutRole::Executor,
        };
        worker.with_context(context).run(key, job, self.log)
    }
}

fn failed_setup(failure: Option<String>) -> Outcome {
    Outcome::SetUp {
        failure,
        notices: Vec::new(),
    }
}

/// Whether the conversation that `call` goes on with, if any, may have been held at `site`.
///
/// Its prompt leaves out what the agent remembers, so it must not be put to a new conversation.
fn has_conversation(call: &AgentCall, site: Option<&Site>) -> bool {
    call.resume.as_ref().is_none_or(|session| {
        site.is_some_and(|site| Path::new(&session.cwd).starts_with(&site.path))
    })
}

/// A run that has the daemon ask again, in full.
fn not_resumed() -> Run<Reply> {
    let reason = "its conversation was held on another worker".to_owned();
    Run {
        outcome: galley_agent::Outcome::ResumeFailed(reason),
        usage: Usage::default(),
        session: None,
        duration_ms: 0,
        denied: Vec::new(),
        had_other_prompt: false,
    }
}
