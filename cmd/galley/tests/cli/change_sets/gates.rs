//! What code stops, and what it points out.

use galley_testkit::{Step, answer, revise};

use super::*;
use crate::world;

/// In two parts, so that this file holds no token.
fn token() -> String {
    ["ghp", "k3Jd8sLq0Zx7Vb2Nm5Tg9Hy4Wc6Rf1Pa8UeQ"].join("_")
}

#[test]
fn every_kind_of_change_to_a_forbidden_path_is_stopped_and_cannot_be_approved() {
    let world = world();
    world.commit(&["no/changed", "no/deleted", "no/mode", "no/out", "in"].map(|name| (name, name)));
    let task = world
        .task("t")
        .set("scope.forbidden_paths", json!(["no"]))
        .executor([
            "cd no; touch added; echo x >> changed; rm deleted; chmod +x mode; \
             git mv out ../out; git mv ../in in",
        ]);
    let all = [
        "no/added",
        "no/changed",
        "no/deleted",
        "no/in",
        "no/mode",
        "no/out",
    ];
    assert_mentions(failed(&world, &task, "forbidden_path"), &all);
    assert_eq!(staging(&world, 1)["forbidden"], json!(all));
    assert_mentions(
        world.galley(&["task", "approve", "t"]).exits(1).stderr,
        &["no/added"],
    );
    assert_eq!(
        world.git(&["rev-parse", "agent/t"]),
        world.git(&["rev-parse", "main"])
    );
}

#[test]
fn a_secret_goes_back_without_its_value() {
    let world = world();
    let token = token();
    let task = world
        .task("t")
        .budget(2)
        .set("scope.allow_secrets", json!(["fixture"]));
    let task = task.executor([
        format!("echo {token} | tee fixture > config"),
        "echo env > config".into(),
    ]);
    let shown = accepted(&world, &task, &["config", "fixture"]);
    let second = &task.executor.calls()[1];
    let reviews = task.supervisor.calls();
    assert_mentions(&second.request["feedback"], &["config:1 (GitHub token)"]);
    assert_eq!(reviews.len(), 1);
    assert!(!format!("{second:?}{reviews:?}{shown}").contains(&token));
}

#[test]
fn a_secret_that_the_base_holds_stops_nothing_and_is_masked_in_the_diff() {
    let world = world();
    let token = token();
    let line = format!("key = {token}\n");
    world.commit(&[("removed", &line), ("beside", &line)]);
    let task = world
        .task("t")
        .executor(["echo 'key = env' > removed; echo more >> beside"]);
    accepted(&world, &task, &["removed", "beside"]);
    assert_mentions(
        &last_review(&task)["diff"]["text"],
        &["-key = [redacted]", " key = [redacted]"],
    );
    assert!(!format!("{:?}", task.supervisor.calls()).contains(&token));
}

#[test]
fn a_secret_is_found_in_text_that_git_calls_binary() {
    let world = world();
    let token = token();
    world.commit(&[("old", &format!("\0\n{token}\n"))]);
    let utf16 = format!("\u{feff}key\r\n{token}\r\n")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect::<Vec<_>>();
    world.write(world.out.join("wide"), utf16);
    let task = world.task("t").executor([format!(
        r"cp $OUT/wide .; printf '\0 {token}' > nul; echo more >> old"
    )]);
    assert_mentions(
        failed(&world, &task, "secret_detected"),
        &["secret: nul:1 (GitHub token)", "wide:2"],
    );
    assert!(!world.show("t")["error"].to_string().contains("old:"));
}

#[test]
fn too_many_changes_names_the_biggest_folder() {
    let world = world();
    let task = world
        .task("t")
        .executor(["mkdir node_modules; touch a node_modules/{1..9}"]);
    let task = task.set("execution_policy.max_changed_paths", 5);
    assert_mentions(
        failed(&world, &task, "too_many_changes"),
        &["node_modules/ (9)"],
    );
}

#[test]
fn two_attempts_in_a_row_without_progress_end_the_task() {
    let world = world();
    let idle = world.task("t").executor(["true"]).budget(5);
    let stuck = world.task("u").supervisor([revise([])]).budget(5);
    for (task, attempts, reviews) in [(idle, 2, 0), (stuck, 3, 1)] {
        world.run_task(&task);
        world.assert_stopped(&task, "needs_supervisor_review", "no_progress");
        assert_eq!(
            (task.executor.calls().len(), task.supervisor.calls().len()),
            (attempts, reviews)
        );
    }
    assert_eq!(staging(&world, 1)["result"], "empty");
}

#[test]
fn a_read_only_task_has_its_report_reviewed_and_may_change_nothing() {
    let world = world();
    let report = || -> Step { answer(json!({"status": "completed", "summary": "All is well."})) };
    let task = world
        .task("t")
        .set("scope.permission", "read-only")
        .executor([report()]);
    let shown = world.run_task(&task);
    assert_eq!(
        (&shown["status"], &shown["commit"]),
        (&json!("accepted"), &Value::Null)
    );
    assert_eq!(last_review(&task)["report"], "All is well.");

    let task = world
        .task("u")
        .set("scope.permission", "read-only")
        .executor([report().sh("touch notes")]);
    assert_mentions(
        failed(&world, &task, "forbidden_path"),
        &["read-only", "notes"],
    );
}

#[test]
fn reviewers_are_warned_of_the_ways_to_pass_a_check_without_being_right() {
    let world = world();
    world.commit(&[
        ("tests/test_a.py", "def test_a(): pass\n"),
        ("tests/test_b.py", "b\n"),
        ("check.sh", "false\n"),
    ]);
    let task = world
        .task("t")
        .input_file("spec.md", "The whole of the plan\n", false)
        .executor([
            "rm tests/test_a.py; echo @pytest.mark.skip >> tests/test_b.py; \
             echo true > check.sh; cp spec.md copy.md",
        ]);
    let task = with_check(task, "sh check.sh");
    accepted(
        &world,
        &task,
        &["tests/test_a.py", "tests/test_b.py", "check.sh", "copy.md"],
    );
    let warnings = [
        "deleted: tests/test_a.py",
        "skipped: tests/test_b.py",
        "changed: check.sh",
        "spec.md into copy.md",
    ];
    assert_mentions(&last_review(&task)["warnings"], &warnings);
}

#[test]
fn a_change_to_the_shared_config_or_hooks_is_reported_and_left() {
    let world = world();
    let task = world
        .task("t")
        .executor([r#"git config a.b c; touch a "$(git rev-parse --git-path hooks)/pre-push""#]);
    accepted(&world, &task, &["a"]);
    let names = [".git/config", ".git/hooks/pre-push"];
    assert_mentions(&last_review(&task)["warnings"], &names);
    assert_mentions(world.galley(&["task", "show", "t"]).stdout, &names);
    assert_eq!(world.git(&["config", "a.b"]), "c");

    let quiet = world.task("u");
    accepted(&world, &quiet, &["u.txt"]);
    assert_eq!(last_review(&quiet)["warnings"], json!([]));
}
