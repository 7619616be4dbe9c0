//! Changes to the findings that the earlier ledger had. A change that many share is stored once.

use std::collections::{BTreeMap, BTreeSet};

use galley_contract::{FindingId, FindingState, RepoPath, Severity, TreeId};
use serde::{Deserialize, Serialize};

use super::changed;
use super::shifts::{self, Shift};
use crate::anchor::Anchor;
use crate::{Finding, Round, Ruling, RulingKind};

/// One edit, and the findings that it is made to.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct GroupEdit {
    of: Vec<Span>,
    edit: Edit,
}

/// A first and a last id. It stands for the first finding, and for those up to the last that
/// [`is_peer`] holds for in the earlier ledger.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Span(FindingId, FindingId);

/// Open findings of the same reviewers are ruled on together, so a span passes over all others.
fn is_peer(first: &Finding, other: &Finding) -> bool {
    first.is_open() && other.is_open() && first.reviewers == other.reviewers
}

/// A change to one field of a finding.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Edit {
    State(FindingState),
    File(Option<RepoPath>),
    Line(Option<u32>),
    Severity(Severity),
    Category(String),
    Title(String),
    Detail(String),
    Reviewers(Vec<String>),
    Confidence(f64),
    PreExisting(bool),
    Dispute(Option<String>),
    Anchor(Anchor),
    Unheard(bool),
    /// Cuts `seen_in` to this length.
    KeepSightings(usize),
    /// Appends to `seen_in`.
    SeenIn(String),
    /// Appends the last round's work to `seen_in`.
    SeenNow,
    /// Cuts the history to this length.
    KeepRulings(usize),
    /// Appends a ruling of the last round, with the reason of the ruling before it.
    RuledNow {
        by: String,
        kind: RulingKind,
    },
    /// Appends a ruling from another time, with the reason of the ruling before it.
    Ruled {
        round: u32,
        tree: Option<TreeId>,
        by: String,
        kind: RulingKind,
    },
    /// Replaces the reason of the last ruling.
    Reason(String),
}

/// The edits that, after `shifts`, lead from `old` to `new`. Both hold the same findings in the
/// same order.
pub(super) fn between(
    old: &[Finding],
    new: &[Finding],
    shifts: &[Shift],
    last_round: Option<&Round>,
) -> Vec<GroupEdit> {
    // Edits are grouped by their step, so that those of one finding keep their order.
    let mut steps: BTreeMap<Step, Vec<(Edit, Vec<usize>)>> = BTreeMap::new();
    for (index, (old, new)) in old.iter().zip(new).enumerate() {
        let mut edits = field_edits(old, new, shifts);
        edits.extend(sighting_edits(old, new, last_round));
        edits.extend(history_edits(old, new, last_round));
        for (step, edit) in edits {
            let groups = steps.entry(step).or_default();
            match groups.iter_mut().find(|(known, _)| *known == edit) {
                Some((_, members)) => members.push(index),
                None => groups.push((edit, vec![index])),
            }
        }
    }
    let groups = steps.into_values().flatten();
    groups
        .map(|(edit, members)| GroupEdit {
            of: spans(old, &members),
            edit,
        })
        .collect()
}

/// When an edit is made. The numbers are positions in `seen_in` and in the history.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    Field,
    Sighting(usize),
    Ruling { position: usize, is_reason: bool },
}

fn field_edits(old: &Finding, new: &Finding, shifts: &[Shift]) -> Vec<(Step, Edit)> {
    let kept_sightings = common_length(&old.seen_in, &new.seen_in);
    let kept_rulings = common_length(&old.history, &new.history);
    let edits = [
        changed(&old.state, &new.state).map(Edit::State),
        changed(&old.file, &new.file).map(Edit::File),
        changed(&shifts::line_after(shifts, old), &new.line).map(Edit::Line),
        changed(&old.severity, &new.severity).map(Edit::Severity),
        changed(&old.category, &new.category).map(Edit::Category),
        changed(&old.title, &new.title).map(Edit::Title),
        changed(&old.detail, &new.detail).map(Edit::Detail),
        changed(&old.reviewers, &new.reviewers).map(Edit::Reviewers),
        changed(&old.confidence, &new.confidence).map(Edit::Confidence),
        changed(&old.pre_existing, &new.pre_existing).map(Edit::PreExisting),
        changed(&old.dispute, &new.dispute).map(Edit::Dispute),
        changed(&old.anchor, &new.anchor).map(Edit::Anchor),
        changed(&old.unheard, &new.unheard).map(Edit::Unheard),
        changed(&old.seen_in.len(), &kept_sightings).map(Edit::KeepSightings),
        changed(&old.history.len(), &kept_rulings).map(Edit::KeepRulings),
    ];
    let edits = edits.into_iter().flatten();
    edits.map(|edit| (Step::Field, edit)).collect()
}

fn sighting_edits(old: &Finding, new: &Finding, last_round: Option<&Round>) -> Vec<(Step, Edit)> {
    let kept = common_length(&old.seen_in, &new.seen_in);
    let mut edits = Vec::new();
    for (position, content) in new.seen_in[kept..].iter().enumerate() {
        let edit = if last_round.is_some_and(|round| round.subject.content() == *content) {
            Edit::SeenNow
        } else {
            Edit::SeenIn(content.clone())
        };
        edits.push((Step::Sighting(position), edit));
    }
    edits
}

