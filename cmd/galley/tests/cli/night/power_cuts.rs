//! Files that a power cut has emptied. The soak makes real cuts.

use galley_testkit::accept;

use super::*;

/// Empties the files of the task `t` that are not synced, as a cut soon after their writing does.
fn empty_unsynced_files(world: &World) {
    world.sh(
        r#"find "$GALLEY_ROOT/worktrees/t" .git/worktrees/t/index -type f |
                while read -r file; do : > "$file"; done"#,
    );
}

#[test]
fn a_staged_attempt_is_restored_and_not_repeated() {
    let world = world();
    let task = world
        .task("t")
        .supervisor([pausing_after("true"), accept()]);
    queue(&world, &task);
    kill_at_pause(&world);
    empty_unsynced_files(&world);

    world.drain().exits(0);
    world.assert_accepted(&task, &["t.txt"]);
    assert_eq!(world.git(&["show", "agent/t:t.txt"]), "done");
    assert_eq!(task.executor.calls().len(), 1);
    assert_eq!(
        world.sh("grep -c worktree_restored ../root/runs/t/events.jsonl"),
        "1"
    );
}

#[test]
fn an_unfinished_run_is_saved_and_the_next_is_told_where() {
    let world = world();
    let task = world
        .task("t")
        .executor([pausing_after("echo half > half"), sh("echo a > a")]);
    queue(&world, &task);
    kill_at_pause(&world);
    empty_unsynced_files(&world);

    world.drain().exits(0);
    world.assert_accepted(&task, &["a"]);
    assert!(
        task.executor.calls()[1]
            .prompt
            .contains("refs/galley/t/saved/")
    );
    assert!(world.saved_paths("t").contains("half"));
}
