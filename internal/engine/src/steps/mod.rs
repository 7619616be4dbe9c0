//! The steps of a task, one a file. Each reads the state, does its work and records what happened.
//!
//! Steps share nothing but the journal and git, and each is safe to run again after a crash.

mod agents;
mod blame;
mod check_out;
mod checks;
mod commit_message;
mod conclude;
mod configure;
mod execute;
mod pool;
mod publish;
mod release;
mod review;
mod set_up;
mod skeletons;
mod stage;
mod sync;
mod upstream;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use execute::work_order;
use galley_contract::{CommitId, Failure, FailureKind, Phase, Settings, one_line};
use galley_process::ProcessScope;
use galley_vcs::{Repo, Site, Worktree};

use crate::claimed::Claimed;
use crate::history::{Attempt, Event, Hold, Order, Step};
use crate::{ActivityKind, Engine};

/// Why a step did not finish.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Halt {
    /// The task stops with the kind that the step gives its errors.
    #[error("{0}")]
    Error(String),
    #[error("{}", .0.message)]
    Stop(Failure),
    #[error("it has to wait")]
    Wait(Hold),
    /// By a cancellation or a shutdown.
    #[error("it was interrupted")]
    Interrupted,
}

impl From<galley_vcs::Error> for Halt {
    fn from(error: galley_vcs::Error) -> Self {
        if matches!(error, galley_vcs::Error::Stopped) {
            Self::Interrupted
        } else {
            Self::Error(error.to_string())
        }
    }
}

impl From<galley_store::Error> for Halt {
    fn from(error: galley_store::Error) -> Self {
        Self::Error(error.to_string())
    }
}

impl From<crate::Error> for Halt {
    fn from(error: crate::Error) -> Self {
        match error {
            crate::Error::Git(error) => error.into(),
            other => Self::Error(other.to_string()),
        }
    }
}

impl From<Halt> for crate::Error {
    fn from(halt: Halt) -> Self {
        Self::Refused(halt.to_string())
    }
}

type Result<T = (), E = Halt> = std::result::Result<T, E>;

impl Step {
    /// How the task stops if the step meets an error.
    pub fn failure_kind(&self) -> (Phase, FailureKind) {
        match self {
            Self::Configure | Self::CheckOut | Self::Sync => {
                (Phase::Workspace, FailureKind::WorkspaceFailed)
            }
            Self::SetUp | Self::WriteSkeletons => (Phase::Setup, FailureKind::SetupFailed),
            Self::StartAttempt | Self::Execute | Self::SendBack(_) => {
                (Phase::Executor, FailureKind::ExecutorFailed)
            }
            Self::Stage => (Phase::ReviewStaging, FailureKind::ReviewStagingFailed),
            Self::Check | Self::Blame => (Phase::Checks, FailureKind::WorkspaceFailed),
            Self::Review => (Phase::Supervisor, FailureKind::SupervisorFailed),
            Self::Conclude | Self::CommitApproved | Self::Release | Self::Finish => {
                (Phase::Finalize, FailureKind::FinalizeFailed)
            }
            Self::Publish => (Phase::Publish, FailureKind::PublishFailed),
            Self::Stop(failure) => (failure.phase, failure.kind),
        }
    }

    /// Whether a shutdown should come before it, and not wait for it.
    pub fn takes_time(&self) -> bool {
        !matches!(self, Self::SendBack(_) | Self::Stop(_) | Self::Finish)
    }
}

/// A claimed task on its way through its steps.
pub(crate) struct Run<'a> {
    engine: &'a Engine,
    pub task: &'a mut Claimed,
    scope: ProcessScope,
    // Opened on first use. Both are only handles: all that they know is on disk.
    repo: Option<Repo>,
    worktree: Option<Worktree>,
}

impl<'a> Run<'a> {
    pub fn new(engine: &'a Engine, task: &'a mut Claimed, scope: &ProcessScope) -> Self {
        Self {
            engine,
            task,
            scope: scope.clone(),
            repo: None,
            worktree: None,
        }
    }

