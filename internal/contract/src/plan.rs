//! What a planner is asked, and what it answers.
//!
//! The doc comments of the types that derive `JsonSchema` are shown to the agent.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What an agent needs in order to split a goal into tasks.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PlanRequest {
    /// The goal or the to-do list, in the user's words.
    pub goal: String,
    pub max_tasks: usize,
    /// The commands that Galley runs on every task, whatever its criteria.
    pub checks: Vec<String>,
    /// The project's own commands by purpose.
    pub commands: BTreeMap<String, String>,
    pub forbidden_paths: Vec<String>,
    /// The last answer, if it had faults and could be read.
    pub previous: Option<PlanAnswer>,
    /// What was wrong with the last answer, a sentence each.
    pub faults: Vec<String>,
}

/// A goal, split into tasks.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PlanAnswer {
    pub tasks: Vec<PlannedTask>,
    /// How the work was split, and anything that was assumed or left out.
    #[serde(default)]
    pub summary: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PlannedTask {
    /// A few lower-case words with dashes between them.
    #[serde(default)]
    pub id: String,
    /// What to do, for an agent that sees neither the plan nor the other tasks.
    #[serde(default)]
    pub goal: String,
    #[serde(default)]
    pub acceptance_criteria: Vec<PlannedCriterion>,
    /// The ids of the tasks whose work this one needs.
    #[serde(default)]
    pub depends_on: Vec<String>,
    /// The files and folders that it is expected to change, from the repository's root.
    #[serde(default)]
    pub allowed_paths: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PlannedCriterion {
    /// Something that can be observed once the task is done.
    #[serde(default)]
    pub text: String,
    /// A shell command that fails now, and exits 0 once the criterion is met.
    #[serde(default)]
    pub check: Option<String>,
}
