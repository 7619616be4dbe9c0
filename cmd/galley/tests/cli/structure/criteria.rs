//! The id of a criterion names that criterion and nothing else.

use galley_testkit::accept;
use serde_json::json;

use super::requeue;
use crate::rounds::{each, text};
use crate::world;

#[test]
fn a_criterion_called_r1_is_not_the_first_revision_request() {
    assert_apart_from_a_request("R1");
}

#[test]
fn a_criterion_called_r1_in_lower_case_is_not_the_first_revision_request() {
    assert_apart_from_a_request("r1");
}

fn assert_apart_from_a_request(id: &str) {
    let world = world();
    let one_ruling = accept().with("acceptance", [json!({"id": id, "status": "satisfied"})]);
    let task = world
        .task("t")
        .push("acceptance_criteria", json!({"id": id, "text": "It adds"}))
        .executor(["echo more >> a"])
        .supervisor([accept(), one_ruling, accept()]);
    world.run_task(&task);
    let shown = requeue(&world, &["--revision-request", "Write the docs"]);

    let requests = task.supervisor.requests();
    let criteria = &requests[1]["acceptance_criteria"];
    assert_eq!(criteria.as_array().unwrap().len(), 2, "{criteria}");
    assert_eq!(criteria[0]["id"], id);
    let request_id = text(&criteria[1]["id"]);
    assert!(!request_id.eq_ignore_ascii_case(id), "{criteria}");
    assert_eq!(requests.len(), 3, "one ruling is not a whole answer");
    assert_eq!(shown["status"], "accepted");
    assert_eq!(each(&shown["criteria"], "/id"), json!([id, request_id]));
}

#[test]
fn a_criterion_with_the_id_of_an_optional_check_leaves_it_optional() {
    let world = world();
    let optional = json!({"id": "lint", "preferred_commands": ["false"], "required": false});
    world.profile("quality", &json!({"required_checks": [optional]}));
    let criterion = json!({"id": "lint", "text": "It is there", "check": "test -e t.txt"});
    let task = world.task("t").push("acceptance_criteria", criterion);

    let shown = world.run_task(&task);
    world.assert_accepted(&task, &["t.txt"]);
    let checks = &shown["attempts"][0]["checks"];
    assert_eq!(each(checks, "/passed"), json!([false, true]));
}

#[test]
fn a_criterion_with_the_id_of_an_optional_check_still_needs_its_own() {
    let world = world();
    let optional = json!({"id": "lint", "preferred_commands": ["true"], "required": false});
    world.profile("quality", &json!({"required_checks": [optional]}));
    let criterion = json!({"id": "lint", "text": "It is there", "check": "test -e missing"});
    let task = world.task("t").push("acceptance_criteria", criterion);

    world.run_task(&task);
    world.assert_stopped(&task, "needs_supervisor_review", "loop_budget_exhausted");
    assert!(task.supervisor.calls().is_empty());
}
