//! Repositories of every shape, and those that cannot be used.

use galley_testkit::{Scratch, tool};

use super::*;
use crate::world;

/// A world whose repository is `git clone <flags>` of one with some history.
fn cloned(flags: &str) -> World {
    let world = world();
    world.commit(&[("in/a", "1\n"), ("out/b", "1\n")]);
    world.commit(&[("in/a", "2\n")]);
    world.sh(&format!(
        "git config uploadpack.allowFilter true; cd ..; mv repo origin; \
         git clone -q {flags} file://$PWD/origin repo"
    ));
    world
}

fn initialised(flag: &str) -> World {
    let scratch = Scratch::empty();
    scratch.git(&["init", "-q", flag]);
    World::around(env!("CARGO_BIN_EXE_galley"), scratch)
}

fn edits_everywhere(world: &World) {
    let task = world
        .task("t")
        .executor(["echo 3 >> in/a; git commit -qam own; echo 3 >> out/b; echo new > new"]);
    accepted(world, &task, &["in/a", "out/b", "new"]);
    assert_eq!(committed(world, "out/b"), "1\n3");
}

#[test]
fn a_shallow_clone() {
    edits_everywhere(&cloned("--depth=1"));
}

#[test]
fn a_sparse_and_partial_clone_gets_a_full_worktree_and_stays_sparse() {
    for filter in ["blob:none", "tree:0"] {
        let world = cloned(&format!("--sparse --filter={filter}"));
        world.git(&["sparse-checkout", "set", "in"]);
        edits_everywhere(&world);
        assert_eq!(
            world.sh("git sparse-checkout list; git status --short; ls"),
            "in\nREADME.md\nin"
        );
    }
}

#[test]
fn a_sha256_repository() {
    let world = initialised("--object-format=sha256");
    world.commit(&[("in/a", "1\n"), ("out/b", "1\n")]);
    edits_everywhere(&world);
}

#[test]
fn a_reftable_repository() {
    if !Scratch::empty()
        .command("git")
        .args(["init", "--ref-format=reftable"])
        .output()
        .unwrap()
        .status
        .success()
    {
        return eprintln!("skipped: reftable needs git 2.45");
    }
    let world = initialised("--ref-format=reftable");
    world.commit(&[("in/a", "1\n"), ("out/b", "1\n")]);
    edits_everywhere(&world);
}

#[test]
fn a_subfolder_of_a_linked_worktree() {
    let world = world();
    world.sh(
        "git worktree add -q ../linked; cd ../linked; mkdir sub; touch sub/a; \
         git add .; git commit -qm sub",
    );
    let task = world
        .task("t")
        .set("scope.cwd", json!(world.dir.join("linked/sub")))
        .executor(["echo 1 | tee a ../top"]);
    let shown = accepted(&world, &task, &["sub/a", "top"]);
    assert_eq!(shown["base"], world.git(&["rev-parse", "linked"]));
}

#[test]
fn line_ends_and_filters_give_the_tree_that_git_add_would() {
    let world = world();
    world.sh("git config core.autocrlf true; git config filter.upper.clean 'tr a-z A-Z'");
    world.commit(&[(
        ".gitattributes",
        "*.up filter=upper\n*.bat eol=crlf\n*.raw -text\n",
    )]);
    let task = world
        .task("t")
        .executor([r"printf 'a\r\n' | tee a.txt a.up a.bat a.raw
         export GIT_INDEX_FILE=$OUT/index; git add -A; git write-tree > $OUT/tree"]);
    let shown = accepted(
        &world,
        &with_check(task, "touch a.*"),
        &["a.txt", "a.up", "a.bat", "a.raw"],
    );
    assert_eq!(shown["tree"], world.wait_for("tree"));
    assert_eq!(
        (committed(&world, "a.up"), committed(&world, "a.raw")),
        ("A".into(), "a\r".into())
    );
}

#[test]
fn lfs_files_are_whole_in_the_worktree_and_pointers_in_the_commit() {
    let Some(lfs) = tool("git-lfs") else { return };
    let mut world = world();
    let path = format!(
        "{}:{}",
        world.env["PATH"].display(),
        lfs.parent().unwrap().display()
    );
    world.set_env("PATH", path);
    world.sh("git lfs install; git lfs track '*.bin'");
    world.commit(&[("old.bin", "old\n")]);
    let task = world
        .task("t")
        .executor(["grep -qx old old.bin; echo new > new.bin"]);
    accepted(
        &world,
        &with_check(task, "echo check > new.bin"),
        &["new.bin"],
    );
    assert_mentions(committed(&world, "new.bin"), &["oid sha256:", "size 4"]);
    assert_eq!(world.sh("git checkout -q agent/t; cat new.bin"), "new");
}

#[test]
fn what_would_fail_later_is_named_before_any_agent_runs() {
    let attributes = |filter| {
        format!("echo '*.x filter={filter}' > .gitattributes; git add .; git commit -qm x")
    };
    let faults = [
        ("rm -rf .git; git init -q".to_owned(), "no commits"),
        (
            "git config --global --remove-section user".to_owned(),
            "user.email",
        ),
        (
            format!(
                "{}; git config filter.f.clean no-such-filter",
                attributes("f")
            ),
            "`no-such-filter` is not installed",
        ),
        (attributes("lfs"), "git lfs install"),
        ("git branch agent/t".to_owned(), "agent/t already exists"),
        ("git branch agent".to_owned(), "refs/heads/agent"),
        (
            "mkdir -p ../root/worktrees/t; touch ../root/worktrees/t/theirs".to_owned(),
            "is not this task's",
        ),
    ];
    for (fault, told) in faults {
        let world = world();
        world.sh(&fault);
        let task = world.task("t");
        assert_mentions(failed(&world, &task, "workspace_failed"), &[told]);
        assert!(task.executor.calls().is_empty(), "{fault}");
        world.galley(&["task", "archive", "t"]).exits(0);
        assert_eq!(
            world.root.join("worktrees/t/theirs").exists(),
            fault.contains("theirs")
        );
    }
}
