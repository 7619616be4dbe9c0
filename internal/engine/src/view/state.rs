//! Where a task stands, as it matters to its owner. Every interface takes it from here.

use galley_contract::{FailureKind, Status, some_of};

use super::{PrView, Summary};

/// A task's status, parted by what its owner has to do about it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TaskState {
    Draft,
    Queued,
    /// It is queued, and cannot start until a person acts.
    Blocked,
    Running,
    Landing,
    /// The process that ran it has died, and no daemon is there to go on.
    Interrupted,
    Question,
    TakenOver,
    Decision,
    Failed,
    Cancelled,
    Accepted,
    /// It is accepted, and was asked to land in vain.
    NotLanded,
    PullRequestOpen,
    /// Its pull request has a conflict or a failing check.
    PullRequestBlocked,
    Merged,
    Closed,
    Archived,
}

impl TaskState {
    /// Whether the task waits for a person. Whoever cancelled one has already decided.
    pub fn needs_person(self) -> bool {
        matches!(
            self,
            Self::Blocked
                | Self::Interrupted
                | Self::Question
                | Self::TakenOver
                | Self::Decision
                | Self::Failed
                | Self::NotLanded
                | Self::PullRequestBlocked
        )
    }
}

impl Summary {
    pub fn state(&self) -> TaskState {
        let is_held = self.landing.as_ref().is_some_and(|it| it.reason.is_some());
        let is_blocked = self.pr.as_ref().is_some_and(|pr| pr.obstacles().is_some());
        match (self.status, self.failure_kind()) {
            (Status::Draft, _) => TaskState::Draft,
            (Status::Queued, _) if self.stuck.is_some() && self.is_landing() => {
                TaskState::Interrupted
            }
            (Status::Queued, _) if self.stuck.is_some() => TaskState::Blocked,
            (Status::Queued, _) => TaskState::Queued,
            (Status::Running, _) if self.stuck.is_some() => TaskState::Interrupted,
            (Status::Running, _) if self.is_landing() => TaskState::Landing,
            (Status::Running, _) => TaskState::Running,
            (Status::NeedsSupervisorReview, Some(FailureKind::Question)) => TaskState::Question,
            (Status::NeedsSupervisorReview, Some(FailureKind::Taken)) => TaskState::TakenOver,
            (Status::NeedsSupervisorReview, _) => TaskState::Decision,
            (Status::Failed, Some(FailureKind::Cancelled)) => TaskState::Cancelled,
            (Status::Failed, _) => TaskState::Failed,
            (Status::Accepted, _) if is_held => TaskState::NotLanded,
            (Status::Accepted, _) => TaskState::Accepted,
            (Status::PrOpened, _) if is_blocked => TaskState::PullRequestBlocked,
            (Status::PrOpened, _) => TaskState::PullRequestOpen,
            (Status::Merged, _) => TaskState::Merged,
            (Status::Closed, _) => TaskState::Closed,
            (Status::Archived, _) => TaskState::Archived,
        }
    }

    /// Why it waits, or why it stopped.
    pub fn reason(&self) -> Option<String> {
        match self.status {
            _ if self.stuck.is_some() => self.stuck.clone(),
            Status::Queued | Status::Running => {
                self.waiting.as_ref().map(|why| format!("Waiting: {why}"))
            }
            Status::Failed | Status::NeedsSupervisorReview => {
                self.error.as_ref().map(|error| error.message.clone())
            }
            Status::Accepted => self.why_not_landed(),
            Status::PrOpened => self.pr.as_ref()?.obstacles(),
            _ => None,
        }
    }
}

impl PrView {
    /// What keeps it from being merged, in sentences.
    fn obstacles(&self) -> Option<String> {
        let mut sentences = Vec::new();
        if !self.failing_checks.is_empty() {
            let failing = some_of(&self.failing_checks, 5);
            sentences.push(format!("Failing on the pull request: {failing}."));
        }
        if self.conflicts {
            sentences.push("It conflicts with its base.".to_owned());
        }
        (!sentences.is_empty()).then(|| sentences.join(" "))
    }
}
