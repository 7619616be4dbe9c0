//! A person steps in: answers, tells, or takes over.

mod approving;
mod no_change;
mod questions;
mod taking_over;
mod telling;

use std::path::PathBuf;

use galley_testkit::{Step, World, answer};
use serde_json::json;

pub fn asks() -> Step {
    let question = json!({"text": "Which currency?", "options": ["EUR", "USD"]});
    answer(json!({"status": "needs_input", "questions": [question]}))
}

/// Has `step` write `$OUT/<name>` and then wait for the release of `go`.
fn pausing(step: Step, name: &str) -> Step {
    step.sh(&format!(r#"echo $PPID > "$OUT/{name}""#))
        .held_until("go")
}

/// Runs a `task` command on `t`, which has to succeed.
#[track_caller]
fn act(world: &World, command: &str, args: &[&str]) -> galley_testkit::Outcome {
    world
        .galley(&[&["task", command, "t"], args].concat())
        .exits(0)
}

/// Takes `t` over, and gives its worktree.
#[track_caller]
fn take(world: &World) -> PathBuf {
    act(world, "take", &[]).stdout.trim_end().into()
}
