//! The stored form of a task's life on a forge.

use galley_contract::{CommitId, Remotes, RepoPath, TaskId, TreeId};
use serde::{Deserialize, Serialize};

/// One thing that happened to a task's branch or pull request on its forge.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "what", content = "with", rename_all = "snake_case")]
pub enum ForgeEvent {
    /// The task uses these remotes from now on.
    RemotesChosen(Remotes),
    Targeted(PullTarget),
    /// People pushed `tree`. `paths` are all those in which they have made it differ from the base.
    PeoplePushed {
        tree: TreeId,
        paths: Vec<RepoPath>,
    },
    /// The remote has this commit, whether or not the forge can then be reached.
    Pushed {
        commit: CommitId,
    },
    Published {
        number: u64,
        url: String,
        commit: CommitId,
    },
    #[serde(rename = "seen")]
    HealthChanged(PullHealth),
    #[serde(rename = "heard")]
    CommandReceived(CommandReceived),
    /// The command in this comment has had its reply.
    Answered {
        comment: String,
    },
    /// The next attempt is to mend what these logs show.
    CiFailed {
        head: CommitId,
        logs: Vec<String>,
    },
    Ended(PullEnding),
    /// A person reopened it after it was closed.
    Reopened,
}

/// The branch that the pull request goes to.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PullTarget {
    pub branch: String,
    /// The dependencies whose open pull requests lie under this one.
    pub stacked_on: Vec<TaskId>,
}

/// What keeps an open pull request from being merged.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PullHealth {
    pub failing_checks: Vec<String>,
    pub conflicts: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PullEnding {
    Merged,
    Closed,
}

/// A `/galley` comment.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommandReceived {
    /// The forge's id for the comment.
    pub id: String,
    pub author: String,
    pub request: PullRequestCommand,
}

/// What a `/galley` comment asks for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PullRequestCommand {
    Revise(String),
    /// A request in a review thread. Its reply waits until the work is published.
    Thread(String),
    /// It asked for review threads, and found this many. Each is a command of its own.
    Threads(usize),
    /// The base is to be merged in.
    Update,
    /// Its author may not give commands.
    Denied,
}
