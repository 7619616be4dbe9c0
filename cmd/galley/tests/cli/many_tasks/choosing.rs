//! Choosing tasks by several ids, by tag and by time.

use galley_testkit::sh;
use serde_json::json;

use super::{NONE, ids, listed, task_json};
use crate::world;

#[test]
fn ids_tags_and_times_narrow_each_other() {
    let world = world();
    world.run_task(&world.task("old").set("tags", json!(["Docs", "ui"])));
    let between = jiff::Timestamp::now();
    world.run_task(&world.task("new").set("tags", "ui"));
    world.run_task(&world.task("refused").set("tags", "docs").set("gaol", "x"));
    world.drop_task(&world.task("dropped").set("tags", json!(["docs"])));

    assert_eq!(world.show("old")["tags"], json!(["Docs", "ui"]));
    assert_eq!(listed(&world, "--tag docs"), ["dropped", "old", "refused"]);
    assert_eq!(listed(&world, "--tag ui,other"), ["new", "old"]);
    assert_eq!(listed(&world, "ol new old"), ["new", "old"]);
    assert_eq!(listed(&world, "old new --tag docs"), ["old"]);
    assert_eq!(listed(&world, "--tag ui --since 1h"), ["new", "old"]);
    let since = format!("--tag ui --since {between}");
    assert_eq!(listed(&world, &since), ["new"]);
    assert_eq!(listed(&world, "--tag none"), NONE);
    task_json(&world, "list --since soon").exits(2);

    assert_eq!(
        ids(&task_json(&world, "wait --tag ui").exits(0)),
        ["new", "old"]
    );
    world.drain();
    task_json(&world, "wait --tag docs").exits(1);
    task_json(&world, "wait --tag mistyped").exits(1);

    let file = world.task_file(&world.task("t").set("tags", "a, b"));
    let report = task_json(&world, &format!("validate {file}")).exits(1);
    assert_eq!(
        report.json()["errors"][0]["message"],
        "a tag cannot hold a comma"
    );
}

#[test]
fn cancelling_by_tag_starts_none_of_the_others_and_passes_over_what_has_ended() {
    let world = world();
    let tagged = |id| world.task(id).set("tags", "night");
    world.run_task(&tagged("done"));
    world.drop_task(&tagged("running").executor([sh("true").held_until("never")]));
    let _daemon = world.start_daemon(&["--max-concurrent-tasks", "1"]);
    world.wait_for_status("running", "running");
    for id in ["a", "b"] {
        task_json(&world, &format!("queue {}", world.task_file(&tagged(id)))).exits(0);
    }

    let cancelled = task_json(&world, "cancel --tag night").exits(0);
    assert_eq!(ids(&cancelled), ["a", "b", "running"]);
    for id in ["a", "b"] {
        let shown = world.show(id);
        assert_eq!(shown["error"]["kind"], "cancelled");
        assert_eq!(shown["branch"], json!(null), "{id} started");
    }
    assert_eq!(ids(&task_json(&world, "cancel --tag night").exits(0)), NONE);
    let archived = task_json(&world, "archive --tag night").exits(0);
    assert_eq!(ids(&archived), ["a", "b", "done", "running"]);
    assert_eq!(listed(&world, "--status archived").len(), 4);
}

#[test]
fn a_mistyped_id_changes_nothing_and_one_refusal_does_not_stop_the_rest() {
    let world = world();
    world.run_task(&world.task("done"));
    for id in ["a", "b"] {
        world.drop_task(&world.task(id));
    }
    for command in ["cancel", "archive", "wait"] {
        task_json(&world, command).exits(2);
        task_json(&world, &format!("{command} a nothing")).exits(1);
    }
    assert_eq!(listed(&world, "--status queued"), ["a", "b"]);

    let partly = task_json(&world, "cancel done a").exits(1);
    assert_eq!(ids(&partly), ["a"]);
    assert!(partly.stderr.contains("done is accepted"), "{partly}");
    assert_eq!(task_json(&world, "cancel b").exits(0).json()["id"], "b");
}
