//! The four files that users write. These types are the one source of both the reader's rules and
//! `schemas/`, so their doc comments are what an editor shows.

mod agent;
mod daemon;
mod environment;
mod quality;
mod sandbox;
mod task;
mod workers;

pub use agent::{AgentSpec, ExecutorSpec, ReviewerSpec, Select, SupervisorSpec};
pub use daemon::{DaemonConfig, DaemonOverrides, Interval, NamedAgent, Notifications};
pub use environment::{
    CheckRunning, Checkout, Constraints, Environment, IssuesSpec, PrComments, PrSpec, ServiceSpec,
    SetupCommandSpec, SetupSpec, Shell, TeardownSpec, WorktreePolicy,
};
pub use quality::{CheckSpec, DimensionSpec, EvidenceRequirements, PassPolicySpec, Quality};
pub use sandbox::SandboxSpec;
pub use task::{
    CriterionSpec, ExecutionPolicy, InputFile, IssueSpec, Preflight, Scope, SkeletonSpec, Task,
    WorktreeSpec, parse_tag,
};
pub use workers::{RunOn, TemporalSpec, WorkersSpec};

use std::collections::HashSet;

use galley_contract::one_line;
use serde_json::Value;

use crate::Diagnostic;

/// An error for each name that an earlier one of the list has taken. `key` gives an item's key
/// path.
pub(crate) fn repeats<'a>(
    names: impl Iterator<Item = &'a str>,
    key: impl Fn(usize) -> String,
) -> Vec<Diagnostic> {
    let mut seen = HashSet::new();
    let mut problems = Vec::new();
    for (index, name) in names.enumerate() {
        if !name.is_empty() && !seen.insert(name.to_lowercase()) {
            let shown = one_line(name, 60);
            let message = format!("duplicate `{shown}`: an earlier item has that name");
            problems.push(Diagnostic::new(key(index), message, "make each one unique"));
        }
    }
    problems
}

/// A free-form value as one line for an agent.
pub(crate) fn prose(value: &Value) -> String {
    let parts: Vec<String> = match value {
        Value::String(text) => return text.clone(),
        Value::Array(items) => items.iter().map(prose).collect(),
        Value::Object(fields) => fields
            .iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| format!("{key}: {}", prose(value)))
            .collect(),
        Value::Null => Vec::new(),
        other => return other.to_string(),
    };
    parts.join("; ")
}
