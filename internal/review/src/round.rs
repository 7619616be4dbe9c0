//! Recording what reviewers answered.

use std::collections::BTreeMap;

use galley_contract::{
    CriterionRuling, CriterionStatus, FindingId, FindingState, FixStatus, SUPERVISOR, Severity,
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::answer::{finding_id, same_id};
use crate::finding::{kept_text, kept_title};
use crate::report::Intake;
use crate::{
    Answer, Finding, Ledger, Panel, RulingKind, Source, Standing, Subject, anchor, panel, policy,
};

const MAX_NOTES: usize = 20;

/// One round of review, and what became of the findings in it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Round {
    pub number: u32,
    /// What was reviewed.
    pub subject: Subject,
    pub at: Timestamp,
    /// Who answered, in order. One that was asked again is listed again.
    pub reviewers: Vec<String>,
    /// The score of the round before, or `None` in the first.
    pub score_before: Option<u32>,
    pub score: u32,
    /// Whether the supervisor found a criterion unmet, which the score does not count.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_unmet: bool,
    pub new: Vec<FindingId>,
    pub persistent: Vec<FindingId>,
    pub addressed: Vec<FindingId>,
    pub regressed: Vec<FindingId>,
    pub dismissed: Vec<FindingId>,
}

/// What one reviewer said of one finding that was open before the answers came.
struct Vote<'a> {
    by: &'a str,
    status: FixStatus,
    reason: &'a str,
}

impl Ledger {
    /// Opens the next round with these answers. A reviewer that gave none changes nothing.
    pub fn record_round(
        &mut self,
        subject: &Subject,
        panel: &Panel,
        at: Timestamp,
        answers: &[Answer],
        source: &dyn Source,
    ) {
        let score_before = match self.rounds.last() {
            Some(round) => Some(round.score),
            None if self.findings.is_empty() => None,
            // The findings come from rounds that were lost.
            None => Some(self.score(panel.settings)),
        };
        self.rounds.push(Round {
            number: self.next_round(),
            subject: subject.clone(),
            at,
            reviewers: Vec::new(),
            score_before,
            score: 100,
            has_unmet: false,
            new: Vec::new(),
            persistent: Vec::new(),
            addressed: Vec::new(),
            regressed: Vec::new(),
            dismissed: Vec::new(),
        });
        self.record(subject, panel, answers, source);
    }

    /// Adds answers to the last round. If that was about something else, they open a new one.
    pub fn record_catch_up(
        &mut self,
        subject: &Subject,
        panel: &Panel,
        at: Timestamp,
        answers: &[Answer],
        source: &dyn Source,
    ) {
        if self
            .rounds
            .last()
            .is_some_and(|round| round.subject == *subject)
        {
            self.record(subject, panel, answers, source);
        } else {
            self.record_round(subject, panel, at, answers, source);
        }
    }

    fn record(
        &mut self,
        subject: &Subject,
        panel: &Panel,
        answers: &[Answer],
        source: &dyn Source,
    ) {
        // This does nothing if the findings were carried here already.
        self.carry_by_search(&subject.tree, panel.changed, source);
        let round = self.round();
        let open = self.findings.iter().filter(|finding| finding.is_open());
        let deciders: BTreeMap<_, _> = open
            .map(|finding| (finding.id, panel::deciders(finding, panel.settings)))
            .collect();

        let mut votes: BTreeMap<FindingId, Vec<Vote>> = BTreeMap::new();
        for answer in answers {
            let by = answer.reviewer.as_str();
            for ruling in &answer.verdict.fix_verifications {
                let id = finding_id(&ruling.id);
                if let Some(id) = id
                    && deciders.get(&id).is_some_and(|names| names.contains(&by))
                {
                    votes.entry(id).or_default().push(Vote {
                        by,
                        status: ruling.status,
                        reason: &ruling.reason,
                    });
                }
            }
            let has_history = self.standings.contains_key(by);
            let intake = Intake {
                round,
                subject,
                changed: panel.changed,
                source,
                by,
                has_history,
            };
            for id in intake.file(&mut self.findings, &answer.verdict.findings) {
                if deciders.contains_key(&id) {
                    votes.entry(id).or_default().push(Vote {
                        by,
                        status: FixStatus::StillPresent,
                        reason: "",
                    });
                }
            }
            self.note_standing(subject, answer);
        }

        for finding in &mut self.findings {
            let Some(deciders) = deciders.get(&finding.id) else {
                continue;
            };
            let mut answered = answers.iter().map(|answer| answer.reviewer.as_str());
            if deciders.is_empty() || answered.any(|name| deciders.contains(&name)) {
                finding.unheard = false;
            }
            if let Some(votes) = votes.get(&finding.id) {
                count_votes(finding, votes, deciders, round, subject);
                if finding.is_open() && finding.seen_in.contains(&subject.content()) {
                    anchor::pin(finding, &subject.tree, source);
                }
            }
        }
        let rulings = self
            .standing_on(SUPERVISOR, subject)
            .map_or(&[][..], |it| &it.acceptance);
        let has_unmet = rulings
            .iter()
            .any(|it| it.status == CriterionStatus::NotSatisfied);
        if let Some(round) = self.rounds.last_mut() {
            round.has_unmet = has_unmet;
            round
                .reviewers
                .extend(answers.iter().map(|answer| answer.reviewer.clone()));
            round.score = policy::score(&self.findings, panel.settings);
            round.tally(&self.findings);
        }
    }

