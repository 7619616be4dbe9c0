//! Setting a session up, reading its answer and its usage, and taking it up again.

use super::*;
use crate::evidence::{RECEIPT, RECORD};

fn option(id: &str, category: &str) -> Value {
    json!({
        "id": id,
        "name": id,
        "category": category,
        "type": "select",
        "currentValue": "a",
        "options": [],
    })
}

fn cost(amount: f64) -> Value {
    let cost = json!({"amount": amount, "currency": "USD"});
    json!({"sessionUpdate": "usage_update", "used": 1, "size": 2, "cost": cost})
}

#[test]
fn the_mode_the_model_and_the_effort_are_set_before_the_prompt() {
    let available = json!([{"id": "default", "name": ""}, {"id": "yolo", "name": ""}]);
    let script = Script::initialized()
        .result(json!({
            "sessionId": "s1",
            "modes": {"currentModeId": "yolo", "availableModes": available},
            "configOptions": [option("brain", "model")],
        }))
        .hear()
        .result(json!({}))
        .hear()
        .result(json!({"configOptions": [option("depth", "thought_level")]}))
        .hear()
        .result(json!({"configOptions": []}))
        .hear()
        .complete();
    let mut bench = script.bench();
    bench.agent.model = Some("large".into());
    bench.agent.effort = Some("high".into());
    answer(bench.execute("one"));
    let sent: Vec<Value> = heard(&bench)
        .iter()
        .map(|it| it["params"].clone())
        .collect();
    assert_eq!(sent[1]["cwd"], bench.worktree.to_str().unwrap());
    assert_eq!(sent[2]["modeId"], "default");
    assert_eq!(
        sent[3],
        json!({"sessionId": "s1", "configId": "brain", "value": "large"})
    );
    assert_eq!(
        sent[4],
        json!({"sessionId": "s1", "configId": "depth", "value": "high"})
    );
    assert_eq!(
        sent[5]["prompt"][0]["text"],
        bench.evidence("work_order.md")
    );
}

#[test]
fn a_model_that_cannot_be_chosen_is_a_fault_and_an_effort_is_not() {
    let mut bench = Script::prompted().complete().bench();
    bench.agent.effort = Some("high".into());
    answer(bench.execute("one"));
    assert!(activity(&bench)[0].contains("no choice of effort"));
    bench.agent.model = Some("large".into());
    assert!(crash(bench.execute("two")).contains("remove `model`"));
}

#[test]
fn the_answer_is_what_is_said_after_the_last_tool_call() {
    let draft = Script::prompted()
        .say("I think\n")
        .say(r#"{"status": "accepted"}"#)
        .update(json!({"sessionUpdate": "tool_call", "toolCallId": "1", "title": "Look"}));
    let bench = draft
        .clone()
        .say(r#"So: {"status": "needs_"#)
        .say(r#"revision"}"#)
        .end_turn()
        .bench();
    assert_eq!(
        answer(bench.review("one")).status,
        VerdictStatus::NeedsRevision
    );
    assert_eq!(activity(&bench), ["I think"]);
    for text in ["It looks fine", r#"{"status": "splendid"}"#] {
        let run = draft.clone().say(text).end_turn().bench().review("one");
        assert!(matches!(run.outcome, Outcome::BadAnswer(_)), "{run:?}");
    }
}

#[test]
fn cached_tokens_count_once_and_a_price_of_nothing_is_no_price() {
    for (input, total) in [(100, 120), (30, 125)] {
        let usage = json!({
            "inputTokens": input,
            "cachedReadTokens": 70,
            "outputTokens": 20,
            "thoughtTokens": 5,
            "totalTokens": total,
        });
        let result = json!({"stopReason": "end_turn", "usage": usage});
        let script = Script::prompted()
            .update(cost(0.0))
            .say("Done")
            .result(result);
        let expected = Usage {
            input_tokens: 100,
            output_tokens: 25,
            unpriced_runs: 1,
            ..Usage::default()
        };
        assert_eq!(script.bench().execute("one").usage, expected);
    }
}

fn resuming(script: Script) -> Bench {
    let mut bench = script.bench();
    bench.resume = Some(Session {
        provider: "scripted".into(),
        id: "s1".into(),
        cwd: bench.worktree.to_str().unwrap().into(),
        counted: SessionTotals {
            cost_usd: 1.0,
            ..SessionTotals::default()
        },
    });
    bench
}

#[test]
fn a_loaded_sessions_past_is_not_this_runs_and_the_log_gives_the_same_run() {
    let script = Script::initialized()
        .say(r#"{"status": "hard_stop"}"#)
        .result(Value::Null)
        .hear()
        .update(cost(1.5))
        .complete();
    let bench = resuming(script);
    let run = bench.execute("one");
    assert_eq!(heard(&bench)[1]["method"], "session/load");
    assert_eq!(run.usage.cost_usd, Some(0.5));
    assert_eq!(run.session.as_ref().unwrap().counted.cost_usd, 1.5);

    for name in [RECORD, RECEIPT] {
        fs::remove_file(bench.dir.join(name)).unwrap();
    }
    let recovered = bench.execute("one");
    assert_eq!(heard(&bench).len(), 3, "it is not started again");
    assert_eq!(recovered.usage, run.usage);
    assert_eq!(recovered.session, run.session);
    assert_eq!(answer(recovered).summary, "Done");
}

#[test]
fn a_session_that_is_lost_or_cannot_be_loaded_is_not_kept() {
    let lost = Script::initialized().error(json!({"code": -32002, "message": "Not found"}));
    let forgetful = Script::default()
        .hear()
        .result(json!({"protocolVersion": 1}))
        .hear();
    let empty = Script::initialized().result(json!({})).hear().complete();
    for script in [lost, empty, forgetful.clone()] {
        let run = resuming(script).execute("one");
        assert!(matches!(run.outcome, Outcome::ResumeFailed(_)), "{run:?}");
        assert_eq!(run.session, None);
    }
    let script = forgetful
        .result(json!({"sessionId": "s1"}))
        .hear()
        .complete();
    assert_eq!(script.bench().execute("one").session, None);
}

#[test]
fn a_session_that_cannot_be_loaded_may_still_be_resumed() {
    let capabilities = json!({"sessionCapabilities": {"resume": {}}});
    let script = Script::default()
        .hear()
        .result(json!({"protocolVersion": 1, "agentCapabilities": capabilities}))
        .hear()
        .result(json!({}))
        .hear()
        .complete();
    let bench = resuming(script);
    assert_eq!(bench.execute("one").session.unwrap().id, "s1");
    assert_eq!(heard(&bench)[1]["method"], "session/resume");
}
