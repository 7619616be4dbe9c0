//! The stored values that events carry.

use std::path::PathBuf;

use galley_contract::{
    CommitId, Exclusion, ExecutorAnswer, Failure, RepoPath, Role, Session, SetupCommand, Skeleton,
    TreeId, Usage,
};
use galley_review::{Answer, Inspected, Pick};
use serde::{Deserialize, Serialize};

/// Where a request came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Actor {
    Terminal,
    Dashboard,
    /// A file was dropped in `tasks/queued`, edited there, or moved there.
    QueueFolder,
    /// A comment on the task's pull request, its checks, or the merge of one below it.
    PullRequest,
    /// A file in `schedules/` was due.
    Schedule,
    /// A label on an issue, or a comment there.
    Issue,
    /// A model called a tool of `galley mcp`.
    Model,
}

/// A task as it entered the queue, with everything that was relative made absolute.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AdmittedTask {
    /// What its file said.
    #[serde(rename = "task")]
    pub spec: galley_config::Task,
    /// Where the file's relative paths start. A dropped file has no such place.
    pub origin: Option<PathBuf>,
    pub repo: PathBuf,
    /// The task's folder in the repository, unless that is the top.
    pub folder: Option<RepoPath>,
    /// The base as it stood when the task was first seen. A repository with no commits has none.
    pub base: Option<CommitId>,
    /// The branch that `base` was the tip of, as a full ref.
    #[serde(default)]
    pub base_branch: Option<String>,
    /// For each of the task's `files`, the name of its copy under `inputs/`, which is a digest.
    pub copies: Vec<String>,
}

/// What a queued task waits for, besides its dependencies and a free slot.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WaitReason {
    /// This provider is paused.
    Provider(String),
    /// The day's spending has reached its cap.
    DailySpend,
    /// No sandbox of the kind that the task asks for can start.
    Sandbox {
        mode: galley_contract::SandboxMode,
        /// The mode that the root's settings gave by themselves, so that a change can be seen.
        mode_in_root: galley_contract::SandboxMode,
        /// Why, with the remedy.
        cause: String,
    },
    /// Temporal cannot be reached, or no worker is on the queue.
    Workers {
        workers: Box<galley_contract::WorkersSettings>,
        /// Which, with the remedy.
        cause: String,
    },
    /// A step failed in a way that passes by itself, such as an outage.
    Retry {
        /// When the step is tried again.
        at: jiff::Timestamp,
        /// How it failed.
        cause: String,
    },
}

/// The folder and the branch that a task has reserved.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorktreePlan {
    pub path: PathBuf,
    pub branch: String,
    /// Whether the user chose the folder. If so, it is not removed on acceptance.
    pub user_placed: bool,
}

/// Where the task's work stands in the repository's history.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub base: CommitId,
    /// The tip of the task's branch.
    pub head: CommitId,
    /// The files to go on from.
    pub tree: TreeId,
    /// Further parents of the next commit.
    pub merged: Vec<CommitId>,
    pub conflicts: Vec<RepoPath>,
    /// Whether the files hold work that has not been accepted. If so, submitting them is progress.
    #[serde(default)]
    pub holds_work: bool,
    /// The subject for a merge commit that no executor has described.
    #[serde(default)]
    pub subject: Option<String>,
    /// The tip of the remote's branch, if this move took it in.
    #[serde(default)]
    pub taken_in: Option<CommitId>,
}

/// One run of an agent: who ran, and what it consumed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AgentRun {
    pub role: Role,
    /// A reviewer's name, or else the role's in brackets.
    pub name: String,
    pub cli: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// For a fallback, the agent whose place it took.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stands_in_for: Option<String>,
    pub usage: Usage,
    pub duration_ms: u64,
    /// The conversation to resume next time.
    pub session: Option<Session>,
}

impl AgentRun {
    /// The name under which the executor's program runs in `role`.
    pub fn name_for(role: Role) -> String {
        format!("({role})")
    }
}

/// What came of an [`AgentRun`].
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunResult {
    Executed(Box<ExecutorAnswer>),
    Crashed(Failure),
    Reviewed(Box<Answer>),
    /// A reviewer's answer could not be used, for this reason.
    Unusable(String),
    Picked(Pick),
    /// The verifier's rulings. One that failed gave none.
    Verified(Vec<galley_contract::VerifierRuling>),
    SetupPlanned(Vec<SetupCommand>),
    SkeletonsWritten(Vec<Skeleton>),
    /// It was stopped, rate limited or could not be resumed, so only what it cost counts.
    Void,
}

/// The tree that staging made of the executor's files, and what it saw on the way.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Staged {
    pub tree: TreeId,
    /// The paths in which the tree differs from the base.
    pub paths: Vec<RepoPath>,
    pub excluded: Vec<Exclusion>,
    /// The new files that git ignores, outside dependency and build folders.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignored: Vec<RepoPath>,
    #[serde(rename = "seen")]
    pub inspected: Inspected,
    /// What has to be finished before a merge or rebase is out of the way.
    pub unresolved: Option<String>,
    /// The output of a `pre-commit` hook that refused the tree.
    pub hook_refusal: Option<String>,
}

/// Why an attempt was not accepted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rejection {
    pub cause: Cause,
    /// How the task ends if it goes no further.
    pub failure: Failure,
    /// What the executor is told.
    pub feedback: Vec<String>,
}

/// What rejected an attempt.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Crash,
    Gate,
    NoProgress,
    Hook,
    Check,
    Review,
    /// An agent asked for a stop, or for a person.
    Escalation,
}

/// A person's decision to commit a submission that the gate has not passed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Approval {
    pub by: String,
    pub reason: Option<String>,
    pub tree: TreeId,
    /// What stood in the way, a sentence each.
    pub overruled: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub left_out: Option<LeftOut>,
}

/// Something that a person or a model told a task while it was queued or running.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instruction {
    /// Tells it from every other instruction, also from one of the same text.
    pub id: String,
    pub text: String,
    /// Whether the work that is under way is to be cut short for it.
    pub now: bool,
    pub actor: Actor,
}

/// The edits in a task's worktree that an approved commit lacks.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LeftOut {
    pub paths: Vec<RepoPath>,
    /// The full name of the ref that holds them.
    pub saved_as: String,
}
