//! Work that nobody queued by hand, and the report on it.

mod plan;
mod report;
mod schedules;

use galley_testkit::World;

/// The id and status of every task, in the order of the ids.
fn statuses(world: &World) -> Vec<(String, String)> {
    let listed = world
        .galley(&["task", "list", "-o", "json"])
        .exits(0)
        .json();
    let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
    let tasks = listed.as_array().unwrap().iter();
    let mut tasks = Vec::from_iter(tasks.map(|task| (text(&task["id"]), text(&task["status"]))));
    tasks.sort();
    tasks
}
