//! What a person may do with a task, whatever it was doing when it stopped.

use std::fs;

use galley_testkit::forge::{StandIn, Vendor};
use galley_testkit::{accept, revise, sh};
use serde_json::json;

use super::requeue;
use crate::world;

#[test]
fn an_approval_after_a_cancelled_second_attempt_is_published() {
    let forge = StandIn::start(Vendor::Azure).unwrap();
    let mut world = world();
    for (name, value) in forge.env() {
        world.set_env(&name, value);
    }
    forge.attach(&world.repo);
    let profile = json!({"pr": {"enabled": true, "base": "main"}});
    world.profile("environment", &profile);
    let second = sh(r#"echo half > b; echo > "$OUT/second""#).held_until("never");
    let task = world
        .task("t")
        .executor([sh("echo a > a"), second])
        .supervisor([revise([])])
        .budget(2);
    world.drop_task(&task);
    let daemon = world.start_daemon(&["--once"]);
    world.wait_for("second");
    world.galley(&["task", "cancel", "t"]).exits(0);
    daemon.wait();

    world.galley(&["task", "approve", "t"]).exits(0);
    let shown = world.show("t");
    assert_eq!(shown["status"], "pr_opened", "{shown:#}");
    assert_eq!(shown["commit"], forge.pull(1).head);
    let pushed = world.git_in(forge.bare(), &["diff", "--name-only", "main", "agent/t"]);
    assert_eq!(pushed, "a");
    assert_eq!(task.executor.calls().len(), 2);
}

#[test]
fn a_task_whose_file_was_deleted_is_requeued_and_gets_its_file_back() {
    let world = world();
    let task = world
        .task("t")
        .set("goal", "Write two files")
        .executor(["echo a > a", "echo b > b", "echo c > c"])
        .supervisor([revise([]), accept()]);
    world.run_task(&task);
    fs::remove_file(world.root.join("tasks/failed/t.yaml")).unwrap();

    requeue(&world, &[]);
    world.assert_accepted(&task, &["a", "b"]);
    let file = world.root.join("tasks/done/t.yaml");
    let restored = fs::read_to_string(file).unwrap();
    assert!(restored.contains("Write two files"), "{restored}");

    // A requeue reads the file, so this shows that it describes the same task.
    let shown = requeue(&world, &["--revision-request", "One more"]);
    assert_eq!(shown["status"], "accepted", "{shown:#}");
    assert_eq!(world.git(&["show", "agent/t:c"]), "c");
}
