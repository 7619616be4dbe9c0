//! Finding the known finding that a report is about, by its place and its words.

use std::cmp::Reverse;

use galley_contract::FindingId;

use crate::Finding;
use crate::wording::{Likeness, Vocabulary, Wording};

const NEAR_LINES: u32 = 3;

/// A ledger's findings, with the wording of each worked out at most once.
///
/// Every report is compared with every finding near it, so this matters when many share a line.
pub(crate) struct Matcher<'a> {
    findings: &'a mut Vec<Finding>,
    /// One for each finding, in the same order.
    entries: Vec<Entry>,
    vocabulary: Vocabulary,
}

#[derive(Default)]
struct Entry {
    /// The finding's wording, or `None` until it is needed.
    wording: Option<Wording>,
    /// Whether a report of this answer is about the finding.
    taken: bool,
}

impl Entry {
    const TAKEN: Self = Self {
        wording: None,
        taken: true,
    };
}

impl<'a> Matcher<'a> {
    pub fn new(findings: &'a mut Vec<Finding>) -> Self {
        Self {
            entries: findings.iter().map(|_| Entry::default()).collect(),
            findings,
            vocabulary: Vocabulary::default(),
        }
    }

    pub fn findings(&self) -> &[Finding] {
        self.findings
    }

    /// Notes that a report is about this finding, and returns it. Another report then has to say
    /// the very same to match it. The caller may change it, so its wording is worked out again.
    pub fn take(&mut self, id: FindingId) -> Option<&mut Finding> {
        let index = self.findings.iter().position(|finding| finding.id == id)?;
        self.entries[index] = Entry::TAKEN;
        Some(&mut self.findings[index])
    }

    /// Adds a finding in the order of the ids, and takes it.
    pub fn insert(&mut self, finding: Finding) {
        let index = self.findings.partition_point(|known| known.id < finding.id);
        self.findings.insert(index, finding);
        self.entries.insert(index, Entry::TAKEN);
    }

    /// The nearby finding that says the very same as `draft`.
    pub fn same(&mut self, draft: &Finding) -> Option<FindingId> {
        self.best(draft, true)
    }

    /// The nearby finding that is most like `draft`.
    pub fn closest(&mut self, draft: &Finding) -> Option<FindingId> {
        self.best(draft, false)
    }

    fn best(&mut self, draft: &Finding, must_be_same: bool) -> Option<FindingId> {
        let vocabulary = &mut self.vocabulary;
        let mut own_wording = None;
        let mut best = None;
        for (finding, entry) in self.findings.iter().zip(&mut self.entries) {
            let Some(distance) = distance(finding, draft) else {
                continue;
            };
            let own = own_wording.get_or_insert_with(|| Wording::new(&draft.title, vocabulary));
            let other = entry
                .wording
                .get_or_insert_with(|| Wording::new(&finding.title, vocabulary));
            let likeness = if !must_be_same && !entry.taken {
                own.likeness(other)
            } else if own.is_same(other) {
                Likeness::Same
            } else {
                continue;
            };
            if likeness != Likeness::Different {
                let rank = (
                    likeness,
                    finding.is_open(),
                    Reverse(distance),
                    Reverse(finding.id),
                );
                best = best.max(Some(rank));
            }
        }
        best.map(|(.., Reverse(id))| id)
    }
}

/// How many lines lie between two findings, if they are near each other.
pub(crate) fn distance(a: &Finding, b: &Finding) -> Option<u32> {
    let lines = match (a.line, b.line) {
        (Some(a), Some(b)) => a.abs_diff(b),
        _ => NEAR_LINES,
    };
    if lines <= NEAR_LINES && a.file == b.file {
        Some(lines)
    } else {
        None
    }
}
