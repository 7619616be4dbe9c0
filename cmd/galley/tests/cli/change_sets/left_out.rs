//! What lies in the worktree and is not the executor's work.

use galley_testkit::{accept, revise};

use super::*;
use crate::world;

#[test]
fn a_context_input_stays_out_and_a_tracked_file_under_one_stays_as_it_was() {
    let world = world();
    let task = world
        .task("t")
        .input_file("docs/spec.md", "spec\n", false)
        .input_file("README.md", "cover\n", false);
    let task = task.executor([
        "grep -q cover README.md; echo edit | tee -a docs/spec.md README.md a; \
         git add -Af; git commit -qm all",
    ]);
    accepted(&world, &task, &["a"]);
    assert_mentions(
        &staging(&world, 1)["excluded"],
        &["docs/spec.md", "README.md", "commit: false"],
    );
    assert_eq!(
        last_review(&task)["excluded"],
        staging(&world, 1)["excluded"]
    );
    assert_eq!(
        world.sh("cat ../root/runs/t/rescued/*/docs/spec.md"),
        "spec\nedit"
    );
}

#[test]
fn a_context_input_that_the_executor_cleans_away_comes_back_for_the_reviewer() {
    let world = world();
    let task = world
        .task("t")
        .input_file("docs/spec.md", "spec\n", false)
        .executor(["git clean -fdq; echo a > a"]);
    accepted(
        &world,
        &task.supervisor([accept().sh("grep -q spec docs/spec.md")]),
        &["a"],
    );
}

#[test]
fn a_reviewers_edit_to_a_context_input_is_undone() {
    let world = world();
    let task = world
        .task("t")
        .input_file("spec.md", "spec\n", false)
        .budget(2);
    let task = task.executor(["echo 1 > a", "cp spec.md a"]).supervisor([
        revise([]).sh("echo x > spec.md"),
        revise([]),
        accept(),
    ]);
    assert_mentions(
        accepted(&world, &task, &["a"]),
        &["A reviewer edited spec.md"],
    );
    assert_eq!(committed(&world, "a"), "spec");
}

#[test]
fn a_committed_input_is_submitted_even_if_ignored_but_is_no_progress() {
    let world = world();
    world.commit(&[(".gitignore", "*.csv\n")]);
    let task = world
        .task("t")
        .input_file("data.csv", "1\n", true)
        .budget(2);
    let task = task.executor(["true", "git reset -q; echo a > a"]);
    accepted(&world, &task, &["a", "data.csv"]);
    assert_eq!(task.supervisor.calls().len(), 1);
}

#[test]
fn a_revision_keeps_the_executors_edit_to_a_committed_input() {
    let world = world();
    let task = world
        .task("t")
        .input_file("plan.md", "draft\n", true)
        .executor(["echo final > plan.md", "echo b > b"]);
    accepted(&world, &task, &["plan.md"]);
    assert_eq!(
        requeue(&world, "t", &["--revision-request", "Add b"])["status"],
        "accepted"
    );
    assert_eq!(
        (committed(&world, "plan.md"), committed(&world, "b")),
        ("final".into(), "b".into())
    );
}

#[test]
fn an_input_is_never_written_through_a_symlink_or_outside() {
    let world = world();
    world.sh("ln -s $OUT docs");
    world.commit(&[]);
    let task = world
        .task("t")
        .input_file("first.md", "1", false)
        .input_file("docs/spec.md", "2", false);
    assert_mentions(
        failed(&world, &task, "setup_failed"),
        &["docs is a symlink"],
    );
    assert!(!world.out.join("spec.md").exists() && !worktree(&world).join("first.md").exists());
    failed(
        &world,
        &world.task("u").input_file("../spec.md", "2", false),
        "invalid_task",
    );
}

#[test]
fn litter_stays_out_across_attempts_until_the_executor_changes_it() {
    let world = world();
    world.commit(&[("lock", "old\n"), ("source", "old\n")]);
    world.profile(
        "environment",
        &json!({
        "setup": {"commands": ["echo new > lock; touch setup.out adopted"]},
        "required_checks": {"checkout": "worktree"},
        }),
    );
    let task = world.task("t").budget(2).executor([
        "grep -q new lock; echo 1 > a",
        "test ! -e review.out; grep -qx 1 a; git add -A; git commit -qm all; echo mine > adopted",
    ]);
    let meddle =
        "touch review.out; echo reviewer >> a; rm README.md; git add -A; git commit -qm reviewer";
    let task = task.supervisor([
        revise([]).sh(meddle),
        revise([]),
        accept().sh(meddle),
        accept(),
    ]);
    let task = with_check(task, "date > check.out; echo check | tee -a source a");
    let shown = accepted(&world, &task, &["a", "adopted"]);
    assert_eq!(committed(&world, "a"), "1");
    assert_mentions(
        &staging(&world, 2)["excluded"],
        &["lock", "setup.out", "check.out", "a check wrote it"],
    );
    assert_mentions(&task.supervisor.requests()[0]["excluded"], &["check.out"]);
    assert_mentions(shown, &["A reviewer edited", "review.out"]);
    assert!(
        world.saved_paths("t").contains("review.out"),
        "what was undone is saved"
    );
}

