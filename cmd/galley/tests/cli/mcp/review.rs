//! A review that takes longer than a call, and the ways in which one ends early.

use galley_testkit::{Agent, Step, World, accept, finding, is_alive, revise, wait_until};
use serde_json::{Value, json};

use super::{Client, assert_has};

/// A change whose supervisor writes its pid, and gives `verdict` once `go` is released.
fn held_review(verdict: Step) -> (World, Agent) {
    let world = crate::world();
    world.git(&["switch", "-qc", "feature"]);
    world.write("a.txt", "new\n");
    let step = verdict.sh(r#"echo $PPID > "$OUT/pid""#).held_until("go");
    let supervisor = world.agent([step]);
    world.profile("environment", &json!({"supervisor": supervisor.config()}));
    (world, supervisor)
}

fn connect(world: &World, wait: &str) -> Client {
    Client::connect(world.galley_command(&["mcp", "--review-wait", wait]))
}

fn start_review(client: &mut Client) -> u64 {
    let params = json!({"name": "review", "_meta": {"progressToken": "p"}});
    client.send("tools/call", params)
}

/// Waits for the supervisor to start, and gives its pid.
#[track_caller]
fn reviewer(world: &World) -> u32 {
    let pid = world.pid("pid");
    assert!(is_alive(pid));
    pid
}

#[track_caller]
fn assert_cleared(world: &World, pid: u32) {
    assert!(!is_alive(pid), "the reviewer is still running");
    assert_eq!(world.git(&["worktree", "list"]).lines().count(), 1);
}

#[test]
fn a_review_outlasts_its_call_and_a_later_call_collects_it() {
    let mut fault = finding("high", "a.txt", 1, "Wrong word");
    fault["detail"] = "It is wrong. ".repeat(100).into();
    let faults = (0..20).map(|number| {
        let mut fault = fault.clone();
        fault["title"] = format!("Fault{number}").into();
        fault["file"] = format!("f{number}.txt").into();
        fault
    });
    let (world, supervisor) = held_review(revise(faults));
    world.sh("for n in $(seq 0 19); do echo $n > f$n.txt; done");
    let mut client = connect(&world, "0");
    let arguments = json!({"goal": "Add a word"});
    assert_eq!(client.call("review", arguments.clone())["running"], true);
    reviewer(&world);
    assert_has(client.fails("review", json!({})), "still running");

    world.release("go");
    let mut result = Value::Null;
    wait_until("the result", || {
        result = client.call("review", arguments.clone());
        result["running"] != true
    });
    assert_eq!(result["passed"], false);
    assert_has(&result["notes"], "as they were at the first call");
    assert_has(&result["cut"], "findings");
    assert_has(
        client.page("review", json!({"part": "findings"})).1,
        "Fault0",
    );
    let calls = supervisor.calls();
    assert_eq!(calls.len(), 1);
    assert_has(&calls[0].prompt, "Add a word");
    assert!(!calls[0].prompt.contains("a person wrote"));
}

#[test]
fn a_waiting_call_reports_progress_holds_up_no_other_and_can_be_cancelled() {
    let (world, _) = held_review(accept());
    let mut client = connect(&world, "1h");
    let id = start_review(&mut client);
    let pid = reviewer(&world);
    wait_until("progress", || {
        let mut messages = client.messages().into_iter();
        messages.any(|it| it["params"]["progressToken"] == "p")
    });
    assert_eq!(client.call("list_tasks", json!({}))["total"], 0);
    client.notify("notifications/cancelled", json!({"requestId": id}));
    wait_until("the reviewer to end", || !is_alive(pid));

    world.release("go");
    assert_eq!(client.call("review", json!({}))["passed"], true);
    assert_eq!(client.call("review", json!({}))["from_history"], true);
}

#[test]
fn a_review_in_the_background_ends_on_request() {
    let (world, _) = held_review(accept());
    let mut client = connect(&world, "0");
    client.call("review", json!({}));
    let pid = reviewer(&world);
    let cancel = json!({"cancel": true});
    assert_eq!(client.call("review", cancel.clone())["cancelled"], true);
    assert_cleared(&world, pid);
    assert_eq!(client.call("review", cancel)["cancelled"], false);
}

#[test]
fn nothing_is_left_when_stdin_closes_or_a_signal_comes() {
    for wait in ["0", "1h"] {
        let (world, _) = held_review(accept());
        let mut client = connect(&world, wait);
        let id = start_review(&mut client);
        let pid = reviewer(&world);
        let ended = client.leave().exits(0);
        assert_cleared(&world, pid);
        // The open call is answered, so the review ended before the server gave up on that.
        assert_has(ended.stdout, &format!("\"id\":{id},"));
    }
    let (world, _) = held_review(accept());
    let mut client = connect(&world, "1h");
    start_review(&mut client);
    let pid = reviewer(&world);
    client.server.terminate();
    wait_until("the server to end", || !is_alive(client.server.pid()));
    assert_cleared(&world, pid);
}
