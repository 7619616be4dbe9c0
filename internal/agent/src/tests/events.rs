//! Events that the stand-in cannot provoke, and events that no program should send.

use serde_json::{Value, json};

use super::*;
use crate::LimitKind;

/// Runs a program that prints `../events` in place of the real one.
fn replaying(cli: Cli) -> Bench {
    let mut bench = Bench::new(cli);
    bench.set(
        "PATH",
        format!("{}/bin:/usr/bin:/bin", bench.root.display()),
    );
    bench.put_program(
        &format!("bin/{}", bench.agent.cli.program()),
        "cat ../events; [ ! -e ../hang ] || sleep 600",
    );
    bench
}

fn replay(bench: &Bench, events: &[Value]) -> Run<ExecutorAnswer> {
    let lines: String = events.iter().map(|event| format!("{event}\n")).collect();
    bench.put("events", &lines);
    bench.execute(&lines)
}

fn good_run(cli: &Cli) -> Vec<Value> {
    let usage = json!({ "input_tokens": 5, "output_tokens": 2, "cache_read_input_tokens": 1 });
    let tool =
        json!({ "type": "tool_use", "id": "t", "name": "Bash", "input": { "command": "ls" } });
    let events = match cli {
        Cli::Codex => json!([
            { "type": "thread.started", "thread_id": "a-1" },
            { "type": "error", "message": "Reconnecting: unexpected status 429" },
            { "type": "item.started",
              "item": { "id": "0", "type": "command_execution", "command": "sh -c 'ls'" } },
            { "type": "item.completed",
              "item": { "id": "1", "type": "agent_message", "text": "Done" } },
            { "type": "turn.completed", "usage": usage },
        ]),
        _ => json!([
            { "type": "system", "subtype": "init", "session_id": "a-1", "apiKeySource": "none" },
            { "type": "system", "subtype": "api_retry", "attempt": 1,
              "error": "rate_limit", "error_status": 429 },
            { "type": "rate_limit_event",
              "rate_limit_info": { "status": "rejected", "resetsAt": 1 } },
            { "type": "assistant", "message": { "id": "m", "content": [tool], "usage": usage } },
            { "type": "result", "subtype": "success", "is_error": false, "result": "Done",
              "total_cost_usd": 1, "usage": usage },
        ]),
    };
    serde_json::from_value(events).unwrap()
}

#[test]
fn a_passing_error_is_no_limit_and_a_hang_after_the_result_ends_well() {
    for cli in [Cli::Claude, Cli::Codex] {
        let bench = replaying(cli.clone());
        bench.put("hang", "");
        assert_eq!(answer(replay(&bench, &good_run(&cli))).summary, "Done");
        assert!(
            bench
                .evidence("run_result.json")
                .contains("had to be ended")
        );
    }
}

#[test]
fn a_subscriptions_limit_says_when_it_lifts() {
    let bench = replaying(Cli::Claude);
    for resets in [1_900_000_000_u64, 1_900_000_000_000] {
        let events = [
            json!({ "type": "rate_limit_event",
              "rate_limit_info": { "status": "rejected", "resetsAt": resets } }),
            json!({ "type": "assistant", "error": "rate_limit" }),
            json!({ "type": "result", "subtype": "success", "is_error": true,
              "result": "You've hit your limit" }),
        ];
        let Outcome::Limited(limit) = replay(&bench, &events).outcome else {
            panic!()
        };
        assert_eq!(
            (limit.kind, limit.until.unwrap().as_second()),
            (LimitKind::Rate, 1_900_000_000)
        );
    }
}

#[test]
fn codexs_failures_are_told_apart_by_their_message() {
    let cases = [
        (
            "You’ve hit your usage limit. Try again at 3:45 PM.",
            Some(LimitKind::Rate),
        ),
        (
            "We’re currently experiencing high demand",
            Some(LimitKind::Rate),
        ),
        (
            "Quota exceeded. Check your plan and billing details.",
            Some(LimitKind::Billing),
        ),
        (
            "Your access token could not be refreshed. Please log out and sign in again.",
            Some(LimitKind::Auth),
        ),
        (
            "unexpected status 400 Bad Request: no field `rate limit`, status 429",
            None,
        ),
        ("stream disconnected before completion", None),
    ];
    for (message, kind) in cases {
        assert_eq!(LimitKind::of_message(message), kind, "{message}");
    }
}

fn damage(value: &mut Value, random: &mut fastrand::Rng) {
    let strange = json!([
        null,
        -1,
        u64::MAX,
        1e300,
        "",
        "--flag",
        "\u{1b}[2Jé\n",
        [[]],
        {},
        true
    ]);
    match value {
        _ if random.u8(..12) == 0 => *value = strange[random.usize(..10)].clone(),
        Value::Array(items) => items.iter_mut().for_each(|item| damage(item, random)),
        Value::Object(fields) => fields.values_mut().for_each(|field| damage(field, random)),
        _ => {}
    }
}

#[test]
fn damaged_events_never_panic_or_invent_a_result() {
    let mut random = fastrand::Rng::with_seed(7);
    for (cli, last) in [(Cli::Claude, "result"), (Cli::Codex, "turn.completed")] {
        let bench = replaying(cli.clone());
        for _ in 0..100 {
            let mut events = [good_run(&cli), good_run(&cli)].concat();
            events
                .iter_mut()
                .for_each(|event| damage(event, &mut random));
            random.shuffle(&mut events);
            events.truncate(random.usize(1..10));
            let run = replay(&bench, &events);
            assert!(
                !matches!(run.outcome, Outcome::Answered(_))
                    || events.iter().any(|event| event["type"] == last)
            );
            assert!(
                run.session.is_none_or(|session| session.id == "a-1"),
                "{events:?}"
            );
            assert!(run.usage.cost_usd.is_none_or(|cost| cost >= 0.0));
        }
        assert!(
            bench
                .activity
                .lock()
                .unwrap()
                .iter()
                .all(|line| !line.contains(char::is_control))
        );
    }
}
