//! Settings that a team shares, and seeing where each one comes from.

use std::fs;

use galley_testkit::World;
use serde_json::{Value, json};

use crate::world;

/// Each value and source that `profile show` gives for `key`.
fn sources(world: &World, key: &str) -> Value {
    let shown = world
        .galley(&["profile", "show", "-o", "json"])
        .exits(0)
        .json();
    let settings = shown["settings"].as_array().unwrap().iter();
    settings
        .filter(|setting| setting["key"] == key)
        .map(|setting| json!([setting["value"], setting["source"]]))
        .collect()
}

#[test]
fn each_value_in_effect_is_shown_with_its_source() {
    let world = world();
    world.daemon_config(&json!({
        "executor": {"cli": "codex", "model": "daemons", "max_budget_usd": 2.5},
        "supervisor": {"cli": "grok", "model": "daemons"},
        "sandbox": {"mode": "full", "ports": [5432]},
    }));
    let shared = "executor: claude\nforbidden_paths: [.env]\npr: {draft: true}\n\
                  env: {A: team, B: team}\nrequired_checks: {shell_path: /bin/dash}\n";
    world.commit(&[
        (".galley/environment.yaml", shared),
        (".galley/quality.yaml", "pass_policy: {min_score: 70}"),
    ]);
    world.write(".galley/quality.yaml", "pass_policy: {min_score: 10}");
    let own = json!({
        "forbidden_paths": ["keys"],
        "pr": {"draft": false},
        "env": {"A": "mine", "DB_PASSWORD": "tr0ub4dor-and-3"},
        "required_checks": {"shell": "bash"},
        "sandbox": {"mode": "auto", "ports": [6379]},
    });
    world.profile("environment", &own);

    for (key, expected) in [
        ("executor.cli", json!([["claude", "repository"]])),
        ("executor.model", json!([])),
        ("executor.max_budget_usd", json!([[2.5, "daemon"]])),
        ("supervisor.model", json!([["daemons", "daemon"]])),
        (
            "forbidden_paths",
            json!([[["keys"], "root"], [[".env"], "repository"]]),
        ),
        ("pr.draft", json!([[false, "root"]])),
        ("pr.enabled", json!([[false, "default"]])),
        ("sandbox.mode", json!([["full", "daemon"]])),
        (
            "sandbox.ports",
            json!([[[6379], "root"], [[5432], "daemon"]]),
        ),
        ("env.A", json!([["mine", "root"]])),
        ("env.B", json!([["team", "repository"]])),
        ("required_checks.shell", json!([["bash", "root"]])),
        ("required_checks.shell_path", json!([])),
        ("pass_policy.min_score", json!([[70, "repository"]])),
    ] {
        assert_eq!(sources(&world, key), expected, "{key}");
    }
    let shown = world.galley(&["profile", "show"]).exits(0);
    let has_row = |row: &[&str]| {
        shown
            .stdout
            .lines()
            .any(|it| it.split_whitespace().eq(row.iter().copied()))
    };
    assert!(
        has_row(&["supervisor.cli", "daemon.yaml", "grok"]),
        "{shown}"
    );
    assert!(!shown.stdout.contains("tr0ub4dor"), "{shown}");
    assert!(shown.stderr.contains("is not committed"), "{shown}");
}

#[test]
fn the_daemons_executor_works_unless_a_profile_names_one() {
    let world = world();
    let writer = |name: &str| world.agent([format!("echo x > {name}").as_str()]).config();
    let plain = |id| world.task(id).set("executor", json!(null));
    world.daemon_config(&json!({"executor": writer("daemons")}));
    let first = plain("first");
    world.run_task(&first);
    world.assert_accepted(&first, &["daemons"]);

    world.profile("environment", &json!({"executor": writer("profiles")}));
    let second = plain("second");
    world.run_task(&second);
    world.assert_accepted(&second, &["profiles"]);

    world.daemon_config(&json!({"executor": "checks"}));
    world.galley(&["profile", "show"]).exits(1);
}

#[test]
fn sharing_copies_the_users_profiles_without_what_is_private() {
    let world = world();
    let token = format!("ghp_{}", "k7Qm2Xv9Lp4R".repeat(3));
    let own = json!({
        "path": ["~/bin", ".venv/bin"],
        "land": {"auto": true},
        "env": {"DEBUG": "1", "API_TOKEN": "f8Kq2Lm9Zx7Rt4Vb"},
        "setup": {"commands": ["make deps", format!("login {token}")]},
    });
    world.profile("environment", &own);
    let files = world.galley(&["profile", "resolve", "-o", "json"]).json();
    let quality = "# Our gate\nrequired_checks: [{id: mine, preferred_commands: [make mine]}]\n";
    world.write(files["quality_profile_file"].as_str().unwrap(), quality);

    let said = world.galley(&["init", "--yes", "--shared"]).exits(0);
    for key in ["`path[0]`", "`env.API_TOKEN`", "`setup.commands[1]`"] {
        assert!(said.stdout.contains(key), "{said}");
    }
    let copied = fs::read_to_string(world.repo.join(".galley/quality.yaml")).unwrap();
    assert_eq!(copied, quality);

    // This is what a colleague gets.
    world.commit(&[]);
    fs::remove_dir_all(world.root.join("profiles")).unwrap();
    for (key, expected) in [
        ("path", json!([[[".venv/bin"], "repository"]])),
        ("env.DEBUG", json!([["1", "repository"]])),
        ("env.API_TOKEN", json!([])),
        ("land.auto", json!([[false, "default"]])),
        ("setup.commands", json!([[["make deps"], "repository"]])),
    ] {
        assert_eq!(sources(&world, key), expected, "{key}");
    }
}
