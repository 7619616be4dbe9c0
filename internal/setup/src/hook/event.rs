//! The JSON that a hook is given.

use std::path::{Path, PathBuf};

use galley_contract::OrLog;
use serde::Deserialize;
use serde_json::Value;

use super::effects::{self, Effect};
use super::patch;

/// One event from Claude Code or Codex.
#[derive(Debug, Clone)]
pub struct HookEvent {
    pub(super) moment: Moment,
    pub(super) cwd: PathBuf,
    tool: Tool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
pub(super) enum Moment {
    SessionStart,
    PreToolUse,
    PostToolUse,
}

#[derive(Debug, Clone)]
enum Tool {
    File(PathBuf),
    Patch(String),
    Shell(String),
    Program(Vec<String>),
    Other,
}

/// Leaves out the bulk of an event: a file's content, a tool's output.
#[derive(Deserialize)]
struct Raw {
    hook_event_name: Moment,
    cwd: Option<PathBuf>,
    tool_name: Option<String>,
    tool_input: Option<Input>,
}

#[derive(Default, Deserialize)]
struct Input {
    #[serde(alias = "notebook_path")]
    file_path: Option<PathBuf>,
    #[serde(alias = "cmd")]
    command: Option<Value>,
    workdir: Option<PathBuf>,
}

impl HookEvent {
    /// `None` for anything but an event that Galley answers.
    pub fn parse(json: &[u8]) -> Option<Self> {
        let raw: Raw = serde_json::from_slice(json.strip_prefix(b"\xef\xbb\xbf").unwrap_or(json))
            .or_log("parse the event")?;
        let input = raw.tool_input.unwrap_or_default();
        let tool = match (
            raw.tool_name.as_deref().unwrap_or_default(),
            input.file_path,
            input.command,
        ) {
            ("Write" | "Edit" | "MultiEdit" | "NotebookEdit", Some(file), _) => Tool::File(file),
            ("apply_patch", _, Some(Value::String(text))) => Tool::Patch(text),
            ("Bash" | "shell" | "exec_command", _, Some(Value::String(script))) => {
                Tool::Shell(script)
            }
            ("Bash" | "shell", _, Some(argv)) => {
                Tool::Program(serde_json::from_value(argv).or_log("parse the command")?)
            }
            _ => Tool::Other,
        };
        let cwd = raw
            .cwd
            .filter(|cwd| cwd.is_absolute())
            .or_else(|| std::env::current_dir().or_log("find the current folder"))?;
        let cwd = input.workdir.map_or(cwd.clone(), |folder| cwd.join(folder));
        Some(Self {
            moment: raw.hook_event_name,
            cwd,
            tool,
        })
    }

    /// The folder that the conversation is in.
    pub fn cwd(&self) -> &Path {
        &self.cwd
    }

    pub(super) fn is_command(&self) -> bool {
        matches!(self.tool, Tool::Shell(_) | Tool::Program(_))
    }

    /// What the tool call does, as far as its text shows.
    pub(super) fn effects(&self) -> Vec<Effect> {
        match &self.tool {
            Tool::File(file) => vec![Effect::Write(self.cwd.join(file))],
            Tool::Patch(text) => patch::effects(text, &self.cwd),
            Tool::Shell(script) => effects::of_script(script, &self.cwd),
            Tool::Program(argv) => effects::of_program(argv, &self.cwd),
            Tool::Other => Vec::new(),
        }
    }
}
