//! Going back to accepted work when nothing has been done to it since.

use std::sync::Arc;

use galley_contract::TreeId;

use crate::{AdmittedTask, Attempt, Delivery, Event, Lifecycle, PullEnding, Task};

impl Task {
    /// Whether it waits in the queue for a revision of accepted work, and has not begun that.
    pub fn has_unstarted_revision(&self) -> bool {
        self.before_requeue.is_some()
    }

    /// Whether it was archived when it was accepted, and a requeue as `admitted` would ask for
    /// nothing more. A closed pull request is something to do: it has to be looked at again.
    pub fn only_needs_restoring(&self, admitted: &AdmittedTask) -> bool {
        self.lifecycle == Lifecycle::Archived(None) && self.needs_nothing_more(admitted)
    }

    /// Whether a person took over work that was accepted and delivered, and now submits the same
    /// `tree` for a task that asks nothing more as `admitted`.
    pub fn was_taken_for_nothing(&self, tree: &TreeId, admitted: &AdmittedTask) -> bool {
        let wants_pull = self.settings().is_some_and(|settings| settings.pr.enabled);
        let is_unpublished = wants_pull && matches!(self.delivery, Delivery::Committed(_));
        self.is_taken()
            && self.current_attempt().and_then(Attempt::tree) == Some(tree)
            && !is_unpublished
            && self.work.sync.is_none()
            && self.needs_nothing_more(admitted)
    }

    fn needs_nothing_more(&self, admitted: &AdmittedTask) -> bool {
        let asked = Self {
            goal: admitted.spec.goal.clone(),
            admitted: Some(Arc::new(admitted.clone())),
            ..self.clone()
        };
        let pending = &self.forge.pending;
        let ending = self.forge.pull.as_ref().and_then(|pull| pull.ending);
        self.is_accepted()
            && asked.brief() == self.brief()
            && ending != Some(PullEnding::Closed)
            && !pending.update
            && pending.revisions.is_empty()
            && pending.ci_logs.is_empty()
    }

    /// Keeps the accepted state that `event` is about to leave, if it is a requeue.
    pub(crate) fn keep_accepted_state(&mut self, event: &Event) {
        let is_at_rest = matches!(
            self.lifecycle,
            Lifecycle::Finished | Lifecycle::Archived(None)
        );
        if matches!(event, Event::Requeued { .. }) && is_at_rest && self.is_accepted() {
            self.before_requeue = Some(Arc::new(self.clone()));
        }
    }

    pub(crate) fn restore(&mut self) {
        let Some(before) = self.before_requeue.take() else {
            self.lifecycle = Lifecycle::Finished;
            return;
        };
        // What the forge and people have said meanwhile stands.
        let now = std::mem::replace(self, Arc::unwrap_or_clone(before));
        let ending = self.forge.pull.as_ref().and_then(|pull| pull.ending);
        self.forge = now.forge;
        if let Some(pull) = &mut self.forge.pull {
            pull.ending = ending;
        }
        self.review = now.review;
        self.notices = now.notices;
        self.file = now.file;
        self.updated_at = now.updated_at;
    }
}
