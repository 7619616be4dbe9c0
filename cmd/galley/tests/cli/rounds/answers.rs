//! Answers that cannot be taken as they are.

use galley_testkit::{accept, answer, revise, sh};
use serde_json::json;

use super::{FIX, MAKE, asked, bug, each, text};
use crate::world;

#[test]
fn only_the_reviewer_at_fault_is_asked_again_and_told_why() {
    let world = world();
    let clumsy = world.agent([
        sh("true").printing(r#"{"status": "accep"#),
        accept().printing("So:\n```\n{answer}\n```"),
    ]);
    let task = world.task("t").reviewer("clumsy", &clumsy, &[]);
    world.run_task(&task);
    world.assert_accepted(&task, &["t.txt"]);
    assert_eq!(
        [&task.executor, &task.supervisor, &clumsy].map(|agent| agent.calls().len()),
        [1, 1, 2]
    );
    let [first, second] = &clumsy.calls()[..] else {
        unreachable!()
    };
    assert!(
        first.request["fault"].is_null() && second.prompt.contains(text(&second.request["fault"]))
    );
}

#[test]
fn two_bad_answers_are_never_an_approval_and_a_requeue_only_reviews() {
    let bad = [
        sh("true"),
        sh("true").printing("Looks good to me, accepted."),
        answer(json!({"status": "accepted"})),
        accept().exit(1),
        accept().printing("{answer}\n{\"status\": \"needs_revision\", \"summary\": \"No\"}"),
    ];
    for step in bad {
        let world = world();
        let task = world.task("t").supervisor([step.clone(), step, accept()]);
        world.run_task(&task);
        world.assert_stopped(&task, "needs_supervisor_review", "supervisor_failed");
        assert_eq!(task.supervisor.calls().len(), 2);

        world.galley(&["task", "requeue", "t"]).exits(0);
        world.drain();
        world.assert_accepted(&task, &["t.txt"]);
        assert_eq!(task.executor.calls().len(), 1);
    }
}

#[test]
fn an_approval_has_to_rule_on_each_open_blocker() {
    let world = world();
    let task = world.task("t").executor([MAKE, FIX]).supervisor([
        revise([bug()]),
        accept(),
        accept().verify("fixed"),
    ]);
    let task = task.budget(2);
    world.run_task(&task);
    world.assert_accepted(&task, &["calc.txt"]);
    assert!(text(&task.supervisor.requests()[2]["fault"]).contains("no ruling on F1"));
}

#[test]
fn a_file_too_big_for_the_diff_is_owed_until_it_is_opened() {
    let world = world();
    let task = world
        .task("t")
        .executor([
            "seq 60000 > big; seq 60000 > Cargo.lock",
            "echo small > small",
        ])
        .budget(2);
    let task = task.supervisor([revise([]), accept(), accept().opening_omitted()]);
    world.run_task(&task);
    world.assert_accepted(&task, &["Cargo.lock", "big", "small"]);
    let omitted = asked(&task.supervisor, "/diff/omitted");
    assert_eq!(each(&omitted[0], "/path"), json!(["Cargo.lock", "big"]));
    assert_eq!(each(&omitted[1], "/path"), json!(["big"]));
    assert!(text(&task.supervisor.requests()[2]["fault"]).contains("big"));
}

#[test]
fn an_executors_hard_stop_counts_even_beside_a_dispute_that_cannot_be_read() {
    let world = world();
    let stop = answer(json!({"status": "hard_stop", "declined_findings": ["F1", {"id": "F2"}]}));
    let task = world.task("t").executor([stop.sh(MAKE)]);
    world.run_task(&task);
    world.assert_stopped(&task, "failed", "hard_stop");
}
