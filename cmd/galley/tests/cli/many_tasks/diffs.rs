//! A change in figures, and the change of a task that is still at work.

use galley_testkit::sh;
use serde_json::json;

use super::task_json;
use crate::world;

#[test]
fn stat_gives_each_files_lines_and_the_totals() {
    let world = world();
    world.commit(&[("edited", "a\nb\n"), ("gone", "x\n"), ("old", "1\n2\n3\n")]);
    let work = r"printf 'a\nc\nd\n' > edited; rm gone; mv old new; printf '\0\1' > image";
    world.run_task(&world.task("t").executor([work]));

    let shown = world.galley(&["task", "diff", "t", "--stat"]).exits(0);
    insta::assert_snapshot!(shown.stdout, @r"
    +2      -1  edited
    +0      -1  gone (deleted)
    binary      image (new)
    +0      -0  new (was old)
    4 files changed, 2 lines added, 2 removed
    ");
    let figures = task_json(&world, "diff t --stat").exits(0).json();
    assert_eq!(figures["files"][0]["added"], 2);
    assert_eq!(figures.get("patch"), None);
}

#[test]
fn live_shows_what_would_be_submitted_and_disturbs_nothing() {
    let world = world();
    world.commit(&[(".gitignore", "*.log\n"), ("gone", "x\n")]);
    world.set_up_with("echo made > by-setup");
    let work = sh("echo draft > new; rm gone; touch noise.log kept.log; git add -f kept.log")
        .sh(r#"git status --porcelain > "$OUT/status""#)
        .held_until("go")
        .sh(r#"git status --porcelain | cmp - "$OUT/status"; echo final > new"#);
    let task = world.task("t").executor([work]);
    let task = task.input_file("spec.md", "A spec", false);
    world.drop_task(&task);
    let _daemon = world.start_daemon(&[]);
    world.wait_for("status");

    let unsubmitted = world.galley(&["task", "diff", "t"]).exits(1);
    assert!(unsubmitted.stderr.contains("--live"), "{unsubmitted}");
    let live = task_json(&world, "diff t --live").exits(0).json();
    let files = live["files"].as_array().unwrap().iter();
    let paths: Vec<_> = files.map(|file| &file["path"]).collect();
    assert_eq!(json!(paths), json!(["gone", "kept.log", "new"]));
    assert!(live["patch"].as_str().unwrap().contains("+draft"));

    world.release("go");
    task_json(&world, "wait t").exits(0);
    world.assert_accepted(&task, &["gone", "kept.log", "new"]);
    assert_eq!(world.show("t")["attempt_count"], 1);
    let ended = world.galley(&["task", "diff", "t", "--live"]).exits(0);
    assert!(ended.stdout.contains("+final"), "{ended}");
    assert!(ended.stderr.contains("no worktree"), "{ended}");
}
