//! What passes by itself costs no task.

use galley_testkit::{Running, Turn, Wire};

use super::*;
use crate::daemon::real_providers::{runs, with_models};

#[test]
fn a_model_service_that_is_down_holds_the_queue_and_a_new_daemon_tries_at_once() {
    let Some((world, server)) = with_models() else {
        return;
    };
    world.daemon_config(&json!({"max_concurrent_tasks": 1}));
    let tasks = ["one", "two"].map(|id| world.task(id).set("executor", json!({"cli": "claude"})));
    tasks.iter().for_each(|task| queue(&world, task));
    server.script(Wire::Claude, vec![Turn::Http(503); 20]);
    world.drain().exits(0);
    assert_waits(&world, "one", "is paused until");

    server.clear_script(Wire::Claude);
    server.script(
        Wire::Claude,
        [runs("echo a > a"), runs("echo a > a")].concat(),
    );
    world.drain().exits(0);
    tasks
        .iter()
        .for_each(|task| world.assert_accepted(task, &["a"]));
}

#[test]
fn ten_deaths_in_one_step_stop_the_task_for_a_person() {
    let world = world();
    let mut steps = vec![pausing_after("true"); 10];
    steps.push(sh("echo a > a"));
    let task = world.task("t").executor(steps);
    queue(&world, &task);
    (0..10).for_each(|_| kill_at_pause(&world));
    world.drain();
    world.assert_stopped(&task, "needs_supervisor_review", "human_decision");
    assert_eq!(task.executor.calls().len(), 10);

    world.galley(&["task", "requeue", "t"]).exits(0);
    world.drain();
    world.assert_accepted(&task, &["a"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_repository_disk_is_waited_out_and_blames_no_hook() {
    let world = world();
    let Some(unshare) = galley_testkit::tool("unshare") else {
        return;
    };
    world.hook("commit-msg", "true");
    let fill = r#"cat /dev/zero > "$GALLEY_REPO/.git/filler" 2> /dev/null || true"#;
    let task = world
        .task("t")
        .supervisor([galley_testkit::accept().sh(fill)]);
    let script = format!(
        r#"cp -a . "$OUT/repo"; mount -t tmpfs -o size=8m tmpfs "$PWD"; cd "$PWD"
        cp -a "$OUT/repo/." .
        "$0" task queue {}
        "$0" daemon run --once
        "$0" task show t -o json > "$OUT/held"
        rm .git/filler
        "$0" daemon run --once
        git show agent/t:t.txt > "$OUT/committed""#,
        world.task_file(&task)
    );
    let mut shell = world.command(unshare);
    shell.args(["-Urm", "sh", "-ec", &script, env!("CARGO_BIN_EXE_galley")]);
    Running::start(shell).wait().exits(0);
    assert!(world.wait_for("held").contains("is full. Free some space"));
    assert_eq!(world.wait_for("committed"), "done");
    assert_eq!(
        (task.executor.calls().len(), task.supervisor.calls().len()),
        (1, 1)
    );
}

#[test]
fn too_few_open_files_fail_no_task() {
    let world = world();
    let tasks = ["a", "b", "c", "d"].map(|id| world.task(id));
    tasks.iter().for_each(|task| world.drop_task(task));
    let mut shell = world.command("sh");
    let script = r#"ulimit -n 24; exec "$0" daemon run --once --max-concurrent-tasks 4"#;
    shell.args(["-c", script, env!("CARGO_BIN_EXE_galley")]);
    Running::start(shell).wait();
    world.drain().exits(0);
    for task in &tasks {
        world.assert_accepted(task, &[&format!("{}.txt", task.id)]);
    }
}