#[test]
fn ignored_litter_stays_out_when_the_executor_uncovers_it() {
    let world = world();
    world.commit(&[(".gitignore", "deps/\ngen/\n"), ("index.js", "old\n")]);
    world.set_up_with("mkdir deps gen; echo x | tee deps/installed gen/index.js");
    let task = world
        .task("t")
        .executor(["echo '*.tmp' > .gitignore; echo mine > deps/mine; rm index.js"]);
    accepted(&world, &task, &[".gitignore", "deps/mine", "index.js"]);
    assert_mentions(
        &staging(&world, 1)["excluded"],
        &["deps/installed", "set-up wrote it"],
    );
}

#[test]
fn included_files_are_copied_and_never_submitted_even_if_forbidden() {
    let world = world();
    world.commit(&[
        (".gitignore", ".env\nother\n"),
        (".worktreeinclude", ".env\nuntracked\n"),
    ]);
    world.sh("echo KEY=1 > .env; touch other untracked");
    let task = world
        .task("t")
        .set("scope.forbidden_paths", json!([".env"]))
        .executor(["grep -q KEY .env; test ! -e other; test ! -e untracked; \
                    echo more | tee -a .env a; git add -f .env"]);
    accepted(&world, &task, &["a"]);
    assert_mentions(
        &last_review(&task)["excluded"],
        &[".env", ".worktreeinclude"],
    );
    assert!(!world.saved_paths("t").contains(".env"));
    assert_eq!(world.sh("cat .env"), "KEY=1");
}

#[test]
fn nested_repositories_are_skipped_and_outlive_the_worktree() {
    let world = world();
    let task = world.task("t").executor([
        "git init -q full; git -C full commit -q --allow-empty -m theirs; git add -A
         git init -q empty; echo x > empty/x; echo a > a",
    ]);
    accepted(&world, &task, &["a"]);
    assert_mentions(
        &last_review(&task)["excluded"],
        &["full", "empty", "nested git repository"],
    );
    assert_eq!(
        world.sh("cd ../root/runs/t/rescued; git -C full log --format=%s; cat empty/x"),
        "theirs\nx"
    );
}

#[test]
fn adding_everything_with_force_takes_no_litter_along() {
    let world = world();
    world.commit(&[(".gitignore", "build/\n")]);
    world.set_up_with("mkdir build; echo x > build/made");
    let task = world
        .task("t")
        .executor(["echo mine > build/mine; git add -Af"]);
    accepted(&world, &task, &["build/mine"]);
    assert_mentions(
        &staging(&world, 1)["excluded"],
        &["build/made", "set-up wrote it"],
    );
}

#[test]
fn a_file_that_a_check_touched_is_still_the_executors_in_a_renamed_folder() {
    let world = world();
    let task = world.task("t").executor([
        "mkdir old; echo 1 > old/a",
        "mv old new; echo '*.tmp' > .gitignore",
    ]);
    let task = with_check(
        task.supervisor([revise([]), accept()]).budget(2),
        "touch */a",
    );
    accepted(&world, &task, &[".gitignore", "new/a"]);
}

#[test]
fn a_reviewers_edit_to_litter_is_undone_before_the_executor_can_adopt_it() {
    let world = world();
    world.set_up_with("echo installed > lock");
    let task = world
        .task("t")
        .executor(["echo 1 > a", "echo mine >> lock"])
        .budget(2);
    let task = task.supervisor([revise([]).sh("echo reviewer >> lock"), revise([]), accept()]);
    assert_mentions(
        accepted(&world, &task, &["a", "lock"]),
        &["A reviewer edited lock"],
    );
    assert_eq!(committed(&world, "lock"), "installed\nmine");
}

#[test]
fn a_submitted_file_that_becomes_ignored_is_named_or_kept_by_choice() {
    let ignore = "echo out/ > .gitignore";
    let choose = format!("{ignore}; git rm -rq --cached out; git add -f out/keep");
    for (second, paths) in [
        (ignore, &[".gitignore"][..]),
        (&choose, &[".gitignore", "out/keep"]),
    ] {
        let world = world();
        world.hook("pre-commit", "true");
        let task = world
            .task("t")
            .executor(["mkdir out; echo 1 | tee out/keep out/junk", second])
            .budget(2);
        let task = task.supervisor([revise([]), accept()]);
        accepted(&world, &task, paths);
        assert_mentions(
            &last_review(&task)["excluded"],
            &["out/junk", "git ignores it now"],
        );
    }
}

#[test]
fn an_input_to_commit_that_a_reset_took_away_is_named() {
    let world = world();
    let task = world
        .task("t")
        .input_file("logo.svg", "x\n", true)
        .executor(["git reset -q --hard; echo a > a"]);
    accepted(&world, &task, &["a"]);
    assert_mentions(
        &last_review(&task)["excluded"],
        &["logo.svg", "moved or deleted"],
    );
}

#[test]
fn a_read_only_task_with_an_input_to_commit_is_refused() {
    let world = world();
    let task = world
        .task("t")
        .input_file("logo.svg", "x\n", true)
        .set("scope.permission", "read-only");
    assert_mentions(
        failed(&world, &task, "invalid_task"),
        &["commits nothing", "commit: false"],
    );
}
