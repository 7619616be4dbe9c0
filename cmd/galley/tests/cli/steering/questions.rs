//! The executor asks, and a person answers.

use galley_testkit::{accept, answer, revise, sh};
use serde_json::json;

use super::asks;
use crate::rounds::text;
use crate::world;

#[test]
fn a_question_notifies_uses_no_attempt_and_reaches_every_role_with_its_answer() {
    let world = world();
    world.daemon_config(&json!({"notifications": {"command": r#"echo "$(cat)" > "$OUT/told""#}}));
    let reviewer = world.agent([accept()]);
    let task = world
        .task("t")
        .executor([asks().sh("echo half > a"), sh("echo rest > b")])
        .reviewer("second", &reviewer, &[]);
    let shown = world.run_task(&task);
    world.assert_stopped(&task, "needs_supervisor_review", "question");
    assert_eq!(shown["questions"][0]["options"], json!(["EUR", "USD"]));
    assert!(text(&shown["next"]).starts_with("galley task answer t"));
    assert!(world.saved_paths("t").contains("a"));
    let told = world.wait_for("told");
    assert!(told.contains("Which currency?") && told.contains(r#""kind":"question""#));
    let printed = world.galley(&["task", "show", "t"]).stdout;
    assert!(
        printed.contains("Which currency?") && printed.contains("2. USD"),
        "{printed}"
    );

    world.galley(&["task", "answer", "t", " "]).exits(1);
    world
        .galley(&["task", "answer", "t", "-1 for dollars"])
        .exits(0);
    world.galley(&["task", "answer", "t", "Twice"]).exits(1);
    world.drain();
    world.assert_accepted(&task, &["a", "b"]);
    let shown = world.show("t");
    assert_eq!(shown["attempt_count"], 1);
    assert_eq!(shown["attempts"][0]["error"], json!(null));
    assert_eq!(shown["questions"], json!([]));
    for agent in [&task.executor, &task.supervisor, &reviewer] {
        let call = agent.calls().pop().unwrap();
        assert!(call.prompt.contains("Which currency?") && call.prompt.contains("-1 for dollars"));
        assert_eq!(call.request["answers"], shown["answers"]);
    }
}

#[test]
fn an_answer_does_not_renew_the_budget_and_has_the_same_work_judged_again() {
    let world = world();
    let task = world
        .task("t")
        .executor([sh("echo a > a"), asks(), sh("true")])
        .supervisor([revise([])])
        .budget(2);
    world.run_task(&task);
    world
        .galley(&["task", "answer", "t", "It is right as it is"])
        .exits(0);
    world.drain();
    world.assert_stopped(&task, "needs_supervisor_review", "loop_budget_exhausted");
    assert_eq!(task.executor.calls().len(), 3);
    assert_eq!(task.supervisor.calls().len(), 2);
}

#[test]
fn a_requeue_leaves_the_choice_to_the_executor() {
    let world = world();
    let task = world.task("t").executor([asks(), sh("echo a > a")]);
    world.run_task(&task);
    world.galley(&["task", "requeue", "t"]).exits(0);
    world.drain();
    world.assert_accepted(&task, &["a"]);
    let prompt = &task.executor.calls()[1].prompt;
    assert!(prompt.contains("Which currency?") && prompt.contains("gave no answer"));
}

#[test]
fn a_question_in_a_loose_form_is_still_asked_and_stays_text() {
    let token = format!("ghp_{}", "q7Rw2Lp9Xc4Vb6Nm8Kj3Hg5Fd1Sa0ZyTe2Ui");
    let forms = [
        json!({"status": "Needs-Input", "questions": "Which \u{1b}[2Jone?"}),
        json!({"status": "needs_input", "question": "Which one?"}),
        json!({"status": "needs_input", "questions": [{"question": "Which one?", "choices": 1}]}),
        json!({"status": "needs_input", "questions": [{}], "summary": "Which one?"}),
        json!({"status": "needs_input", "questions": [{"text": "Which one?", "options": [token]}]}),
    ];
    let world = world();
    for (number, form) in forms.into_iter().enumerate() {
        let shown = world.run_task(&world.task(&format!("t{number}")).executor([answer(form)]));
        assert_eq!(shown["questions"][0]["text"], "Which one?", "{shown:#}");
        assert!(!shown.to_string().contains(&token));
    }
}

#[test]
fn an_agent_that_changed_nothing_has_its_last_words_shown() {
    let world = world();
    let task = world
        .task("t")
        .executor(["echo 'Tabs or spaces?'", "true"])
        .budget(5);
    let shown = world.run_task(&task);
    world.assert_stopped(&task, "needs_supervisor_review", "no_progress");
    assert!(text(&shown["error"]["message"]).ends_with("Tabs or spaces?"));
}
