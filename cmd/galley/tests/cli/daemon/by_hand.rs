//! What a person does between runs: moving, renaming and deleting task files, and mending the
//! repository.

use std::fs;

use crate::world;

#[test]
fn a_task_whose_file_was_taken_out_before_it_started_can_be_queued_again() {
    let world = world();
    let first = world.task("t");
    let second = world.task("t").executor(["echo x > second.txt"]);
    super::queue(&world, &first);
    fs::remove_file(world.root.join("tasks/queued/t.yaml")).unwrap();
    super::queue(&world, &second);
    world.drain().exits(0);
    world.assert_accepted(&second, &["second.txt"]);

    fs::remove_file(world.root.join("tasks/done/t.yaml")).unwrap();
    world
        .galley(&["task", "queue", &world.task_file(&first)])
        .exits(1);
    assert!(first.executor.calls().is_empty());
}

#[test]
fn a_requeue_finds_a_file_that_was_moved_or_renamed_and_never_takes_a_twins() {
    let world = world();
    let task = world.task("t").executor(["exit 1"]);
    let tasks = world.root.join("tasks");
    world.run_task(&task);
    world.run_task(&world.task("t"));
    let own = tasks.join("failed/t.yaml");
    let away = world.dir.join("away.yaml");
    fs::rename(own, &away).unwrap();
    world.galley(&["task", "requeue", "t"]).exits(0);
    let restored = tasks.join("queued/t.yaml");
    assert!(fs::read_to_string(&restored).unwrap().contains("executor"));
    fs::remove_file(restored).unwrap();

    fs::rename(away, tasks.join("draft/other.yaml")).unwrap();
    world.galley(&["task", "requeue", "t"]).exits(0);
    assert_eq!(
        fs::read_to_string(tasks.join("queued/other.yaml")).unwrap(),
        task.yaml()
    );
    assert!(tasks.join("failed/t~2.yaml").exists());
}

#[test]
fn an_update_takes_in_the_commit_that_mends_a_failed_set_up() {
    let world = world();
    let profile = |command| format!("setup: {{commands: [{{run: '{command}'}}]}}\n");
    world.commit(&[(".galley/environment.yaml", &profile("touch litter; false"))]);
    let task = world.task("t");
    assert_eq!(world.run_task(&task)["error"]["kind"], "setup_failed");

    world.commit(&[
        (".galley/environment.yaml", &profile("test -f mended")),
        ("mended", "x"),
    ]);
    world.galley(&["task", "requeue", "t", "--update"]).exits(0);
    world.drain().exits(0);
    assert_eq!(
        world.git(&["log", "-1", "--format=%P", "agent/t"]),
        world.git(&["rev-parse", "HEAD"])
    );
    assert_eq!(
        world.git(&["diff", "--name-only", "HEAD", "agent/t"]),
        "t.txt"
    );
}

#[test]
fn a_finished_file_with_no_history_keeps_its_id_whatever_it_is_called() {
    let world = world();
    world.write(
        world.root.join("tasks/done/2031-first.yaml"),
        "id: old\ngoal: From before\n",
    );
    let twin = world.task("old");
    assert!(
        world
            .galley(&["task", "queue", &world.task_file(&twin)])
            .exits(1)
            .stderr
            .contains("2031-first.yaml")
    );
    world.drop_task(&twin);
    world.drain().exits(1);
    assert_eq!(world.show("old")["goal"], "From before");
    assert!(twin.executor.calls().is_empty());
}

#[test]
fn a_queued_file_with_relative_paths_is_still_valid_where_it_lies() {
    let world = world();
    let file = world.write(
        world.dir.join("t.yaml"),
        world.task("t").set("scope.cwd", "repo").yaml(),
    );
    world
        .galley(&["task", "queue", file.to_str().unwrap()])
        .exits(0);
    let queued = world.root.join("tasks/queued/t.yaml");
    for command in ["validate", "work-order"] {
        world
            .galley(&["task", command, queued.to_str().unwrap()])
            .exits(0);
    }
}
