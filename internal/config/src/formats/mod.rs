//! The four files that users write. These types are the one source of both the reader's rules and `schemas/`, so
//! their doc comments are what an editor shows.

mod agent;
mod daemon;
mod environment;
mod quality;
mod task;

pub use agent::*;
pub use daemon::*;
pub use environment::*;
pub use quality::*;
pub use task::*;

use std::collections::HashSet;

use serde_json::Value;

use crate::Problem;
use galley_contract::one_line;

/// A problem for each name that an earlier one of the list has taken. `key` gives an item's key path.
pub(crate) fn repeats<'a>(
    names: impl Iterator<Item = &'a str>,
    key: impl Fn(usize) -> String,
) -> Vec<Problem> {
    let mut seen = HashSet::new();
    let repeated = names
        .enumerate()
        .filter(|(_, name)| !name.is_empty() && !seen.insert(name.to_lowercase()));
    let problem = |(index, name)| {
        Problem::new(
            key(index),
            format!(
                "duplicate `{}`: an earlier item has that name",
                one_line(name, 60)
            ),
            "make each one unique",
        )
    };
    repeated.map(problem).collect()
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
