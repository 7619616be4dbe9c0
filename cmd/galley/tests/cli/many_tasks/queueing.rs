//! Queueing a batch, and a task that is only a goal with flags.

use std::fs::{self, File};

use galley_testkit::{Outcome, Running, Task, World, accept};
use serde_json::json;

use super::{NONE, ids, listed, task_json};
use crate::world;

fn write_batch(world: &World, tasks: &[&Task]) {
    for task in tasks {
        world.write(format!("batch/{}.yaml", task.id), task.yaml());
    }
}

fn queue_stdin(world: &World, text: &str) -> Outcome {
    let input = world.write(world.dir.join("stdin"), text);
    let mut command = world.galley_command(&["task", "queue", "-", "--move", "-o", "json"]);
    command.stdin(File::open(input).unwrap());
    Running::start(command).wait()
}

#[test]
fn a_batch_with_any_fault_queues_nothing_and_names_them_all() {
    let world = world();
    world.run_task(&world.task("taken"));
    let after = |id, other| world.task(id).set("depends_on", other);
    let tasks = [
        &world.task("fine"),
        &after("hen", "egg"),
        &after("egg", "hen"),
        &world.task("taken"),
    ];
    write_batch(&world, &tasks);
    world.write("batch/twin.yml", tasks[0].yaml());
    world.write("batch/broken.yaml", "goal: [unclosed\n");

    let report = task_json(&world, "queue batch --move").exits(1).json();
    let errors = report["errors"].as_array().unwrap().iter();
    let files: Vec<_> = errors.map(|it| it["file"].as_str().unwrap()).collect();
    let faulty = [
        "broken.yaml",
        "egg.yaml",
        "hen.yaml",
        "taken.yaml",
        "twin.yml",
    ];
    assert_eq!(files, faulty.map(|name| format!("batch/{name}")));
    assert_eq!(listed(&world, ""), ["taken"]);
    assert_eq!(world.repo.join("batch").read_dir().unwrap().count(), 6);
}

#[test]
fn a_batch_that_fails_on_its_way_into_the_queue_is_taken_back() {
    let world = world();
    write_batch(&world, &[&world.task("a"), &world.task("b")]);
    // This passes every check, and fails once the first task has been recorded.
    let obstacle = world.write(world.root.join("runs/b/inbox"), "not a folder");
    task_json(&world, "queue batch --move").exits(1);
    assert_eq!(listed(&world, ""), NONE);
    assert!(!obstacle.exists());
    assert_eq!(world.git(&["for-each-ref", "refs/galley/"]), "");

    let queued = task_json(&world, "queue batch --move").exits(0);
    assert_eq!(ids(&queued), ["a", "b"]);
    assert_eq!(world.repo.join("batch").read_dir().unwrap().count(), 0);
}

#[test]
fn a_task_may_depend_on_a_later_one_of_its_batch() {
    let world = world();
    let first = world.task("z");
    let second = world.task("a").set("depends_on", "z");
    write_batch(&world, &[&first, &second.executor(["cp z.txt a.txt"])]);
    world.write("batch/notes.md", "No task");
    world.write("batch/.a.yaml", "An editor's");
    let _daemon = world.start_daemon(&[]);

    let queued = task_json(&world, "queue batch ./batch/a.yaml").exits(0);
    assert_eq!(ids(&queued), ["a", "z"]);
    assert!(!queued.stderr.contains("has not been queued"), "{queued}");
    task_json(&world, "wait a z").exits(0);
    assert_eq!(world.git(&["show", "agent/a:a.txt"]), "done");
}

#[test]
fn stdin_holds_one_task_or_several_and_a_goal_gives_the_id() {
    let world = world();
    let namesake = world.write("tidy-up.yaml", "Not the source");
    assert_eq!(
        queue_stdin(&world, "goal: Tidy up").exits(0).json()["id"],
        "tidy-up"
    );
    let several = queue_stdin(
        &world,
        "goal: Tidy up\n---\ngoal: Tidy up\n---\nid: x\ngoal: y",
    );
    assert_eq!(ids(&several.exits(0)), ["tidy-up-2", "tidy-up-3", "x"]);
    assert!(namesake.exists());
    assert_eq!(world.show("x")["repo"], json!(world.repo));

    for faulty in [
        "",
        "goal: Fine\n---\ngaol: No",
        "{id: y, goal: a}\n---\n{id: y, goal: b}",
    ] {
        queue_stdin(&world, faulty).exits(1);
    }
    assert_eq!(listed(&world, "").len(), 4);
}

#[test]
fn flags_make_a_whole_task_of_a_goal() {
    let world = world();
    let writer = world.agent([r#"echo done > "$GALLEY_TASK_ID.txt""#]);
    let judge = world.agent([accept()]);
    let agents = json!({
        "writer": {"command": writer.command()},
        "judge": {"command": judge.command()},
    });
    world.daemon_config(&json!({"agents": agents}));
    let galley = |command: &[&str], flags: &str| {
        let flags: Vec<_> = flags.split(' ').collect();
        world.galley(&[command, &["--executor", "writer", "-o", "json"], &flags].concat())
    };
    let add = ["task", "add", "Say: \"hello\" #1"];
    galley(&add, "--id first --supervisor judge --tag a,b").exits(0);
    world.drain().exits(0);
    assert_eq!(judge.requests()[0]["goal"], add[2]);
    assert_eq!(world.show("first")["tags"], json!(["a", "b"]));

    let run = [
        "run",
        "Go on",
        "--check",
        "test -f go-on.txt",
        "--check",
        "test -f first.txt",
    ];
    let shown = galley(&run, "--after fir --supervisor checks")
        .exits(0)
        .json();
    assert_eq!(shown["depends_on"], json!(["first"]));
    assert_eq!(shown["criteria"][0]["text"], "Go on");
    assert_eq!(shown["attempts"][0]["checks"].as_array().unwrap().len(), 2);

    let file = world.task_file(&world.task("t").set("tags", "own"));
    let written = fs::read(&file).unwrap();
    let shown = galley(&["run", &file], "--id other --tag c")
        .exits(0)
        .json();
    assert_eq!(shown["tags"], json!(["own", "c"]));
    assert_eq!(shown["executor"], "writer");
    assert_eq!(fs::read(&file).unwrap(), written);

    for flags in [
        "--id first",
        "--after nothing",
        "--supervisor nobody",
        "--supervisor checks",
    ] {
        galley(&add, flags).exits(1);
    }
    galley(&["task", "add", &file], "--tag c").exits(1);
    assert_eq!(listed(&world, ""), ["first", "go-on", "other"]);
}
