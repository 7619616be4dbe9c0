//! Tasks that may find nothing to do, by `execution_policy.allow_no_change`.

use galley_contract::CriterionStatus;

use crate::{Attempt, Task};

impl Task {
    /// Whether the task would be done with a tree that is the base's. One that has a commit is
    /// being revised, and has to change.
    pub fn allows_no_change(&self) -> bool {
        self.settings()
            .is_some_and(|settings| settings.limits.allow_no_change)
            && !self.is_read_only()
            && self.commit().is_none()
            && self.work.merged().is_empty()
    }

    /// Whether `attempt` has changed nothing, and may be accepted so, with no commit.
    pub fn is_allowed_no_change(&self, attempt: &Attempt) -> bool {
        self.allows_no_change()
            && attempt
                .staged()
                .is_some_and(|staged| staged.paths.is_empty())
    }

    /// Whether the checks alone decide on `attempt`. The reviewers still judge an empty change if
    /// a person has asked for something, they have seen other work, or the executor says that a
    /// criterion is not met.
    pub(crate) fn leaves_nothing_to_review(&self, attempt: &Attempt) -> bool {
        let mut claims = attempt
            .answer()
            .into_iter()
            .flat_map(|answer| &answer.acceptance_criteria);
        let in_file = self
            .admitted
            .as_ref()
            .map(|admitted| admitted.spec.revision_requests());
        self.is_allowed_no_change(attempt)
            && self.revision_requests.is_empty()
            && in_file.unwrap_or_default().is_empty()
            && self.review.ledger.round() == 0
            && claims.all(|claim| claim.status != CriterionStatus::NotSatisfied)
    }
}
