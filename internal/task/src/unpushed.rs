//! The commits that have not been pushed, and how they are taken back after a refused push.
//!
//! A later commit would leave what the remote objects to in the history. So the branch goes back to
//! before those commits, the files stay, and the next acceptance commits them afresh.

use std::collections::{BTreeMap, BTreeSet};

use galley_contract::{CommitId, Failure, FailureKind, Phase};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Author, Cause, Delivery, Position, Rejection, Task};

/// What a task has committed since its last push.
#[derive(Debug, Clone, Default)]
pub struct Unpushed {
    /// The commit of each accepted attempt, by the attempt's number.
    pub commits: BTreeMap<u32, CommitId>,
    /// Whether a push of the last of them was refused.
    pub is_refused: bool,
    /// The attempts whose commits were taken back.
    pub withdrawn: BTreeSet<u32>,
    /// The message of the commits that were taken back, until the work is committed again.
    pub message: Option<String>,
}

/// The taking back of commits.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Withdrawal {
    pub commits: Vec<CommitId>,
    /// Where the work stands without them.
    pub position: Position,
    /// The message of the oldest.
    pub message: String,
}

impl Unpushed {
    /// Whether `commit` is one of the task's own that it has not pushed.
    pub fn holds(&self, commit: &CommitId) -> bool {
        self.commits.values().any(|own| own == commit)
    }
}

impl Rejection {
    /// For a `pre-push` hook that refused the commit, and printed `output`.
    pub fn by_push_hook(output: &str) -> Self {
        let message = format!("The pre-push hook refused the change. {output}");
        let failure = Failure::new(Phase::Publish, FailureKind::LoopBudgetExhausted, message);
        Self::new(Cause::Hook, failure)
    }
}

impl Task {
    /// Whether the work goes on after a refused push, and its commits have yet to be taken back.
    pub fn is_due_to_withdraw(&self) -> bool {
        self.unpushed.is_refused && !self.is_accepted() && self.approval.is_none()
    }

    /// Whether the executor may have another attempt at accepted work. What a person wrote or
    /// approved is not its to change.
    pub fn may_mend_accepted_work(&self) -> bool {
        let budget = self
            .settings()
            .map_or(1, |it| it.limits.loop_budget as usize);
        let is_persons = self
            .latest_attempt()
            .is_some_and(|it| it.author == Author::Person);
        (budget == 0 || self.recent_attempts().len() < budget)
            && self.approval.is_none()
            && !is_persons
    }

    /// Notes the commit of an attempt, before the branch is moved to it.
    pub(crate) fn note_unpushed(&mut self, attempt: u32, commit: Option<&CommitId>) {
        self.unpushed.is_refused = false;
        self.unpushed.message = None;
        if let Some(commit) = commit
            && self.work.tip.as_ref() != Some(commit)
        {
            self.unpushed.withdrawn.remove(&attempt);
            self.unpushed.commits.insert(attempt, commit.clone());
        }
    }

    pub(crate) fn refuse_push(&mut self, rejection: Option<Rejection>, at: Timestamp) {
        self.unpushed.is_refused = true;
        let number = self.current_attempt().map(|attempt| attempt.number);
        if let Some((number, rejection)) = number.zip(rejection) {
            self.change_attempt(number, |attempt| {
                attempt.accepted_at = None;
                attempt.sent_back = Some((at, rejection));
            });
        }
    }

    pub(crate) fn withdraw(&mut self, withdrawal: Option<Withdrawal>) {
        self.unpushed.is_refused = false;
        let Some(withdrawal) = withdrawal else {
            return;
        };
        let unpushed = &mut self.unpushed;
        unpushed.commits.retain(|attempt, commit| {
            let is_withdrawn = withdrawal.commits.contains(commit);
            unpushed.withdrawn.extend(is_withdrawn.then_some(*attempt));
            !is_withdrawn
        });
        unpushed.message = Some(withdrawal.message);
        self.delivery = match (
            unpushed.commits.values().last(),
            self.forge.last_published(),
        ) {
            (Some(commit), _) => Delivery::Committed(commit.clone()),
            (None, Some(commit)) => Delivery::Delivered(commit.clone()),
            (None, None) => Delivery::NoCommit,
        };
        self.take_position(withdrawal.position);
    }
}
