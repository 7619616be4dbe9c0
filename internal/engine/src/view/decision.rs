//! The next command for a task that waits for a person's decision, which has several causes.

use galley_contract::{FailureKind, FindingState, VerdictStatus};
use galley_review::{Finding, RulingKind};
use galley_task::Task;

use crate::Summary;

/// `None` if the task waits for no decision, or only needs to be requeued: Galley kept dying, or
/// the finding that held it up has been dismissed since.
pub(super) fn command(summary: &Summary, task: &Task) -> Option<String> {
    if summary.failure_kind() != Some(FailureKind::HumanDecision) {
        return None;
    }
    let id = &summary.id;
    let attempt = task.attempts.last()?;
    attempt.rejection()?;
    let revise = |what: &str| format!("galley task requeue {id} --revision-request \"{what}\"");
    if attempt.verdict == Some(VerdictStatus::NeedsSupervisorReview) {
        return Some(revise("your decision"));
    }
    let is_open = |it: &&Finding| matches!(it.state, FindingState::Open | FindingState::Disputed);
    let was_disputed = |it: &&Finding| {
        let mut rulings = it.history.iter();
        rulings.any(|ruling| ruling.kind == RulingKind::Disputed)
    };
    let mut open = task.review.ledger.findings().iter().filter(is_open);
    if let Some(disputed) = open.clone().find(was_disputed) {
        let finding = &disputed.id;
        return Some(format!(
            "galley task dismiss {id} {finding} --reason \"why it is not a problem\""
        ));
    }
    open.next()
        .map(|stuck| revise(&format!("how to fix {}", stuck.id)))
}
