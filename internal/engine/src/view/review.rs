//! The public form of checks, rounds and findings.

use std::path::{Path, PathBuf};

use galley_contract::{CheckResult, CommitId, FindingId, FindingState, RepoPath, Severity, TreeId};
use galley_review::{Finding, Round, Ruling, RulingKind};
use jiff::Timestamp;
use serde::Serialize;

/// A check as Galley ran it.
#[derive(Debug, Clone, Serialize)]
pub struct CheckView {
    pub id: String,
    /// The command that decided: the first to pass, else the last one tried.
    pub command: String,
    pub required: bool,
    pub passed: bool,
    /// Whether it failed, and then passed when run again.
    pub flaky: bool,
    /// The commands that were tried first and failed.
    pub failed_commands: Vec<String>,
    /// The start and end of what it printed.
    pub output: String,
    pub duration_ms: u64,
    pub log: PathBuf,
}

impl CheckView {
    /// `evidence` is the folder that the results' logs are relative to.
    pub(crate) fn all(results: &[CheckResult], evidence: &Path) -> Vec<Self> {
        let view = |result: &CheckResult| Self {
            id: result.id.clone(),
            command: result.command.clone(),
            required: result.required,
            passed: result.passed,
            flaky: result.flaky,
            failed_commands: result.failed_commands.clone(),
            output: result.output.clone(),
            duration_ms: result.duration_ms,
            log: evidence.join(&result.log),
        };
        results.iter().map(view).collect()
    }
}

/// One round of review, and what it did to each finding.
#[derive(Debug, Clone, Serialize)]
pub struct RoundView {
    pub number: u32,
    pub subject: SubjectView,
    pub at: Timestamp,
    /// Who answered, in order. One that was asked again is listed again.
    pub reviewers: Vec<String>,
    /// `None` in the first round.
    pub score_before: Option<u32>,
    pub score: u32,
    /// The score to show: none where it is full and a criterion is unmet.
    #[serde(skip)]
    pub shown_score: Option<u32>,
    pub new: Vec<FindingId>,
    pub persistent: Vec<FindingId>,
    pub addressed: Vec<FindingId>,
    pub regressed: Vec<FindingId>,
    pub dismissed: Vec<FindingId>,
}

/// What a round was about.
#[derive(Debug, Clone, Serialize)]
pub struct SubjectView {
    pub base: CommitId,
    pub tree: TreeId,
    /// A digest of the goal, the criteria and the inputs.
    pub brief: String,
    /// A digest of a read-only task's report.
    pub report: Option<String>,
}

impl RoundView {
    pub(crate) fn of(round: &Round) -> Self {
        let shown_score = round.shown_score();
        let round = round.clone();
        let subject = round.subject;
        Self {
            number: round.number,
            subject: SubjectView {
                base: subject.base,
                tree: subject.tree,
                brief: subject.brief,
                report: subject.report,
            },
            at: round.at,
            reviewers: round.reviewers,
            score_before: round.score_before,
            score: round.score,
            shown_score,
            new: round.new,
            persistent: round.persistent,
            addressed: round.addressed,
            regressed: round.regressed,
            dismissed: round.dismissed,
        }
    }
}

/// One fault that a reviewer reported, and what has become of it.
#[derive(Debug, Clone, Serialize)]
pub struct FindingView {
    pub id: FindingId,
    pub state: FindingState,
    pub file: Option<RepoPath>,
    pub line: Option<u32>,
    pub severity: Severity,
    pub category: String,
    pub title: String,
    pub detail: String,
    pub reviewers: Vec<String>,
    pub confidence: f64,
    pub pre_existing: bool,
    pub dispute: Option<String>,
    /// The verifier's reason against it, while that is the last word.
    pub refutation: Option<String>,
    pub suggested_rule: Option<String>,
    pub history: Vec<RulingView>,
}

/// One thing that was ruled on a finding.
#[derive(Debug, Clone, Serialize)]
pub struct RulingView {
    pub round: u32,
    pub tree: Option<TreeId>,
    pub by: String,
    pub kind: RulingKind,
    pub reason: String,
}

impl FindingView {
    pub(crate) fn of(finding: &Finding) -> Self {
        let suggested_rule = finding.suggested_rule();
        let refuted = finding
            .history
            .last()
            .filter(|last| last.kind == RulingKind::Refuted);
        let refutation = refuted.map(|ruling| ruling.reason.clone());
        let finding = finding.clone();
        let ruling = |Ruling {
                          round,
                          tree,
                          by,
                          kind,
                          reason,
                      }| RulingView {
            round,
            tree,
            by,
            kind,
            reason,
        };
        Self {
            id: finding.id,
            state: finding.state,
            file: finding.file,
            line: finding.line,
            severity: finding.severity,
            category: finding.category,
            title: finding.title,
            detail: finding.detail,
            reviewers: finding.reviewers,
            confidence: finding.confidence,
            pre_existing: finding.pre_existing,
            dispute: finding.dispute,
            refutation,
            suggested_rule,
            history: finding.history.into_iter().map(ruling).collect(),
        }
    }
}
