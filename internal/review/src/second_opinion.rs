//! Entering what a verifier says of a round's new blockers.

use std::collections::BTreeMap;

use galley_contract::{
    FindingId, FindingState, Opinion, ReviewSettings, Severity, VERIFIER, VerifierRuling,
};

use crate::answer::finding_id;
use crate::finding::kept_text;
use crate::{Finding, Ledger, RulingKind, policy};

impl Ledger {
    /// The findings that block, and that were not open in `earlier`.
    pub fn new_blockers(&self, earlier: &Ledger, settings: &ReviewSettings) -> Vec<FindingId> {
        let blockers = policy::blockers(&self.findings, settings);
        let ids = blockers.into_iter().map(|finding| finding.id);
        ids.filter(|id| !earlier.finding(*id).is_some_and(Finding::is_open))
            .collect()
    }

    /// Enters the verifier's rulings on the [`Self::new_blockers`] in the last round.
    ///
    /// A ruling on any other finding does nothing, and neither do two rulings on the same one.
    pub fn record_second_opinion(
        &mut self,
        earlier: &Ledger,
        rulings: &[VerifierRuling],
        settings: &ReviewSettings,
    ) {
        let mut ruled = BTreeMap::new();
        for id in self.new_blockers(earlier, settings) {
            let mut about_it = rulings.iter().filter(|it| finding_id(&it.id) == Some(id));
            if let (Some(ruling), None) = (about_it.next(), about_it.next()) {
                ruled.insert(id, ruling);
            }
        }
        // Duplicates come first, so that a refutation meets the higher severity.
        let mut merged_into = BTreeMap::new();
        for (&id, ruling) in &ruled {
            let of = ruling.of.as_deref().and_then(finding_id);
            let Some(mut original) = of.filter(|_| ruling.ruling == Opinion::Duplicate) else {
                continue;
            };
            while let Some(&next) = merged_into.get(&original) {
                original = next;
            }
            if original != id && self.merge(id, original, &ruling.reason, settings).is_some() {
                merged_into.insert(id, original);
            }
        }
        // One that nobody has seen yet lives on in the finding that it joined.
        self.findings.retain(|finding| {
            !merged_into.contains_key(&finding.id) || earlier.finding(finding.id).is_some()
        });
        for (id, ruling) in ruled {
            match ruling.ruling {
                Opinion::Confirmed => {
                    self.rule_as_verifier(id, RulingKind::Confirmed, &ruling.reason)
                }
                Opinion::Refuted if !kept_text(&ruling.reason).is_empty() => {
                    self.rule_as_verifier(id, RulingKind::Refuted, &ruling.reason);
                    if let Some(finding) = self
                        .finding_mut(id)
                        .filter(|it| it.severity != Severity::Critical)
                    {
                        finding.state = FindingState::Held;
                    }
                }
                Opinion::Refuted | Opinion::Duplicate => {}
            }
        }
        if let Some(round) = self.rounds.last_mut() {
            round.score = policy::score(&self.findings, settings);
            round.tally(&self.findings);
        }
    }

    /// Closes the blocker `id`, and has `original` stand for it. `None` if that is not open.
    fn merge(
        &mut self,
        id: FindingId,
        original: FindingId,
        reason: &str,
        settings: &ReviewSettings,
    ) -> Option<()> {
        let duplicate = self.finding(id)?.clone();
        let blockers = policy::blockers(&self.findings, settings);
        let was_blocking = blockers.iter().any(|finding| finding.id == original);
        let kept = self
            .finding_mut(original)
            .filter(|finding| finding.is_open())?;
        kept.severity = kept.severity.max(duplicate.severity);
        kept.confidence = kept.confidence.max(duplicate.confidence);
        kept.pre_existing = false;
        // The category may be what made the duplicate block.
        if !was_blocking {
            kept.category.clone_from(&duplicate.category);
        }
        for (own, theirs) in [
            (&mut kept.reviewers, &duplicate.reviewers),
            (&mut kept.seen_in, &duplicate.seen_in),
        ] {
            let missing: Vec<String> = theirs
                .iter()
                .filter(|it| !own.contains(it))
                .cloned()
                .collect();
            own.extend(missing);
        }
        let place = duplicate
            .place()
            .map(|place| format!(" at {place}"))
            .unwrap_or_default();
        let note = format!("Also reported{place} as \"{}\". {reason}", duplicate.title);
        self.rule_as_verifier(original, RulingKind::Merged, &note);
        self.rule_as_verifier(
            id,
            RulingKind::Merged,
            &format!("It repeats {original}. {reason}"),
        );
        self.finding_mut(id)?.state = FindingState::Obsolete;
        Some(())
    }

    fn rule_as_verifier(&mut self, id: FindingId, kind: RulingKind, reason: &str) {
        let round = self.round();
        let tree = self.anchored_in.clone();
        if let Some(finding) = self.finding_mut(id) {
            finding.rule(round, tree.as_ref(), VERIFIER, kind, reason);
        }
    }

    fn finding_mut(&mut self, id: FindingId) -> Option<&mut Finding> {
        self.findings.iter_mut().find(|finding| finding.id == id)
    }
}
