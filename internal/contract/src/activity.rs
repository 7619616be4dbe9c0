//! The kinds of line in a task's account of its progress.

use serde::{Deserialize, Serialize};

/// What a line of progress is about. It decides how the line is shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ActivityKind {
    /// A step begins.
    Step,
    /// What an agent is doing.
    Agent,
    /// What a step found.
    Note,
    /// An attempt was sent back, or something else needs noticing.
    Warning,
    /// The task was accepted, stopped or put back in the queue.
    Outcome,
}
