//! A person steps in.

use galley_testkit::{Turn, wait_until};
use serde_json::json;

use super::{Pair, done};

both_ways!(an_agent_asks_is_answered_is_told_something_at_once_and_finishes);

fn an_agent_asks_is_answered_is_told_something_at_once_and_finishes(pair: &Pair) {
    let world = &pair.world;
    let question = json!({"text": "Which currency?", "options": ["EUR", "USD"]});
    pair.executes([
        Turn::Answer(json!({"status": "needs_input", "questions": [question]})),
        Turn::run("echo EUR > currency.txt; sleep 600"),
        Turn::run("echo 2 > digits.txt"),
        done(),
    ]);
    let rulings = ["AC1", "R1"].map(|id| json!({"id": id, "status": "satisfied"}));
    pair.supervises([Turn::Answer(
        json!({"status": "accepted", "acceptance": rulings}),
    )]);
    let task = pair.task().budget(1);
    let shown = world.run_task(&task);
    world.assert_stopped(&task, "needs_supervisor_review", "question");
    assert_eq!(shown["questions"], json!([question]));

    world
        .galley(&["task", "answer", "t", "Euros, always"])
        .exits(0);
    let daemon = world.start_daemon(&["--once"]);
    let written = std::path::Path::new(shown["worktree"].as_str().unwrap()).join("currency.txt");
    wait_until("the agent's command", || written.exists());
    world
        .galley(&["task", "tell", "t", "Round to two digits", "--now"])
        .exits(0);
    daemon.wait().exits(0);
    world.assert_accepted(&task, &["currency.txt", "digits.txt"]);
    assert_eq!(world.show("t")["attempt_count"], 1);

    let requests = pair.server.requests(pair.executor);
    assert!(requests[1].latest().contains("Euros, always"));
    assert!(requests[2].latest().contains("Round to two digits"));
    assert!(
        requests[2].text().contains("sleep 600"),
        "the conversation is resumed"
    );
    let review = pair.reviews()[0].text();
    for words in ["Which currency?", "Euros, always", "Round to two digits"] {
        assert!(review.contains(words), "{words}");
    }
}
