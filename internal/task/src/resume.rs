//! What a requeue, or a move of the branch or the base, leaves standing of the work so far.

use std::sync::Arc;

use galley_contract::{ExecutorAnswer, FailureKind};
use jiff::Timestamp;

use crate::{
    AdmittedTask, AttemptStanding, Author, Delivery, Freshness, Lifecycle, Move, Position,
    Progress, PullEnding, Repeats, RoundState, Skeletons, SyncScope, Task,
};

impl Task {
    pub(crate) fn enqueue(&mut self, admitted: AdmittedTask, at: Timestamp) {
        let has_same_inputs = self.admitted.as_ref().is_some_and(|earlier| {
            earlier.spec.files == admitted.spec.files && earlier.copies == admitted.copies
        });
        if !has_same_inputs {
            self.set_setup(Freshness::Outdated);
            self.preparation.holds_inputs = false;
        }
        self.goal = admitted.spec.goal.clone();
        self.admitted = Some(Arc::new(admitted));
        self.lifecycle = Lifecycle::Queued(None);
        self.queued_at = at;
        self.cancellation = None;
        self.retries = Repeats::default();
        // The profile may have been mended.
        self.checks.clean_checkout_failed = false;
        self.outdate_configuration();
    }

    /// With nothing new asked for, the task goes on from the step at which it stopped.
    pub(crate) fn requeue(
        &mut self,
        admitted: AdmittedTask,
        request: Option<String>,
        update: bool,
        at: Timestamp,
    ) {
        let pending = std::mem::take(&mut self.forge.pending);
        let update = update || pending.update;
        if self.failure().is_some() {
            self.questions.close(None);
        }
        let earlier_brief = self.brief();
        // Accepted work that a person took over has been opened again, as by a revision.
        let is_handed_back = self
            .failure()
            .is_some_and(|it| it.kind == FailureKind::Taken);
        let mut was_done = self.is_accepted() && (self.failure().is_none() || is_handed_back);
        self.revision_requests
            .extend(pending.revisions.into_iter().chain(request));
        self.enqueue(admitted, at);
        let has_new_brief = earlier_brief != self.brief();
        if was_done && !has_new_brief && self.reopen_pull() {
            was_done = false;
        }
        let asks_more = (was_done && !update) || has_new_brief || !pending.ci_logs.is_empty();
        self.ci_logs.extend(pending.ci_logs);
        self.renew_budget();
        self.approval = None;
        self.preparation.setup_plan = None;
        if let Skeletons::Written(_) = self.preparation.skeletons {
            self.preparation.skeletons = Skeletons::NotWritten;
        }
        self.resume_attempt(asks_more);
        if update || (self.forge.pull.is_some() && !self.is_accepted()) {
            self.want_sync(update);
        }
    }

    /// Has a closed pull request published again, which finds out whether it was reopened.
    fn reopen_pull(&mut self) -> bool {
        let Some(pull) = &mut self.forge.pull else {
            return false;
        };
        if pull.ending != Some(PullEnding::Closed) {
            return false;
        }
        pull.ending = None;
        if let Some(commit) = self.commit() {
            self.delivery = Delivery::Committed(commit.clone());
        }
        true
    }

    /// Decides whether the latest attempt goes on after a requeue, or makes way for a new one.
    fn resume_attempt(&mut self, asks_more: bool) {
        let Some(latest) = self.latest_attempt() else {
            return;
        };
        let number = latest.number;
        let was_sent_back = latest.rejection().is_some() && !latest.was_accepted();
        if latest.execution().is_none() {
            // It will be finished under the new budget.
            self.earlier_attempts = self.earlier_attempts.saturating_sub(1);
        } else if asks_more || was_sent_back {
            self.change_attempt(number, |attempt| {
                attempt.standing = AttemptStanding::Superseded
            });
        }
        if self.current_attempt().is_some() && !self.is_accepted() {
            self.change_attempt(number, |attempt| {
                // The profiles may have changed, and with them what the checks are.
                attempt.set_checks(None);
                attempt.failure = None;
                attempt.rewrites = 0;
            });
            if let RoundState::Open(round) = &mut self.review.round {
                round.faults.clear();
            }
        }
    }

    pub(crate) fn want_sync(&mut self, update: bool) {
        let scope = if update {
            SyncScope::BranchAndBase
        } else {
            SyncScope::Branch
        };
        self.work.sync = self.work.sync.max(Some(scope));
    }

    /// No verdict and no approval holds for the new tree. Only a conflict needs the executor.
    pub(crate) fn move_to(&mut self, position: Position, at: Timestamp) {
        let is_clean = position.conflicts.is_empty();
        let was_accepted = self.is_accepted();
        let needs_commit = !position.merged.is_empty() || (was_accepted && position.holds_work);
        let commit_message = position.subject.clone();
        self.take_position(position);

        let Some(attempt) = self.current_attempt() else {
            return;
        };
        let number = attempt.number;
        if attempt.execution().is_none() {
            return;
        }
        if !was_accepted && is_clean {
            self.change_attempt(number, |attempt| attempt.unstage());
        } else if needs_commit || !is_clean {
            self.change_attempt(number, |attempt| {
                attempt.standing = AttemptStanding::Superseded
            });
            if is_clean {
                let answer = ExecutorAnswer {
                    commit_message,
                    ..ExecutorAnswer::default()
                };
                self.start_attempt(Author::Merge, Progress::Executed(Ok(answer)), at);
            }
            self.renew_budget();
        }
    }

    pub(crate) fn take_position(&mut self, position: Position) {
        if self.work.base.as_ref() != Some(&position.base) {
            // The new base may hold other profiles.
            self.outdate_configuration();
            self.checks.tried_on_base.clear();
            self.checks.clean_checkout_failed = false;
        }
        // What was merged in may need other dependencies, but conflict markers would break set-up.
        if position.conflicts.is_empty() {
            self.set_setup(Freshness::Outdated);
        }
        self.change_checkout(|checkout| checkout.set_files(Freshness::Outdated));
        self.approval = None;
        if position.taken_in.is_some() {
            self.forge.remote_tip = position.taken_in.clone();
        }
        let holds_nothing_new = position.merged.is_empty() && !position.holds_work;
        self.work.seed = holds_nothing_new.then(|| position.tree.clone());
        self.work.base = Some(position.base.clone());
        self.work.tip = Some(position.head.clone());
        self.work.tree = Some(position.tree.clone());
        self.work.last_move = Some(Move {
            position,
            submission: Freshness::Outdated,
        });
    }

    pub(crate) fn outdate_configuration(&mut self) {
        if let Some(configuration) = &mut self.configuration {
            configuration.freshness = Freshness::Outdated;
        }
    }

    pub(crate) fn renew_budget(&mut self) {
        self.earlier_attempts = self.attempts.len();
        self.earlier_rounds = self.review.ledger.round();
    }
}
