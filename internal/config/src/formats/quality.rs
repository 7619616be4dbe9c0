//! quality.yaml.

use std::sync::LazyLock;

use galley_contract::Severity;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::repeats;
use crate::{Diagnostic, Format};

/// What a change to a repository must pass. Every key is optional.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(title = "Galley quality profile")]
pub struct Quality {
    /// A name for this profile.
    pub id: Option<String>,
    /// Commands that Galley runs on each submission, before any reviewer.
    pub required_checks: Option<Vec<CheckSpec>>,
    /// What reviewers look at, and how much each counts in the score.
    pub review_dimensions: Option<Vec<DimensionSpec>>,
    /// What reviewers are asked to cite.
    pub evidence_requirements: EvidenceRequirements,
    /// Which findings stop a change.
    pub pass_policy: PassPolicySpec,
    /// The version of this file format.
    #[schemars(range(min = 1, max = 1))]
    pub version: Option<u32>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("required" = ["id"]))]
pub struct CheckSpec {
    /// The check's name.
    pub id: String,
    /// Shell commands, tried in order at the repository's root. The first to pass counts.
    #[schemars(extend("x-kind" = "check"))]
    pub preferred_commands: Vec<String>,
    /// Whether a failure sends the work back. Default: true.
    pub required: Option<bool>,
    /// How often to run it again after a failure. Default: 1.
    #[schemars(range(max = 100))]
    pub retries: Option<u32>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("x-shorthand" = "id", "required" = ["id"]))]
pub struct DimensionSpec {
    /// The category of findings that belong to it.
    pub id: String,
    /// Its share of the score, against the other dimensions. Default: 1.
    #[schemars(range(min = 0))]
    pub weight: Option<f64>,
    /// Whether any finding of medium or above in it blocks. Default: false.
    pub required: bool,
    /// What passing means.
    pub pass: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct EvidenceRequirements {
    /// Ask for a file and line with each claim.
    pub file_line_references: Option<bool>,
    /// Ask for command output with each claim about behaviour.
    pub command_outputs: Option<bool>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PassPolicySpec {
    /// An open finding of these severities blocks. Default: critical, high, medium.
    pub blocking_severities: Vec<Severity>,
    /// The lowest score that passes, out of 100. Default: 0.
    #[schemars(range(max = 100))]
    pub min_score: Option<u32>,
    /// Default: true.
    pub required_dimensions_must_pass: Option<bool>,
    /// This many open high findings do not block. Default: 0.
    pub unresolved_high_findings_allowed: Option<u32>,
}

impl Format for Quality {
    fn guide() -> &'static Value {
        static GUIDE: LazyLock<Value> = LazyLock::new(crate::schema::guide::<Quality>);
        &GUIDE
    }

    fn errors(&self) -> Vec<Diagnostic> {
        let checks = || self.required_checks.iter().flatten();
        let mut problems = repeats(checks().map(|check| &*check.id), |index| {
            format!("required_checks[{index}].id")
        });
        let dimensions = self
            .review_dimensions
            .iter()
            .flatten()
            .map(|dimension| &*dimension.id);
        problems.extend(repeats(dimensions, |index| {
            format!("review_dimensions[{index}].id")
        }));
        for (index, check) in checks().enumerate() {
            if check.preferred_commands.is_empty() && check.required != Some(false) {
                problems.push(Diagnostic::new(
                    format!("required_checks[{index}].preferred_commands"),
                    format!("the required check `{}` has no command", check.id),
                    "add `preferred_commands: [your command]`",
                ));
            }
        }
        problems
    }
}
