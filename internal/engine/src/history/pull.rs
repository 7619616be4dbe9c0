//! What the journal records of a task's life on a forge, and what that folds to.

use std::collections::BTreeSet;

use galley_contract::{CommitId, RepoPath, Status, TaskId, TreeId};
use galley_forge::{Command, Request};
use serde::{Deserialize, Serialize};

/// Each fix is paid for, and a check may fail for a reason that no change can mend.
pub(crate) const MAX_CI_FIXES: usize = 3;

/// Stored, like the event that holds it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "what", content = "with", rename_all = "snake_case")]
pub(crate) enum PullEvent {
    Targeted(Target),
    /// People pushed `tree`. These are all the paths in which they have made it differ from the base.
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
    Seen(Health),
    Heard(Command),
    Answered {
        comment: String,
    },
    /// The next round is to mend what these logs show.
    CiFailed {
        head: CommitId,
        logs: Vec<String>,
    },
    Ended(Ending),
}

/// The branch that the pull request goes to.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Target {
    pub branch: String,
    /// The dependencies whose open pull requests lie under this one.
    pub stacked_on: Vec<TaskId>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Health {
    pub failing_checks: Vec<String>,
    pub conflicts: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Ending {
    Merged,
    Closed,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Pull {
    pub number: u64,
    pub url: String,
    pub ending: Option<Ending>,
    pub health: Health,
    /// The commits that Galley published, oldest first.
    pub published: Vec<CommitId>,
    /// The comments whose commands are on record, and those of them that have had no answer.
    pub heard: BTreeSet<String>,
    pub unanswered: Vec<Command>,
    /// The heads whose failing checks went to the executor.
    pub ci_fixes: Vec<CommitId>,
}

/// What was asked for on the forge since the last requeue. The next one takes it all.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Asked {
    pub requests: Vec<String>,
    pub update: bool,
    pub ci_logs: Vec<String>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Forged {
    pub target: Option<Target>,
    pub pull: Option<Pull>,
    pub asked: Asked,
    /// The last tip of the remote's branch that the work holds.
    pub remote_tip: Option<CommitId>,
    /// The last tree that people pushed, and every path that they have changed.
    pub peoples_tree: Option<TreeId>,
    pub peoples_paths: BTreeSet<RepoPath>,
}

impl Ending {
    pub fn status(self) -> Status {
        match self {
            Self::Merged => Status::Merged,
            Self::Closed => Status::Closed,
        }
    }
}

impl Forged {
    pub fn open_pull(&self) -> Option<&Pull> {
        self.pull.as_ref().filter(|pull| pull.ending.is_none())
    }

    pub fn last_published(&self) -> Option<&CommitId> {
        self.pull.as_ref()?.published.last()
    }

    /// The status of a task that has nothing left to do.
    pub fn resting_status(&self) -> Status {
        self.pull.as_ref().map_or(Status::Accepted, |pull| {
            pull.ending.map_or(Status::PrOpened, Ending::status)
        })
    }

    pub(super) fn apply(&mut self, event: PullEvent) {
        match (event, &mut self.pull) {
            (PullEvent::Targeted(target), _) => self.target = Some(target),
            (PullEvent::PeoplePushed { tree, paths }, _) => {
                (self.peoples_tree, self.peoples_paths) = (Some(tree), paths.into_iter().collect());
            }
            (PullEvent::Pushed { commit }, _) => self.remote_tip = Some(commit),
            (
                PullEvent::Published {
                    number,
                    url,
                    commit,
                },
                pull,
            ) => {
                let mut same = pull
                    .take()
                    .filter(|pull| pull.number == number)
                    .unwrap_or_default();
                same.published.push(commit);
                *pull = Some(Pull {
                    number,
                    url,
                    ending: None,
                    health: Health::default(),
                    ..same
                });
            }
            (PullEvent::Seen(health), Some(pull)) => pull.health = health,
            (PullEvent::Heard(command), Some(pull)) if !pull.heard.contains(&command.id) => {
                match &command.request {
                    Request::Revise(text) if !text.is_empty() => {
                        self.asked.requests.push(text.clone())
                    }
                    Request::Update => self.asked.update = true,
                    Request::Revise(_) | Request::Denied => {}
                }
                pull.heard.insert(command.id.clone());
                pull.unanswered.push(command);
            }
            (PullEvent::Answered { comment }, Some(pull)) => {
                pull.unanswered.retain(|command| command.id != comment)
            }
            (PullEvent::CiFailed { head, logs }, Some(pull)) => {
                pull.ci_fixes.push(head);
                self.asked.ci_logs = logs;
            }
            (PullEvent::Ended(ending), Some(pull)) => {
                (pull.ending, pull.health, self.asked) =
                    (Some(ending), Health::default(), Asked::default());
                self.remote_tip.take_if(|_| ending == Ending::Merged);
            }
            _ => {}
        }
    }
}
