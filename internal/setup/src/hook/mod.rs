//! Answering the hooks of Claude Code and Codex.
//!
//! In a person's conversation a hook reports stopped tasks and faulty files. Inside a run it denies
//! what the gates would refuse later anyway, so it is an early warning and may miss things, but
//! must never refuse honest work.

mod attention;
mod effects;
mod event;
mod guard;
mod patch;
mod script;
#[cfg(test)]
mod tests;
mod written;

use std::path::Path;

pub use event::HookEvent;
use event::Moment;
use galley_agent::{Guard, paths};
use serde_json::{Value, json};

use galley_contract::OrLog;
use galley_engine::Engine;

impl HookEvent {
    /// What to print, if anything. Hooks run on every tool call, so `open` is called only if the
    /// root is needed.
    pub fn answer(&self, open: impl FnOnce() -> Option<Engine>) -> Option<Value> {
        let guard = std::env::var_os(Guard::VARIABLE).filter(|file| !file.is_empty());
        let context =
            |name: &str, text: String| json!({"hookEventName": name, "additionalContext": text});
        let output = match (self.moment, guard) {
            (Moment::SessionStart, None) => context(
                "SessionStart",
                attention::stopped_tasks(&open()?, &self.cwd)?,
            ),
            (Moment::PostToolUse, None) => {
                context("PostToolUse", written::faults(&self.effects(), open)?)
            }
            (Moment::PreToolUse, Some(file)) => {
                let guard = Guard::read(Path::new(&file)).or_log("read the guard")?;
                let reason = guard::objection(&guard, self)?;
                json!({
                    "hookEventName": "PreToolUse",
                    "permissionDecision": "deny",
                    "permissionDecisionReason": reason,
                })
            }
            _ => return None,
        };
        Some(json!({"hookSpecificOutput": output}))
    }
}
