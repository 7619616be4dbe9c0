//! A person steps in.

use std::io::{Read, Write};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use galley_testkit::{Turn, Wire, wait_until};
use serde_json::json;

use super::{Pair, approval, done};
use crate::terminal::open_terminal;

both_ways!(
    an_agent_asks_is_answered_is_told_something_at_once_and_finishes,
    a_person_goes_on_with_the_conversation_and_hands_it_back
);

pub(super) fn an_agent_asks_is_answered_is_told_something_at_once_and_finishes(pair: &Pair) {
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

/// Answers the questions that each program asks a new user.
fn finish_onboarding(pair: &Pair) {
    let world = &pair.world;
    let key = world.env["ANTHROPIC_API_KEY"].to_str().unwrap();
    let repo = world.repo.to_str().unwrap();
    let state = json!({
        "hasCompletedOnboarding": true,
        "customApiKeyResponses": {"approved": [key]},
        "projects": {repo: {"hasTrustDialogAccepted": true}},
    });
    world.write(world.home.join(".claude.json"), state.to_string());
    let config = world.home.join(".codex/config.toml");
    let known = std::fs::read_to_string(&config).unwrap();
    world.write(
        config,
        format!("{known}\n[projects.{repo:?}]\ntrust_level = \"trusted\"\n"),
    );
}

pub(super) fn a_person_goes_on_with_the_conversation_and_hands_it_back(pair: &Pair) {
    let world = &pair.world;
    finish_onboarding(pair);
    let stuck = Turn::Answer(json!({"status": "needs_input", "questions": [{"text": "Which?"}]}));
    pair.executes([Turn::run("echo REMEMBERED > a"), stuck]);
    let task = pair.task();
    world.run_task(&task);

    let (mut keys, terminal) = open_terminal(120);
    let mut command = world.galley_command(&["task", "take", "t", "--resume"]);
    command
        .env("TERM", "xterm")
        .stdin(terminal.try_clone().unwrap())
        .stderr(terminal.try_clone().unwrap())
        .stdout(terminal);
    let mut galley = command.spawn().unwrap();
    drop(command);
    let shown = Arc::new(Mutex::new(String::new()));
    let mut screen = keys.try_clone().unwrap();
    let copy = shown.clone();
    std::thread::spawn(move || {
        let mut piece = [0; 4096];
        while let Ok(length @ 1..) = screen.read(&mut piece) {
            let text = String::from_utf8_lossy(&piece[..length]);
            // A program asks its terminal where the cursor is.
            if text.contains("\x1b[6n") {
                screen.write_all(b"\x1b[1;1R").unwrap();
            }
            eprint!("{}", galley_contract::printable(&text));
            copy.lock().unwrap().push_str(&text);
        }
    });
    let shows = |words: &str| shown.lock().unwrap().contains(words);
    let mut press = |text: &str| {
        // Keys that come together are taken for pasted text.
        std::thread::sleep(Duration::from_millis(400));
        keys.write_all(text.as_bytes()).ok();
    };
    // A program may also ask its model for a title.
    pair.executes(vec![Turn::prose("UNDERSTOOD"); 4]);
    wait_until("the end of the work order", || {
        shows("likely") || shows("localhost") || shows("ignore")
    });
    press("SPOKEN");
    wait_until("the reply", || {
        press("\r");
        shows("UNDERSTOOD")
    });
    wait_until("the program to end", || {
        press(if pair.executor == Wire::Claude {
            "\x03"
        } else {
            "\x04"
        });
        galley.try_wait().unwrap().is_some()
    });
    assert!(galley.wait().unwrap().success());
    world.assert_stopped(&task, "needs_supervisor_review", "taken");

    pair.server.clear_script(pair.executor);
    pair.executes([done()]);
    pair.supervises([approval(&[])]);
    world.galley(&["task", "requeue", "t"]).exits(0);
    world.drain();
    world.assert_accepted(&task, &["a"]);
    let last = pair.server.requests(pair.executor).pop().unwrap().text();
    assert!(last.contains("REMEMBERED") && last.contains("SPOKEN"));
}
