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
fn only_a_limit_that_names_a_model_is_that_models_alone() {
    let bench = replaying(Cli::Claude);
    for (name, model_only) in [("seven_day_opus", true), ("seven_day", false)] {
        let events = [
            json!({ "type": "rate_limit_event",
              "rate_limit_info": { "status": "rejected", "rateLimitType": name } }),
            json!({ "type": "assistant", "error": "rate_limit" }),
            json!({ "type": "result", "subtype": "success", "is_error": true }),
        ];
        assert_eq!(limit(replay(&bench, &events)).model_only, model_only);
    }
}

#[test]
fn claudes_error_codes_say_whether_a_person_is_needed() {
    let bench = replaying(Cli::Claude);
    for (code, kind) in [
        ("account_on_hold", LimitKind::Account),
        ("oauth_org_not_allowed", LimitKind::Account),
        ("verification_required", LimitKind::Account),
        ("cloud_credential_error", LimitKind::Auth),
    ] {
        let events = [
            json!({ "type": "assistant", "error": code }),
            json!({ "type": "result", "subtype": "success", "is_error": true }),
        ];
        assert_eq!(limit(replay(&bench, &events)).kind, kind, "{code}");
        assert!(kind.needs_person());
    }
}

#[test]
fn a_run_that_ends_while_it_retries_is_an_outage() {
    let claude = json!({ "type": "system", "subtype": "api_retry", "error": "unknown" });
    let codex = json!({ "type": "error", "message": "Reconnecting... 1/5 (stream disconnected)" });
    for (cli, event) in [(Cli::Claude, claude), (Cli::Codex, codex)] {
        let run = replay(&replaying(cli), &[event]);
        assert_eq!(limit(run).kind, LimitKind::Outage);
    }
}

#[test]
fn paid_overage_is_metered() {
    let bench = replaying(Cli::Claude);
    for (field, metered) in [
        ("isUsingOverage", 1.0),
        ("overageInUse", 1.0),
        ("other", 0.0),
    ] {
        let mut events = good_run(&Cli::Claude);
        events.insert(
            1,
            json!({ "type": "rate_limit_event", "rate_limit_info": { field: true } }),
        );
        assert_eq!(
            replay(&bench, &events).usage.metered_usd(),
            metered,
            "{field}"
        );
    }
}

#[test]
fn codexs_answer_outlives_a_command_that_ends_after_it() {
    let bench = replaying(Cli::Codex);
    let command = json!({ "id": "0", "type": "command_execution", "command": "make" });
    let started = json!({ "type": "item.started", "item": command });
    let ended = json!({ "type": "item.completed", "item": command });
    let said = json!({ "type": "item.completed",
      "item": { "id": "1", "type": "agent_message", "text": "Stop here" } });
    let end = json!({ "type": "turn.completed" });
    for (events, summary) in [
        ([&started, &said, &ended, &end], "Stop here"),
        ([&started, &said, &end, &ended], "Stop here"),
        ([&said, &started, &ended, &end], ""),
    ] {
        assert_eq!(
            answer(replay(&bench, &events.map(Value::clone))).summary,
            summary
        );
    }
}

#[test]
fn a_program_that_cannot_start_for_a_shortage_has_not_crashed() {
    let bench = replaying(Cli::Codex);
    let request = ExecutorRequest::default();
    for (words, errno) in [
        ("Error: spawn EAGAIN", rustix::io::Errno::AGAIN),
        (
            "Too many open files (os error 24)",
            rustix::io::Errno::MFILE,
        ),
    ] {
        bench.put_program("bin/codex", &format!("echo '{words}' >&2; exit 1"));
        let run = bench.try_ask(Role::Executor, "one", |_| Question::execute(&request));
        assert_eq!(run.unwrap_err().raw_os_error(), Some(errno.raw_os_error()));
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
