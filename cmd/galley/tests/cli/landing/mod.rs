//! `galley task land`, and `land.auto`.

mod automatic;
mod by_hand;
mod checkouts;
mod crashes;
mod queue;
mod replays;

use galley_testkit::{Outcome, Task, World};
use serde_json::json;

const NUMBERS: &str = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";

/// Adds the task's line to the changelog, and keeps both sides of a conflict.
const ADD_TO_CHANGELOG: &str = r#"
    { grep -v '^[<=>]\{7\}' CHANGELOG.md | grep -vx -- "- $GALLEY_TASK_ID"
      echo "- $GALLEY_TASK_ID"; } > "$OUT/$$.md"
    mv "$OUT/$$.md" CHANGELOG.md"#;

/// A world whose `main` has `numbers.txt` and a changelog, and the id of that commit.
fn project() -> (World, String) {
    let world = crate::world();
    let base = world.commit(&[("numbers.txt", NUMBERS), ("CHANGELOG.md", "# Changes\n")]);
    (world, base)
}

#[track_caller]
fn land(world: &World, args: &[&str]) -> Outcome {
    world.galley(&[&["task", "land"], args].concat())
}

#[track_caller]
fn accept_all(world: &World, tasks: &[&Task]) {
    for task in tasks {
        world
            .galley(&["task", "queue", &world.task_file(task)])
            .exits(0);
    }
    world.drain();
    for task in tasks {
        assert_status(world, &task.id, "accepted");
    }
}

#[track_caller]
fn assert_status(world: &World, id: &str, status: &str) {
    let shown = world.show(id);
    assert_eq!(shown["status"], status, "{shown:#}");
}

fn require_check(world: &World, command: &str) {
    let checks = json!([{"id": "tests", "preferred_commands": [command]}]);
    world.profile("quality", &json!({"required_checks": checks}));
}

fn rev(world: &World, revision: &str) -> String {
    world.git(&["rev-parse", revision])
}

/// The task of each commit on `main` since `base`, oldest first. None may be a merge.
#[track_caller]
fn landed_since(world: &World, base: &str) -> Vec<String> {
    let range = format!("{base}..main");
    assert_eq!(world.git(&["rev-list", "--merges", &range]), "");
    let format = "--format=%(trailers:key=Galley-Task,valueonly,separator=+)";
    let log = world.git(&["log", "--reverse", format, &range]);
    log.lines().map(str::to_owned).collect()
}

fn read(world: &World, path: &str) -> String {
    std::fs::read_to_string(world.repo.join(path)).unwrap()
}

/// `text` on one line, however it was wrapped.
fn flat(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
