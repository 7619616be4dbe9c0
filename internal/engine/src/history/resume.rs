//! What a requeue, or a move of the branch or the base, leaves standing of the work so far.

use std::sync::Arc;

use galley_contract::{ExecutorAnswer, Status};
use jiff::Timestamp;

use super::{Attempt, Ending, Order, Position, Pull, State};

impl State {
    pub(super) fn enqueue(&mut self, order: Order, at: Timestamp) {
        self.goal = order.task.goal.clone();
        let same_inputs = self.order.as_ref().is_some_and(|old| {
            (&old.task.files, &old.copies) == (&order.task.files, &order.copies)
        });
        self.prepared &= same_inputs;
        self.holds_inputs &= same_inputs;
        (self.status, self.order, self.queued_at) =
            (Some(Status::Queued), Some(Arc::new(order)), at);
        (self.configured, self.failure, self.hold) = (false, None, None);
    }

    /// With nothing new asked for, the task goes on from the step at which it stopped.
    pub(super) fn requeue(
        &mut self,
        order: Order,
        request: Option<String>,
        update: bool,
        at: Timestamp,
    ) {
        let asked = std::mem::take(&mut self.forged.asked);
        let update = update || asked.update;
        let (brief, mut was_done) = (self.brief(), self.is_accepted() && self.failure.is_none());
        self.requests
            .extend(asked.requests.into_iter().chain(request));
        self.enqueue(order, at);
        // It may have been reopened, which publishing finds out.
        let is_closed = |pull: &&mut Pull| pull.ending == Some(Ending::Closed) && was_done;
        if let (true, Some(pull)) = (
            brief == self.brief(),
            self.forged.pull.as_mut().filter(is_closed),
        ) {
            (pull.ending, self.delivered, was_done) = (None, false, false);
        }
        let asks_more = was_done && !update || brief != self.brief() || !asked.ci_logs.is_empty();
        self.ci_logs.extend(asked.ci_logs);
        self.renew_budget();
        (self.approval, self.setup_plan) = (None, None);
        self.skeletons = self.skeletons.take().filter(|_| self.skeletons_accepted);
        if let Some(attempt) = self.attempts.last_mut() {
            attempt.superseded |=
                attempt.executed.is_some() && (asks_more || attempt.setback.is_some());
            if attempt.executed.is_none() {
                self.earlier_attempts -= 1;
            }
            if !attempt.superseded && !attempt.accepted {
                // The profiles may have changed, and with them what the checks are.
                (attempt.checks, attempt.failure, attempt.rewrites) = (None, None, 0);
                attempt.review.faults.clear();
            }
        }
        if update || self.forged.pull.is_some() && !self.is_accepted() {
            self.want_sync(update);
        }
    }

    pub(super) fn want_sync(&mut self, update: bool) {
        (self.sync_due, self.update_due) = (true, self.update_due || update);
    }

    /// No verdict and no approval holds for the new tree. Only a conflict needs the executor.
    pub(super) fn move_to(&mut self, position: Position, at: Timestamp) {
        let is_clean = position.conflicts.is_empty();
        if self.base.as_ref() != Some(&position.base) {
            // The new base may hold other profiles.
            (self.configured, self.passes_on_base) = (false, Default::default());
        }
        (self.base, self.head) = (Some(position.base.clone()), Some(position.head.clone()));
        self.tree = Some(position.tree.clone());
        self.seed = self
            .tree
            .clone()
            .filter(|_| position.merged.is_empty() && !position.holds_work);
        // What was merged in may need other dependencies, but set-up would trip over conflict markers.
        self.prepared &= !is_clean;
        (self.files_lag, self.submission_is_stale, self.approval) = (true, true, None);
        let (was_accepted, subject) = (self.is_accepted(), position.subject.clone());
        let needs_commit = !position.merged.is_empty() || was_accepted && position.holds_work;
        self.forged.remote_tip = position.taken_in.clone().or(self.forged.remote_tip.take());
        self.position = Some(position);

        let Some(attempt) = self
            .attempts
            .last_mut()
            .filter(|it| it.executed.is_some() && !it.superseded)
        else {
            return;
        };
        if !was_accepted && is_clean {
            attempt.staged = None;
        } else if needs_commit || !is_clean {
            attempt.superseded = true;
            if is_clean {
                let answer = ExecutorAnswer {
                    commit_message: subject,
                    ..ExecutorAnswer::default()
                };
                let number = self.attempts.len() as u32 + 1;
                self.attempts.push(Attempt {
                    number,
                    started: at,
                    executed: Some(Ok(answer)),
                    ..Attempt::default()
                });
            }
            self.renew_budget();
        }
    }

    fn renew_budget(&mut self) {
        (self.earlier_attempts, self.earlier_rounds) = (self.attempts.len(), self.ledger.round());
    }
}
