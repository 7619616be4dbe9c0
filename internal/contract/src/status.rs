//! Where a task stands, and why it stopped.

use serde::{Deserialize, Serialize};

/// An enum whose public spelling is the same in JSON, on a command line and on screen.
macro_rules! spelled {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum $name {
            $(#[serde(rename = $text)] $variant,)*
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }

            pub fn named(text: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|value| value.as_str().eq_ignore_ascii_case(text))
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }
    };
}

spelled! {
    /// In order of how much it needs a person's attention.
    Status {
        NeedsSupervisorReview = "needs_supervisor_review",
        Failed = "failed",
        Running = "running",
        Queued = "queued",
        PrOpened = "pr_opened",
        Accepted = "accepted",
        Merged = "merged",
        Closed = "closed",
        Draft = "draft",
        Archived = "archived",
    }
}

spelled! {
    /// A folder under `tasks/`.
    Folder {
        Draft = "draft",
        Queued = "queued",
        Running = "running",
        Done = "done",
        Failed = "failed",
        Archived = "archived",
    }
}

spelled! {
    FailureKind {
        InvalidTask = "invalid_task",
        WorkspaceFailed = "workspace_failed",
        SetupFailed = "setup_failed",
        ExecutorFailed = "executor_failed",
        Timeout = "timeout",
        IdleTimeout = "idle_timeout",
        ReviewStagingFailed = "review_staging_failed",
        ForbiddenPath = "forbidden_path",
        SecretDetected = "secret_detected",
        TooManyChanges = "too_many_changes",
        HardStop = "hard_stop",
        FinalizeFailed = "finalize_failed",
        PublishFailed = "publish_failed",
        Cancelled = "cancelled",
        NoProgress = "no_progress",
        LoopBudgetExhausted = "loop_budget_exhausted",
        CheckFailsOnBase = "check_fails_on_base",
        SupervisorFailed = "supervisor_failed",
        HumanDecision = "human_decision",
        SpendLimit = "spend_limit",
        MergeConflict = "merge_conflict",
    }
}

spelled! {
    /// The part of a task's run in which something happened.
    Phase {
        Intake = "intake",
        Workspace = "workspace",
        Setup = "setup",
        Executor = "executor",
        ReviewStaging = "review_staging",
        Gates = "gates",
        Checks = "checks",
        Supervisor = "supervisor",
        Finalize = "finalize",
        Publish = "publish",
    }
}

spelled! {
    /// What an agent is asked to be.
    Role {
        Executor = "executor",
        Supervisor = "supervisor",
        Reviewer = "reviewer",
        Setup = "setup",
        Skeleton = "skeleton",
    }
}

spelled! {
    FindingState {
        Held = "held",
        Open = "open",
        Disputed = "disputed",
        Fixed = "fixed",
        Obsolete = "obsolete",
        Dismissed = "dismissed",
    }
}

impl Status {
    pub fn folder(self) -> Folder {
        match self {
            Self::Draft => Folder::Draft,
            Self::Queued => Folder::Queued,
            Self::Running => Folder::Running,
            Self::Accepted | Self::PrOpened | Self::Merged | Self::Closed => Folder::Done,
            Self::Failed | Self::NeedsSupervisorReview => Folder::Failed,
            Self::Archived => Folder::Archived,
        }
    }
}

impl FailureKind {
    pub fn status(self) -> Status {
        match self {
            Self::NoProgress
            | Self::LoopBudgetExhausted
            | Self::CheckFailsOnBase
            | Self::SupervisorFailed
            | Self::HumanDecision
            | Self::SpendLimit
            | Self::MergeConflict => Status::NeedsSupervisorReview,
            _ => Status::Failed,
        }
    }

    pub fn is_path_gate(self) -> bool {
        matches!(
            self,
            Self::ForbiddenPath | Self::SecretDetected | Self::TooManyChanges
        )
    }
}

/// Why a task or an attempt went no further.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub phase: Phase,
    pub kind: FailureKind,
    pub message: String,
}

impl Failure {
    pub fn new(phase: Phase, kind: FailureKind, message: impl ToString) -> Self {
        Self {
            phase,
            kind,
            message: message.to_string(),
        }
    }
}
