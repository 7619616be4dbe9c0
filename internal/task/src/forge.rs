//! What a task's [`ForgeEvent`]s fold to.

use std::collections::BTreeSet;

use galley_contract::{CommitId, Remotes, RepoPath, Status, TreeId};

use crate::{CommandReceived, ForgeEvent, PullEnding, PullHealth, PullRequestCommand, PullTarget};

/// How often failing checks on the forge go to the executor. Each fix is paid for, and a check may
/// fail for a reason that no change can mend.
pub const MAX_CI_FIXES: usize = 3;

/// What is known of a task's branch and pull request on its forge.
#[derive(Debug, Clone, Default)]
pub struct ForgeState {
    pub remotes: Remotes,
    pub target: Option<PullTarget>,
    /// Every branch that has been the target.
    pub targeted: BTreeSet<String>,
    pub pull: Option<Pull>,
    pub pending: PendingRequests,
    /// The last tip of the remote's branch that the work holds.
    pub remote_tip: Option<CommitId>,
    /// The last tree that people pushed.
    pub peoples_tree: Option<TreeId>,
    /// Every path that people have changed.
    pub peoples_paths: BTreeSet<RepoPath>,
}

/// A task's pull request.
#[derive(Debug, Clone, Default)]
pub struct Pull {
    pub number: u64,
    pub url: String,
    pub ending: Option<PullEnding>,
    pub health: PullHealth,
    /// The commits that Galley published, oldest first.
    pub published: Vec<CommitId>,
    /// The ids of the comments whose commands are on record.
    pub received: BTreeSet<String>,
    /// The commands that have had no reply.
    pub unanswered: Vec<CommandReceived>,
    /// The heads whose failing checks went to the executor.
    pub ci_fixes: Vec<CommitId>,
}

/// What was asked for on the forge since the last requeue. The next one takes it all.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct PendingRequests {
    pub revisions: Vec<String>,
    pub update: bool,
    pub ci_logs: Vec<String>,
}

impl PullEnding {
    pub fn status(self) -> Status {
        match self {
            Self::Merged => Status::Merged,
            Self::Closed => Status::Closed,
        }
    }
}

impl ForgeState {
    pub fn open_pull(&self) -> Option<&Pull> {
        self.pull.as_ref().filter(|pull| pull.ending.is_none())
    }

    /// Whether the branch has reached a remote. From then on, its name and the remotes are fixed.
    pub fn has_pushed(&self) -> bool {
        self.remote_tip.is_some() || self.pull.is_some()
    }

    pub fn last_published(&self) -> Option<&CommitId> {
        self.pull.as_ref()?.published.last()
    }

    /// The status of a task that has nothing left to do.
    pub fn finished_status(&self) -> Status {
        match &self.pull {
            None => Status::Accepted,
            Some(pull) => pull.ending.map_or(Status::PrOpened, PullEnding::status),
        }
    }

    pub fn apply(&mut self, event: ForgeEvent) {
        match (event, &mut self.pull) {
            (ForgeEvent::RemotesChosen(remotes), _) => self.remotes = remotes,
            (ForgeEvent::Targeted(target), _) => {
                self.targeted.insert(target.branch.clone());
                self.target = Some(target);
            }
            (ForgeEvent::PeoplePushed { tree, paths }, _) => {
                self.peoples_tree = Some(tree);
                self.peoples_paths = paths.into_iter().collect();
            }
            (ForgeEvent::Pushed { commit }, _) => self.remote_tip = Some(commit),
            (
                ForgeEvent::Published {
                    number,
                    url,
                    commit,
                },
                pull,
            ) => {
                let mut known = pull
                    .take()
                    .filter(|pull| pull.number == number)
                    .unwrap_or_default();
                known.published.push(commit);
                *pull = Some(Pull {
                    number,
                    url,
                    ending: None,
                    health: PullHealth::default(),
                    ..known
                });
            }
            (ForgeEvent::HealthChanged(health), Some(pull)) => pull.health = health,
            (ForgeEvent::CommandReceived(command), Some(pull)) => {
                if pull.received.insert(command.id.clone()) {
                    self.pending.add(&command.request);
                    pull.unanswered.push(command);
                }
            }
            (ForgeEvent::Answered { comment }, Some(pull)) => {
                pull.unanswered.retain(|command| command.id != comment);
            }
            (ForgeEvent::CiFailed { head, logs }, Some(pull)) => {
                pull.ci_fixes.push(head);
                self.pending.ci_logs = logs;
            }
            (ForgeEvent::Ended(ending), Some(pull)) => {
                pull.ending = Some(ending);
                pull.health = PullHealth::default();
                // What these threads asked for may now never be done.
                pull.unanswered
                    .retain(|command| !matches!(command.request, PullRequestCommand::Thread(_)));
                self.pending = PendingRequests::default();
                if ending == PullEnding::Merged {
                    self.remote_tip = None;
                }
            }
            (ForgeEvent::Reopened, Some(pull)) => pull.ending = None,
            (_, None) => {}
        }
    }
}

impl PendingRequests {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    fn add(&mut self, command: &PullRequestCommand) {
        match command {
            PullRequestCommand::Revise(text) | PullRequestCommand::Thread(text)
                if !text.is_empty() =>
            {
                self.revisions.push(text.clone());
            }
            PullRequestCommand::Update => self.update = true,
            PullRequestCommand::Revise(_)
            | PullRequestCommand::Thread(_)
            | PullRequestCommand::Threads(_)
            | PullRequestCommand::Denied => {}
        }
    }
}
