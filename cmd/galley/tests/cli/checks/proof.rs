//! Trying the checks without the change.

use super::*;
use crate::rounds::asked;

const TEST: &str = "sh tests/test_app.sh";

/// An executor's script that changes `app`, and adds a test with this line.
fn change_with_test(line: &str) -> String {
    format!("echo two > app; mkdir -p tests; echo '{line}' > tests/test_app.sh")
}

#[test]
fn the_user_and_the_reviewer_learn_whether_a_check_needs_the_change() {
    for (line, result) in [
        ("grep -q two app", "fails_without_change"),
        ("test -s app", "passes_without_change"),
        ("grep -q two app || no-such-program", "inconclusive"),
    ] {
        let world = world();
        world.commit(&[("app", "one\n")]);
        let task = with_criterion(world.task("t").executor([change_with_test(line)]), TEST);
        let shown = world.run_task(&task);
        world.assert_accepted(&task, &["app", "tests/test_app.sh"]);
        assert_eq!(shown["proof"][0]["check"], "AC1");
        assert_eq!(shown["proof"][0]["result"], result);
        assert_eq!(asked(&task.supervisor, "/proof"), json!([shown["proof"]]));
    }
}

#[test]
fn prove_true_sends_an_empty_test_back_and_prove_false_skips_the_try() {
    let world = world();
    world.commit(&[("app", "one\n")]);
    let criteria = json!([
        {"text": "It works", "check": TEST, "prove": true},
        {"text": "It lints", "check": "true", "prove": false},
    ]);
    let attempts = ["test -s app", "grep -q two app"].map(change_with_test);
    let task = world
        .task("t")
        .budget(2)
        .executor(attempts)
        .set("acceptance_criteria", criteria);
    let shown = world.run_task(&task);
    world.assert_accepted(&task, &["app", "tests/test_app.sh"]);
    assert!(task.executor.calls()[1].prompt.contains("proves nothing"));
    assert_eq!(task.supervisor.calls().len(), 1);
    assert_eq!(
        shown["proof"],
        json!([{"check": "AC1", "result": "fails_without_change"}])
    );
}

#[test]
fn with_no_criterions_check_the_required_ones_are_tried_if_tests_changed() {
    let world = world_with_check(TEST);
    world.commit(&[("app", "one\n"), ("tests/test_app.sh", "true\n")]);
    assert_eq!(world.run_task(&world.task("plain"))["proof"], json!([]));
    let task = world
        .task("t")
        .executor([change_with_test("grep -q two app")]);
    assert_eq!(
        world.run_task(&task)["proof"],
        json!([{"check": "tests", "result": "fails_without_change"}])
    );
}

#[test]
fn what_was_built_from_the_change_does_not_make_the_base_pass() {
    for set_up in ["true", "mkdir dist"] {
        let world = world_with_check("mkdir -p dist && cp *.src dist");
        world.commit(&[(".gitignore", "dist/\n"), ("old.src", "old\n")]);
        world.set_up_with(set_up);
        let task = world.task("t").executor(["echo new > new.src"]);
        let shown = world.run_task(&with_criterion(task, "test -e dist/new.src"));
        assert_eq!(
            shown["proof"][0]["result"], "fails_without_change",
            "{set_up}: {shown:#}"
        );
    }
}

#[test]
fn a_check_that_runs_a_new_script_of_the_change_proves_nothing() {
    let world = world();
    let task = world.task("t").executor(["echo 'print(1)' > verify.py"]);
    let shown = world.run_task(&with_criterion(task, "python3 verify.py"));
    assert_eq!(shown["proof"][0]["result"], "inconclusive", "{shown:#}");
}
