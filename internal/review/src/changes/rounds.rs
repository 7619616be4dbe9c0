//! Rounds and standings, without what can be worked out again.

use std::collections::{BTreeMap, BTreeSet};

use galley_contract::{CriterionRuling, FindingId, RepoPath, VerdictStatus};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{changed, set};
use crate::{Finding, Ledger, Round, Standing, Subject};

/// A [`Round`] as it is stored.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct StoredRound {
    number: u32,
    subject: Subject,
    at: Timestamp,
    reviewers: Vec<String>,
    score_before: Option<u32>,
    score: u32,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    has_unmet: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    new: Vec<FindingId>,
    /// `None` stands for the open findings of the later ledger that are neither new nor regressed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    persistent: Option<Vec<FindingId>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    addressed: Vec<FindingId>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    regressed: Vec<FindingId>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    dismissed: Vec<FindingId>,
}

impl StoredRound {
    /// `findings` are those of the later ledger, here and in [`Self::restore`].
    pub fn new(round: &Round, findings: &[Finding]) -> Self {
        let round = round.clone();
        let mut stored = Self {
            number: round.number,
            subject: round.subject,
            at: round.at,
            reviewers: round.reviewers,
            score_before: round.score_before,
            score: round.score,
            has_unmet: round.has_unmet,
            new: round.new,
            persistent: None,
            addressed: round.addressed,
            regressed: round.regressed,
            dismissed: round.dismissed,
        };
        stored.persistent = changed(&stored.still_open(findings), &round.persistent);
        stored
    }

    pub fn restore(&self, findings: &[Finding]) -> Round {
        let stored = self.clone();
        Round {
            number: stored.number,
            subject: stored.subject,
            at: stored.at,
            reviewers: stored.reviewers,
            score_before: stored.score_before,
            score: stored.score,
            has_unmet: stored.has_unmet,
            new: stored.new,
            persistent: stored
                .persistent
                .unwrap_or_else(|| self.still_open(findings)),
            addressed: stored.addressed,
            regressed: stored.regressed,
            dismissed: stored.dismissed,
        }
    }

    fn still_open(&self, findings: &[Finding]) -> Vec<FindingId> {
        let opened: BTreeSet<&FindingId> = self.new.iter().chain(&self.regressed).collect();
        let open = findings.iter().filter(|finding| finding.is_open());
        let ids = open.map(|finding| finding.id);
        ids.filter(|id| !opened.contains(id)).collect()
    }
}

/// A reviewer's new [`Standing`]. A missing subject or round is that of the last round. Any other
/// missing field is as it was, or empty if there was no standing.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct StandingChange {
    #[serde(skip_serializing_if = "Option::is_none")]
    subject: Option<Subject>,
    #[serde(skip_serializing_if = "Option::is_none")]
    round: Option<u32>,
    status: VerdictStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    summary: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    acceptance: Option<Vec<CriterionRuling>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    residual_risks: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    discussion_items: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    unopened: Option<Vec<RepoPath>>,
}

pub(super) fn standings_between(
    earlier: &Ledger,
    later: &Ledger,
) -> BTreeMap<String, Option<StandingChange>> {
    let mut changes = BTreeMap::new();
    for name in earlier.standings.keys().chain(later.standings.keys()) {
        let old = earlier.standings.get(name);
        let new = later.standings.get(name);
        if old != new {
            let change = new.map(|new| StandingChange::new(old, new, later.rounds.last()));
            changes.insert(name.clone(), change);
        }
    }
    changes
}

impl StandingChange {
    fn new(old: Option<&Standing>, new: &Standing, last_round: Option<&Round>) -> Self {
        let empty = empty_standing(new.subject.clone(), new.round, new.status);
        let old = old.unwrap_or(&empty);
        let last_subject = last_round.map(|round| &round.subject);
        let last_number = last_round.map(|round| round.number);
        Self {
            subject: changed(&last_subject, &Some(&new.subject))
                .flatten()
                .cloned(),
            round: changed(&last_number, &Some(new.round)).flatten(),
            status: new.status,
            summary: changed(&old.summary, &new.summary),
            acceptance: changed(&old.acceptance, &new.acceptance),
            residual_risks: changed(&old.residual_risks, &new.residual_risks),
            discussion_items: changed(&old.discussion_items, &new.discussion_items),
            unopened: changed(&old.unopened, &new.unopened),
        }
    }

    /// The new standing, or `None` if it refers to a round and there is none.
    pub fn apply(self, old: Option<Standing>, last_round: Option<&Round>) -> Option<Standing> {
        let last_subject = last_round.map(|round| round.subject.clone());
        let subject = self.subject.or(last_subject)?;
        let round = self.round.or(last_round.map(|round| round.number))?;
        let status = self.status;
        let mut standing = match old {
            Some(old) => Standing {
                subject,
                round,
                status,
                ..old
            },
            None => empty_standing(subject, round, status),
        };
        set(&mut standing.summary, self.summary);
        set(&mut standing.acceptance, self.acceptance);
        set(&mut standing.residual_risks, self.residual_risks);
        set(&mut standing.discussion_items, self.discussion_items);
        set(&mut standing.unopened, self.unopened);
        Some(standing)
    }
}

fn empty_standing(subject: Subject, round: u32, status: VerdictStatus) -> Standing {
    Standing {
        subject,
        round,
        status,
        summary: String::new(),
        acceptance: Vec::new(),
        residual_risks: Vec::new(),
        discussion_items: Vec::new(),
        unopened: Vec::new(),
    }
}
