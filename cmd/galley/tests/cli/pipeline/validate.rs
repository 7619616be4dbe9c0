//! Checking files without running anything.

use serde_json::json;

use crate::world;

#[test]
fn faults_of_form_and_of_meaning_come_in_one_pass() {
    let world = world();
    let text = "goal: Something\nscope:\n  forbiden_paths: [.env]\n  allowed_paths: [src]\n\
                files:\n  - source: gone.md\n    \
                destination: ../out.md\nworktree:\n  base: no-such-branch\n  branch: 'two words'\n";
    world.write("t.yaml", text);
    let report = world
        .galley(&["task", "validate", "t.yaml", "-o", "json"])
        .exits(1)
        .json();
    let mut lines: Vec<u64> = report["errors"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["line"].as_u64().unwrap())
        .collect();
    lines.sort();
    assert_eq!(lines, [3, 6, 7, 9, 10], "{report:#}");

    let shown = world
        .galley(&["task", "validate", "t.yaml"])
        .exits(1)
        .stdout;
    assert!(
        shown.contains("3 │   forbiden_paths: [.env]")
            && shown.contains("forbidden_paths")
            && shown.contains("help:"),
        "{shown}"
    );
    assert!(!world.root.join("runs").exists());
}

#[test]
fn a_missing_agent_and_an_uncommitted_profile_are_only_warnings() {
    let world = world();
    world.write(".galley/quality.yaml", "id: mine\n");
    let file = world.task_file(
        &world
            .task("t")
            .set("executor.command", json!(["no-such-agent"])),
    );
    let report = world
        .galley(&["task", "validate", &file, "-o", "json"])
        .exits(0)
        .json();
    let warnings = report["warnings"].to_string();
    assert!(
        warnings.contains("no-such-agent") && warnings.contains("not committed"),
        "{warnings}"
    );
}

#[test]
fn two_files_may_not_share_an_id() {
    let world = world();
    let file = world.task_file(&world.task("t"));
    world.write("copy.yaml", world.task("t").yaml());
    assert!(
        world
            .galley(&["task", "validate", &file, "copy.yaml"])
            .exits(1)
            .stdout
            .contains("has the id t too")
    );
}

#[test]
fn the_work_order_is_the_prompt_that_the_executor_gets() {
    let world = world();
    let task = world
        .task("t")
        .input_file("spec.md", "x", false)
        .set("scope.forbidden_paths", json!([".env"]));
    let printed = world
        .galley(&["task", "work-order", &world.task_file(&task)])
        .exits(0)
        .stdout;
    world.run_task(&task);
    assert!(printed.contains("spec.md") && printed.contains(".env"));
    assert!(
        task.executor.calls()[0]
            .prompt
            .starts_with(printed.trim_end())
    );
}

#[test]
fn schemas_are_generated_and_a_stale_one_is_noticed() {
    let world = world();
    world.galley(&["schema", "check"]).exits(1);
    world.galley(&["schema", "generate"]).exits(0);
    world.galley(&["schema", "check"]).exits(0);
    world.write("schemas/task.schema.json", "{}");
    assert_eq!(
        world
            .galley(&["schema", "check", "-o", "json"])
            .exits(1)
            .json()["stale"],
        json!(["task.schema.json"])
    );
}

#[test]
fn a_draft_is_validated_by_its_id() {
    let world = world();
    let draft = world.root.join("tasks/draft/later.yaml");
    world.write(draft, "goal: Wait\nscope: {cwd: /no/such/folder}\n");
    let said = world.galley(&["task", "validate", "later"]).exits(1);
    assert!(said.stdout.contains("later.yaml:2"), "{said}");
}
