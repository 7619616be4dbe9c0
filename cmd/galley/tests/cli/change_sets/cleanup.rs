//! Nothing is deleted before it is saved, and nothing that is not Galley's.

use std::fs;

use galley_testkit::{accept, revise};

use super::*;
use crate::world;

#[test]
fn a_stopped_task_keeps_its_worktree_until_archive_saves_it() {
    let world = world();
    world.run_task(&world.task("t").supervisor([revise([])]));
    let folder = worktree(&world);
    world.write(folder.join("by-hand"), "edit");
    world.galley(&["gc"]).exits(0);
    assert!(folder.join("t.txt").exists());

    world.galley(&["task", "archive", "t"]).exits(0);
    assert!(!folder.join("by-hand").exists() && world.saved_paths("t").contains("by-hand"));
    assert_eq!(world.show("t")["status"], "archived");
    world.git(&["checkout", "-q", "agent/t"]);
}

#[test]
fn gc_says_what_would_go_and_removes_only_galleys_own() {
    let world = world();
    world.profile("environment", &json!({"worktree": {"cleanup": false}}));
    accepted(&world, &world.task("t"), &["t.txt"]);
    accepted(
        &world,
        &world
            .task("u")
            .set("worktree.path", json!(world.dir.join("placed"))),
        &["u.txt"],
    );
    let late = world.write(worktree(&world).join("late"), "edit");
    let stranger = world.write(world.root.join("worktrees/stranger/file"), "theirs");

    assert_mentions(
        world.galley(&["gc", "--dry-run"]).exits(0).stdout,
        &["Would remove the worktree of t"],
    );
    assert!(late.exists());
    assert_mentions(
        world.galley(&["gc"]).exits(0).stdout,
        &["Removed the worktree of t", "Kept the worktree of u"],
    );
    assert!(!late.exists() && world.saved_paths("t").contains("late"));
    assert!(stranger.exists() && world.dir.join("placed/u.txt").exists());
}

#[test]
fn a_checkout_that_took_the_worktrees_place_is_left_alone() {
    let replacements = [
        "git worktree remove --force ../placed; git worktree add -q ../placed",
        "rm -rf ../placed; git clone -q . ../placed",
    ];
    for replace in replacements {
        let world = world();
        accepted(
            &world,
            &world
                .task("t")
                .set("worktree.path", json!(world.dir.join("placed"))),
            &["t.txt"],
        );
        world.sh(&format!("{replace}; touch ../placed/theirs"));
        assert_mentions(
            world.galley(&["task", "archive", "t"]).exits(1).stderr,
            &["left alone"],
        );
        assert_eq!(world.sh("git -C ../placed status --short"), "?? theirs");
    }
}

#[test]
fn a_deleted_worktree_is_made_again_from_the_last_submission() {
    let world = world();
    let task = world
        .task("t")
        .executor(["echo a > a", "cp a b"])
        .supervisor([revise([]), accept()]);
    world.run_task(&task);
    fs::remove_dir_all(worktree(&world)).unwrap();
    requeue(&world, "t", &[]);
    world.assert_accepted(&task, &["a", "b"]);
}

#[test]
fn an_executor_that_deletes_its_worktree_submits_no_deletion() {
    let world = world();
    let task = world
        .task("t")
        .executor([r#"rm -rf "$PWD""#, "echo a > a"])
        .budget(2);
    assert_mentions(
        failed(&world, &task, "review_staging_failed"),
        &["was deleted"],
    );
    requeue(&world, "t", &[]);
    world.assert_accepted(&task, &["a"]);
}
