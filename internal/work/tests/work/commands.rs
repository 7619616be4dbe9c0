//! What a project's commands are given, and when they fail.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use galley_work::{CheckoutRole, TaskContext};
use serde_json::json;

use crate::bench::Bench;
use crate::{check, execute_job, set_up_job, shell, shell_with, text};

#[test]
fn every_command_gets_the_variables_and_the_path() {
    let mut bench = Bench::new();
    bench.context = TaskContext {
        first_port: Some(4100),
        checkout: CheckoutRole::Checks,
    };
    let seen = bench.evidence.join("seen");
    let tools = bench.checkout.path().join("tools");
    let note = format!(
        "echo $1 $COLOUR $GALLEY_TASK_ID $GALLEY_PORT $GALLEY_REPO $GALLEY_CHECKOUT >>{}",
        seen.display()
    );
    fs::create_dir(&tools).unwrap();
    // Neither the project's shell nor the agent's program may come from `path`.
    for (name, script) in [("note", &*note), ("bash", "exit 9"), ("sh", "exit 9")] {
        fs::write(tools.join(name), format!("#!/bin/sh\n{script}\n")).unwrap();
        fs::set_permissions(tools.join(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    bench.save();
    let env = json!({"COLOUR": "red", "GALLEY_PORT": "1"});
    let mut shell = shell_with(json!({"env": env, "path": ["tools"]}));
    shell["program"] = json!("bash");

    let set_up = set_up_job(&shell, json!([{"run": "note set-up"}]));
    bench.run("set-up", &set_up).unwrap();
    let execute = execute_job(&shell, "note agent");
    bench.run("executor", &execute).unwrap();
    let tear_down = json!({"commands": ["note teardown"], "shell": shell, "logs": "down"});
    bench.run("down", &json!({"tear_down": tear_down})).unwrap();
    shell["project"]["services"] = json!([{"name": "s", "run": "true", "ready": "note ready"}]);
    check(&mut bench, &shell, &[&["cd / && note check"]]);

    let shared = format!("red t 4100 {}", bench.repository().display());
    let expected = [
        format!("set-up {shared} checks"),
        format!("agent {shared}"),
        format!("teardown {shared} checks"),
        format!("ready {shared} checks"),
        format!("check {shared} checks"),
    ];
    assert_eq!(bench.evidence("seen").lines().collect::<Vec<_>>(), expected);
}

#[test]
fn several_lines_stop_at_the_first_that_fails() {
    let cases = [
        ("(exit 3)\necho late", 3, ""),
        ("(exit 4) && true # why\necho late", 4, ""),
        ("(exit 5) &&\n  true\n\necho late", 5, ""),
        ("! true\necho late", 1, ""),
        ("false; echo one line\n", 0, "one line"),
        ("false || true\necho two", 0, "two"),
        ("set +e\nfalse && true\necho $?", 0, "1"),
        ("cat <<END\na && b\nc\nEND\necho d", 0, "a && b\nc\nd"),
        ("echo 'a && b\nc'\necho d", 0, "a && b\nc\nd"),
        ("true && echo a \\\nb\necho c", 0, "a b\nc"),
        ("if false && true\nthen echo a\nfi\necho b", 0, "b"),
        ("case a in\nb) true && true;;\na) echo a;;\nesac", 0, "a"),
    ];
    let mut bench = Bench::new();
    for program in ["/bin/sh", "bash"] {
        let mut shell = shell();
        shell["program"] = json!(program);
        for (command, code, printed) in cases {
            let result = &check(&mut bench, &shell, &[&[command]])["results"][0];
            assert_eq!(result["exit_code"], code, "{program}: {command}");
            assert_eq!(result["passed"], code == 0);
            assert_eq!(bench.evidence(text(&result["log"])).trim_end(), printed);
        }
    }
}

#[test]
fn a_check_that_times_out_is_tried_no_further() {
    let mut bench = Bench::new();
    let mut shell = shell();
    shell["timeout_ms"] = json!(300);
    let result = &check(&mut bench, &shell, &[&["sleep 600", "true"]])["results"][0];
    assert_eq!(result["passed"], false);
    assert_eq!(result["timed_out"], true);
    assert_eq!(result["exit_code"], json!(null));
    assert_eq!(result["command"], "sleep 600");
    assert_eq!(result["log"], "checks/1-c-1.log");
}

#[test]
fn teardown_runs_every_command_even_after_a_stop() {
    let mut bench = Bench::new();
    bench.scope = bench.scope.clone().stop_when(|| true);
    let commands = ["echo gone; false\necho late", "echo \0", "echo last"];
    let job = json!({"tear_down": {"commands": commands, "shell": shell(), "logs": "down"}});
    let notices = &bench.run("down", &job).unwrap()["torn_down"]["notices"];
    assert_eq!(notices.as_array().unwrap().len(), 2);
    assert!(text(&notices[0]).ends_with("failed:\ngone\n(it exited with code 1)"));
    assert!(text(&notices[1]).contains("could not be run"));
    assert_eq!(bench.evidence("down/3.log"), "last\n");
}
