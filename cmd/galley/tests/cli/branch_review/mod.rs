//! `galley review`.

mod eval;
mod history;
mod pull_request;
mod working_tree;

use std::path::PathBuf;

use galley_testkit::{Agent, Step, World};
use serde_json::{Value, json};

use crate::rounds::{MAKE, text};

/// On the branch `feature`, with `calc.txt` untracked and a supervisor that plays `steps`.
fn feature(steps: impl IntoIterator<Item = Step>) -> (World, Agent) {
    let world = crate::world();
    world.git(&["switch", "-qc", "feature"]);
    world.sh(MAKE);
    let supervisor = supervised_by(&world, steps);
    (world, supervisor)
}

fn supervised_by(world: &World, steps: impl IntoIterator<Item = Step>) -> Agent {
    let supervisor = world.agent(steps);
    world.profile("environment", &json!({"supervisor": supervisor.config()}));
    supervisor
}

#[track_caller]
fn review(world: &World, args: &[&str], exit: i32) -> Value {
    let shown = world
        .galley(&[&["review", "-o", "json"], args].concat())
        .exits(exit)
        .json();
    assert_eq!(shown["passed"], exit == 0);
    shown
}

fn record_file(shown: &Value) -> PathBuf {
    PathBuf::from(text(&shown["history"])).join("review.json")
}

/// Edits the record of a review.
fn rewrite(shown: &Value, key: &str, value: Value) {
    let mut record: Value =
        serde_json::from_slice(&std::fs::read(record_file(shown)).unwrap()).unwrap();
    record[key] = value;
    std::fs::write(record_file(shown), record.to_string()).unwrap();
}

fn days_ago(days: i64) -> Value {
    json!(jiff::Timestamp::now() - jiff::SignedDuration::from_hours(24 * days))
}

fn checkouts(world: &World) -> usize {
    world.git(&["worktree", "list"]).lines().count()
}
