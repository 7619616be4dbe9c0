//! What agents answer.
//!
//! The doc comments of the types that derive `JsonSchema` are shown to the agents.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// An executor's account of its attempt. What it says about files and checks is a claim, never
/// evidence.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ExecutorAnswer {
    pub status: ExecutorStatus,
    /// What was done, in a few sentences.
    #[serde(default)]
    pub summary: String,
    /// A message for the whole change, in the repository's style.
    #[serde(default)]
    pub commit_message: Option<String>,
    #[serde(default)]
    pub acceptance_criteria: Vec<CriterionRuling>,
    /// Each command that was run to check the work, and its result.
    #[serde(default)]
    pub verification: Vec<String>,
    /// Choices made where the task was silent.
    #[serde(default)]
    pub decisions: Vec<String>,
    #[serde(default)]
    pub risks: Vec<String>,
    /// Each change outside the expected area, and why it was needed.
    #[serde(default)]
    pub scope_expansions: Vec<String>,
    #[serde(default)]
    pub declined_findings: Vec<DeclinedFinding>,
    /// With the status `needs_input`, what a person has to answer. Otherwise empty.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub questions: Vec<ExecutorQuestion>,
}

/// Something that an executor needs a person to decide.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ExecutorQuestion {
    /// The question, with all that someone needs who has not seen the work.
    pub text: String,
    /// Likely answers, if there are a few.
    #[serde(default)]
    pub options: Vec<String>,
}

/// The text, and under it the options, numbered so that an answer can name one.
impl std::fmt::Display for ExecutorQuestion {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.text.trim())?;
        for (number, option) in (1..).zip(&self.options) {
            write!(f, "\n  {number}. {}", option.trim())?;
        }
        Ok(())
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ExecutorStatus {
    #[default]
    Completed,
    CompletedWithRisks,
    HardStop,
    NeedsInput,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct DeclinedFinding {
    pub id: String,
    pub reason: String,
}

/// A reviewer's ruling on one tree.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Verdict {
    pub status: VerdictStatus,
    #[serde(default)]
    pub summary: String,
    /// The supervisor's ruling on each acceptance criterion.
    #[serde(default)]
    pub acceptance: Vec<CriterionRuling>,
    #[serde(default)]
    pub findings: Vec<ReportedFinding>,
    /// A ruling on each open finding.
    #[serde(default)]
    pub fix_verifications: Vec<FixVerification>,
    /// The paths that the reviewer opened. They must cover what the diff omitted.
    #[serde(default)]
    pub reviewed_files: Vec<String>,
    #[serde(default)]
    pub residual_risks: Vec<String>,
    #[serde(default)]
    pub discussion_items: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum VerdictStatus {
    Accepted,
    NeedsRevision,
    NeedsSupervisorReview,
    HardStop,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CriterionRuling {
    pub id: String,
    pub status: CriterionStatus,
    #[serde(default)]
    pub evidence: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CriterionStatus {
    Satisfied,
    NotSatisfied,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReportedFinding {
    /// Only to cite a finding that already has an id.
    #[serde(default)]
    pub id: Option<String>,
    /// Relative to the repository's root.
    #[serde(default)]
    pub file: Option<String>,
    #[serde(default)]
    pub line: Option<u32>,
    pub severity: Severity,
    #[serde(default)]
    pub category: String,
    pub title: String,
    #[serde(default)]
    pub detail: String,
    /// From 0 to 1.
    #[serde(default = "certain")]
    pub confidence: f64,
    /// The fault was there before this change.
    #[serde(default)]
    pub pre_existing: bool,
}

fn certain() -> f64 {
    1.0
}

/// Ordered from the least to the most severe.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Severity {
    Low,
    Medium,
    High,
    Critical,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FixVerification {
    pub id: String,
    pub status: FixStatus,
    #[serde(default)]
    pub reason: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FixStatus {
    Fixed,
    StillPresent,
    NotRelevant,
    Dismissed,
}

/// The reviewers that `select: auto` picked.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Selection {
    pub reviewers: Vec<String>,
}

/// The commands that a set-up agent found to prepare a worktree.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SetupPlan {
    pub commands: Vec<crate::SetupCommand>,
    #[serde(default)]
    pub summary: String,
}

/// The test skeletons that an agent wrote before the first attempt.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SkeletonAnswer {
    #[serde(default)]
    pub skeletons: Vec<Skeleton>,
    #[serde(default)]
    pub summary: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Skeleton {
    /// The id of the criterion that it tests.
    pub criterion: String,
    /// Relative to the repository's root.
    pub path: String,
}

/// What agent runs consumed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// `None` when no run reported a cost, which is not the same as free.
    pub cost_usd: Option<f64>,
    /// The part of the cost that a subscription covers. Dollar caps leave it out.
    pub notional_usd: f64,
    /// Runs that reported no cost.
    pub unpriced_runs: u32,
}

impl Usage {
    /// The tokens in and out together.
    pub fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }

    /// The dollars that are really billed, as far as they were reported.
    pub fn metered_usd(&self) -> f64 {
        (self.cost_usd.unwrap_or(0.0) - self.notional_usd).max(0.0)
    }
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.input_tokens = self.input_tokens.saturating_add(more.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(more.output_tokens);
        if let Some(cost) = more.cost_usd {
            self.cost_usd = Some(self.cost_usd.unwrap_or(0.0) + cost);
        }
        self.notional_usd += more.notional_usd;
        self.unpriced_runs = self.unpriced_runs.saturating_add(more.unpriced_runs);
    }
}
