//! What a person should know of accepted work before they merge it.

use galley_contract::{FindingState, ProofResult, some_of};
use galley_review::Finding;
use galley_task::{Attempt, Author, Task};
use serde::{Deserialize, Serialize};

use super::outside_scope;

/// A reason to read an accepted task more closely.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mark {
    Notes,
    Warnings,
    NoProof,
}

impl Mark {
    /// Its name in a list.
    pub fn label(self) -> &'static str {
        match self {
            Self::Notes => "notes",
            Self::Warnings => "warnings",
            Self::NoProof => "no proof",
        }
    }
}

/// The facts behind a task's marks, a sentence each.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Remarks {
    /// What people and reviewers left standing.
    pub notes: Vec<String>,
    /// What Galley itself noticed.
    pub warnings: Vec<String>,
    /// Why no check shows that the change does anything.
    pub no_proof: Option<String>,
}

impl Remarks {
    /// The remarks on a task whose work is accepted.
    pub(crate) fn of(task: &Task) -> Self {
        Self {
            notes: notes(task),
            warnings: warnings(task),
            no_proof: missing_proof(task),
        }
    }

    pub(crate) fn marks(&self) -> Vec<Mark> {
        let mut marks = Vec::new();
        marks.extend((!self.notes.is_empty()).then_some(Mark::Notes));
        marks.extend((!self.warnings.is_empty()).then_some(Mark::Warnings));
        marks.extend(self.no_proof.is_some().then_some(Mark::NoProof));
        marks
    }
}

/// What a person who merges should know: a model's part, an approval, findings that stand, and
/// points to discuss.
pub(crate) fn notes(task: &Task) -> Vec<String> {
    let mut notes = crate::models::notes(task);
    if let Some(approval) = &task.approval {
        let reason = approval
            .reason
            .as_ref()
            .map(|reason| format!(": {reason}"))
            .unwrap_or_default();
        notes.push(format!("Approved by {}{reason}", approval.by));
        notes.extend(
            approval
                .overruled
                .iter()
                .map(|what| format!("Overruled: {what}")),
        );
    }
    let ledger = &task.review.ledger;
    let stands = |finding: &&Finding| finding.is_open() || finding.state == FindingState::Held;
    for finding in ledger.findings().iter().filter(stands) {
        let place = finding
            .place()
            .map(|place| format!(" in {place}"))
            .unwrap_or_default();
        notes.push(format!(
            "{} ({}){place}: {}",
            finding.id, finding.severity, finding.title
        ));
    }
    notes.extend(ledger.discussion_items().into_iter().map(str::to_owned));
    notes
}

fn warnings(task: &Task) -> Vec<String> {
    let mut warnings = Vec::new();
    if let Some(attempt) = task.last_submitted() {
        let staged = attempt.staged();
        warnings.extend(
            staged
                .into_iter()
                .flat_map(|it| it.inspected.warnings.clone()),
        );
        for check in attempt.checks().unwrap_or_default() {
            let id = &check.id;
            if check.flaky {
                warnings.push(format!("The check {id} passed only when it was run again"));
            } else if !check.passed && !check.required {
                warnings.push(format!("The check {id} fails, and is not required"));
            }
        }
    }
    let outside = outside_scope(task);
    if !outside.is_empty() {
        let paths = some_of(outside, 10);
        warnings.push(format!("Changed outside the expected area: {paths}"));
    }
    let of_attempts = task.attempts.iter().flat_map(|attempt| &attempt.notices);
    for notice in task.notices.iter().chain(of_attempts) {
        if !warnings.contains(notice) {
            warnings.push(notice.clone());
        }
    }
    warnings
}

/// `None` if a check fails without the change, or if there is no change to prove.
fn missing_proof(task: &Task) -> Option<String> {
    task.commit()?;
    // A clean merge leaves the change as it was, so the proof from before it still stands.
    let mut proofs = Vec::new();
    let submitted = |attempt: &&Attempt| attempt.submission().is_some();
    for attempt in task.attempts.iter().rev().filter(submitted) {
        proofs.extend(attempt.proof());
        if attempt.author != Author::Merge || !proofs.is_empty() {
            break;
        }
    }
    if proofs
        .iter()
        .any(|proof| proof.result == ProofResult::FailsWithoutChange)
    {
        return None;
    }
    if proofs.is_empty() {
        return Some("No check was tried without the change".to_owned());
    }
    let results = proofs
        .iter()
        .map(|proof| format!("{} {proof}", proof.check));
    Some(format!("The check {}", Vec::from_iter(results).join("; ")))
}
