//! Recording what reviewers answered.

use std::collections::BTreeMap;

use galley_contract::{CriterionRuling, FindingId, FindingState, FixStatus, SUPERVISOR, Severity};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::answer::same_id;
use crate::finding::{kept_text, kept_title};
use crate::report::Intake;
use crate::{
    Answer, Finding, Ledger, Panel, RulingKind, Source, Standing, Subject, anchor, panel, policy,
};

const MAX_NOTES: usize = 20;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Round {
    pub number: u32,
    /// Its tree is `subject.tree`.
    pub subject: Subject,
    pub at: Timestamp,
    /// Who answered, in order. One that was asked again is listed again.
    pub reviewers: Vec<String>,
    /// `None` in the first round.
    pub score_before: Option<u32>,
    pub score: u32,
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
        let recovered = !self.findings.is_empty();
        let score_before = self
            .rounds
            .last()
            .map(|round| round.score)
            .or(recovered.then(|| self.score(panel.settings)));
        self.rounds.push(Round {
            number: self.next_round(),
            subject: subject.clone(),
            at,
            reviewers: Vec::new(),
            score_before,
            score: 100,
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
        // Does nothing if the findings were carried here already.
        self.carry_by_search(&subject.tree, panel.changed, source);
        let round = self.round();
        let open = self.findings.iter().filter(|finding| finding.is_open());
        let judges: BTreeMap<_, _> = open
            .map(|f| (f.id, panel::deciders(f, panel.settings)))
            .collect();

        let mut votes: BTreeMap<FindingId, Vec<Vote>> = BTreeMap::new();
        for answer in answers {
            let by = answer.reviewer.as_str();
            for ruling in &answer.verdict.fix_verifications {
                let id = crate::answer::finding_id(&ruling.id);
                if let Some(id) =
                    id.filter(|id| judges.get(id).is_some_and(|judges| judges.contains(&by)))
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
                if judges.contains_key(&id) {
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
            let Some(judges) = judges.get(&finding.id) else {
                continue;
            };
            finding.unheard &= !judges.is_empty()
                && !answers
                    .iter()
                    .any(|a| judges.contains(&a.reviewer.as_str()));
            if let Some(votes) = votes.get(&finding.id) {
                count_votes(finding, votes, judges, round, subject);
                if finding.is_open() && finding.seen_in.contains(&subject.content()) {
                    let text = finding
                        .file
                        .as_ref()
                        .and_then(|path| source.text(&subject.tree, path));
                    anchor::pin(finding, text.as_deref());
                }
            }
        }
        if let Some(round) = self.rounds.last_mut() {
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
        let rulings = verdict
            .acceptance
            .iter()
            .filter(|_| answer.reviewer == SUPERVISOR);
        let mut acceptance: Vec<CriterionRuling> = rulings
            .map(|r| CriterionRuling {
                id: kept_title(&r.id),
                status: r.status,
                evidence: kept_text(&r.evidence),
            })
            .collect();
        // A ruling on this very tree holds until it is replaced.
        if let Some(last) = self
            .standings
            .get(&answer.reviewer)
            .filter(|last| last.subject == *subject)
        {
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

/// The only place where a reviewer's word closes a finding.
fn count_votes(
    finding: &mut Finding,
    votes: &[Vote],
    judges: &[&str],
    round: u32,
    subject: &Subject,
) {
    let tree = Some(&subject.tree);
    let disputed = finding.state == FindingState::Disputed;
    let present: Vec<&Vote> = votes
        .iter()
        .filter(|vote| vote.status == FixStatus::StillPresent)
        .collect();
    let upheld = present.iter().find(|vote| judges.contains(&vote.by));
    let dismissal = votes
        .iter()
        .find(|vote| vote.status == FixStatus::Dismissed);

    // Whoever raised a finding is bound to stand by it, so only those who hear the dispute can stop a dismissal.
    if let Some(vote) = dismissal.filter(|_| disputed && upheld.is_none()) {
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
            (finding.state, finding.dispute) = (FindingState::Open, None);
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
    /// Each finding goes in one list at most, by what happened to it in this round and where that left it.
    fn tally(&mut self, findings: &[Finding]) {
        let [
            mut new,
            mut persistent,
            mut addressed,
            mut regressed,
            mut dismissed,
        ] = [const { Vec::new() }; 5];
        for finding in findings {
            let this_round = finding
                .history
                .iter()
                .filter(|ruling| ruling.round == self.number);
            let was = |kinds: &[RulingKind]| {
                this_round
                    .clone()
                    .any(|ruling| kinds.contains(&ruling.kind))
            };
            let list = match finding.state {
                FindingState::Dismissed if was(&[RulingKind::Dismissed]) => &mut dismissed,
                FindingState::Fixed | FindingState::Obsolete
                    if was(&[RulingKind::Fixed, RulingKind::NotRelevant]) =>
                {
                    &mut addressed
                }
                FindingState::Dismissed | FindingState::Fixed | FindingState::Obsolete => continue,
                _ if was(&[RulingKind::Regressed]) => &mut regressed,
                _ if was(&[RulingKind::Raised, RulingKind::Held]) => &mut new,
                FindingState::Held => continue,
                FindingState::Open | FindingState::Disputed => &mut persistent,
            };
            list.push(finding.id);
        }
        (self.new, self.persistent, self.addressed) = (new, persistent, addressed);
        (self.regressed, self.dismissed) = (regressed, dismissed);
    }
}
