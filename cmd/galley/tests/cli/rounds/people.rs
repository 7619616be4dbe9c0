//! A person's rulings and requests, and reports.

use galley_testkit::{accept, answer, finding, revise};
use serde_json::json;

use super::{FIX, MAKE, asked, bug, each, states, text};
use crate::world;

#[test]
fn a_dismissal_only_records_and_the_next_round_honours_it() {
    let world = world();
    let critical = finding("critical", "calc.txt", 30, "Drops the table");
    let task = world.task("t").executor([MAKE, "touch other"]);
    let task = task.supervisor([
        revise([critical.clone()]),
        accept().with("findings", [critical]),
    ]);
    world.run_task(&task);
    assert!(
        world
            .galley(&["task", "dismiss", "t", "F7", "--reason", "No"])
            .exits(1)
            .stderr
            .contains("F1")
    );
    world
        .galley(&[
            "task",
            "dismiss",
            "t",
            "F1",
            "--reason",
            "It is a scratch table",
        ])
        .exits(0);
    world.assert_stopped(&task, "needs_supervisor_review", "loop_budget_exhausted");

    world.galley(&["task", "requeue", "t"]).exits(0);
    world.drain();
    let shown = world.show("t");
    assert_eq!(
        (&shown["status"], states(&shown)),
        (&json!("accepted"), json!(["dismissed"]))
    );
    assert_eq!(shown["findings"][0]["history"][1]["by"], "Test");
    assert_eq!(
        task.supervisor.requests()[1]["dismissed_findings"][0]["reason"],
        "It is a scratch table"
    );
}

#[test]
fn an_approval_commits_the_reviewed_tree_and_says_who_overruled_what() {
    let world = world();
    let task = world
        .task("t")
        .executor([MAKE])
        .supervisor([revise([bug()])]);
    let worktree = world.run_task(&task)["worktree"].clone();
    world.write(format!("{}/afterwards", text(&worktree)), "never reviewed");
    world.galley(&["task", "approve", "t"]).exits(0);
    world.assert_accepted(&task, &["calc.txt"]);
    let shown = world.show("t");
    assert!(
        shown["approval"]["by"] == "Test"
            && shown["approval"]["overruled"]
                .to_string()
                .contains("F1 calc.txt:30")
    );
    assert_eq!(states(&shown), json!(["open"]));
}

#[test]
fn an_approval_does_not_lift_a_path_gate() {
    let world = world();
    let task = world
        .task("t")
        .executor([MAKE])
        .supervisor([revise([bug()])]);
    world.run_task(&task);
    world.profile("environment", &json!({"forbidden_paths": ["calc.txt"]}));
    assert!(
        world
            .galley(&["task", "approve", "t"])
            .exits(1)
            .stderr
            .contains("forbidden")
    );
    assert!(world.show("t")["commit"].is_null());
}

#[test]
fn a_report_is_reviewed_over_rounds_and_gets_no_commit() {
    let world = world();
    let report = |summary| answer(json!({"status": "completed", "summary": summary}));
    let task = world
        .task("t")
        .set("scope.permission", "read-only")
        .executor([report("A guess"), report("The facts")]);
    let task = task.supervisor([
        revise([finding("high", "README.md", 1, "Misread")]),
        accept().verify("fixed"),
    ]);
    let task = task.budget(2);
    let shown = world.run_task(&task);
    assert_eq!(
        json!([shown["status"], shown["report"], shown["commit"]]),
        json!(["accepted", "The facts", null])
    );
    assert_eq!(
        (asked(&task.supervisor, "/report"), states(&shown)),
        (json!(["A guess", "The facts"]), json!(["fixed"]))
    );
}

#[test]
fn a_revision_request_is_judged_like_a_criterion() {
    let world = world();
    let forgetful = accept().with("acceptance", [json!({"id": "AC1", "status": "satisfied"})]);
    let task = world
        .task("t")
        .executor([MAKE, FIX])
        .supervisor([accept(), forgetful, accept()]);
    let first = world.run_task(&task)["commit"].clone();
    world
        .galley(&[
            "task",
            "requeue",
            "t",
            "--revision-request",
            "Guard line 30",
        ])
        .exits(0);
    world.drain();
    let shown = world.show("t");
    assert_eq!(shown["status"], "accepted");
    assert_eq!(
        world.git(&["rev-parse", &format!("{}^", text(&shown["commit"]))]),
        first
    );
    assert_eq!(
        task.executor.requests()[1]["revision_requests"],
        json!(["Guard line 30"])
    );
    let again = &task.supervisor.requests()[2];
    assert_eq!(
        each(&again["acceptance_criteria"], "/id"),
        json!(["AC1", "R1"])
    );
    assert!(again["diff"]["mode"] == "full" && text(&again["fault"]).contains("R1"));
}

#[test]
fn with_the_checks_supervisor_a_revision_request_needs_a_change_that_passes() {
    let world = world();
    let task = world.task("t").executor([
        MAKE,
        "true",
        "rm calc.txt; touch x",
        &format!("rm x; {MAKE}; {FIX}"),
    ]);
    let task = task.set("supervisor", json!({"cli": "checks"})).budget(3);
    let task = task.push(
        "acceptance_criteria",
        json!({"text": "It is there", "check": "test -e calc.txt"}),
    );
    world.run_task(&task);
    world
        .galley(&[
            "task",
            "requeue",
            "t",
            "--revision-request",
            "Guard line 30",
        ])
        .exits(0);
    world.drain();
    let shown = world.show("t");
    assert_eq!(
        each(&shown["attempts"], "/accepted"),
        json!([true, false, false, true])
    );
    assert!(world.git(&["show", "agent/t:calc.txt"]).contains("guarded"));
    assert_eq!(
        each(&shown["criteria"], "/status"),
        json!(["satisfied", null]),
        "nobody has judged the request"
    );
}

#[test]
fn what_one_reviewer_found_is_shown_and_overruled_even_if_another_never_answered() {
    let world = world();
    let broken = world.agent([accept().exit(1)]);
    let task = world
        .task("t")
        .executor([MAKE])
        .supervisor([revise([bug()])])
        .reviewer("broken", &broken, &[]);
    assert!(text(&world.run_task(&task)["error"]["message"]).contains("Division by zero"));
    world.assert_stopped(&task, "needs_supervisor_review", "supervisor_failed");

    world.galley(&["task", "approve", "t"]).exits(0);
    let shown = world.show("t");
    let overruled = shown["approval"]["overruled"].to_string();
    assert!(
        overruled.contains("F1") && overruled.contains("broken has not seen"),
        "{overruled}"
    );
    assert_eq!(states(&shown), json!(["open"]));
}

#[test]
fn a_revision_request_may_start_with_a_dash() {
    let world = world();
    let task = world.task("t").executor(["echo more >> a"]);
    world.run_task(&task);
    world
        .galley(&[
            "task",
            "requeue",
            "t",
            "--revision-request",
            "--json must work too",
        ])
        .exits(0);
    world.drain().exits(0);
    assert_eq!(
        asked(&task.executor, "/revision_requests")[1],
        json!(["--json must work too"])
    );
}