fn history_edits(old: &Finding, new: &Finding, last_round: Option<&Round>) -> Vec<(Step, Edit)> {
    let kept = common_length(&old.history, &new.history);
    let (before, added) = new.history.split_at(kept);
    let mut reason_before = last_reason(before);
    let mut edits = Vec::new();
    for (position, ruling) in added.iter().enumerate() {
        let step = |is_reason| Step::Ruling {
            position,
            is_reason,
        };
        let is_now = last_round.is_some_and(|round| {
            round.number == ruling.round && ruling.tree.as_ref() == Some(&round.subject.tree)
        });
        let by = ruling.by.clone();
        let kind = ruling.kind;
        let edit = if is_now {
            Edit::RuledNow { by, kind }
        } else {
            Edit::Ruled {
                round: ruling.round,
                tree: ruling.tree.clone(),
                by,
                kind,
            }
        };
        edits.push((step(false), edit));
        if ruling.reason != reason_before {
            edits.push((step(true), Edit::Reason(ruling.reason.clone())));
        }
        reason_before = &ruling.reason;
    }
    edits
}

fn common_length<T: PartialEq>(old: &[T], new: &[T]) -> usize {
    old.iter().zip(new).take_while(|(a, b)| a == b).count()
}

fn last_reason(history: &[Ruling]) -> &str {
    history.last().map_or("", |ruling| &ruling.reason)
}

/// The spans that stand for exactly `members`, which are ascending positions in `findings`.
fn spans(findings: &[Finding], members: &[usize]) -> Vec<Span> {
    let mut left: BTreeSet<usize> = members.iter().copied().collect();
    let mut spans = Vec::new();
    while let Some(start) = left.pop_first() {
        let first = &findings[start];
        let mut span = Span(first.id, first.id);
        for (index, finding) in findings.iter().enumerate().skip(start + 1) {
            if !is_peer(first, finding) {
                continue;
            }
            if !left.remove(&index) {
                break;
            }
            span.1 = finding.id;
        }
        spans.push(span);
    }
    spans
}

impl Span {
    /// The positions in `findings` that the span stands for.
    fn members(self, findings: &[Finding]) -> Vec<usize> {
        let Span(first_id, last_id) = self;
        let Ok(start) = findings.binary_search_by_key(&first_id, |finding| finding.id) else {
            return Vec::new();
        };
        let first = &findings[start];
        let rest = (start + 1..findings.len()).take_while(|&index| findings[index].id <= last_id);
        let peers = rest.filter(|&index| is_peer(first, &findings[index]));
        std::iter::once(start).chain(peers).collect()
    }
}

pub(super) fn apply(edits: &[GroupEdit], findings: &mut [Finding], last_round: Option<&Round>) {
    // Spans are read before any edit, since an edit can change who is a peer.
    let mut work = Vec::new();
    for group in edits {
        for span in &group.of {
            work.push((&group.edit, span.members(findings)));
        }
    }
    for (edit, members) in work {
        for index in members {
            edit.clone().apply(&mut findings[index], last_round);
        }
    }
}

impl Edit {
    fn apply(self, finding: &mut Finding, last_round: Option<&Round>) {
        match self {
            Self::State(state) => finding.state = state,
            Self::File(file) => finding.file = file,
            Self::Line(line) => finding.line = line,
            Self::Severity(severity) => finding.severity = severity,
            Self::Category(category) => finding.category = category,
            Self::Title(title) => finding.title = title,
            Self::Detail(detail) => finding.detail = detail,
            Self::Reviewers(reviewers) => finding.reviewers = reviewers,
            Self::Confidence(confidence) => finding.confidence = confidence,
            Self::PreExisting(pre_existing) => finding.pre_existing = pre_existing,
            Self::Dispute(dispute) => finding.dispute = dispute,
            Self::Anchor(anchor) => finding.anchor = anchor,
            Self::Unheard(unheard) => finding.unheard = unheard,
            Self::KeepSightings(length) => finding.seen_in.truncate(length),
            Self::SeenIn(content) => finding.seen_in.push(content),
            Self::SeenNow => {
                let content = last_round.map(|round| round.subject.content());
                finding.seen_in.extend(content);
            }
            Self::KeepRulings(length) => finding.history.truncate(length),
            Self::RuledNow { by, kind } => {
                let round = last_round.map_or(0, |round| round.number);
                let tree = last_round.map(|round| round.subject.tree.clone());
                append_ruling(finding, round, tree, by, kind);
            }
            Self::Ruled {
                round,
                tree,
                by,
                kind,
            } => append_ruling(finding, round, tree, by, kind),
            Self::Reason(reason) => {
                if let Some(ruling) = finding.history.last_mut() {
                    ruling.reason = reason;
                }
            }
        }
    }
}

fn append_ruling(
    finding: &mut Finding,
    round: u32,
    tree: Option<TreeId>,
    by: String,
    kind: RulingKind,
) {
    let reason = last_reason(&finding.history).to_owned();
    finding.history.push(Ruling {
        round,
        tree,
        by,
        kind,
        reason,
    });
}
