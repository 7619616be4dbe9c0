//! Queueing, choosing and clearing away many tasks at once.

mod choosing;
mod diffs;
mod pruning;
mod queueing;
mod removing;
mod words;

use galley_testkit::{Outcome, World};

/// The ids in a command's JSON array, sorted.
#[track_caller]
fn ids(outcome: &Outcome) -> Vec<String> {
    let tasks = outcome.json();
    let tasks = tasks.as_array().expect("an array").iter();
    let mut ids: Vec<_> = tasks
        .map(|task| task["id"].as_str().unwrap().to_owned())
        .collect();
    ids.sort();
    ids
}

/// Runs `galley task` with the words of `line`, and asks for JSON.
#[track_caller]
fn task_json(world: &World, line: &str) -> Outcome {
    let line = format!("task {line} -o json");
    world.galley(&line.split(' ').collect::<Vec<_>>())
}

/// The ids that `galley task list` gives with these flags, sorted.
#[track_caller]
fn listed(world: &World, flags: &str) -> Vec<String> {
    ids(&task_json(world, format!("list {flags}").trim_end()).exits(0))
}

const NONE: [&str; 0] = [];
