//! The stored form of a task's way onto a local branch.

use galley_contract::{CommitId, TreeId};
use serde::{Deserialize, Serialize};

use super::{Actor, Position};

/// One thing that happened while a task was being landed.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "what", content = "with", rename_all = "snake_case")]
pub enum LandingEvent {
    /// A person's command runs the task, and may move `branch`, until this run ends.
    Requested { branch: String, actor: Actor },
    /// The accepted change was made again on the tip of the branch.
    Replayed(Box<Replayed>),
    /// The replayed change has passed the gate, so its commit goes straight onto the base. Until
    /// now the task's branch has kept the commit that was accepted before.
    Rebased,
    /// The branch is about to be moved, and no checkout of it has an edit in the way.
    Moving(FastForward),
    /// The branch holds the task's change.
    Landed(Landed),
    /// The task stays accepted, and does not land until it is asked to again.
    Held { reason: String },
}

/// An accepted change on a newer base.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Replayed {
    pub branch: String,
    pub position: Position,
    /// Whether it adds and removes the very lines that were accepted, in the same files.
    pub same_patch: bool,
    /// The commits that the base has gained, a line each. A long list is cut.
    pub incoming: Vec<String>,
    /// The message of the one commit that is to land.
    pub message: String,
    /// Its author, as `Name <address>`.
    pub author: Option<String>,
}

/// A move of a user's branch by one commit.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FastForward {
    pub branch: String,
    pub from: CommitId,
    pub to: CommitId,
}

/// Where a task's change has arrived.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Landed {
    pub branch: String,
    /// The commit of the branch that brought the change in.
    pub commit: CommitId,
    pub tree: TreeId,
    /// Whether a person put it there, so that Galley has not checked `tree`.
    pub by_hand: bool,
}
