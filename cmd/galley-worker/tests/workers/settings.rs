//! Settings and flags that are wrong. No address here is ever contacted, but the test's own server.

use std::path::Path;

use galley_testkit::{Running, World};
use serde_json::{Value, json};

const WORKER: &str = env!("CARGO_BIN_EXE_galley-worker");

fn world() -> World {
    World::new(Path::new(WORKER).with_file_name("galley"))
}

#[test]
fn faulty_settings_are_refused_with_a_remedy() {
    let world = world();
    let validate = |workers: Value| {
        world.write("daemon.yaml", format!("workers: {workers}\n"));
        world.galley(&["profile", "validate", "--kind", "daemon", "daemon.yaml"])
    };
    let plain = "http://temporal.invalid:7243";
    for (workers, words) in [
        (json!({"temporal": {"address": plain}}), "allow_plain_http"),
        (json!({"temporal": {"queue": "q"}}), "address"),
        (
            json!({"temporal": {"address": "localhost:1", "queue": "a/b"}}),
            "queue's name",
        ),
        (
            json!({"temporal": {"address": "localhost:1", "cert_file": "/c"}}),
            "key_file",
        ),
        (
            json!({"temporal": {"address": "localhost:1", "ca_file": "ca.pem"}}),
            "full path",
        ),
        (json!({"remote": "origin"}), "git URL"),
        (
            json!({"remote": "https://me:word@git.invalid/a"}),
            "credential helper",
        ),
        (json!({"lost_after": "1s"}), "5s or more"),
    ] {
        let refused = validate(workers).exits(1).to_string();
        assert!(refused.contains(words), "{refused}");
    }
    validate(json!({"temporal": {"address": plain, "allow_plain_http": true}})).exits(0);

    let task = world.task("t").set("run_on", "workers");
    let refused = world.galley(&["task", "validate", &world.task_file(&task)]);
    assert!(
        refused
            .exits(1)
            .to_string()
            .contains("no `workers.remote` is set")
    );

    world.commit(&[(
        ".galley/environment.yaml",
        "workers: {remote: /srv/jobs.git}\n",
    )]);
    let refused = world.galley(&["task", "validate", &world.task_file(&world.task("t"))]);
    assert!(
        refused
            .exits(1)
            .to_string()
            .contains("where your code is sent")
    );
}

#[test]
fn with_no_setting_nothing_is_said_or_stored_of_workers() {
    let world = world();
    let shown = world.run_task(&world.task("t"));
    assert_eq!(shown["status"], "accepted");
    let journal = std::fs::read_to_string(world.root.join("runs/t/events.jsonl")).unwrap();
    let status = world.galley(&["daemon", "status", "-o", "json"]).stdout;
    for text in [shown.to_string(), journal, status] {
        assert!(
            !text.contains("\"workers\"") && !text.contains("run_on"),
            "{text}"
        );
    }
}

#[test]
fn a_profile_names_the_remote_and_daemon_yaml_the_server() {
    let fleet = fleet!();
    let _worker = fleet.worker("one");
    let address = format!("localhost:{}", fleet.temporal.http.number);
    fleet.daemon_config(&json!({"workers": {"temporal": {"address": address}}}));
    assert!(fleet.run_task(&fleet.task("here"))["workers"].is_null());
    fleet.profile("environment", &json!({"workers": {"remote": fleet.remote}}));
    assert_eq!(
        fleet.run_task(&fleet.task("there"))["workers"]["last_worker"],
        "one"
    );
    let status = fleet.galley(&["daemon", "status", "-o", "json"]).json();
    assert_eq!(status["workers"][0]["workers"][0]["name"], "one");
}

#[test]
fn a_worker_that_cannot_start_says_why() {
    let fleet = fleet!();
    let _first = fleet.worker("one");
    let address = format!("127.0.0.1:{}", fleet.temporal.grpc.number);
    let remote = fleet.remote.to_str().unwrap();
    let missing = fleet.dir.join("missing.git");
    let cases: [(&str, [&str; 4], &str); 5] = [
        (
            "one",
            [&address, remote, "--slots", "2"],
            "another worker is running",
        ),
        (
            "two",
            [&address, remote, "--namespace", "none"],
            "has no namespace none",
        ),
        (
            "two",
            [&address, "origin", "--slots", "1"],
            "neither a git URL",
        ),
        (
            "two",
            [&address, missing.to_str().unwrap(), "--slots", "1"],
            "could not be cloned",
        ),
        (
            "two",
            ["ftp://127.0.0.1", remote, "--slots", "1"],
            "not HOST:PORT",
        ),
    ];
    for (name, [address, remote, flag, value], words) in cases {
        let mut command = fleet.bare_worker(name);
        command.args(["--address", address, "--remote", remote, flag, value]);
        let refused = Running::start(command).wait().exits(1);
        assert!(refused.stderr.contains(words), "{refused}");
    }
}
