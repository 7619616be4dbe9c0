//! Agents that are broken, babble, fall silent or are refused by their service.

use super::*;
use crate::LimitKind::{Auth, Billing, Outage, Rate};

#[test]
fn a_broken_agent_is_a_crash_that_names_the_cause() {
    let start = Script::default;
    let stop = |reason: &str| {
        Script::prompted()
            .say("Half")
            .result(json!({"stopReason": reason}))
    };
    let endless = |message: Value| Script::prompted().sh(&format!("yes {}", quoted(&message)));
    let open_tools = r#"seq 2000 | while read -r n; do say '{"method":"session/update","params":
        {"sessionId":"s1","update":{"sessionUpdate":"tool_call","title":"",
        "toolCallId":"'$n'"}}}'; done"#;
    let cases = [
        (
            start().sh("{ echo 'no such flag'; seq 9000; } >&2; exit 2"),
            "exited with code 2 before it answered (no such flag)",
        ),
        (
            start().sh("echo 'Usage: agent'"),
            "it printed `Usage: agent` in place of the Agent Client",
        ),
        (start().sh("yes 'la la'"), "it printed `la la`"),
        (
            start().sh(r"printf '\377\0[[[\n'"),
            "in place of the Agent Client",
        ),
        (start().sh("cat"), "Method not found"),
        (
            start().hear().result(json!({"protocolVersion": 7})),
            "speaks version 7",
        ),
        (
            Script::initialized().result(json!([])),
            "its response to `session/new` breaks",
        ),
        (Script::prompted().say("Half"), "ended with no result"),
        (Script::prompted().sh("kill -9 $$"), "was ended by signal 9"),
        (
            Script::prompted().error(json!("it broke")),
            "failed: it broke",
        ),
        (Script::prompted().end_turn(), "its model had said nothing"),
        (stop("max_tokens"), "limit on tokens"),
        (stop("refusal"), "refused to go on"),
        (stop("cancelled"), "cancelled its turn"),
        (stop("bored"), "its response to `session/prompt` breaks"),
        (
            endless(notification(chunk(&"la ".repeat(9000)))),
            "more than 4 MiB",
        ),
        (
            endless(json!({"id": "x".repeat(60_000), "method": "x"})),
            "does not read what it is sent",
        ),
        (
            Script::prompted().sh(&open_tools.replace('\n', "")),
            "tool calls open",
        ),
    ];
    std::thread::scope(|threads| {
        for (script, expected) in cases {
            threads.spawn(move || {
                let reason = crash(script.bench().execute("one"));
                assert!(reason.contains(expected), "{expected}: {reason}");
            });
        }
    });
}

#[test]
fn only_messages_are_signs_of_life() {
    let noise = "for n in $(seq 600); do echo waiting; echo waiting >&2; sleep 0.2; done";
    for script in [
        Script::default().sh("sleep 600"),
        Script::prompted().sh(noise),
    ] {
        let mut bench = script.sh("exit 1").bench();
        bench.daemon.idle_timeout = Some(Interval(Duration::from_secs(1)));
        assert_eq!(bench.execute("one").outcome, Outcome::Idle);
    }
}

#[test]
fn what_is_not_understood_does_not_end_a_run() {
    let mut of_subagent = notification(chunk(r#"{"status": "hard_stop"}"#));
    of_subagent["params"]["sessionId"] = "s2".into();
    let script = Script::prompted()
        .sh("echo 'A newer version is out'")
        .update(json!({"sessionUpdate": "from_the_future"}))
        .send(json!({"id": 99, "result": {"stopReason": "refusal"}}))
        .send(json!({"id": 0, "method": "fs/write_text_file", "params": {}}))
        .hear()
        .send(of_subagent)
        .complete();
    let bench = script.bench();
    assert_eq!(answer(bench.execute("one")).summary, "Done");
    assert_eq!(heard(&bench)[3]["error"]["code"], -32601);
}

#[test]
fn a_services_refusal_is_a_limit_and_any_other_error_is_a_crash() {
    let plain = |code: i32, message: &str| json!({"code": code, "message": message});
    let detailed = |details: &str| {
        let data = json!({"details": details});
        json!({"code": -32603, "message": "Internal error", "data": data})
    };
    let cases = [
        (plain(429, "Quota exceeded for this minute"), Some(Rate)),
        (plain(503, "Later"), Some(Outage)),
        (plain(500, r#"{"error":{"code":500}}"#), Some(Outage)),
        (plain(500, "TypeError: fetch failed"), Some(Outage)),
        (plain(500, "x is not a function"), None),
        (plain(400, "API key not valid"), Some(Auth)),
        (plain(400, "The prompt mentions a rate limit"), None),
        (plain(-32000, "Who are you?"), Some(Auth)),
        (plain(-32000, "fetch failed"), Some(Outage)),
        (
            plain(-32603, "Internal error: Rate limit reached"),
            Some(Rate),
        ),
        (
            plain(-32603, "Internal error: Cannot connect to API"),
            Some(Outage),
        ),
        (
            plain(-32603, "Internal error: Insufficient balance"),
            Some(Billing),
        ),
        (plain(-32603, "Internal error"), None),
        (detailed("Unauthorized: the key has expired"), Some(Auth)),
        (detailed("Cannot read `unauthorized` of undefined"), None),
        (detailed("Connection error."), Some(Outage)),
    ];
    for (error, expected) in cases {
        let script = Script::prompted().say("HTTP 429").error(error.clone());
        let kind = match script.bench().execute("one").outcome {
            Outcome::Limited(limit) => Some(limit.kind),
            Outcome::Crashed(_) => None,
            other => panic!("{other:?}"),
        };
        assert_eq!(kind, expected, "{error}");
    }
}

#[test]
fn a_stop_cancels_the_turn_and_whatever_the_agent_then_asks_for() {
    let script = Script::prompted()
        .say("Working")
        .sh("touch begun")
        .hear()
        .ask(json!({"toolCallId": "1", "kind": "read"}))
        .end_turn();
    let mut bench = script.bench();
    bench.stop_at("begun");
    let run = bench.execute("one");
    assert_eq!(run.outcome, Outcome::Stopped);
    assert_eq!(run.session.unwrap().id, "s1");
    let heard = heard(&bench);
    assert_eq!(heard[3]["method"], "session/cancel");
    assert_eq!(heard[3]["params"]["sessionId"], "s1");
    assert_eq!(heard[4]["result"]["outcome"]["outcome"], "cancelled");
}

#[test]
fn a_tool_call_outlasts_the_idle_limit_and_an_agent_that_ignores_the_cancel_is_ended() {
    let script = Script::prompted()
        .update(json!({"sessionUpdate": "tool_call", "toolCallId": "1", "title": "Build"}))
        .hear()
        .sh("sleep 600 & echo $! > pid; wait");
    let mut bench = script.bench();
    bench.daemon.idle_timeout = Some(Interval(Duration::from_secs(4)));
    bench.timeout = Duration::from_secs(5);
    assert_eq!(bench.execute("one").outcome, Outcome::TimedOut);
    assert_eq!(heard(&bench)[3]["method"], "session/cancel");
    let pid = fs::read_to_string(bench.worktree.join("pid")).unwrap();
    galley_testkit::wait_until("its command to end", || {
        !galley_testkit::is_alive(pid.trim().parse().unwrap())
    });
}
