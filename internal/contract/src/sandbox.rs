//! What a task asks of the sandbox, and what it gets.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Whether a task's programs are confined, and what they may reach beyond the usual.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct SandboxSettings {
    pub mode: SandboxMode,
    pub hosts: Vec<String>,
    /// Ports of the host's loopback.
    pub ports: Vec<u16>,
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// The names of variables to pass on.
    pub env: Vec<String>,
}

impl SandboxSettings {
    pub fn is_off(&self) -> bool {
        self.mode == SandboxMode::Off
    }
}

/// Which sandbox is asked for. The modes are in order of strictness.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum SandboxMode {
    #[default]
    Off,
    Auto,
    Full,
}

/// How far programs are confined. The kinds are in order of strength.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Confinement {
    #[default]
    Off,
    /// Files are confined, but the loopback and the process table are the host's.
    Partial,
    Full,
}
