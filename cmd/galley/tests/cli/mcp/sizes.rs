//! Large results come in pieces that add up to the whole. The client checks the size of each.

use galley_testkit::{World, answer};
use serde_json::{Value, json};

use super::{Client, assert_has};
use crate::world;

/// Follows `next_offset` to the end, and gives each page.
fn pages(client: &mut Client, tool: &str, mut arguments: Value) -> Vec<(Value, String)> {
    let mut pages = Vec::new();
    loop {
        let (result, text) = client.page(tool, arguments.clone());
        arguments["offset"] = result["next_offset"].clone();
        if arguments["offset"].is_null() {
            pages.push((result, text));
            assert!(pages.len() > 1, "nothing was cut");
            return pages;
        }
        assert_has(&result["notes"], "repeat the call with `offset`");
        pages.push((result, text));
    }
}

fn whole_text(client: &mut Client, tool: &str, arguments: Value) -> String {
    let pages = pages(client, tool, arguments).into_iter();
    pages.map(|(_, text)| text).collect()
}

#[test]
fn a_large_task_and_its_patch_can_be_read_to_the_end() {
    let world = world();
    let goal = "Count to ten thousand. ".repeat(2_000) + "Stop.";
    let done = answer(json!({"status": "completed"})).sh("seq 10000 > a; echo last > z");
    world.run_task(&world.task("t").set("goal", goal.as_str()).executor([done]));
    let mut client = Client::new(&world);

    let shown = client.call("show_task", json!({"id": "t"}));
    assert_eq!(shown["commit"], world.show("t")["commit"]);
    assert_has(&shown["cut"], "goal");
    assert_has(&shown["notes"], "`part`");
    let part = json!({"id": "t", "part": "goal"});
    assert!(whole_text(&mut client, "show_task", part) == goal);

    let patch = world.galley(&["task", "diff", "t"]).stdout;
    assert!(whole_text(&mut client, "task_diff", json!({"id": "t"})) == patch);
    let (_, stat) = client.page("task_diff", json!({"id": "t", "stat": true}));
    let last: Value = serde_json::from_str(stat.lines().last().unwrap()).unwrap();
    let (_, text) = client.page("task_diff", json!({"id": "t", "offset": last["offset"]}));
    assert!(text.starts_with("diff --git a/z b/z"), "{text}");
    let beyond = json!({"id": "t", "offset": u64::MAX});
    assert_has(client.fails("task_diff", beyond), "has only");
}

#[test]
fn a_patch_does_not_pass_on_a_secret_that_stopped_its_task() {
    let world = world();
    let token = ["ghp", "k3Vb9XqL2mWz7RtY5nHc8JdF4sGa6PeU1oQx"].join("_");
    let task = world.task("t").executor([&*format!("echo {token} > a")]);
    assert_eq!(world.run_task(&task)["error"]["kind"], "secret_detected");
    let (_, patch) = Client::new(&world).page("task_diff", json!({"id": "t"}));
    assert!(
        patch.contains("+++ b/a") && !patch.contains(&token),
        "{patch}"
    );

    let offset = patch.find("[redacted]").unwrap() + 1;
    let inside = json!({"id": "t", "offset": offset});
    let (_, rest) = Client::new(&world).page("task_diff", inside);
    assert_eq!(rest, "[redacted]\n");
}

#[test]
fn a_secret_that_lies_across_two_pages_is_masked_on_both() {
    let world = world();
    let body = "k3Vb9XqL2mWz7RtY5nHc8JdF4sGa6PeU1oQx";
    let line = format!("for n in $(seq 1500); do printf 'ghp_%s ' {body}; done > a");
    world.run_task(&world.task("t").executor([line]));
    let patch = whole_text(&mut Client::new(&world), "task_diff", json!({"id": "t"}));
    let added = patch.lines().find(|line| line.starts_with("+[")).unwrap();
    assert!(added.matches("[redacted]").count() > 1500);
    assert_eq!(added.replace("[redacted]", "").trim(), "+");
}

fn write_drafts(world: &World, number: usize) {
    for index in 0..number {
        let file = world.root.join(format!("tasks/draft/d{index}.yaml"));
        world.write(file, format!("goal: {}\n", "word ".repeat(100)));
    }
}

#[test]
fn a_long_list_names_each_task_once() {
    let world = world();
    write_drafts(&world, 130);
    let mut client = Client::new(&world);
    for arguments in [json!({}), json!({"limit": 1000, "status": "draft"})] {
        let mut ids = Vec::new();
        for (page, _) in pages(&mut client, "list_tasks", arguments) {
            let tasks = page["tasks"].as_array().unwrap();
            ids.extend(tasks.iter().map(|task| task["id"].to_string()));
        }
        assert_eq!(ids.len(), 130);
        assert_eq!(std::collections::BTreeSet::from_iter(ids).len(), 130);
    }
    assert_eq!(
        client.call("list_tasks", json!({"status": "queued"}))["total"],
        0
    );
}
