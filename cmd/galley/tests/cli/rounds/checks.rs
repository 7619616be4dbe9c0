//! Telling the executor's faults from a check's own.

use galley_testkit::{World, decline, revise};
use serde_json::json;

use super::{MAKE, asked, bug, text};
use crate::world;

fn world_with_check(command: &str) -> World {
    world_with_checks(&[("tests", command)])
}

fn world_with_checks(checks: &[(&str, &str)]) -> World {
    let world = world();
    let checks: Vec<_> = checks
        .iter()
        .map(|(id, command)| json!({"id": id, "preferred_commands": [command]}))
        .collect();
    world.profile("quality", &json!({"required_checks": checks}));
    world
}

#[test]
fn a_flaky_check_costs_no_attempt_and_the_reviewer_is_told() {
    let world = world_with_check(r#"test -e "$OUT/again" || { touch "$OUT/again"; false; }"#);
    let task = world.task("t");
    world.run_task(&task);
    world.assert_accepted(&task, &["t.txt"]);
    assert_eq!(asked(&task.supervisor, "/checks/0/flaky"), json!([true]));
}

#[test]
fn a_check_that_mends_the_files_does_not_pass_on_its_own_work() {
    let formatter = "grep -q tidy a || { echo tidy > a; false; }";
    for commands in [json!([formatter]), json!([formatter, "grep -q tidy a"])] {
        let world = world();
        world.profile(
            "quality",
            &json!({"required_checks": [{"id": "format", "preferred_commands": commands}]}),
        );
        let task = world.task("t").executor(["echo messy > a"]);
        world.run_task(&task);
        world.assert_stopped(&task, "needs_supervisor_review", "loop_budget_exhausted");
        assert!(task.supervisor.calls().is_empty());
    }
}

#[test]
fn a_check_that_mends_the_base_still_fails_on_it() {
    let world = world_with_check("grep -q tidy README.md || { echo tidy > README.md; false; }");
    let task = world.task("t").executor(["echo more >> a"]).budget(3);
    world.run_task(&task);
    world.assert_stopped(&task, "needs_supervisor_review", "check_fails_on_base");
}

#[test]
fn a_revision_request_that_only_checks_saw_is_said_to_be_unjudged() {
    let world = world_with_check("true");
    let task = world
        .task("t")
        .executor(["echo more >> a"])
        .set("supervisor", json!({"cli": "checks"}));
    assert_eq!(world.run_task(&task)["attempts"][0]["notices"], json!([]));
    world
        .galley(&["task", "requeue", "t", "--revision-request", "Say more"])
        .exits(0);
    world.drain().exits(0);
    assert!(text(&world.show("t")["attempts"][1]["notices"][0]).contains("Nobody has judged"));
}

#[test]
fn a_check_that_the_change_broke_goes_back_with_its_output_and_costs_no_review() {
    let world = world_with_check("! grep -r BROKEN a");
    let task = world
        .task("t")
        .executor(["echo BROKEN 1 > a", "echo BROKEN 2 > a", "echo whole > a"])
        .budget(3);
    world.run_task(&task);
    world.assert_accepted(&task, &["a"]);
    assert!(text(&task.executor.requests()[2]["feedback"][0]).contains("BROKEN 2"));
    assert_eq!(task.supervisor.calls().len(), 1);
}

#[test]
fn a_check_that_fails_on_the_base_stops_the_task_and_a_person_can_waive_it() {
    let world = world_with_check("test -e missing");
    let task = world.task("t").executor(["echo more >> a"]).budget(9);
    world.run_task(&task);
    world.assert_stopped(&task, "needs_supervisor_review", "check_fails_on_base");
    assert_eq!(
        [&task.executor, &task.supervisor].map(|agent| agent.calls().len()),
        [2, 0]
    );

    world.galley(&["task", "approve", "t"]).exits(0);
    let shown = world.show("t");
    assert_eq!(shown["status"], "accepted");
    assert!(text(&shown["approval"]["overruled"][0]).contains("The check tests failed"));
}

#[test]
fn a_criterions_check_is_expected_to_fail_on_the_base() {
    let world = world_with_check("test -e wanted");
    let task = world
        .task("t")
        .executor(["echo 1 > a", "echo 2 > a", "touch wanted"])
        .budget(3);
    let task = task.push(
        "acceptance_criteria",
        json!({"text": "It is there", "check": "test -e wanted"}),
    );
    world.run_task(&task);
    world.assert_accepted(&task, &["a", "wanted"]);
}

#[test]
fn a_check_does_not_pass_on_a_file_that_its_failed_try_wrote() {
    let world = world_with_check("test -e snapshot || { echo new > snapshot; false; }");
    let task = world
        .task("t")
        .executor(["echo 1 > a", "test ! -e snapshot; echo mine > snapshot"])
        .budget(2);
    world.run_task(&task);
    world.assert_accepted(&task, &["a", "snapshot"]);
}

#[test]
fn what_a_passing_check_built_is_there_for_the_next() {
    let world = world_with_checks(&[("build", "touch built"), ("test", "test -e built")]);
    let task = world.task("t");
    world.run_task(&task);
    world.assert_accepted(&task, &["t.txt"]);
}

#[test]
fn the_base_is_not_blamed_for_what_was_built_from_the_change() {
    let world = world_with_checks(&[
        ("build", "cp *.src dist"),
        ("test", "test -e dist/old.src && ! grep -r BROKEN dist"),
    ]);
    world.set_up_with("mkdir dist");
    world.commit(&[(".gitignore", "dist/\n"), ("old.src", "whole\n")]);
    let task = world.task("t").executor([
        "echo BROKEN 1 > a.src",
        "echo BROKEN 2 > a.src",
        "echo whole > a.src",
    ]);
    let task = task.budget(3);
    world.run_task(&task);
    world.assert_accepted(&task, &["a.src"]);
    assert_eq!(
        world
            .sh("ls ../root/worktrees; git worktree list | wc -l")
            .trim(),
        "1"
    );
}

#[test]
fn the_base_gets_the_checkout_hook_and_leaves_nothing_pointing_at_itself() {
    let world =
        world_with_check(r#"test -e hooked && test -d "$OUT/installed/" && ! grep BROKEN a"#);
    world.hook("post-checkout", "touch hooked");
    world.set_up_with(r#"ln -sfn "$PWD" "$OUT/installed""#);
    let task = world
        .task("t")
        .executor(["echo BROKEN 1 > a", "echo BROKEN 2 > a", "echo whole > a"])
        .budget(3);
    world.run_task(&task);
    world.assert_accepted(&task, &["a"]);
}

#[test]
fn a_failed_checks_files_are_set_aside_and_the_folder_that_set_up_made_stays() {
    let world = world_with_check(
        r#"echo log > reports/log && test -e "$OUT/again" || { touch "$OUT/again"; false; }"#,
    );
    world.set_up_with("mkdir reports");
    let task = world.task("t");
    world.run_task(&task);
    world.assert_accepted(&task, &["t.txt"]);
    assert_eq!(
        world.sh("cat ../root/runs/t/clean/rescued/failed-checks/reports/log"),
        "log"
    );
}

#[test]
fn a_dispute_is_no_progress_while_a_check_fails() {
    let world = world_with_check("test ! -e bad");
    let task = world.task("t").executor([
        MAKE.into(),
        decline("it is fine").sh("touch bad"),
        "true".into(),
    ]);
    let task = task.supervisor([revise([bug()])]).budget(9);
    world.run_task(&task);
    world.assert_stopped(&task, "needs_supervisor_review", "no_progress");
    assert_eq!(task.executor.calls().len(), 4);
}
