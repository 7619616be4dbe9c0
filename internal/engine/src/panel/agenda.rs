//! Who is still to be asked about a tree, and what their answers do to the ledger.

use galley_contract::{ReviewSettings, SUPERVISOR};
use galley_review::{Answer, Ledger, Panel, Source, Subject};
use jiff::Timestamp;

/// One round, or the catching up that ends one.
pub(crate) struct Agenda<'a> {
    pub settings: &'a ReviewSettings,
    pub subject: &'a Subject,
    pub panel: &'a Panel<'a>,
    /// Those whom the gate has sent for. If there are any, the last round goes on.
    pub catch_up: &'a [String],
    /// A round is held even if nothing is new.
    pub insist: bool,
    /// Given so far, and not in the ledger yet.
    pub answers: &'a [Answer],
}

impl Agenda<'_> {
    fn opens_round(&self, ledger: &Ledger) -> bool {
        self.catch_up.is_empty() && (self.insist || ledger.needs_round(self.subject, self.panel))
    }

    pub fn round(&self, ledger: &Ledger) -> u32 {
        ledger
            .round()
            .saturating_add(u32::from(self.opens_round(ledger)))
    }

    /// Those who have yet to answer.
    pub fn due(&self, ledger: &Ledger) -> Vec<String> {
        let mut due = if self.opens_round(ledger) {
            ledger.due(self.subject, self.panel)
        } else {
            self.catch_up.to_vec()
        };
        due.retain(|name| self.answers.iter().all(|answer| answer.reviewer != *name));
        due.retain(|name| name == SUPERVISOR || self.seat(name).is_some());
        due
    }

    /// Enters the answers, once nobody is due.
    pub fn close(&self, ledger: &mut Ledger, source: &dyn Source) {
        let mut answers = self.answers.to_vec();
        // Ids must not depend on who happened to finish first.
        answers.sort_by_key(|answer| self.seat(&answer.reviewer));
        if self.opens_round(ledger) {
            ledger.record_round(self.subject, self.panel, Timestamp::now(), &answers, source);
        } else if !answers.is_empty() {
            ledger.record_catch_up(self.subject, self.panel, Timestamp::now(), &answers, source);
        }
    }

    fn seat(&self, name: &str) -> Option<usize> {
        self.settings
            .reviewers
            .iter()
            .position(|reviewer| reviewer.name == name)
    }
}
