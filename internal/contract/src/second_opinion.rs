//! What a verifier is asked about a round's new findings, and what it answers.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{CommitId, OpenFinding, TreeId};

/// The name under which the verifier's runs and rulings are recorded. No reviewer can have it.
pub const VERIFIER: &str = "(verifier)";

/// The findings that a verifier is to check, and the change that they are about.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct VerifierRequest {
    pub goal: String,
    pub base: CommitId,
    pub tree: TreeId,
    /// The file that holds the whole change.
    pub full_patch: PathBuf,
    /// The new findings that block.
    pub findings: Vec<OpenFinding>,
    /// The other open findings, which a new one may repeat.
    pub other_findings: Vec<OpenFinding>,
}

/// A verifier's answer.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct VerifierAnswer {
    #[serde(default)]
    pub status: VerifierStatus,
    #[serde(default)]
    pub rulings: Vec<VerifierRuling>,
}

/// Only an answer that is complete counts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum VerifierStatus {
    #[default]
    Completed,
}

/// What a verifier says of one finding.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct VerifierRuling {
    pub id: String,
    pub ruling: Opinion,
    /// For a duplicate: the id of the finding that it repeats.
    #[serde(default)]
    pub of: Option<String>,
    #[serde(default)]
    pub reason: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Opinion {
    Confirmed,
    Refuted,
    Duplicate,
}
