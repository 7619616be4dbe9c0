//! Getting into the queue, and finding a task again.

use std::fs;

use serde_json::json;

use crate::world;

#[test]
fn queueing_fixes_the_base_and_the_inputs_and_keeps_the_file_as_written() {
    let world = world();
    let task = world
        .task("t")
        .executor(["cp spec.md copy.md"])
        .set("scope.cwd", "repo");
    let task = task.push(
        "files",
        json!({"source": "notes.md", "destination": "spec.md"}),
    );
    let text = format!(
        "# Why this exists\nstatus: draft  # Galley keeps this true\n{}",
        task.yaml()
    );
    let file = world.write(world.dir.join("mine.yml"), &text);
    let notes = world.write(world.dir.join("notes.md"), "then");
    let base = world.git(&["rev-parse", "HEAD"]);
    world
        .galley(&["task", "queue", file.to_str().unwrap()])
        .exits(0);

    fs::write(notes, "now").unwrap();
    world.commit(&[("later.txt", "x")]);
    assert!(
        world
            .galley(&["task", "queue", file.to_str().unwrap()])
            .exits(1)
            .stderr
            .contains("already exists")
    );
    world.drain().exits(0);

    assert_eq!(
        (
            world.show("t")["base"].as_str(),
            world.git(&["show", "agent/t:copy.md"])
        ),
        (Some(&*base), "then".into())
    );
    assert_eq!(
        fs::read_to_string(world.root.join("tasks/done/mine.yml")).unwrap(),
        text.replace("draft", "accepted")
    );
    assert!(file.exists());
}

#[test]
fn an_invalid_drop_is_kept_blocks_nothing_and_can_be_mended_in_place() {
    let world = world();
    let good = world.task("good");
    let mended = world.task("bad");
    world.write(
        world.root.join("tasks/queued/bad.yaml"),
        "goal: [unclosed\n",
    );
    world.write(world.root.join("tasks/queued/.editor.yaml"), "not a task");
    world.drop_task(&good);
    world.drain().exits(1);
    world.assert_accepted(&good, &["good.txt"]);
    world.assert_stopped(&mended, "failed", "invalid_task");
    assert!(world.root.join("tasks/queued/.editor.yaml").exists());

    world.galley(&["task", "requeue", "bad"]).exits(1);
    world.write(world.root.join("tasks/failed/bad.yaml"), mended.yaml());
    world.galley(&["task", "requeue", "bad"]).exits(0);
    world.drain().exits(0);
    world.assert_accepted(&mended, &["bad.txt"]);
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
fn a_task_is_found_by_its_id_a_unique_prefix_or_its_file() {
    let world = world();
    let files = ["add", "add-json", "add-yaml"].map(|id| world.task_file(&world.task(id)));
    files
        .iter()
        .for_each(|file| drop(world.galley(&["task", "queue", file]).exits(0)));
    for (name, id) in [
        ("add", "add"),
        ("add-j", "add-json"),
        (&files[2], "add-yaml"),
    ] {
        assert_eq!(world.show(name)["id"], id);
    }
    assert!(
        world
            .galley(&["task", "show", "add-"])
            .exits(1)
            .stderr
            .contains("add-json")
    );
    world.galley(&["task", "show", "other"]).exits(1);
    world.galley(&["task", "show"]).exits(2);
}

#[test]
fn a_finished_file_with_no_history_speaks_for_itself() {
    let world = world();
    let text = "id: old\ngoal: From before\nstatus: merged\n\
                pr: {url: 'https://example.com/pull/1', status: merged}\n";
    world.write(world.root.join("tasks/done/2031-old.yaml"), text);
    let shown = world.show("old");
    assert_eq!(
        (&shown["status"], &shown["pr"]["url"]),
        (&json!("merged"), &json!("https://example.com/pull/1"))
    );
    assert_eq!(
        world.galley(&["-o", "json", "task", "list"]).json()[0]["goal"],
        "From before"
    );
}

#[test]
fn run_takes_a_file_or_a_goal_and_never_a_mistyped_file_as_a_goal() {
    let world = world();
    let task = world.task("t");
    world.galley(&["run", &world.task_file(&task)]).exits(0);
    world.assert_accepted(&task, &["t.txt"]);

    world.profile(
        "environment",
        &json!({"executor": task.executor.config(), "supervisor": task.supervisor.config()}),
    );
    for id in ["say-hello", "say-hello-2"] {
        assert_eq!(
            world
                .galley(&["run", "Say: hello", "-o", "json"])
                .exits(0)
                .json()["id"],
            id
        );
    }
    world.galley(&["run", "missing.yaml"]).exits(1);
    assert_eq!(task.executor.calls().len(), 3);
    world
        .galley(&[
            "run",
            &world.task_file(&world.task("fails").executor(["exit 1"])),
        ])
        .exits(1);
}

#[test]
fn the_listing_is_the_same_without_its_cache() {
    let world = world();
    world.run_task(&world.task("t"));
    let list = || {
        world
            .galley(&["task", "list", "-o", "json"])
            .exits(0)
            .json()
    };
    let cache = world.root.join("runs/t/summary.json");
    let cached = list();
    fs::write(&cache, "{torn").unwrap();
    assert_eq!(list(), cached);
    fs::remove_file(cache).unwrap();
    assert_eq!(list(), cached);
}

#[test]
fn a_task_that_lacked_a_reviewers_program_is_told_to_update_and_then_finds_it() {
    let world = world();
    let task = world
        .task("t")
        .set("supervisor.command", json!(["sh", "judge.sh"]));
    assert_eq!(world.run_task(&task)["error"]["kind"], "workspace_failed");
    let shown = world.galley(&["task", "show", "t"]).stdout;
    assert!(shown.contains("galley task requeue t --update"), "{shown}");

    let verdict =
        json!({"status": "accepted", "acceptance": [{"id": "AC1", "status": "satisfied"}]});
    let base = world.commit(&[("judge.sh", &format!("echo '{verdict}'"))]);
    world.galley(&["task", "requeue", "t", "--update"]).exits(0);
    world.drain();
    assert_eq!(world.show("t")["status"], "accepted");
    assert_eq!(world.git(&["rev-parse", "agent/t^"]), base);
}
