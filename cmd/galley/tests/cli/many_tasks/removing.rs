//! Deleting tasks, and what `gc` says of sizes.

use std::fs;

use galley_testkit::{World, revise, sh};
use serde_json::json;

use super::{NONE, ids, listed, task_json};
use crate::{files_under, world};

fn refs(world: &World) -> String {
    world.git(&["for-each-ref", "--format=%(refname:short)"])
}

#[test]
fn a_removed_task_leaves_nothing_but_a_commit_that_only_its_branch_has() {
    let world = world();
    let tagged = |id| world.task(id).set("tags", "old");
    world.run_task(&tagged("merged"));
    world.git(&["merge", "--quiet", "agent/merged"]);
    world.run_task(&tagged("unmerged"));
    world.run_task(&tagged("idle").executor(["true"]));
    world.run_task(&tagged("refused").set("gaol", "x"));
    world.run_task(&world.task("other"));
    world.write(
        world.root.join("tasks/draft/draft.yaml"),
        tagged("draft").yaml(),
    );
    let waiting = world.task_file(&tagged("waiting").set("depends_on", "unmerged"));
    task_json(&world, &format!("queue {waiting}")).exits(0);
    world.drop_task(&tagged("dropped"));

    task_json(&world, "rm unmerged").exits(1);
    let removed = task_json(
        &world,
        "rm unmerged merged idle refused draft dropped waiting",
    );
    assert_eq!(ids(&removed.exits(0)).len(), 7);
    assert_eq!(listed(&world, ""), ["other"]);
    let refs = refs(&world);
    let left: Vec<_> = refs.lines().filter(|it| !it.contains("other")).collect();
    assert_eq!(left, ["agent/unmerged", "main"]);
    assert_eq!(files_under(&world.root.join("tasks")).len(), 1);
    assert_eq!(world.root.join("runs").read_dir().unwrap().count(), 1);
    assert_eq!(world.git(&["worktree", "list"]).lines().count(), 1);

    let again = world.task("idle");
    world.run_task(&again);
    world.assert_accepted(&again, &["idle.txt"]);
}

#[test]
fn work_that_was_never_accepted_goes_only_with_force() {
    let world = world();
    let stopped = |id| world.task(id).budget(1).supervisor([revise([])]);
    world.run_task(&stopped("stopped"));
    world.run_task(&stopped("archived"));
    task_json(&world, "archive archived").exits(0);
    for (id, file) in [("edited", "mine"), ("nested", "inner/.git/HEAD")] {
        let shown = world.run_task(&world.task(id).executor(["true"]));
        let worktree = shown["worktree"].as_str().unwrap();
        if id == "nested" {
            world.git_in(worktree, &["init", "--quiet", "inner"]);
        } else {
            world.write(format!("{worktree}/{file}"), "by hand");
        }
    }
    let all = ["archived", "edited", "nested", "stopped"];
    let refused = task_json(&world, "rm --since 1h").exits(1);
    assert_eq!(ids(&refused), NONE);
    assert_eq!(listed(&world, "--status archived"), ["archived", "nested"]);
    assert_eq!(listed(&world, ""), all);

    assert_eq!(
        ids(&task_json(&world, "rm --since 1h --force").exits(0)),
        all
    );
    assert_eq!(refs(&world), "main");
    assert_eq!(world.root.join("worktrees").read_dir().unwrap().count(), 0);
}

#[test]
fn force_spares_a_running_task_and_a_branch_that_is_in_other_use() {
    let world = world();
    for id in ["mine", "extended", "current", "base"] {
        world.run_task(&world.task(id));
    }
    world.git(&["switch", "--quiet", "agent/extended"]);
    world.commit(&[("more", "by hand")]);
    world.git(&["switch", "--quiet", "agent/current"]);
    let running = world
        .task("running")
        .set("worktree", json!({"base": "agent/base"}));
    world.drop_task(&running.executor([sh("touch a").held_until("go")]));
    let _daemon = world.start_daemon(&[]);
    world.wait_for_status("running", "running");

    let removed = task_json(&world, "rm --since 1h --force").exits(1);
    assert_eq!(ids(&removed), ["base", "current", "extended", "mine"]);
    for (id, stays) in [
        ("mine", false),
        ("extended", true),
        ("current", true),
        ("base", true),
    ] {
        assert_eq!(refs(&world).contains(&format!("agent/{id}")), stays, "{id}");
    }
    world.release("go");
    task_json(&world, "wait running").exits(0);
}

#[test]
fn a_task_whose_repository_is_gone_can_be_removed() {
    let world = world();
    world.run_task(&world.task("t").budget(1).supervisor([revise([])]));
    fs::remove_dir_all(&world.repo).unwrap();
    let remove = |flags: &[&str]| {
        let mut command = world.galley_command(&[&["task", "rm", "t"], flags].concat());
        command.current_dir(&world.home);
        galley_testkit::Running::start(command).wait()
    };
    remove(&[]).exits(1);
    remove(&["--force"]).exits(0);
    assert!(!world.root.join("worktrees/t").exists());
    assert!(!world.root.join("runs/t").exists());
}

#[test]
fn gc_counts_each_byte_once_and_a_dry_run_says_the_same() {
    const MIB: u64 = 1 << 20;
    let world = world();
    world.profile("environment", &json!({"worktree": {"cleanup": false}}));
    world.write(world.dir.join("outside/big"), vec![1; 4 << 20]);
    let work = "head -c 2097152 /dev/urandom > big; ln big twin";
    let link = format!("ln -s '{}' link", world.dir.join("outside").display());
    world.run_task(
        &world
            .task("t")
            .executor([format!("{work}; {link}").as_str()]),
    );

    for flags in [&["--dry-run"][..], &[]] {
        let items = world
            .galley(&[&["gc", "-o", "json"], flags].concat())
            .json();
        let items = items.as_array().unwrap().iter();
        let bytes: u64 = items.map(|item| item["bytes"].as_u64().unwrap()).sum();
        assert!((2 * MIB..3 * MIB).contains(&bytes), "{flags:?}: {bytes}");
    }
    assert_eq!(world.galley(&["gc"]).stdout, "Nothing to reclaim.\n");
}
