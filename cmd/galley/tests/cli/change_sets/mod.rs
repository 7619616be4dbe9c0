//! What is submitted, left out and stopped, whatever the executor does and whatever the repository
//! is like.

mod cleanup;
mod exact;
mod gates;
mod hooks;
mod left_out;
mod random;
mod repositories;
mod submodules;

use std::path::PathBuf;

use galley_testkit::{Task, World};
use serde_json::{Value, json};

/// Runs the task, and expects a commit of exactly `paths` that its last `diff.patch` reproduces.
#[track_caller]
fn accepted(world: &World, task: &Task<'_>, paths: &[&str]) -> Value {
    let shown = world.run_task(task);
    world.assert_accepted(task, paths);
    let last = shown["attempts"].as_array().unwrap().last().unwrap();
    assert_eq!(applied(world, &shown["base"], last), shown["tree"]);
    shown
}

/// Runs the task, and expects it to fail with no reviewer called. Gives the message.
#[track_caller]
fn failed(world: &World, task: &Task<'_>, kind: &str) -> String {
    let shown = world.run_task(task);
    world.assert_stopped(task, "failed", kind);
    assert!(task.supervisor.calls().is_empty());
    text(&shown["error"]["message"]).to_owned()
}

/// The tree that `git apply` makes of the base and the attempt's patch.
fn applied(world: &World, base: &Value, attempt: &Value) -> String {
    let base = text(base);
    let dir = text(&attempt["dir"]);
    world.sh(&format!(
        "export GIT_INDEX_FILE=$OUT/applied; rm -f $GIT_INDEX_FILE; git read-tree {base}
         git apply --cached --whitespace=nowarn {dir}/diff.patch; git write-tree"
    ))
}

fn requeue(world: &World, id: &str, flags: &[&str]) -> Value {
    world
        .galley(&[&["task", "requeue", id], flags].concat())
        .exits(0);
    world.drain();
    world.show(id)
}

fn with_check<'a>(task: Task<'a>, command: &str) -> Task<'a> {
    task.push(
        "acceptance_criteria",
        json!({"id": "AC1", "text": "It passes", "check": command, "prove": false}),
    )
}

/// A file in the commit of the task `t`.
#[track_caller]
fn committed(world: &World, path: &str) -> String {
    world.git(&["show", &format!("agent/t:{path}")])
}

/// Where the task `t` has its worktree.
#[track_caller]
fn worktree(world: &World) -> PathBuf {
    text(&world.show("t")["worktree"]).into()
}

fn staging(world: &World, attempt: usize) -> Value {
    serde_json::from_str(&world.evidence("t", attempt, "review_staging.json")).unwrap()
}

fn last_review(task: &Task<'_>) -> Value {
    task.supervisor.requests().pop().expect("a review")
}

#[track_caller]
fn text(value: &Value) -> &str {
    value.as_str().expect("a string")
}

#[track_caller]
fn assert_mentions(whole: impl ToString, parts: &[&str]) {
    let whole = whole.to_string();
    for part in parts {
        assert!(whole.contains(part), "{part:?} is not in {whole}");
    }
}
