//! Set-up discovery and test skeletons. The executor's program plays both roles, and is called for
//! them first.

use galley_testkit::{Task, World, answer, sh};
use serde_json::json;

use super::{profile_file, read};

const PROFILE: &str = "# mine\nsetup:\n  discover: true\n  commands: [test -e ready]\n\n\
                       # too\nforbidden_paths: [key]\n";

fn discovering(profile: &str) -> World {
    let world = crate::world();
    world.write(profile_file(&world, "environment"), profile);
    world
}

#[test]
fn a_plan_is_proven_then_saved_and_serves_the_next_task() {
    let world = discovering(PROFILE);
    let work = || sh("cp ready $GALLEY_TASK_ID");
    let first = world.task("first").executor([
        answer(json!({"commands": ["echo '#1: ok' > ready"]})),
        work(),
    ]);
    world.run_task(&first);
    world.assert_accepted(&first, &["first"]);
    assert!(
        first.executor.requests()[0]["failed"]
            .as_str()
            .unwrap()
            .contains("test -e ready")
    );
    let saved = read(profile_file(&world, "environment"));
    assert!(
        saved.starts_with("# mine\nsetup:")
            && saved.ends_with("\n\n# too\nforbidden_paths: [key]\n"),
        "{saved}"
    );

    let second = world.task("second").executor([work()]);
    world.run_task(&second);
    world.assert_accepted(&second, &["second"]);
    assert_eq!(second.executor.calls().len(), 1);
}

#[test]
fn a_plan_that_fails_or_is_missing_is_not_saved() {
    let world = discovering(PROFILE);
    let plans = [
        answer(json!({"commands": [{"run": "false"}]})),
        answer(json!({"commands": []})),
        sh("true"),
    ];
    for (number, plan) in plans.into_iter().enumerate() {
        let task = world.task(&format!("t{number}")).executor([plan]);
        world.run_task(&task);
        world.assert_stopped(&task, "failed", "setup_failed");
    }
    let mended = world.task("mended").executor(["touch ready", "touch a"]);
    world.run_task(&mended);
    world.assert_accepted(&mended, &["a"]);
    assert_eq!(read(profile_file(&world, "environment")), PROFILE);
}

#[test]
fn finding_that_nothing_is_needed_is_paid_for_once() {
    let world = discovering("setup: {discover: true}");
    world.run_task(
        &world
            .task("first")
            .executor([answer(json!({"commands": []})), sh("touch a")]),
    );
    let second = world.task("second");
    world.run_task(&second);
    assert_eq!(second.executor.calls().len(), 1);
}

#[test]
fn a_plan_found_from_a_linked_worktree_does_not_hide_the_main_profile() {
    let world = discovering(PROFILE);
    world.git(&["worktree", "add", "-q", "../linked"]);
    let task = world
        .task("t")
        .executor([answer(json!({"commands": "touch ready"})), sh("touch a")]);
    world.run_task(&task.set("scope.cwd", json!(world.dir.join("linked"))));
    assert!(read(profile_file(&world, "environment")).contains("touch ready"));
}

fn with_skeletons<'a>(world: &'a World, id: &str) -> Task<'a> {
    let task = world
        .task(id)
        .set("acceptance_criteria", json!(["One", "Two"]));
    task.set(
        "preflight.acceptance_skeleton",
        json!({"enabled": true, "allowed_paths": ["tests"]}),
    )
}

#[test]
fn skeletons_are_part_of_the_change_however_the_agent_reports_them() {
    let world = crate::world();
    let write = "mkdir tests; echo AC1 > tests/a; touch tests/test_ac2";
    let claims = json!([
        {"criterion": "ac1", "path": "./tests/a"},
        {"criterion": "AC2", "path": "tests/test_ac2"},
    ]);
    let reports = [
        answer(json!({"skeletons": claims})).sh(write),
        answer(json!({"outputs": 2})).sh(write),
        sh(write),
    ];
    for (number, report) in reports.into_iter().enumerate() {
        let task =
            with_skeletons(&world, &format!("t{number}")).executor([report, sh("touch code")]);
        world.run_task(&task);
        world.assert_accepted(&task, &["code", "tests/a", "tests/test_ac2"]);
        let expected = json!([
            {"criterion": "AC1", "path": "tests/a"},
            {"criterion": "AC2", "path": "tests/test_ac2"},
        ]);
        assert_eq!(task.supervisor.requests()[0]["skeletons"], expected);
    }
}

#[test]
fn skeletons_alone_are_no_progress() {
    let world = crate::world();
    let task = with_skeletons(&world, "t").executor(["mkdir tests; touch tests/all", "true"]);
    world.run_task(&task);
    world.assert_stopped(&task, "needs_supervisor_review", "no_progress");
    assert!(task.supervisor.calls().is_empty());
}

#[test]
fn a_missing_or_stray_skeleton_stops_the_task_before_the_executor() {
    let world = crate::world();
    let cases = [
        ("mkdir tests; echo AC1 AC20 > tests/a", "for AC2"),
        ("touch code", "changed code"),
        ("exit 3", "3"),
    ];
    for (number, (script, cause)) in cases.into_iter().enumerate() {
        let task = with_skeletons(&world, &format!("t{number}")).executor([script]);
        let shown = world.run_task(&task);
        world.assert_stopped(&task, "failed", "setup_failed");
        assert!(
            shown["error"]["message"].as_str().unwrap().contains(cause),
            "{}",
            shown["error"]
        );
        assert_eq!(task.executor.calls().len(), 1);
    }
    let optional =
        with_skeletons(&world, "optional").set("preflight.acceptance_skeleton.required", false);
    let optional = optional.executor(["exit 3", "touch code"]);
    world.run_task(&optional);
    world.assert_accepted(&optional, &["code"]);
}
