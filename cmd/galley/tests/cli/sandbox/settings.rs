//! Turning the sandbox on, waiting for one, and trying it by hand.

use galley_testkit::{World, accept, rate_limited, sh};
use serde_json::{Value, json};

use super::{BACK_END, configure, confined, is_full, kind, world};

under_both!(
    a_task_waits_until_a_sandbox_can_start,
    init_turns_it_on_and_doctor_names_it,
    a_command_can_be_tried_inside,
);

fn diagnosis(world: &World) -> Value {
    let report = world.galley(&["doctor", "-o", "json"]).json();
    let mut checks = report["checks"].as_array().unwrap().iter();
    checks
        .find(|check| check["name"] == "sandbox")
        .unwrap()
        .clone()
}

#[track_caller]
fn assert_waits(shown: &Value, remedy: &str) {
    let waiting = shown["waiting"].as_str().unwrap_or_default();
    assert!(
        shown["status"] == "queued" && waiting.contains(remedy),
        "{shown:#}"
    );
}

fn a_task_waits_until_a_sandbox_can_start(mut world: World) {
    let back_end = world.env[BACK_END].clone();
    world.set_env(BACK_END, "none");
    let task = world.task("t");
    let executor = task.executor.clone();
    assert_waits(&world.run_task(&task), "bubblewrap");
    world.drain();
    assert!(executor.calls().is_empty());
    assert_eq!(diagnosis(&world)["status"], "fault");
    world.galley(&["sandbox", "--", "touch", "made"]).exits(1);
    assert!(!world.repo.join("made").exists());

    world.set_env(BACK_END, back_end);
    world.drain();
    let shown = world.show("t");
    assert_eq!(
        [&shown["status"], &shown["sandbox"]],
        ["accepted", kind(&world)]
    );
    assert_eq!(executor.calls().len(), 1);
}

#[test]
fn full_refuses_a_partial_sandbox_whatever_the_repository_says() {
    let Some(world) = confined("landlock") else {
        return;
    };
    world.commit(&[(".galley/environment.yaml", "sandbox: {mode: auto}\n")]);
    configure(&world, "full", json!({}));
    assert_waits(&world.run_task(&world.task("t")), "mode: auto");
    configure(&world, "auto", json!({}));
    world.drain();
    assert_eq!(world.show("t")["status"], "accepted");
}

#[test]
fn a_task_that_loses_its_sandbox_midway_waits_and_reads_its_settings_again() {
    let Some(mut world) = confined("bubblewrap") else {
        return;
    };
    let task = world
        .task("t")
        .executor([sh("echo a > a")])
        .supervisor([rate_limited(3600), accept()]);
    let supervisor = task.supervisor.clone();
    world.run_task(&task);
    world.set_env(BACK_END, "none");
    world.galley(&["daemon", "resume"]).exits(0);
    world.drain();
    assert_waits(&world.show("t"), "mode: off");
    assert_eq!(supervisor.calls().len(), 1);

    configure(&world, "off", json!({}));
    world.drain();
    let shown = world.show("t");
    assert_eq!([&shown["status"], &shown["sandbox"]], ["accepted", "off"]);
}

#[test]
fn with_no_setting_it_is_off_and_says_so() {
    let world = world();
    let task = world.task("t");
    let ran = world.galley(&["run", &world.task_file(&task)]).exits(0);
    assert_eq!(
        ran.stderr.matches("sandbox: {mode: auto}").count(),
        1,
        "{ran}"
    );
    assert_eq!(world.show("t")["sandbox"], "off");
    assert!(!task.executor.calls()[0].prompt.contains("Your sandbox"));
    let diagnosis = diagnosis(&world);
    assert!(
        diagnosis["status"] == "warning"
            && diagnosis["remedy"].as_str().unwrap().contains("mode: auto")
    );
}

#[test]
fn a_repositorys_profile_can_only_turn_it_on_and_open_hosts_and_ports() {
    let world = world();
    let file = world.task_file(&world.task("t"));
    let validate = |sandbox: &str| {
        world.commit(&[(".galley/environment.yaml", &format!("sandbox: {sandbox}\n"))]);
        world
            .galley(&["task", "validate", &file, "-o", "json"])
            .json()
    };
    assert_eq!(
        validate("{mode: full, hosts: [example.com], ports: [5432]}")["valid"],
        true
    );
    let refused = validate("{mode: off, read: [~/.ssh], write: [/tmp], env: [GH_TOKEN]}");
    let keys = crate::rounds::each(&refused["errors"], "/path");
    assert_eq!(
        keys,
        json!([
            "sandbox.mode",
            "sandbox.read",
            "sandbox.write",
            "sandbox.env"
        ])
    );
}

#[test]
fn faulty_settings_are_named() {
    let world = world();
    let text = "sandbox:\n  hosts: [https://example.com/]\n  read: [relative]\n  \
                write: [/run/docker.sock]\n  env: [A=b]\n";
    for name in ["environment.yaml", "daemon.yaml"] {
        world.write(name, text);
        let report = world
            .galley(&["profile", "validate", name, "-o", "json"])
            .exits(1)
            .json();
        let keys = |list: &str| crate::rounds::each(&report[list], "/path");
        assert_eq!(
            keys("errors"),
            json!(["sandbox.hosts[0]", "sandbox.read[0]", "sandbox.env[0]"])
        );
        assert_eq!(keys("warnings"), json!(["sandbox.write[0]"]));
    }
}

fn init_turns_it_on_and_doctor_names_it(mut world: World) {
    world.daemon_config(&json!({}));
    world.galley(&["init", "--yes"]).exits(0);
    let found = diagnosis(&world);
    assert!(
        found["detail"].as_str().unwrap().starts_with(kind(&world)),
        "{found}"
    );
    assert_eq!(found["status"] == "ok", is_full(&world));

    world.set_env(BACK_END, "none");
    let again = world.galley(&["init", "--yes", "--force"]).exits(0);
    assert!(
        format!("{again}").contains("no sandbox can start"),
        "{again}"
    );
    assert!(
        diagnosis(&world)["detail"]
            .as_str()
            .unwrap()
            .starts_with("off")
    );
}

fn a_command_can_be_tried_inside(world: World) {
    world.profile("environment", &json!({"env": {"WORD": "set"}}));
    let secret = world.write(world.home.join("secret"), "private-words\n");
    let script = format!("cat README.md {}; echo $WORD; exit 3", secret.display());
    let tried = world
        .galley(&["sandbox", "--", "sh", "-c", &script])
        .exits(3);
    assert_eq!(tried.stdout, "hello\nset\n");
    let missing = world
        .galley(&["sandbox", "--", "no-such-program"])
        .exits(127);
    assert!(missing.stderr.contains("no-such-program"));
}
