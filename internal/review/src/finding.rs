//! One fault, and everything that was ruled on it.

use galley_contract::{
    FindingId, FindingState, RepoPath, Severity, TreeId, head_and_tail, one_line, printable,
};
use serde::{Deserialize, Serialize};

use crate::anchor::Anchor;
use crate::{Subject, redact};

const MAX_TITLE_CHARS: usize = 200;
const MAX_TEXT_BYTES: usize = 2000;

/// One fault that a reviewer reported. Its texts are printable, capped and free of secrets.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub id: FindingId,
    pub state: FindingState,
    /// The file and the line hold in the tree that the ledger is anchored in.
    pub file: Option<RepoPath>,
    pub line: Option<u32>,
    pub severity: Severity,
    pub category: String,
    pub title: String,
    pub detail: String,
    /// Everyone who raised it.
    pub reviewers: Vec<String>,
    pub confidence: f64,
    pub pre_existing: bool,
    /// The reason given against it, until that is rejected or the finding is fixed.
    pub dispute: Option<String>,
    /// Every ruling on it, oldest first.
    pub history: Vec<Ruling>,
    #[serde(default)]
    pub(crate) anchor: Anchor,
    /// The work that it was seen in, as `Subject::content` names it. It can't be fixed in any of
    /// those.
    #[serde(default)]
    pub(crate) seen_in: Vec<String>,
    /// The dispute has not been put to a reviewer yet.
    #[serde(default)]
    pub(crate) unheard: bool,
}

/// One thing that somebody said of a finding.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ruling {
    /// The round that it belongs to. A dispute or a person's ruling falls between rounds, and
    /// belongs to the next one.
    pub round: u32,
    /// The tree that the ruling is about, or `None` if the ledger was anchored in none.
    pub tree: Option<TreeId>,
    pub by: String,
    pub kind: RulingKind,
    pub reason: String,
}

/// What a [`Ruling`] said.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RulingKind {
    /// Reported without enough confidence.
    Held,
    Raised,
    StillPresent,
    Regressed,
    Fixed,
    NotRelevant,
    Disputed,
    DisputeRejected,
    /// A reviewer agrees with the dispute, but only a person may dismiss this finding.
    DismissalAdvised,
    Dismissed,
    /// The verifier agrees with it.
    Confirmed,
    /// The verifier says that it is no fault.
    Refuted,
    /// The verifier says that it and another are one fault.
    Merged,
}

impl Finding {
    /// Whether it is open or disputed.
    pub fn is_open(&self) -> bool {
        matches!(self.state, FindingState::Open | FindingState::Disputed)
    }

    /// `src/list.rs:42`, `src/list.rs`, or nothing.
    pub fn place(&self) -> Option<String> {
        let file = self.file.as_ref()?;
        match self.line {
            Some(line) => Some(format!("{file}:{line}")),
            None => Some(file.to_string()),
        }
    }

    /// The ruling that dismissed it, while it stays dismissed.
    pub fn dismissal(&self) -> Option<&Ruling> {
        if self.state != FindingState::Dismissed {
            return None;
        }
        self.last(&[RulingKind::Dismissed])
    }

    /// A line for the repository's review rules that would keep a dismissed finding from coming
    /// back.
    pub fn suggested_rule(&self) -> Option<String> {
        let reason = one_line(self.dismissal_reason()?, 300);
        let place = self
            .file
            .as_ref()
            .map(|file| format!(" in {file}"))
            .unwrap_or_default();
        Some(format!(
            "- Do not report \"{}\"{place}: {reason}",
            self.title
        ))
    }

    /// Why it was dismissed. A dispute is preferred, as it says more than the agreement with it.
    pub(crate) fn dismissal_reason(&self) -> Option<&str> {
        self.dismissal()
            .map(|ruling| self.dispute.as_deref().unwrap_or(&ruling.reason))
    }

    /// The latest ruling of one of these kinds.
    pub(crate) fn last(&self, kinds: &[RulingKind]) -> Option<&Ruling> {
        self.history
            .iter()
            .rfind(|ruling| kinds.contains(&ruling.kind))
    }

    /// Appends a ruling to the history. The state is left to the caller.
    pub(crate) fn rule(
        &mut self,
        round: u32,
        tree: Option<&TreeId>,
        by: &str,
        kind: RulingKind,
        reason: &str,
    ) {
        let ruling = Ruling {
            round,
            tree: tree.cloned(),
            by: kept_title(by),
            kind,
            reason: kept_text(reason),
        };
        self.history.push(ruling);
    }

    pub(crate) fn note_sighting(&mut self, subject: &Subject) {
        let content = subject.content();
        if !self.seen_in.contains(&content) {
            self.seen_in.push(content);
        }
    }

    pub(crate) fn mark_open(&mut self) {
        self.state = FindingState::Open;
        self.dispute = None;
    }

    pub(crate) fn mark_dismissed(&mut self) {
        self.state = FindingState::Dismissed;
        self.unheard = false;
        self.anchor.changed = false;
    }
}

/// `F2 src/list.rs:131 Unclear error text`
impl std::fmt::Display for Finding {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.place() {
            Some(place) => write!(f, "{} {place} {}", self.id, self.title),
            None => write!(f, "{} {}", self.id, self.title),
        }
    }
}

/// A text as the ledger keeps it. It is masked before it is cut, since half a token is no longer
/// recognised.
pub(crate) fn kept_text(text: &str) -> String {
    head_and_tail(redact(&printable(text)).trim(), MAX_TEXT_BYTES)
}

/// A text as the ledger keeps it, on one short line.
pub(crate) fn kept_title(text: &str) -> String {
    one_line(&redact(&printable(text)), MAX_TITLE_CHARS)
}
