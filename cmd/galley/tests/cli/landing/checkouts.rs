//! The user's checkout of the branch, and what they have not saved in it.

use super::*;

const CHANGE: &str = "echo 10 >> numbers.txt; echo new > new.txt";

#[test]
fn nothing_unsaved_is_overwritten_and_the_task_stays_accepted() {
    let (world, base) = project();
    accept_all(&world, &[&world.task("t").executor([CHANGE])]);
    world.git(&["config", "merge.autoStash", "true"]);
    let edits = [
        ("numbers.txt", "true"),
        ("numbers.txt", "git add numbers.txt"),
        ("new.txt", "true"),
        ("new.txt", "echo new.txt >> .git/info/exclude"),
        (
            "numbers.txt",
            "git update-index --assume-unchanged numbers.txt",
        ),
    ];
    for (path, then) in edits {
        world.write(path, "mine\n");
        world.sh(then);
        let ran = land(&world, &["--all"]).exits(1);
        assert!(ran.stdout.contains(path), "{ran}");
        assert_eq!(
            (read(&world, path), rev(&world, "main")),
            ("mine\n".into(), base.clone())
        );
        let shown = world.show("t");
        assert_eq!(shown["status"], "accepted");
        assert_eq!(shown["next"], "galley task land t");
        world.git(&["update-index", "--no-assume-unchanged", "numbers.txt"]);
        world.sh("git reset -q --hard; git clean -qfx");
    }

    world.sh("echo staged >> CHANGELOG.md; git add .; echo more >> CHANGELOG.md; touch notes");
    land(&world, &["--all"]).exits(0);
    assert_eq!(
        world.git(&["status", "--porcelain"]),
        "MM CHANGELOG.md\n?? notes"
    );
    assert_eq!(read(&world, "new.txt"), "new\n");
    assert_eq!(world.git(&["stash", "list"]), "");
}

#[test]
fn the_branch_may_be_checked_out_in_another_worktree_or_in_none() {
    let (world, base) = project();
    accept_all(&world, &[&world.task("a"), &world.task("b")]);
    world.git(&["checkout", "-qb", "feature"]);
    land(&world, &["a"]).exits(0);
    world.sh("git worktree add -q ../second main");
    land(&world, &["b"]).exits(0);

    assert_eq!(landed_since(&world, &base), ["a", "b"]);
    let second = world.dir.join("second");
    assert!(second.join("b.txt").exists());
    assert_eq!(world.git_in(&second, &["status", "--porcelain"]), "");
    assert_eq!(
        (rev(&world, "HEAD"), world.git(&["status", "--porcelain"])),
        (base, String::new())
    );
}

#[test]
fn a_rebase_another_gits_lock_and_a_refusing_hook_leave_everything_as_it_was() {
    let (world, base) = project();
    accept_all(&world, &[&world.task("t").executor([CHANGE])]);
    let is_held = |words: &str| {
        let ran = land(&world, &["t"]).exits(1);
        assert!(flat(&ran.stdout).contains(words), "{ran}");
        assert_eq!(rev(&world, "main"), base);
        assert_eq!(world.git(&["status", "--porcelain"]), "");
    };
    world.sh("git rebase -q --exec false HEAD^ || true");
    is_held("main is being rebased");
    world.git(&["rebase", "--abort"]);

    let lock = world.write(".git/index.lock", "");
    is_held("index.lock");
    std::fs::remove_file(lock).expect("the lock is still there");

    let refusal =
        r#"[ "$1" = prepared ] && grep -q refs/heads/main || exit 0; echo Frozen; exit 1"#;
    world.hook("reference-transaction", refusal);
    is_held("Frozen");
}

#[test]
fn a_held_task_that_was_archived_is_not_told_to_land_again() {
    let (world, _) = project();
    accept_all(&world, &[&world.task("t").executor(["echo task > new"])]);
    world.write("new", "mine\n");
    assert!(land(&world, &["t"]).exits(1).stdout.contains("task land t"));
    world.galley(&["task", "archive", "t"]).exits(0);
    let said = land(&world, &["t"]).exits(1).stdout;
    assert!(said.contains("task requeue t"), "{said}");
    assert!(!said.contains("task land t"), "{said}");
}
