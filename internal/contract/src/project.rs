//! What a project's own commands need, and where its checks run.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The surroundings of set-up, checks and agents' commands.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProjectEnvironment {
    pub env: BTreeMap<String, String>,
    /// The folders that are put first on PATH. A relative one starts at the top of the checkout.
    pub path: Vec<String>,
    pub services: Vec<Service>,
}

/// A program that runs beside each agent and each round of checks, such as a database.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Service {
    pub name: String,
    /// The shell command that runs it.
    pub run: String,
    /// A shell command that passes once it can be used.
    pub ready: Option<String>,
}

/// Where checks run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ChecksCheckout {
    /// In a checkout where the executor has never written.
    #[default]
    Clean,
    /// In the executor's worktree.
    Worktree,
}