    pub fn take(&mut self, step: Step) -> Result {
        if self.notice_lost_worktree()? {
            return Ok(());
        }
        match step {
            Step::Configure => self.configure(),
            Step::CheckOut => self.check_out(),
            Step::Sync => self.sync(),
            Step::SetUp => self.set_up(),
            Step::WriteSkeletons => self.write_skeletons(),
            Step::StartAttempt => self.start_attempt(),
            Step::Execute => self.execute(),
            Step::Stage => self.stage(),
            Step::Check => self.check(),
            Step::Blame => self.blame(),
            Step::Review => self.review(),
            Step::Conclude => self.conclude(),
            Step::CommitApproved => self.commit_approved(),
            Step::Publish => self.publish(),
            Step::Release => self.release_finished(self.task.state.forged.open_pull().is_some()),
            Step::Finish => self.record(Event::Finished),
            Step::SendBack(setback) => self.send_back(setback),
            Step::Stop(failure) => Err(Halt::Stop(failure)),
        }
    }

    fn record(&mut self, event: Event) -> Result {
        Ok(self.task.record(event)?)
    }

    fn send_back(&mut self, setback: crate::history::Setback) -> Result {
        self.say(
            ActivityKind::Warning,
            &format!("Not accepted. {}", one_line(&setback.failure.message, 300)),
        );
        self.record(Event::SentBack(setback))
    }

    /// Something that the user and the reviewers should both hear of.
    fn notice(&mut self, notice: String) -> Result {
        if self.attempt()?.notices.contains(&notice) {
            return Ok(());
        }
        self.say(ActivityKind::Warning, &notice);
        self.record(Event::Noticed { notice })
    }

    fn say(&self, kind: ActivityKind, text: &str) {
        self.engine.say(&self.task.id, kind, text);
    }

    fn order(&self) -> Result<Arc<Order>> {
        known(self.task.state.order.clone(), "task")
    }

    fn settings(&self) -> Result<Arc<Settings>> {
        known(self.task.state.settings.clone(), "settings")
    }

    fn base(&self) -> Result<CommitId> {
        known(self.task.state.base.clone(), "base")
    }

    fn attempt(&self) -> Result<&Attempt> {
        known(self.task.state.attempts.last(), "attempt")
    }

    fn attempt_dir(&self) -> Result<PathBuf> {
        Ok(self.task.dir.attempt(self.attempt()?.number))
    }

    fn time_limit(&self) -> Result<Duration> {
        Ok(Duration::from_millis(self.settings()?.limits.timeout_ms))
    }

    fn repo(&mut self) -> Result<Repo> {
        if self.repo.is_none() {
            let folder = &self.order()?.repo;
            if !folder.is_dir() {
                let remedy =
                    "Put it back; or correct `scope.cwd`, under a new `id` if the task has started";
                return Err(Halt::Error(format!(
                    "the repository {} is gone. {remedy}",
                    folder.display()
                )));
            }
            self.repo = Some(Repo::discover(folder, &self.scope)?);
        }
        known(self.repo.clone(), "repository")
    }

    fn site(&self) -> Result<Site> {
        let plan = known(self.task.state.plan.clone(), "worktree")?;
        let private = self.task.dir.path().join("git");
        Ok(Site {
            task: self.task.id.clone(),
            path: plan.path,
            branch: Some(plan.branch),
            private,
        })
    }

    /// `None` if the task has none, or it has been deleted.
    fn open_worktree(&mut self) -> Result<Option<&mut Worktree>> {
        if self.worktree.is_none() && self.task.state.has_worktree {
            self.worktree = Worktree::open(&self.repo()?, self.site()?)?;
        }
        Ok(self.worktree.as_mut())
    }

    fn worktree(&mut self) -> Result<&mut Worktree> {
        known(self.open_worktree()?, "worktree")
    }

    /// The task's folder in its worktree, made if the base lacks it.
    fn cwd(&self) -> Result<PathBuf> {
        let (top, order) = (self.site()?.path, self.order()?);
        let cwd = order
            .folder
            .as_ref()
            .map_or(top.clone(), |folder| top.join(folder.as_path()));
        galley_store::At::at(std::fs::create_dir_all(&cwd), &cwd)?;
        Ok(cwd)
    }
}

/// A step only runs once the events that it needs are there, unless the journal has been edited.
fn known<T>(value: Option<T>, what: &str) -> Result<T> {
    value.ok_or_else(|| {
        Halt::Error(format!(
            "the task's history has no {what}; it may have been edited"
        ))
    })
}
