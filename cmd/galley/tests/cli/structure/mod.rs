//! Promises that span the engine: whose verdict counts, what an id names, and what is stored.

mod actions;
mod criteria;
mod journal;
mod spending;
mod verdicts;

use galley_testkit::{Task, World};
use serde_json::Value;

/// Replaces the file of a stopped task, as its owner would before a requeue.
fn edit_stopped(world: &World, task: &Task<'_>) {
    let file = world.root.join(format!("tasks/failed/{}.yaml", task.id));
    assert!(file.exists(), "{} has not stopped", task.id);
    world.write(file, task.yaml());
}

/// Requeues the task `t` with these flags, drains the queue, and shows the task.
#[track_caller]
fn requeue(world: &World, flags: &[&str]) -> Value {
    world
        .galley(&[&["task", "requeue", "t"], flags].concat())
        .exits(0);
    world.drain();
    world.show("t")
}
