//! What runs when, and from which commit.

use galley_testkit::{World, rate_limited, sh, wait_until};
use serde_json::json;

use super::{assert_waits, held, pass_a_task_through, queue, status, wait_for_log, watching};
use crate::world;

/// Waits until `count` tasks have come this far.
fn meeting_of(count: usize) -> String {
    format!(
        r#"mkdir -p "$OUT/met/$GALLEY_TASK_ID"
           until [ $(ls "$OUT/met" | wc -l) -ge {count} ]; do [ -d "$OUT" ]; sleep 0.1; done"#
    )
}

#[test]
fn sixteen_tasks_run_at_once_on_one_repository() {
    let world = world();
    let executor = [sh(&meeting_of(16)).sh(r#"echo done > "$GALLEY_TASK_ID.txt""#)];
    let tasks: Vec<_> = (0..16)
        .map(|number| world.task(&format!("t{number}")).executor(executor.clone()))
        .collect();
    tasks.iter().for_each(|task| world.drop_task(task));

    world
        .galley(&["daemon", "run", "--once", "--max-concurrent-tasks", "16"])
        .exits(0);
    tasks
        .iter()
        .for_each(|task| world.assert_accepted(task, &[&format!("{}.txt", task.id)]));
    world.git(&["fsck", "--strict"]);
}

#[test]
fn higher_priority_runs_first_and_then_the_oldest() {
    let world = world();
    let note = r#"echo "$GALLEY_TASK_ID" | tee a.txt >> "$OUT/order""#;
    for (id, priority) in [("low", -1), ("z-older", 0), ("a-newer", 0), ("high", 5)] {
        queue(
            &world,
            &world.task(id).executor([note]).set("priority", priority),
        );
    }
    world
        .galley(&["daemon", "run", "--once", "--max-concurrent-tasks", "1"])
        .exits(0);
    assert_eq!(world.wait_for("order"), "high\nz-older\na-newer\nlow");
}

#[test]
fn a_busy_repository_does_not_hold_up_another_and_its_slot_is_refilled() {
    let elsewhere = world();
    let world = world();
    let _daemon = watching(
        &world,
        &[
            "--max-concurrent-tasks",
            "4",
            "--max-concurrent-per-repo",
            "1",
        ],
    );
    queue(&world, &world.task("first").executor([held()]));
    world.pid("first");
    queue(&world, &world.task("second").set("priority", 9));
    queue(
        &world,
        &world
            .task("other")
            .set("scope.cwd", elsewhere.repo.to_str()),
    );

    world.wait_for_status("other", "accepted");
    assert_waits(&world, "second", "max_concurrent_per_repo");
    world.release("go");
    world.wait_for_status("second", "accepted");
}

fn run_three_with_check(world: &World, check: &str) {
    let criterion = json!({"id": "AC1", "text": "It passes", "check": check});
    for id in ["a", "b", "c"] {
        let executor = sh(&meeting_of(3)).sh("echo a > a.txt");
        world.drop_task(
            &world
                .task(id)
                .executor([executor])
                .push("acceptance_criteria", criterion.clone()),
        );
    }
    world
        .galley(&["daemon", "run", "--once", "--max-concurrent-tasks", "3"])
        .exits(0);
    world.galley(&["task", "wait", "a", "b", "c"]).exits(0);
}

#[test]
fn one_repositorys_checks_take_turns_unless_its_profile_says_otherwise() {
    run_three_with_check(
        &world(),
        r#"mkdir "$OUT/port" && sleep 0.3 && rmdir "$OUT/port""#,
    );

    let world = world();
    world.profile(
        "environment",
        &json!({"required_checks": {"parallel": true}}),
    );
    let together = r#"echo >> "$OUT/in"
        until [ $(wc -l < "$OUT/in") -ge 3 ]; do [ -d "$OUT" ] || exit; sleep 0.05; done"#;
    run_three_with_check(&world, together);
}

#[test]
fn a_task_starts_from_the_merge_of_its_dependencies() {
    let world = world();
    let last = world
        .task("last")
        .executor(["cat a.txt b.txt > both.txt"])
        .set("depends_on", ["a", "b"]);
    queue(&world, &last);
    assert_waits(&world, "last", "a, which has not been queued");
    for id in ["a", "b"] {
        world.drop_task(&world.task(id));
    }

    world.drain().exits(0);
    world.assert_accepted(&last, &["both.txt"]);
    assert_eq!(
        world.git(&["rev-parse", "agent/last^^@"]),
        world.git(&["rev-parse", "agent/a", "agent/b"])
    );
}

#[test]
fn dependencies_that_clash_go_to_a_person_before_any_agent_runs() {
    let world = world();
    for id in ["a", "b"] {
        world.drop_task(&world.task(id).executor([format!("echo {id} > README.md")]));
    }
    let last = world.task("last").set("depends_on", ["a", "b"]);
    assert!(
        world.run_task(&last)["error"]["message"]
            .as_str()
            .unwrap()
            .contains("README.md")
    );
    world.assert_stopped(&last, "needs_supervisor_review", "merge_conflict");
    assert!(last.executor.calls().is_empty());
}

#[test]
fn the_task_that_closes_a_cycle_is_refused() {
    let world = world();
    queue(&world, &world.task("a").set("depends_on", ["b"]));
    queue(&world, &world.task("b").set("depends_on", ["c"]));
    let shown = world.run_task(&world.task("c").set("depends_on", ["a"]));
    assert!(
        shown["error"]["message"]
            .as_str()
            .unwrap()
            .contains("c → a → b → c"),
        "{shown:#}"
    );
    assert_waits(&world, "b", "c, which has failed");
    assert_eq!(
        [&world.show("a")["next"], &world.show("b")["next"]],
        ["galley daemon start", "galley task show c"]
    );
}

#[test]
fn a_finished_file_with_no_history_counts_as_a_dependency() {
    let world = world();
    world.write(
        world.root.join("tasks/done/2020-01-01.yaml"),
        "id: old\ngoal: Done before\nstatus: accepted\n",
    );
    world.write(
        world.root.join("tasks/failed/bad.yaml"),
        "id: bad\ngoal: Failed before\nstatus: failed\n",
    );
    world.drop_task(&world.task("after-bad").set("depends_on", ["bad"]));
    let task = world.task("after-old").set("depends_on", ["old"]);

    world.run_task(&task);
    assert_waits(&world, "after-bad", "bad, which has failed");
    world.assert_accepted(&task, &["after-old.txt"]);
}

#[test]
fn a_foreground_run_says_what_it_waits_for() {
    let world = world();
    let _daemon = watching(&world, &[]);
    queue(&world, &world.task("first").executor([held()]));
    world.pid("first");
    let file = world.task_file(&world.task("second").set("depends_on", ["first"]));
    let run = galley_testkit::Running::start(world.galley_command(&["run", &file]));

    wait_for_log(&run, "Waiting: it depends on first, which is running");
    world.release("go");
    run.wait().exits(0);
    wait_until("the queue to be empty", || status(&world)["running"] == 0);
}

#[test]
fn a_linked_worktree_counts_as_its_repository() {
    let world = world();
    world.sh("git worktree add -q ../linked");
    let _daemon = watching(&world, &["--max-concurrent-per-repo", "1"]);
    queue(&world, &world.task("first").executor([held()]));
    world.pid("first");
    queue(
        &world,
        &world
            .task("second")
            .set("scope.cwd", world.repo.with_file_name("linked").to_str()),
    );
    let elsewhere = crate::world();
    queue(
        &world,
        &world
            .task("other")
            .set("scope.cwd", elsewhere.repo.to_str()),
    );
    world.wait_for_status("other", "accepted");
    assert_waits(&world, "second", "max_concurrent_per_repo");
    world.release("go");
    world.wait_for_status("second", "accepted");
}

#[test]
fn work_is_inherited_through_a_task_in_another_repository() {
    let elsewhere = world();
    let world = world();
    queue(&world, &world.task("a"));
    queue(
        &world,
        &world
            .task("b")
            .set("scope.cwd", elsewhere.repo.to_str())
            .push("depends_on", "a"),
    );
    queue(&world, &world.task("c").push("depends_on", "b"));
    world.drain().exits(0);
    assert_eq!(world.show("c")["base"], world.show("a")["commit"]);
}

#[test]
fn once_starts_a_file_dropped_meanwhile_and_leaves_a_limited_task_queued() {
    let world = world();
    let limited = world
        .task("limited")
        .executor([rate_limited(0), sh("echo a > a")]);
    queue(&world, &limited);
    queue(&world, &world.task("slow").executor([held()]));
    let once = world.start_daemon(&["--once", "--poll-interval", "1h"]);
    wait_for_log(&once, "Back in the queue");
    // Each takes a scan, so together they outlast the rest after a limit.
    ["late", "later"]
        .into_iter()
        .for_each(|id| pass_a_task_through(&world, id));
    world.release("go");
    once.wait().exits(0);
    assert_eq!(
        (
            world.show("limited")["status"].as_str(),
            limited.executor.calls().len()
        ),
        (Some("queued"), 1)
    );
}
