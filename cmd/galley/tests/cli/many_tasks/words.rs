//! What a terminal calls each state, and what it says to type next.

use galley_testkit::{answer, decline, finding, revise, sh};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::{listed, task_json};
use crate::world;

#[test]
fn a_terminal_has_plain_words_and_json_keeps_its_values() {
    let world = world();
    world.run_task(&world.task("stuck").budget(1).supervisor([revise([])]));
    let asks = json!({"status": "needs_input", "questions": [{"text": "Which?"}]});
    world.run_task(&world.task("asks").executor([answer(asks)]));
    world.drop_task(&world.task("dropped"));
    task_json(&world, "cancel dropped").exits(0);
    let after = world
        .task("after")
        .set("depends_on", json!(["stuck", "dropped"]));
    task_json(&world, &format!("queue {}", world.task_file(&after))).exits(0);

    let list = world.galley(&["task", "list"]).stdout;
    assert!(!list.contains("needs_supervisor_review"), "{list}");
    for (id, heading, status) in [
        (
            "stuck",
            "needs you (loop_budget_exhausted)",
            "needs_supervisor_review",
        ),
        ("asks", "has a question", "needs_supervisor_review"),
        ("dropped", "cancelled", "failed"),
    ] {
        let shown = world.galley(&["task", "show", id]).stdout;
        assert_eq!(shown.lines().next().unwrap(), format!("{id}  {heading}"));
        let label = heading.split(" (").next().unwrap();
        let row = list.lines().find(|row| row.starts_with(id)).unwrap();
        assert!(row[id.len()..].trim_start().starts_with(label), "{row}");
        assert_eq!(world.show(id)["status"], status);
    }
    assert_eq!(listed(&world, "--status needs-you"), ["asks", "stuck"]);
    assert_eq!(
        listed(&world, "--status has-a-question,cancelled"),
        ["asks", "dropped"]
    );
    let waiting = world.show("after")["waiting"].to_string();
    assert!(waiting.contains("stuck, which needs you"), "{waiting}");
    assert!(
        waiting.contains("dropped, which was cancelled"),
        "{waiting}"
    );
}

#[test]
fn the_next_command_fits_the_cause() {
    let world = world();
    let next = |id| world.show(id)["next"].as_str().unwrap().to_owned();
    world.run_task(&world.task("short").budget(1).supervisor([revise([])]));
    assert_eq!(next("short"), "galley task requeue short");

    let unsure = revise([]).with("status", json!("needs_supervisor_review"));
    world.run_task(&world.task("unsure").supervisor([unsure]));
    assert!(next("unsure").ends_with(r#"--revision-request "your decision""#));

    let task = world.task("disputed").budget(5);
    let task = task.executor([sh("echo one > a"), decline("It cannot happen")]);
    world.run_task(&task.supervisor([
        revise([finding("high", "a", 1, "Wrong")]),
        revise([]).verify("still_present"),
    ]));
    assert!(next("disputed").starts_with("galley task dismiss disputed F1 --reason"));
    task_json(&world, "dismiss disputed F1 --reason Right").exits(0);
    assert_eq!(next("disputed"), "galley task requeue disputed");
}

#[test]
fn only_a_task_that_no_slot_is_left_for_waits_for_one() {
    for (flag, limit) in [
        ("--max-concurrent-tasks", "(max_concurrent_tasks)"),
        ("--max-concurrent-per-repo", "(max_concurrent_per_repo)"),
    ] {
        let world = world();
        world.daemon_config(&json!({"max_concurrent_tasks": 5}));
        world.drop_task(
            &world
                .task("running")
                .executor([sh("touch a").held_until("never")]),
        );
        let daemon = world.start_daemon(&[flag, "2"]);
        world.wait_for_status("running", "running");
        // The daemon is frozen, so that the tasks stay where it is about to take them from.
        let pid = Pid::from_raw(daemon.pid() as i32).unwrap();
        kill_process(pid, Signal::STOP).unwrap();
        for (id, priority) in [("later", 0), ("urgent", 1)] {
            let file = world.task_file(&world.task(id).set("priority", priority));
            let queued = world.galley(&["task", "queue", &file]).exits(0);
            assert!(queued.stdout.contains("It is about to start."), "{queued}");
        }
        assert_eq!(world.show("urgent")["waiting"], json!(null));
        let waiting = world.show("later")["waiting"].to_string();
        assert!(
            waiting.contains(&format!("a free slot {limit}")),
            "{waiting}"
        );
        kill_process(pid, Signal::CONT).unwrap();
    }
}
