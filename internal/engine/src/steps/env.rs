//! What a step works with, and the parts of a task's state that it can count on.

use std::time::Duration;

use galley_contract::{ActivityKind, CommitId, Error, Settings, TaskId, one_line, printable};
use galley_store::RunDir;
use galley_task::{AdmittedTask, Attempt, Checkout, Event, Rejection, Staged, Task};
use galley_vcs::{Repo, Worktree};
use galley_work::{CheckoutRole, Job, JobKey, LocalWorker, Outcome, TaskContext, Worker};

use super::Workspace;
use crate::activity::Progress;
use crate::claim::Recorder;
use crate::error::{StepResult, required};
use crate::services::Services;
use crate::{Result, Summary};

/// The surroundings of one step of one task.
pub(crate) struct StepEnv<'a, 'journal> {
    pub id: &'a TaskId,
    pub dir: &'a RunDir,
    pub services: &'a Services,
    pub workspace: &'a mut Workspace,
    /// The step's output.
    pub events: &'a mut Recorder<'journal>,
}

impl<'a> StepEnv<'a, '_> {
    /// Returns once the event is on disk.
    pub fn record(&mut self, event: Event) -> StepResult {
        Ok(self.events.record(event)?)
    }

    pub fn progress(&self) -> Progress<'a> {
        Progress {
            reporter: &self.services.reporter,
            task: Some(self.id),
        }
    }

    pub fn emit(&self, kind: ActivityKind, text: &str) {
        self.progress().emit(kind, text);
    }

    /// Records something about the latest attempt that the user and the reviewers should hear of.
    pub fn notice(&mut self, task: &Task, notice: String) -> StepResult {
        let attempt = task.attempt()?;
        if attempt.notices.contains(&notice) {
            return Ok(());
        }
        self.emit(ActivityKind::Warning, &notice);
        self.record(Event::Noticed {
            attempt: attempt.number,
            notice,
        })
    }

    /// Like [`Self::notice`], for what is about no one attempt.
    pub fn task_notices(
        &mut self,
        task: &Task,
        notices: impl IntoIterator<Item = String>,
    ) -> StepResult {
        let mut known = task.notices.clone();
        for notice in notices {
            let notice = printable(&galley_review::redact(&notice));
            if !known.contains(&notice) {
                self.emit(ActivityKind::Warning, &notice);
                known.push(notice.clone());
                self.record(Event::TaskNoticed { notice })?;
            }
        }
        Ok(())
    }

    /// Ends the step if one of the task's disks is full or has been during it, since a program that
    /// has just failed may have done so for that reason alone.
    pub fn wait_if_disk_is_full(&self, task: &Task) -> Result {
        let summary = Summary::of(self.id, task);
        match self.workspace.disks.shortage(&self.services.root, &summary) {
            Some(full) => Err(Error::transient(full)),
            None => Ok(()),
        }
    }

    pub fn send_back(&mut self, task: &Task, rejection: Rejection) -> StepResult {
        let text = format!(
            "Not accepted. {}",
            one_line(&rejection.failure.message, 300)
        );
        self.emit(ActivityKind::Warning, &text);
        self.record(Event::SentBack {
            attempt: task.attempt()?.number,
            rejection,
        })
    }

    pub fn repo(&mut self, task: &Task) -> Result<Repo> {
        self.workspace.repo(task)
    }

    pub fn worktree(&mut self, task: &Task) -> Result<&mut Worktree> {
        required(
            self.workspace.open_worktree(self.id, self.dir, task)?,
            "worktree",
        )
    }

    /// The key of the task's job called `name`.
    pub fn job_key(&self, task: &Task, name: impl Into<String>) -> JobKey {
        let attempt = task.latest_attempt().map_or(0, |attempt| attempt.number);
        JobKey {
            owner: self.id.clone(),
            attempt,
            name: name.into(),
        }
    }

    /// Runs a job in the task's own worktree.
    pub fn run_job(&mut self, task: &Task, name: &str, job: &Job) -> Result<Outcome> {
        let key = self.job_key(task, name);
        let scope = self.workspace.scope().clone();
        let progress = self.progress();
        let evidence = self.dir.path();
        let config = &self.services.config;
        let worker = LocalWorker::new(self.worktree(task)?, evidence, config, &scope);
        worker
            .with_context(executors_context(task))
            .run(&key, job, &progress)
    }
}

/// What a job in the task's own worktree is told of the task.
pub(super) fn executors_context(task: &Task) -> TaskContext {
    TaskContext {
        first_port: task.first_port(),
        checkout: CheckoutRole::Executor,
    }
}

/// The parts of a task that `next` makes sure of before it picks a step that needs them.
///
/// Each is an error only if the journal has been edited.
pub(super) trait Expected {
    fn admission(&self) -> Result<&AdmittedTask>;
    fn run_settings(&self) -> Result<&Settings>;
    fn base(&self) -> Result<&CommitId>;
    fn planned(&self) -> Result<&Checkout>;
    fn attempt(&self) -> Result<&Attempt>;
    fn submitted(&self) -> Result<&Staged>;
    fn time_limit(&self) -> Result<Duration>;
}

impl Expected for Task {
    fn admission(&self) -> Result<&AdmittedTask> {
        required(self.admitted.as_deref(), "task")
    }

    fn run_settings(&self) -> Result<&Settings> {
        required(self.settings(), "settings")
    }

    fn base(&self) -> Result<&CommitId> {
        required(self.work.base.as_ref(), "base")
    }

    fn planned(&self) -> Result<&Checkout> {
        required(self.checkout.as_ref(), "worktree")
    }

    fn attempt(&self) -> Result<&Attempt> {
        required(self.latest_attempt(), "attempt")
    }

    fn submitted(&self) -> Result<&Staged> {
        required(self.attempt()?.staged(), "submission")
    }

    fn time_limit(&self) -> Result<Duration> {
        Ok(Duration::from_millis(
            self.run_settings()?.limits.timeout_ms,
        ))
    }
}
