//! The difference between two ledgers, in a form that is small enough to store for every round.
//!
//! This is a stored format, and so is the way in which [`Ledger::apply`] fills in what was left
//! out. Most of what is left out comes from the last round of the later ledger.

mod findings;
mod rounds;
mod shifts;

use std::collections::BTreeMap;

use galley_contract::TreeId;
use serde::{Deserialize, Serialize};

use self::findings::GroupEdit;
use self::rounds::{StandingChange, StoredRound};
use self::shifts::Shift;
use crate::{Finding, Judges, Ledger};

/// What turns one [`Ledger`] into a later one. It has no version of its own: the file that holds it
/// has.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LedgerChanges {
    /// The whole later ledger, if it did not grow out of the earlier one.
    #[serde(skip_serializing_if = "Option::is_none")]
    whole: Option<Box<Ledger>>,
    /// How many rounds stay, if not all do. A catch-up rewrites the last round.
    #[serde(skip_serializing_if = "Option::is_none")]
    rounds_kept: Option<usize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    rounds: Vec<StoredRound>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    shifts: Vec<Shift>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    edits: Vec<GroupEdit>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    new_findings: Vec<Finding>,
    /// The standings that changed. `None` drops one.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    standings: BTreeMap<String, Option<StandingChange>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    judges: Option<Judges>,
    #[serde(skip_serializing_if = "Option::is_none")]
    anchored_in: Option<TreeId>,
}

impl Ledger {
    /// What [`Self::apply`] needs to turn `earlier` into this ledger.
    pub fn changes_since(&self, earlier: &Ledger) -> LedgerChanges {
        if !self.grew_out_of(earlier) {
            return LedgerChanges {
                whole: Some(Box::new(self.clone())),
                ..LedgerChanges::default()
            };
        }
        let pairs = earlier.rounds.iter().zip(&self.rounds);
        let same_rounds = pairs.take_while(|(old, new)| old == new).count();
        let new_rounds = &self.rounds[same_rounds..];
        let (old_findings, new_findings) = self.findings.split_at(earlier.findings.len());
        let last_round = self.rounds.last();
        let shifts = shifts::between(&earlier.findings, old_findings);
        LedgerChanges {
            whole: None,
            rounds_kept: changed(&earlier.rounds.len(), &same_rounds),
            rounds: new_rounds
                .iter()
                .map(|round| StoredRound::new(round, &self.findings))
                .collect(),
            edits: findings::between(&earlier.findings, old_findings, &shifts, last_round),
            shifts,
            new_findings: new_findings.to_vec(),
            standings: rounds::standings_between(earlier, self),
            judges: changed(&earlier.judges, &self.judges),
            anchored_in: changed(&earlier.anchored_in, &self.anchored_in).flatten(),
        }
    }

    /// Makes the changes that [`Self::changes_since`] found. This ledger has to be the earlier one
    /// of that call. On any other, a change whose finding or round is missing does nothing.
    pub fn apply(&mut self, changes: LedgerChanges) {
        if let Some(whole) = changes.whole {
            *self = *whole;
            return;
        }
        if let Some(kept) = changes.rounds_kept {
            self.rounds.truncate(kept);
        }
        // Edits refer to the last round, and a round's list of persistent findings to their result.
        let last_round = match changes.rounds.last() {
            Some(stored) => Some(stored.restore(&[])),
            None => self.rounds.last().cloned(),
        };
        let last_round = last_round.as_ref();
        shifts::apply(&changes.shifts, &mut self.findings);
        findings::apply(&changes.edits, &mut self.findings, last_round);
        self.findings.extend(changes.new_findings);
        for stored in &changes.rounds {
            self.rounds.push(stored.restore(&self.findings));
        }
        for (name, change) in changes.standings {
            let old = self.standings.remove(&name);
            if let Some(new) = change.and_then(|change| change.apply(old, last_round)) {
                self.standings.insert(name, new);
            }
        }
        set(&mut self.judges, changes.judges);
        if changes.anchored_in.is_some() {
            self.anchored_in = changes.anchored_in;
        }
    }

    /// Whether this ledger has the findings of `earlier` in their places, each with an id of its
    /// own, and has lost nothing that no review takes away.
    fn grew_out_of(&self, earlier: &Ledger) -> bool {
        let mut pairs = earlier.findings.iter().zip(&self.findings);
        earlier.findings.len() <= self.findings.len()
            && pairs.all(|(old, new)| old.id == new.id)
            && earlier.findings.is_sorted_by(|a, b| a.id < b.id)
            && earlier.lost_rounds == self.lost_rounds
            && (earlier.anchored_in.is_none() || self.anchored_in.is_some())
    }
}

/// The new value, if it differs from the old one.
fn changed<T: Clone + PartialEq>(old: &T, new: &T) -> Option<T> {
    if old == new { None } else { Some(new.clone()) }
}

/// The reverse of [`changed`].
fn set<T>(field: &mut T, change: Option<T>) {
    if let Some(value) = change {
        *field = value;
    }
}
