//! Where a task stands, and why it stopped.

use serde::{Deserialize, Serialize};

/// Declares an enum that is spelled in snake case in JSON, on a command line and on screen.
macro_rules! spelled {
    ($(#[$doc:meta])* $name:ident { $($variant:ident,)* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[derive(strum::Display, strum::EnumString, strum::IntoStaticStr, strum::VariantArray)]
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case", ascii_case_insensitive)]
        pub enum $name {
            $($variant,)*
        }

        impl $name {
            /// Every value, in the order of the declaration.
            pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;

            /// The public spelling.
            pub fn as_str(self) -> &'static str {
                self.into()
            }

            /// The value that is spelled `text`, in any letter case.
            pub fn named(text: &str) -> Option<Self> {
                text.parse().ok()
            }
        }
    };
}

spelled! {
    /// Where a task stands. The values are in order of how much they need a person's attention.
    Status {
        NeedsSupervisorReview,
        Failed,
        Running,
        Queued,
        PrOpened,
        Accepted,
        Merged,
        Closed,
        Draft,
        Archived,
    }
}

spelled! {
    /// A folder under `tasks/`.
    Folder {
        Draft,
        Queued,
        Running,
        Done,
        Failed,
        Archived,
    }
}

spelled! {
    /// The reason for which a task or an attempt stopped.
    FailureKind {
        InvalidTask,
        WorkspaceFailed,
        SetupFailed,
        ExecutorFailed,
        Timeout,
        IdleTimeout,
        ReviewStagingFailed,
        ForbiddenPath,
        SecretDetected,
        TooManyChanges,
        HardStop,
        FinalizeFailed,
        PublishFailed,
        Cancelled,
        NoProgress,
        LoopBudgetExhausted,
        CheckFailsOnBase,
        SupervisorFailed,
        HumanDecision,
        SpendLimit,
        MergeConflict,
        Question,
        Taken,
    }
}

spelled! {
    /// The part of a task's run in which something happened.
    Phase {
        Intake,
        Workspace,
        Setup,
        Executor,
        ReviewStaging,
        Gates,
        Checks,
        Supervisor,
        Finalize,
        Publish,
    }
}

spelled! {
    /// What an agent is asked to be.
    Role {
        Executor,
        Supervisor,
        Reviewer,
        Setup,
        Skeleton,
        Planner,
        Verifier,
    }
}

spelled! {
    /// Where a reviewer's finding stands.
    FindingState {
        Held,
        Open,
        Disputed,
        Fixed,
        Obsolete,
        Dismissed,
    }
}

impl Status {
    /// The status as a person is told it. `kind` is that of the task's failure, if it has one.
    pub fn label(self, kind: Option<FailureKind>) -> &'static str {
        match (self, kind) {
            (Self::NeedsSupervisorReview, Some(FailureKind::Question)) => "has a question",
            (Self::NeedsSupervisorReview, _) => "needs you",
            (Self::Failed, Some(FailureKind::Cancelled)) => "cancelled",
            _ => self.as_str(),
        }
    }

    /// The words that follow a task's id in a sentence, as in "is queued".
    pub fn predicate(self, kind: Option<FailureKind>) -> String {
        let label = self.label(kind);
        match (self, kind) {
            (Self::NeedsSupervisorReview, _) => label.to_owned(),
            (Self::Failed, Some(FailureKind::Cancelled)) => format!("was {label}"),
            (Self::Failed, _) => format!("has {label}"),
            (Self::Draft, _) => format!("is a {label}"),
            (Self::PrOpened, _) => "has an open pull request".to_owned(),
            _ => format!("is {label}"),
        }
    }

    /// The folder that holds the file of a task with this status.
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
    /// The status of a task that stopped for this reason.
    pub fn status(self) -> Status {
        match self {
            Self::NoProgress
            | Self::LoopBudgetExhausted
            | Self::CheckFailsOnBase
            | Self::SupervisorFailed
            | Self::HumanDecision
            | Self::SpendLimit
            | Self::Question
            | Self::Taken
            | Self::MergeConflict => Status::NeedsSupervisorReview,
            _ => Status::Failed,
        }
    }

    /// Whether the task stays stopped even if an instruction for it was already on its way.
    pub fn holds_for_person(self) -> bool {
        matches!(self, Self::Cancelled | Self::Question | Self::Taken)
    }

    /// Whether one of the path rules refused the submission.
    pub fn is_path_rule(self) -> bool {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_the_screen_and_the_command_line_agree_on_a_spelling() {
        macro_rules! check {
            ($($name:ident),*) => {$(
                for &value in $name::ALL {
                    assert_eq!(serde_json::json!(value), value.as_str());
                    assert_eq!(value.to_string(), value.as_str());
                    assert_eq!($name::named(&value.as_str().to_uppercase()), Some(value));
                }
            )*};
        }
        check!(Status, Folder, FailureKind, Phase, Role, FindingState);
        assert_eq!(format!("{:11}|", Status::PrOpened), "pr_opened  |");
        assert_eq!(Status::named("opened"), None);
    }
}
