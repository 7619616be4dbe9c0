//! The log, its rotation, and how an error is shown.

use std::fs::{self, File};

use galley_testkit::{Outcome, Running, World, wait_until};
use serde_json::{Value, json};

use crate::world;

const MAX_LOG_BYTES: u64 = 10 << 20;

fn with_level(world: &World, level: &str, args: &[&str]) -> Outcome {
    let mut command = world.galley_command(args);
    command.env("GALLEY_LOG", level);
    Running::start(command).wait().exits(0)
}

/// Stops the background daemon even if the test fails.
struct StopDaemon<'a>(&'a World);

impl Drop for StopDaemon<'_> {
    fn drop(&mut self) {
        self.0.galley(&["daemon", "stop", "--force"]);
    }
}

#[test]
fn the_log_is_silent_until_it_is_asked_for() {
    let world = world();
    let list = ["task", "list", "-o", "json"];
    assert_eq!(world.galley(&list).exits(0).stderr, "");
    assert_eq!(with_level(&world, "warn", &list).stderr, "");
    let logged = with_level(&world, "debug", &list);
    assert!(logged.stderr.contains("DEBUG"), "{}", logged.stderr);
    assert_eq!(logged.json(), json!([]));
    let flagged = with_level(&world, "off", &["task", "list", "-v"]);
    assert!(flagged.stderr.contains("DEBUG"), "{}", flagged.stderr);
    let warning = with_level(&world, "loud", &list).stderr;
    assert!(warning.contains("GALLEY_LOG is `loud`"), "{warning}");
}

#[test]
fn the_log_holds_no_key_and_no_control_character() {
    let world = world();
    let key = "plain-words-as-a-key";
    let token = format!("ghp_{}", "a1B2c3D4e5F6".repeat(3));
    world.daemon_config(&json!({"glm_api_key": key}));
    // The search for a task of this name fails, and the name is logged with the reason.
    let name = format!("{key},{token},\u{1b}[31m.yaml");
    let stderr = world.galley(&["run", "-v", &name]).exits(1).stderr;
    let line = stderr.lines().find(|line| line.contains("as a task's id"));
    let line = line.expect(&stderr);
    assert!(line.contains("no task is called"), "{line}");
    for hidden in [key, &token, "\u{1b}"] {
        assert!(!line.contains(hidden), "{line}");
    }
}

#[test]
fn a_hook_keeps_its_stdout_and_exit_code_at_any_level() {
    let world = world();
    for level in ["trace", "loud"] {
        assert_eq!(with_level(&world, level, &["hook"]).stdout, "");
    }
    assert_eq!(world.galley(&["hook", "-v", "-v"]).exits(0).stdout, "");
}

#[test]
fn a_running_daemon_rotates_its_log_and_keeps_one_older_file() {
    let world = world();
    let log = world.root.join("daemon.log");
    let older = world.root.join("daemon.log.1");
    let _stop = StopDaemon(&world);
    world.galley(&["daemon", "start", "-v"]).exits(0);
    assert!(fs::read_to_string(&log).unwrap().contains("DEBUG"));

    for (id, excess) in [("first", 1), ("second", 100_000)] {
        let length = MAX_LOG_BYTES + excess;
        let file = File::options().append(true).open(&log).unwrap();
        file.set_len(length).unwrap();
        world.drop_task(&world.task(id));
        world.wait_for_status(id, "accepted");
        wait_until("the new log names the task", || {
            let text = fs::read_to_string(&log).unwrap_or_default();
            text.len() < 1 << 20 && text.contains(id)
        });
        let kept = older.metadata().unwrap().len();
        assert!((length..length + 50_000).contains(&kept), "{kept}");
    }
    assert!(!world.root.join("daemon.log.2").exists());
}

#[test]
fn an_error_has_a_kind_and_hints() {
    let world = world();
    let error_of = |args: &[&str]| {
        let refused = world.galley(&[&["-o", "json"], args].concat()).exits(1);
        serde_json::from_str::<Value>(&refused.stderr).unwrap()["error"].take()
    };
    let missing = error_of(&["task", "show", "nope"]);
    assert_eq!(missing["kind"], "not_found");
    assert!(
        missing["hints"][0]
            .as_str()
            .unwrap()
            .contains("galley task list")
    );
    assert_eq!(error_of(&["run", " "])["kind"], "invalid");

    let new = ["task", "new", "A goal", "--id", "a"];
    world.galley(&new).exits(0);
    let expected = json!({
        "message": "there is already a task called a",
        "kind": "conflict",
        "hints": ["Choose another --id"],
    });
    assert_eq!(error_of(&new), expected);
    assert_eq!(
        world.galley(&new).exits(1).stderr,
        "error: there is already a task called a\nhint: Choose another --id\n"
    );
}
