//! What people tell a task while it is under way.
//!
//! An instruction is a revision request that needs no requeue. It is unheard until a run of the
//! executor that was given it has ended, and until then no submission counts.

use jiff::Timestamp;

use crate::{AttemptStanding, Instruction, Lifecycle, Task, Turn};

/// A task's instructions.
#[derive(Debug, Clone, Default)]
pub struct Instructions {
    /// All of them, oldest first.
    pub all: Vec<Instruction>,
    /// How many of them need no further run of the executor.
    heard: usize,
}

impl Instructions {
    /// Those that the executor still has to act on.
    pub fn unheard(&self) -> &[Instruction] {
        self.all.get(self.heard..).unwrap_or_default()
    }

    /// Whether `instruction` is on record. A crash can leave one in the inbox as well.
    pub fn contains(&self, instruction: &Instruction) -> bool {
        self.all.iter().any(|known| known.id == instruction.id)
    }

    pub(crate) fn mark_heard(&mut self) {
        self.heard = self.all.len();
    }
}

impl Task {
    /// Gives the executor a new loop budget for `instruction`, even if the task has just ended.
    pub(crate) fn instruct(&mut self, instruction: Instruction, at: Timestamp) {
        self.revision_requests.push(instruction.attributed_text());
        self.instructions.all.push(instruction);
        self.approval = None;
        self.renew_budget();
        if self.is_accepted() && self.forge.pull.is_some() {
            self.want_sync(false);
        }
        if self
            .current_attempt()
            .is_some_and(|it| it.execution().is_none())
        {
            // It will be finished under the new budget.
            self.earlier_attempts = self.earlier_attempts.saturating_sub(1);
        }
        self.make_way_for_instructions();

        let has_ended = match &self.lifecycle {
            Lifecycle::Finished => true,
            Lifecycle::Stopped(failure) => !failure.kind.holds_for_person(),
            _ => false,
        };
        if has_ended && let Some(admitted) = self.admitted.as_deref().cloned() {
            self.enqueue(admitted, at);
        }
        if self.is_active() && self.takeover.turn == Turn::Person {
            self.takeover.turn = Turn::Executor;
        }
    }

    /// Has a new attempt follow a submission that was made without the last instructions.
    ///
    /// Files that are not staged yet are staged first, so that each attempt has its own tree.
    pub(crate) fn make_way_for_instructions(&mut self) {
        if self.instructions.unheard().is_empty() {
            return;
        }
        if let Some(attempt) = self.current_attempt()
            && attempt.submission().is_some()
        {
            self.change_attempt(attempt.number, |attempt| {
                attempt.standing = AttemptStanding::Superseded;
            });
        }
    }
}
