//! What a green check says about the commit.

mod baseline;
mod clean_checkout;
mod proof;
mod random;
mod services;

use galley_testkit::{Task, World};
use serde_json::{Value, json};

use crate::world;

/// A world whose quality profile requires `command`, as the check `tests`.
fn world_with_check(command: &str) -> World {
    let world = world();
    let check = json!({"id": "tests", "preferred_commands": [command], "retries": 0});
    world.profile("quality", &json!({"required_checks": [check]}));
    world
}

fn with_criterion<'a>(task: Task<'a>, check: &str) -> Task<'a> {
    task.push(
        "acceptance_criteria",
        json!({"text": "It works", "check": check}),
    )
}

/// The lines that scripts have added to `$OUT/name`.
fn lines(world: &World, name: &str) -> Vec<String> {
    let text = std::fs::read_to_string(world.out.join(name)).unwrap_or_default();
    text.lines().map(str::to_owned).collect()
}

/// The notices of a task and of all its attempts.
pub fn notices(shown: &Value) -> String {
    format!(
        "{}{}",
        shown["notices"],
        crate::rounds::each(&shown["attempts"], "/notices")
    )
}
