//! Telling the pull request and the user how a hearing went.

use galley_forge::Reviewed;

use super::{Hearing, Result};
use crate::own_review::{Case, PostedView, ReviewView};
use crate::{ActivityKind, FindingView, panel};

impl Hearing<'_, '_> {
    pub(super) fn post(&self, reasons: &[String]) -> Result<Option<PostedView>> {
        let Case {
            order,
            target,
            record,
            ..
        } = &*self.case;
        let Some(pull) = target.pull.as_ref().filter(|_| order.post) else {
            return Ok(None);
        };
        if !self.was_reviewed() {
            let why = reasons
                .first()
                .and_then(|reason| reason.lines().next())
                .unwrap_or("It changes nothing.");
            let done = if pull.post_unreviewed(&target.head, why)? {
                "The summary says so"
            } else {
                "Nothing was posted"
            };
            self.say(
                ActivityKind::Warning,
                &format!("No reviewer has seen this tree. {done}"),
            );
            return Ok(None);
        }
        self.say(ActivityKind::Step, &format!("Posting on {}", target.name));
        let reviewed = Reviewed {
            head: target.head.clone(),
            base: target.base.clone(),
            tree: self.subject.tree.clone(),
            passed: reasons.is_empty(),
            ledger: record.ledger.clone(),
            pick: record.pick.clone(),
        };
        pull.post(&reviewed, &self.whole.files).map(Some)
    }

    fn was_reviewed(&self) -> bool {
        self.case
            .record
            .ledger
            .rounds()
            .last()
            .is_some_and(|round| round.subject == self.subject)
    }

    pub(super) fn view(self, reasons: Vec<String>, posted: Option<PostedView>) -> ReviewView {
        let (was_reviewed, ledger) = (self.was_reviewed(), &self.case.record.ledger);
        let current = |texts: Vec<&str>| {
            texts
                .into_iter()
                .filter(|_| was_reviewed)
                .map(str::to_owned)
                .collect()
        };
        ReviewView {
            passed: reasons.is_empty(),
            round: ledger.round(),
            score: ledger.score(&self.settings.review),
            findings: FindingView::all(ledger),
            rounds: ledger.rounds().to_vec(),
            reasons,
            subject: self.case.target.name.clone(),
            summary: ledger
                .supervisor()
                .filter(|word| word.subject == self.subject)
                .map(|word| word.summary.clone()),
            risks: current(ledger.residual_risks()),
            discussion_items: current(ledger.discussion_items()),
            reviewers: panel::seats(self.settings),
            from_history: was_reviewed && self.runs.is_empty() && self.checks.is_empty(),
            history: (!self.case.order.no_history).then(|| self.case.target.history.clone()),
            base: self.subject.base,
            tree: self.subject.tree,
            changed_paths: self.paths,
            excluded: self.snapshot.excluded,
            checks: self.checks,
            usage: self.usage,
            posted,
        }
    }
}
