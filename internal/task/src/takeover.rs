//! A person's own work on a task: taking it over, editing its files, and submitting them.

use std::collections::BTreeSet;

use galley_contract::{ExecutorAnswer, Failure, FailureKind, HandEdit, Phase, RepoPath, some_of};
use jiff::Timestamp;

use crate::{AdmittedTask, AttemptStanding, Author, Event, Lifecycle, Progress, Rejection, Task};

/// What people have done in a task's worktree.
#[derive(Debug, Clone, Default)]
pub struct Takeover {
    pub turn: Turn,
    /// Their edits, oldest first.
    pub edits: Vec<HandEdit>,
    /// How many of the edits some submission has held.
    staged_edits: usize,
    /// Whether nothing has run in the worktree since the task stopped, so that whatever has changed
    /// there is a person's doing.
    pub is_at_rest: bool,
}

/// Who writes a task's files.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Turn {
    #[default]
    Executor,
    /// A person has asked for the task, and their command has yet to get it.
    Requested,
    /// No executor runs until a person hands the task back, by a requeue, an answer or an
    /// instruction.
    Person,
}

impl Takeover {
    /// Every path that a person has edited.
    pub fn paths(&self) -> Vec<RepoPath> {
        let paths: BTreeSet<_> = self.edits.iter().flat_map(|edit| &edit.paths).collect();
        paths.into_iter().cloned().collect()
    }
}

/// How a task stops that a person takes over.
pub(crate) fn taken(phase: Phase) -> Failure {
    let message = "It has been taken over, and no agent runs until it is submitted or requeued.";
    Failure::new(phase, FailureKind::Taken, message)
}

/// How a task stops when a person's submission is sent back.
pub(crate) fn sent_back_to_person(rejection: &Rejection) -> Failure {
    let mut failure = rejection.failure.clone();
    if let FailureKind::LoopBudgetExhausted | FailureKind::NoProgress = failure.kind {
        failure.kind = FailureKind::Taken;
    }
    failure.message = format!("The submission was sent back. {}", failure.message);
    failure
}

impl Task {
    /// Whether it is stopped while a person works on it.
    pub fn is_taken(&self) -> bool {
        self.takeover.turn != Turn::Executor && matches!(self.lifecycle, Lifecycle::Stopped(_))
    }

    /// How the task stops when a merge has left conflicts in a person's submission.
    pub(crate) fn conflicts_for_person(&self) -> Failure {
        let conflicts = self.work.position().map_or(&[][..], |at| &at.conflicts);
        let message = format!(
            "Taking in newer commits left conflicts in {}. Resolve them, and submit again.",
            some_of(conflicts, 20)
        );
        Failure::new(Phase::Gates, FailureKind::MergeConflict, message)
    }

    /// Takes in what one of the task's other events means for a takeover, before it is applied.
    pub(crate) fn follow_in_takeover(&mut self, event: &Event) {
        let takeover = &mut self.takeover;
        match event {
            Event::Stopped { .. } => takeover.is_at_rest = true,
            Event::Started => takeover.is_at_rest = false,
            Event::Staged { .. } => takeover.staged_edits = takeover.edits.len(),
            Event::Approved(_) => {
                // The approved tree takes the place of the files.
                takeover.edits.truncate(takeover.staged_edits);
                takeover.is_at_rest = false;
                takeover.turn = Turn::Executor;
            }
            Event::Requeued { .. } | Event::Answered { .. } => takeover.turn = Turn::Executor,
            Event::Restored { .. } => {
                takeover.is_at_rest = false;
                takeover.turn = Turn::Executor;
            }
            Event::Accepted { .. } if takeover.turn == Turn::Person => {
                takeover.turn = Turn::Executor;
            }
            _ => {}
        }
    }

    pub(crate) fn take(&mut self) {
        self.takeover.turn = Turn::Person;
        self.takeover.is_at_rest = true;
        self.cancellation = None;
        if !self.is_accepted() {
            self.approval = None;
        }
        self.lifecycle = Lifecycle::Stopped(taken(Phase::Executor));
    }

    /// Starts an attempt whose files are written already.
    pub(crate) fn submit_by_hand(
        &mut self,
        admitted: AdmittedTask,
        commit_message: Option<String>,
        at: Timestamp,
    ) {
        self.questions.close(None);
        self.instructions.mark_heard();
        self.enqueue(admitted, at);
        self.takeover.turn = Turn::Person;
        self.approval = None;
        if let Some(number) = self.current_attempt().map(|attempt| attempt.number) {
            self.change_attempt(number, |attempt| {
                attempt.standing = AttemptStanding::Superseded
            });
        }
        self.renew_budget();
        let answer = ExecutorAnswer {
            commit_message,
            ..ExecutorAnswer::default()
        };
        self.start_attempt(Author::Person, Progress::Executed(Ok(answer)), at);
        if self.forge.pull.is_some() {
            self.want_sync(false);
        }
    }
}
