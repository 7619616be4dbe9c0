//! Whole tasks.

use galley_testkit::{ModelServer, Turn};
use serde_json::json;

use super::{Pair, approval, done, objection};
use crate::rounds::{FIX, MAKE, states, text};

both_ways!(
    a_revision_resumes_both_conversations_and_counts_each_token_once,
    prose_completes_an_attempt_but_approves_nothing,
    a_refused_login_holds_the_task_and_costs_no_attempt,
);

fn a_revision_resumes_both_conversations_and_counts_each_token_once(pair: &Pair) {
    pair.executes([Turn::run(MAKE), done(), Turn::run(FIX), done()]);
    pair.supervises([objection(), approval(&[])]);
    let task = pair.task();
    let shown = pair.world.run_task(&task);
    pair.world.assert_accepted(&task, &["calc.txt"]);
    assert!(
        pair.world
            .git(&["show", "agent/t:calc.txt"])
            .contains("guarded")
            && states(&shown) == json!(["fixed"])
    );

    let order = &pair.server.requests(pair.executor)[2];
    assert!(
        order.latest().contains("calc.txt:30") && order.text().contains("seq -f"),
        "the executor is resumed"
    );
    let second = &pair.reviews()[1];
    assert!(
        second.latest().contains("+guarded") && !second.latest().contains("line 50 "),
        "only the delta is new"
    );
    assert_eq!(
        second.text().matches("+line 50 ").count(),
        1,
        "the first round is in the conversation"
    );
    assert!(!second.text().contains("CLAIM"));
    let usage = (
        &shown["usage"]["input_tokens"],
        &shown["usage"]["output_tokens"],
    );
    assert_eq!(
        usage,
        (
            &json!(6 * ModelServer::INPUT_TOKENS),
            &json!(6 * ModelServer::OUTPUT_TOKENS)
        )
    );
}

fn prose_completes_an_attempt_but_approves_nothing(pair: &Pair) {
    pair.executes([Turn::run(MAKE), Turn::prose("I wrote the file.")]);
    pair.supervises([
        Turn::prose("Looks good. Accepted."),
        Turn::prose("Accepted, as I said."),
        approval(&[]),
    ]);
    let task = pair.task();
    assert_eq!(
        pair.world.run_task(&task)["attempts"][0]["summary"],
        "I wrote the file."
    );
    pair.world
        .assert_stopped(&task, "needs_supervisor_review", "supervisor_failed");
    assert!(
        pair.reviews()
            .iter()
            .any(|request| request.latest().contains("could not be used"))
    );

    pair.world.galley(&["task", "requeue", "t"]).exits(0);
    pair.world.drain();
    pair.world.assert_accepted(&task, &["calc.txt"]);
}

fn a_refused_login_holds_the_task_and_costs_no_attempt(pair: &Pair) {
    pair.executes([Turn::Http(401), Turn::run(MAKE), done()]);
    pair.supervises([Turn::Http(401), approval(&[])]);
    let world = &pair.world;
    let task = pair.task().budget(1);
    world.drop_task(&task);
    for refused in [pair.executor, pair.supervisor] {
        world.drain().exits(0);
        let shown = world.show("t");
        let waiting = text(&shown["waiting"]);
        let program = super::cli(refused);
        assert!(
            waiting.contains(text(&program["cli"])) && waiting.contains("login"),
            "{waiting}"
        );
        world.galley(&["daemon", "resume"]).exits(0);
    }
    world.drain().exits(0);
    world.assert_accepted(&task, &["calc.txt"]);
}