    fn note_standing(&mut self, subject: &Subject, answer: &Answer) {
        let verdict = &answer.verdict;
        let notes = |texts: &[String]| {
            texts
                .iter()
                .take(MAX_NOTES)
                .map(|text| kept_text(text))
                .collect()
        };
        let mut acceptance = Vec::new();
        if answer.reviewer == SUPERVISOR {
            acceptance.extend(verdict.acceptance.iter().map(|ruling| CriterionRuling {
                id: kept_title(&ruling.id),
                status: ruling.status,
                evidence: kept_text(&ruling.evidence),
            }));
        }
        // A ruling on this very tree holds until it is replaced.
        if let Some(last) = self.standing_on(&answer.reviewer, subject) {
            let unreplaced = |old: &&CriterionRuling| {
                !verdict
                    .acceptance
                    .iter()
                    .any(|new| same_id(&new.id, &old.id))
            };
            acceptance.extend(last.acceptance.iter().filter(unreplaced).cloned());
        }
        let standing = Standing {
            subject: subject.clone(),
            round: self.round(),
            status: verdict.status,
            summary: kept_text(&verdict.summary),
            acceptance,
            residual_risks: notes(&verdict.residual_risks),
            discussion_items: notes(&verdict.discussion_items),
            unopened: answer.unopened.clone(),
        };
        self.standings.insert(answer.reviewer.clone(), standing);
    }
}

/// Settles a finding by this round's votes. It is the only place where a reviewer's word closes a
/// finding.
fn count_votes(
    finding: &mut Finding,
    votes: &[Vote],
    deciders: &[&str],
    round: u32,
    subject: &Subject,
) {
    let tree = Some(&subject.tree);
    let disputed = finding.state == FindingState::Disputed;
    let present: Vec<&Vote> = votes
        .iter()
        .filter(|vote| vote.status == FixStatus::StillPresent)
        .collect();
    let upheld = present.iter().find(|vote| deciders.contains(&vote.by));
    let dismissal = votes
        .iter()
        .find(|vote| vote.status == FixStatus::Dismissed);

    // Whoever raised a finding is bound to stand by it, so only those who hear the dispute can stop
    // a dismissal.
    if let Some(vote) = dismissal
        && disputed
        && upheld.is_none()
    {
        if vote.by == SUPERVISOR && finding.severity != Severity::Critical {
            finding.mark_dismissed();
            finding.rule(round, tree, vote.by, RulingKind::Dismissed, vote.reason);
        } else {
            finding.rule(
                round,
                tree,
                vote.by,
                RulingKind::DismissalAdvised,
                vote.reason,
            );
        }
    } else if let Some(vote) = upheld.or(present.first()) {
        finding.note_sighting(subject);
        let rejected = disputed && upheld.is_some();
        if rejected {
            finding.mark_open();
        }
        let kind = if rejected {
            RulingKind::DisputeRejected
        } else {
            RulingKind::StillPresent
        };
        finding.rule(round, tree, vote.by, kind, vote.reason);
    } else if dismissal.is_none() && !finding.seen_in.contains(&subject.content()) {
        let fixed = votes.iter().any(|vote| vote.status == FixStatus::Fixed);
        finding.state = if fixed {
            FindingState::Fixed
        } else {
            FindingState::Obsolete
        };
        finding.dispute = None;
        for vote in votes {
            let kind = if vote.status == FixStatus::Fixed {
                RulingKind::Fixed
            } else {
                RulingKind::NotRelevant
            };
            finding.rule(round, tree, vote.by, kind, vote.reason);
        }
    }
}

impl Round {
    /// The score, unless it is a full one beside an unmet criterion, which would mislead.
    pub fn shown_score(&self) -> Option<u32> {
        (self.score < 100 || !self.has_unmet).then_some(self.score)
    }

    /// Fills the lists of findings. Each finding goes in one list at most, by what happened to it
    /// in this round and where that left it.
    pub(crate) fn tally(&mut self, findings: &[Finding]) {
        self.new.clear();
        self.persistent.clear();
        self.addressed.clear();
        self.regressed.clear();
        self.dismissed.clear();
        for finding in findings {
            let was = |kinds: &[RulingKind]| {
                let mut rulings = finding.history.iter();
                rulings.any(|ruling| ruling.round == self.number && kinds.contains(&ruling.kind))
            };
            let list = match finding.state {
                FindingState::Dismissed if was(&[RulingKind::Dismissed]) => &mut self.dismissed,
                FindingState::Fixed | FindingState::Obsolete
                    if was(&[RulingKind::Fixed, RulingKind::NotRelevant]) =>
                {
                    &mut self.addressed
                }
                FindingState::Dismissed | FindingState::Fixed | FindingState::Obsolete => continue,
                _ if was(&[RulingKind::Regressed]) => &mut self.regressed,
                _ if was(&[RulingKind::Raised, RulingKind::Held]) => &mut self.new,
                FindingState::Held => continue,
                FindingState::Open | FindingState::Disputed => &mut self.persistent,
            };
            list.push(finding.id);
        }
    }
}
