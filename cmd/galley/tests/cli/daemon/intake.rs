//! Files come to the queue in many ways, and none is read early, lost or overwritten.

use std::fs;
use std::time::Duration;

use galley_testkit::{is_alive, wait_until};

use super::{held, pass_a_task_through, watching};
use crate::world;

#[test]
#[cfg(target_os = "linux")]
fn a_file_that_is_still_open_waits_however_long_it_rests() {
    use std::io::Write;

    let world = world();
    let _daemon = watching(&world, &[]);
    let task = world.task("t");
    let mut file = fs::File::create(world.root.join("tasks/queued/t.yaml")).unwrap();
    file.write_all(task.yaml().as_bytes()).unwrap();
    std::thread::sleep(Duration::from_millis(2200));
    pass_a_task_through(&world, "other");
    assert!(task.executor.calls().is_empty());

    file.write_all(b"commit_message: The last line\n").unwrap();
    drop(file);
    world.wait_for_status("t", "accepted");
    assert_eq!(
        world.git(&["log", "-1", "--format=%s", "agent/t"]),
        "The last line"
    );
}

#[test]
fn a_file_that_is_saved_in_steps_is_not_refused_for_its_first_and_an_editors_own_files_are_left() {
    let world = world();
    let _daemon = watching(&world, &[]);
    let task = world.task("t");
    let queued = world.root.join("tasks/queued");
    let others = [".t.yaml.swp", "t.yaml~", ".#t.yaml"]
        .map(|name| world.write(queued.join(name), "goal: ["));
    world.write(queued.join("t.yaml"), "goal: Half");
    std::thread::sleep(Duration::from_millis(400));
    world.write(queued.join("t.yaml"), task.yaml());

    world.wait_for_status("t", "accepted");
    assert_eq!(
        fs::read_dir(world.root.join("tasks/failed"))
            .unwrap()
            .count(),
        0
    );
    assert!(others.iter().all(|file| file.exists()));
}

#[test]
fn a_queue_folder_that_is_replaced_or_removed_is_watched_again() {
    let world = world();
    let _daemon = watching(&world, &[]);
    let fresh = world.root.join("tasks/fresh");
    let queued = world.root.join("tasks/queued");
    world.write(fresh.join("inside.yaml"), world.task("inside").yaml());
    fs::rename(&fresh, &queued).unwrap();
    world.wait_for_status("inside", "accepted");
    pass_a_task_through(&world, "after-replacement");

    fs::remove_dir(&queued).unwrap();
    wait_until("the folder to be made again", || queued.exists());
    pass_a_task_through(&world, "after-removal");
}

#[test]
fn a_duplicate_of_a_running_task_is_refused_while_that_still_runs() {
    let world = world();
    let _daemons = [watching(&world, &[]), watching(&world, &[])];
    let task = world.task("t").executor([held()]);
    let twin = world.task("t");
    world.drop_task(&task);
    let agent = world.pid("t");
    world.drop_task(&twin);

    let refused = world.wait_for_status("t-duplicate", "failed");
    assert!(
        refused["error"]["message"]
            .as_str()
            .unwrap()
            .contains("already has the id t"),
        "{refused:#}"
    );
    assert!(is_alive(agent));
    assert!(
        world
            .galley(&["task", "queue", &world.task_file(&twin)])
            .exits(1)
            .stderr
            .contains("already")
    );
    world.release("go");
    world.wait_for_status("t", "accepted");
    assert!(twin.executor.calls().is_empty());
    assert_eq!(
        fs::read_to_string(world.root.join("tasks/failed/t.yaml")).unwrap(),
        twin.yaml()
    );
    assert_eq!(
        world
            .galley(&["task", "list", "-o", "json"])
            .json()
            .as_array()
            .unwrap()
            .len(),
        2
    );
}

#[test]
fn two_tasks_with_one_file_name_both_run_and_both_files_are_kept() {
    let world = world();
    let tasks = [world.task("one"), world.task("two")];
    for task in &tasks {
        world.write(world.root.join("tasks/queued/task.yaml"), task.yaml());
        world.drain().exits(0);
    }
    for (task, name) in tasks.iter().zip(["task.yaml", "task~2.yaml"]) {
        world.assert_accepted(task, &[&format!("{}.txt", task.id)]);
        assert_eq!(
            fs::read_to_string(world.root.join("tasks/done").join(name)).unwrap(),
            task.yaml()
        );
    }
}

#[test]
fn things_that_only_look_like_task_files_stall_nothing() {
    let world = world();
    let task = world.task("t");
    world.drop_task(&task);
    world.sh(
        r#"cd "$GALLEY_ROOT/tasks/queued"; mkfifo pipe.yaml; mkdir folder.yaml
           ln -s none link.yaml; : > empty.yaml"#,
    );

    world.drain().exits(1);
    world.assert_accepted(&task, &["t.txt"]);
    assert_eq!(
        fs::read_dir(world.root.join("tasks/failed"))
            .unwrap()
            .count(),
        4
    );
}

#[test]
fn a_corrected_file_takes_the_place_and_the_name_of_the_refused_one() {
    let world = world();
    world.run_task(&world.task("t").set("scope.forbiden_paths", "x"));
    let corrected = world.task("t").executor(["true"]);
    world.run_task(&corrected);
    world.assert_stopped(&corrected, "needs_supervisor_review", "no_progress");
    assert_eq!(world.sh("ls ../root/tasks/failed"), "t.yaml");
    world.sh("! grep -q forbiden ../root/tasks/failed/t.yaml; \
              grep -q forbiden ../root/runs/t/refused-*.yaml");
}

#[test]
fn the_next_command_is_one_that_helps_a_task_that_nobody_will_run() {
    let world = world();
    let daemon = watching(&world, &[]);
    world.drop_task(&world.task("waits").push("depends_on", "missing"));
    world.drop_task(&world.task("orphan").executor([held()]));
    world.pid("orphan");
    daemon.kill();
    assert_eq!(world.show("orphan")["next"], "galley daemon start");
    assert_eq!(
        world.show("waits")["next"],
        "galley task queue FILE   # of missing"
    );

    world.sh("cd ../root/tasks; rm running/orphan.yaml queued/waits.yaml");
    assert_eq!(world.show("waits")["next"], "galley task archive waits");
    assert_eq!(world.show("orphan")["next"], "galley task cancel orphan");
    world.galley(&["task", "cancel", "orphan"]).exits(0);
    assert!(!is_alive(world.pid("orphan")));
}
