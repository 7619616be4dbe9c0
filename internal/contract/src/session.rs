//! An agent's conversation, as the journal records it.

use serde::{Deserialize, Serialize};

use crate::Agent;

/// A conversation that can be resumed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Session {
    pub provider: String,
    pub id: String,
    pub cwd: String,
    /// Programs report some figures for the whole conversation. This much of them has been counted.
    #[serde(default)]
    pub counted: SessionTotals,
}

impl Session {
    /// Whether `agent` is the program that holds this conversation.
    pub fn fits(&self, agent: &Agent) -> bool {
        self.provider == agent.cli.provider()
    }
}

/// What a whole conversation has consumed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SessionTotals {
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cost_usd: f64,
}
