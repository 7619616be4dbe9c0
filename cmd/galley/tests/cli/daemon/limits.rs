//! Providers that refuse work, and caps on spending.

use galley_testkit::{accept, rate_limited, sh};
use serde_json::json;

use super::{assert_waits, status};
use crate::world;

#[test]
fn a_limit_pauses_its_provider_across_restarts_and_no_other_and_costs_no_attempt() {
    let world = world();
    let limited = world.agent([rate_limited(3600), sh("echo a > a.txt")]);
    world.daemon_config(
        &json!({"max_concurrent_tasks": 1, "agents": {"busy": {"command": limited.command()}}}),
    );
    let tasks = ["one", "two"].map(|id| world.task(id).set("executor", json!({"cli": "busy"})));
    tasks.iter().for_each(|task| world.drop_task(task));

    assert_eq!(world.run_task(&world.task("other"))["status"], "accepted");
    world.drain().exits(0);
    assert_eq!(limited.calls().len(), 1);
    tasks
        .iter()
        .for_each(|task| assert_waits(&world, &task.id, "busy is paused until"));
    assert_eq!(status(&world)["providers"][0]["provider"], "busy");

    assert!(
        world
            .galley(&["daemon", "resume"])
            .exits(0)
            .stdout
            .starts_with("Resumed busy.")
    );
    world.drain().exits(0);
    tasks
        .iter()
        .for_each(|task| world.assert_accepted(task, &["a.txt"]));
}

#[test]
fn a_limited_supervisor_is_asked_again_by_itself_without_another_executor_run() {
    let world = world();
    let task = world.task("t").supervisor([rate_limited(1), accept()]);
    let outcome = world.galley(&["run", &world.task_file(&task)]).exits(0);
    assert!(outcome.stderr.contains("is paused until"), "{outcome}");
    assert_eq!(
        (task.executor.calls().len(), task.supervisor.calls().len()),
        (1, 2)
    );
    assert_eq!(status(&world)["providers"], json!([]));
}

#[test]
fn a_limit_that_is_over_at_once_is_left_to_the_next_drain() {
    let world = world();
    let task = world
        .task("t")
        .executor([rate_limited(0), sh("echo a > a.txt")]);
    assert_eq!(world.run_task(&task)["status"], "queued");
    world.drain().exits(0);
    world.assert_accepted(&task, &["a.txt"]);
}

#[test]
fn a_damaged_record_of_a_pause_fails_no_task() {
    let world = world();
    let agent = world.agent(["echo a > a.txt"]);
    world.daemon_config(&json!({"agents": {"mine": {"command": agent.command()}}}));
    world.write(world.root.join("providers/mine.json"), "{nonsense");
    assert_eq!(
        world.run_task(&world.task("t").set("executor", json!({"cli": "mine"})))["status"],
        "accepted"
    );
}

#[test]
fn a_cost_that_nobody_reported_is_never_shown_as_zero() {
    let world = world();
    assert!(world.run_task(&world.task("t"))["usage"]["cost_usd"].is_null());
    assert!(status(&world)["spent_today"]["cost_usd"].is_null());
    assert!(!world.galley(&["daemon", "status"]).stdout.contains("$0"));
}
