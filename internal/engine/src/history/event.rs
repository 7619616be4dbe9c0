//! What the journal records. This is a stored format: add to it, with defaults, and change nothing.

use std::path::PathBuf;

use galley_agent::Session;
use galley_config::Task;
use galley_contract::{
    CheckResult, CommitId, Exclusion, ExecutorAnswer, Failure, FindingId, PlacedInput, RepoPath,
    Role, Settings, SetupCommand, Skeleton, TreeId, Usage,
};
use galley_review::{Answer, Inspected, Ledger, Pick};
use serde::{Deserialize, Serialize};

use super::PullEvent;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub(crate) enum Event {
    /// The task file was read and found sound. It comes again if the file is edited before the task starts.
    Queued {
        file: String,
        order: Box<Order>,
        reason: Option<String>,
    },
    /// The task file has faults.
    Refused {
        file: String,
        goal: String,
        failure: Failure,
    },
    Requeued {
        order: Box<Order>,
        reason: Option<String>,
        request: Option<String>,
        /// The base is to be merged in first.
        #[serde(default)]
        update: bool,
    },
    /// The file took another name, because its own was in use in the folder that it moved to.
    FileRenamed {
        file: String,
    },
    Started,
    /// Back to the queue, to go on from the same step.
    Parked {
        hold: Option<Hold>,
    },
    Configured {
        base: CommitId,
        settings: Box<Settings>,
        inputs: Vec<PlacedInput>,
    },
    /// From here on the folder and the branch are the task's own, and may be removed.
    WorktreePlanned(Plan),
    CheckedOut,
    /// Someone deleted it.
    WorktreeLost,
    /// Someone deleted the hooks that set-up had installed, so it runs again.
    HooksLost,
    /// The remote has commits that the task has to take in, and with `update` so does the base.
    SyncWanted {
        update: bool,
    },
    Synced,
    /// The branch or the base moved on, and the work with it.
    Moved(Position),
    /// The inputs are in place and set-up has run. `tree` is what an attempt has to improve on.
    Prepared {
        tree: TreeId,
    },
    SkeletonsAccepted {
        tree: TreeId,
    },
    AttemptStarted,
    AgentRan {
        run: AgentRun,
        result: RunResult,
    },
    Staged(Box<Staged>),
    /// The files are no longer the submission, so they are staged, checked and reviewed again.
    Unstaged {
        by_hook: bool,
    },
    Noticed {
        notice: String,
    },
    Checked {
        results: Vec<CheckResult>,
    },
    PassedOnBase {
        check: String,
    },
    Ruled {
        ledger: Box<Ledger>,
    },
    CatchUpWanted {
        reviewers: Vec<String>,
    },
    SentBack(Setback),
    /// The gate passed. A read-only task has no commit.
    Accepted {
        tree: TreeId,
        commit: Option<CommitId>,
    },
    /// The branch is free to be checked out. The worktree is gone, unless it was `kept` for this reason.
    Released {
        kept: Option<String>,
    },
    Finished,
    Stopped {
        failure: Failure,
    },
    Dismissed {
        finding: FindingId,
        reason: String,
        by: String,
    },
    Approved(Approval),
    Archived,
    Pull(PullEvent),
}

/// A task as it was admitted, with everything that was relative made absolute.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Order {
    pub task: Task,
    /// Where the file's relative paths start. A dropped file has none.
    pub origin: Option<PathBuf>,
    pub repo: PathBuf,
    pub folder: Option<RepoPath>,
    /// The base as it stood when the task was first seen. A repository with no commits has none.
    pub base: Option<CommitId>,
    /// The branch that `base` was the tip of, as a full ref.
    #[serde(default)]
    pub base_branch: Option<String>,
    /// One for each of the task's `files`: the name of its copy under `inputs/`, which is its content's digest.
    pub copies: Vec<String>,
}

/// What a parked task waits for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Hold {
    Provider(String),
    DailySpend,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Plan {
    pub path: PathBuf,
    pub branch: String,
    /// The user chose the folder, so it is not removed on acceptance.
    pub user_placed: bool,
}

/// Where the task's work stands in the repository's history.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Position {
    pub base: CommitId,
    /// The tip of the task's branch.
    pub head: CommitId,
    /// The files to go on from.
    pub tree: TreeId,
    /// Further parents of the next commit.
    pub merged: Vec<CommitId>,
    pub conflicts: Vec<RepoPath>,
    /// The files hold work that has not been accepted, so submitting them as they are is progress.
    #[serde(default)]
    pub holds_work: bool,
    /// For a merge commit that no executor has described.
    #[serde(default)]
    pub subject: Option<String>,
    /// The tip of the remote's branch, if this move took it in.
    #[serde(default)]
    pub taken_in: Option<CommitId>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct AgentRun {
    pub role: Role,
    /// A reviewer's name, or else the role's.
    pub name: String,
    pub cli: String,
    pub usage: Usage,
    pub duration_ms: u64,
    /// The conversation to resume next time.
    pub session: Option<Session>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum RunResult {
    Executed(Box<ExecutorAnswer>),
    Crashed(Failure),
    Reviewed(Box<Answer>),
    /// A reviewer's answer could not be used, for this reason.
    Unusable(String),
    Picked(Pick),
    SetupPlanned(Vec<SetupCommand>),
    SkeletonsWritten(Vec<Skeleton>),
    /// It was stopped, rate limited or could not be resumed: only what it cost counts.
    Void,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Staged {
    pub tree: TreeId,
    pub paths: Vec<RepoPath>,
    pub excluded: Vec<Exclusion>,
    pub seen: Inspected,
    /// What has to be finished before a merge or rebase is out of the way.
    pub unresolved: Option<String>,
    /// The `pre-commit` hook's refusal.
    pub hook_refusal: Option<String>,
}

/// Why an attempt was not accepted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Setback {
    pub cause: Cause,
    /// How the task ends if it goes no further.
    pub failure: Failure,
    pub feedback: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Cause {
    Crash,
    Gate,
    NoProgress,
    Hook,
    Check,
    Review,
    /// An agent asked for a stop, or for a person.
    Escalation,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Approval {
    pub by: String,
    pub reason: Option<String>,
    pub tree: TreeId,
    /// What stood in the way, a sentence each.
    pub overruled: Vec<String>,
}
