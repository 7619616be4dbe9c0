//! Submodules: a pointer is part of the change, and what is inside one is never lost.

use galley_testkit::{accept, revise};

use super::*;

/// `lib` is a submodule, on the second of its two commits.
fn world() -> World {
    let world = crate::world();
    world.sh(
        "git config --global protocol.file.allow always; git init -q $OUT/lib
              for n in 1 2; do echo $n > $OUT/lib/f; git -C $OUT/lib add f
              git -C $OUT/lib commit -qm $n; done
              git submodule -q add $OUT/lib lib; git commit -qm lib",
    );
    world
}

#[test]
fn a_moved_pointer_is_submitted() {
    let world = world();
    world.sh("git config --global --unset protocol.file.allow");
    let task = world
        .task("t")
        .executor(["grep -q 2 lib/f; git -C lib checkout -q HEAD^"]);
    let shown = accepted(&world, &task, &["lib"]);
    assert_eq!(
        world.git(&["rev-parse", "agent/t:lib"]),
        world.sh("git -C lib rev-parse HEAD^")
    );
    assert_eq!(
        (
            &shown["worktree"],
            world.sh("git status --short; cat lib/f")
        ),
        (&Value::Null, "2".into())
    );
}

#[test]
fn one_that_the_user_does_without_is_populated_and_their_config_is_untouched() {
    let world = world();
    let config = world.sh("git submodule -q deinit lib; cat .git/config");
    accepted(
        &world,
        &world.task("t").executor(["cp lib/f copy"]),
        &["copy"],
    );
    assert_eq!(world.sh("cat .git/config"), config);
}

#[test]
fn one_that_the_executor_adds_is_no_accident() {
    let world = world();
    accepted(
        &world,
        &world
            .task("t")
            .executor(["git submodule -q add $OUT/lib second"]),
        &[".gitmodules", "second"],
    );
}

#[test]
fn a_move_by_a_check_or_a_reviewer_is_undone() {
    let world = world();
    let task = world
        .task("t")
        .executor(["echo 1 > a", "grep -q 2 lib/f; echo 2 > a"])
        .budget(2);
    let commit = "cd lib; echo 3 > f; git commit -qam 3";
    let task = task.supervisor([revise([]).sh(commit), accept().sh(commit)]);
    accepted(
        &world,
        &with_check(task, "git -C lib checkout -q HEAD^"),
        &["a"],
    );
}

#[test]
fn work_inside_survives_release_gc_and_archive() {
    for (work, paths) in [
        ("true", &["a"][..]),
        ("git -C lib commit -qam mine", &["a", "lib"]),
    ] {
        let world = world();
        let task = world
            .task("t")
            .executor([format!("echo a > a; echo mine > lib/f; {work}")]);
        accepted(&world, &task, paths);
        assert_eq!(
            last_review(&task)["excluded"]
                .to_string()
                .contains("uncommitted edits"),
            work == "true"
        );
        let file = worktree(&world).join("lib/f");
        for command in [&["gc", "--dry-run"][..], &["gc"]] {
            assert_mentions(
                world.galley(command).exits(0).stdout,
                &["Kept", "submodule lib"],
            );
        }
        world.galley(&["task", "archive", "t"]).exits(0);
        world.galley(&["gc"]).exits(0);
        assert_eq!(std::fs::read_to_string(file).unwrap(), "mine\n");
        world.git(&["checkout", "-q", "agent/t"]);
    }
}
