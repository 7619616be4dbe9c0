//! Agents that take the place of a paused one.

use galley_testkit::{Agent, World, accept, rate_limited, revise, sh};
use serde_json::json;

use super::assert_waits;
use crate::rounds::{asked, each};
use crate::world;

fn name_agents(world: &World, first: &Agent, second: &Agent) {
    let agents =
        json!({"first": {"command": first.command()}, "second": {"command": second.command()}});
    world.daemon_config(&json!({"agents": agents}));
}

#[test]
fn a_limited_executor_gives_way_at_once_and_the_record_says_who_ran() {
    let world = world();
    let first = world.agent([rate_limited(3600)]);
    let second = world.agent([sh("echo a > a"), accept()]);
    name_agents(&world, &first, &second);
    let task = world
        .task("t")
        .set("executor", json!({"cli": "first", "fallback": ["second"]}))
        .set("supervisor", json!({"cli": "second"}));
    let shown = world.run_task(&task);
    world.assert_accepted(&task, &["a"]);
    assert_eq!(each(&shown["ran"], "/cli"), json!(["second", "second"]));
    assert_eq!(
        each(&shown["ran"], "/stands_in_for"),
        json!(["first", null])
    );
    let text = world.galley(&["task", "show", "t"]).stdout;
    assert!(
        text.contains("executor: second ran in place of first")
            && text.contains("both wrote and reviewed"),
        "{text}"
    );
}

#[test]
fn a_reviewer_that_steps_in_or_comes_back_gets_the_whole_change() {
    let world = world();
    let first = world.agent([revise([]), rate_limited(3600), accept()]);
    let resume = format!("{} daemon resume", env!("CARGO_BIN_EXE_galley"));
    let second = world.agent([revise([]), revise([]).sh(&resume)]);
    name_agents(&world, &first, &second);
    let task = world
        .task("t")
        .budget(4)
        .executor(["echo $GALLEY_ATTEMPT >> a"]);
    let task = task.set(
        "supervisor",
        json!({"cli": "first", "fallback": [{"cli": "second"}]}),
    );
    assert_eq!(world.run_task(&task)["status"], "accepted");
    assert_eq!(
        asked(&first, "/diff/mode"),
        json!(["full", "delta", "full"])
    );
    assert_eq!(asked(&second, "/diff/mode"), json!(["full", "delta"]));
}

#[test]
fn when_all_are_paused_the_task_waits_for_the_first_to_come_back() {
    let world = world();
    let [first, second] = [600, 3600].map(|seconds| world.agent([rate_limited(seconds)]));
    name_agents(&world, &first, &second);
    world.run_task(
        &world
            .task("t")
            .set("executor", json!({"cli": "first", "fallback": ["second"]})),
    );
    assert_waits(&world, "t", "first is paused until");
    assert_eq!((first.calls().len(), second.calls().len()), (1, 1));
}

#[test]
fn an_unknown_fallback_is_refused_by_its_key() {
    let world = world();
    let task = world.task("t").set("executor.fallback", json!(["codx"]));
    let said = world
        .galley(&["task", "validate", &world.task_file(&task), "-o", "json"])
        .exits(1)
        .json();
    assert!(
        said["errors"][0]["path"]
            .as_str()
            .unwrap()
            .starts_with("executor.fallback[0]"),
        "{said}"
    );
}
