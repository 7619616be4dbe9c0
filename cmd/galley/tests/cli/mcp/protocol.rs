//! The handshake, the list of tools, and wrong input.

use serde_json::{Value, json};

use super::{Client, Project, assert_has, task};
use crate::world;

#[test]
fn tools_that_start_work_are_marked_and_none_is_a_persons_ruling() {
    let world = world();
    let mut client = Client::new(&world);
    let mut marks = Vec::new();
    for tool in client.tools() {
        let hints = &tool["annotations"];
        assert_ne!(hints["readOnlyHint"], hints["destructiveHint"]);
        marks.push(json!([tool["name"], hints["readOnlyHint"]]));
        // Codex drops the schema of a larger tool.
        assert!(tool.to_string().len() < 8_000, "{tool}");
    }
    let expected = json!([
        ["validate_task", true],
        ["queue_task", false],
        ["list_tasks", true],
        ["show_task", true],
        ["task_diff", true],
        ["tell_task", false],
        ["answer_question", false],
        ["review", false],
    ]);
    assert_eq!(Value::from(marks), expected);

    assert_eq!(client.call("validate_task", task("t"))["valid"], true);
    assert_eq!(client.call("list_tasks", json!({}))["total"], 0);
    client.fails("show_task", json!({"id": "t"}));
    assert!(!world.root.exists(), "a read-only tool wrote");
    client.leave().exits(0);
}

#[test]
fn a_client_may_begin_with_discovery_and_go_on_in_either_version() {
    let world = world();
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"},
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let discover = || {
        let mut client = Client::start(world.galley_command(&["mcp"]));
        let found = client.ask("server/discover", json!({"_meta": meta}));
        assert!(
            found["result"]["capabilities"]["tools"].is_object(),
            "{found}"
        );
        client
    };
    discover().leave().exits(0);

    let mut older = discover();
    assert_eq!(older.initialize()["serverInfo"]["name"], "galley");
    assert_eq!(older.call("list_tasks", json!({}))["total"], 0);

    let listed = discover().ask("tools/call", json!({"name": "list_tasks", "_meta": meta}));
    assert_eq!(listed["result"]["isError"], false, "{listed}");
}

#[test]
fn wrong_input_gets_its_cause_and_a_next_step_and_the_log_stays_off_stdout() {
    let Project { world, .. } = Project::new();
    let mut client = Client::connect(world.galley_command(&["mcp", "-vv"]));
    client.call("queue_task", task("first"));
    client.write_line("not JSON");
    let long = "x".repeat(60_000);
    for (tool, arguments, expected) in [
        ("show_task", json!({}), "missing field `id`"),
        ("show_task", json!({"id": 7}), "id: invalid type"),
        ("show_task", json!({"task": "t"}), "unknown field `task`"),
        ("show_task", json!({"id": long}), "use the tool list_tasks"),
        ("show_task", json!({"id": "first", "part": "x"}), "findings"),
        ("list_tasks", json!({"status": "done"}), "`accepted`"),
        ("list_tasks", json!({"limit": 0}), "limit: "),
        ("task_diff", json!({"id": "first"}), "submitted nothing"),
        ("tell_task", json!({"id": "fir", "text": "a"}), "whole id"),
        ("tell_task", json!({"id": "first", "text": " "}), "empty"),
        ("tell_task", json!({"id": "first", "text": long}), "briefly"),
        (
            "answer_question",
            json!({"id": "first", "text": "a"}),
            "use the tool tell_task",
        ),
        ("queue_task", json!({}), "goal"),
        ("queue_task", task("first"), "already exists"),
        ("queue_task", json!({"goal": "a", "id": "../a"}), "id: "),
        ("queue_task", json!({"goal": "a", "scope": 3}), "scope: "),
        ("queue_task", json!({"goal": "a", "tgas": ["b"]}), "`tags`"),
        ("review", json!({"base": "nowhere"}), "the argument `base`"),
        ("review", json!({"part": "findings"}), "no result"),
    ] {
        assert_has(client.fails(tool, arguments), expected);
    }
    let refused = client.ask("tools/call", json!({"name": "approve_task"}));
    assert_has(&refused["error"]["message"], "Use one of validate_task");

    // A broken daemon.yaml stops new work, and is noticed with no restart.
    world.daemon_config(&json!({"max_concurent_tasks": 2}));
    assert_has(client.fails("queue_task", task("b")), "daemon.yaml:1:1");
    assert_eq!(client.call("list_tasks", json!({"tag": null}))["total"], 1);
    assert_has(client.leave().exits(0).stderr, "calling the tool");
}

#[test]
fn a_result_says_when_no_daemon_will_start_the_task() {
    let held = galley_testkit::sh(r#"echo $$ > "$OUT/started""#).held_until("go");
    let Project { world, .. } = Project::with([held], json!({}));
    let mut client = Client::new(&world);
    let queued = client.call("queue_task", json!({"goal": "Say \"hi\":\n# twice"}));
    assert_eq!(queued["id"], "say-hi-twice");
    assert_eq!(world.show("say-hi-twice")["goal"], "Say \"hi\":\n# twice");
    let listed = client.call("list_tasks", json!({}));
    let shown = client.call("show_task", json!({"id": "say-hi-twice"}));
    for result in [queued, listed, shown] {
        assert_has(&result["notes"], "galley daemon start");
    }
    let _daemon = world.start_daemon(&[]);
    world.wait_for("started");
    assert_eq!(client.call("queue_task", task("b"))["notes"], Value::Null);
}
