//! What became of each reviewer's findings.

use std::collections::BTreeMap;

use galley_contract::FindingState;
use galley_review::{Ledger, RulingKind};
use serde::Serialize;

/// One reviewer's findings, by what became of them. The other numbers add up to `raised`.
#[derive(Debug, Clone, Default, Serialize)]
pub struct FindingCounts {
    pub raised: usize,
    pub fixed: usize,
    /// Open or disputed.
    pub open: usize,
    pub dismissed: usize,
    /// Held by the verifier's ruling.
    pub refuted: usize,
    /// Held for want of confidence.
    pub held: usize,
    pub obsolete: usize,
}

/// Adds the findings of `ledger`. One that several raised counts for each of them.
pub(super) fn count_findings(ledger: &Ledger, reviewers: &mut BTreeMap<String, FindingCounts>) {
    for finding in ledger.findings() {
        let mut rulings = finding.history.iter();
        let was_refuted = rulings.any(|ruling| ruling.kind == RulingKind::Refuted);
        for name in &finding.reviewers {
            let counts = reviewers.entry(name.clone()).or_default();
            counts.raised += 1;
            match finding.state {
                FindingState::Fixed => counts.fixed += 1,
                FindingState::Open | FindingState::Disputed => counts.open += 1,
                FindingState::Dismissed => counts.dismissed += 1,
                FindingState::Held if was_refuted => counts.refuted += 1,
                FindingState::Held => counts.held += 1,
                FindingState::Obsolete => counts.obsolete += 1,
            }
        }
    }
}

impl FindingCounts {
    /// What became of the findings, as in "2 fixed".
    pub fn outcomes(&self) -> Vec<String> {
        let outcomes = [
            (self.fixed, "fixed"),
            (self.open, "open"),
            (self.dismissed, "dismissed"),
            (self.refuted, "refuted"),
            (self.held, "held"),
            (self.obsolete, "obsolete"),
        ];
        let outcomes = outcomes.into_iter().filter(|(number, _)| *number > 0);
        let words = outcomes.map(|(number, word)| format!("{number} {word}"));
        words.collect()
    }
}
