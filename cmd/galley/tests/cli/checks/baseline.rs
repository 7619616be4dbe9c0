//! The required checks on the base, before any agent is paid.

use super::*;

fn world_with_baseline(check: &str) -> World {
    let world = world_with_check(check);
    world.profile(
        "environment",
        &json!({"required_checks": {"baseline": true}}),
    );
    world
}

#[test]
fn a_red_base_costs_no_agent_run_and_a_requeue_goes_on() {
    let world = world_with_baseline("test -e t.txt");
    let task = world.task("t");
    world.run_task(&task);
    world.assert_stopped(&task, "needs_supervisor_review", "check_fails_on_base");
    assert!(task.executor.calls().is_empty());

    world.galley(&["task", "requeue", "t"]).exits(0);
    world.drain();
    world.assert_accepted(&task, &["t.txt"]);
}

#[test]
fn a_red_check_that_a_criterion_shares_is_the_tasks_to_mend() {
    let world = world_with_baseline("test -e t.txt");
    let task = with_criterion(world.task("t"), "test -e t.txt");
    world.run_task(&task);
    world.assert_accepted(&task, &["t.txt"]);
}

#[test]
fn the_result_serves_every_task_with_the_same_tree_and_profile() {
    let world = world_with_baseline(r#"git diff --cached --quiet && echo >> "$OUT/on-base"; true"#);
    let runs_after = |id| {
        assert_eq!(world.run_task(&world.task(id))["status"], "accepted");
        lines(&world, "on-base").len()
    };
    assert_eq!(["one", "two"].map(runs_after), [1, 1]);
    world.commit(&[("other", "tree\n")]);
    assert_eq!(runs_after("three"), 2);
    let profile = json!({"required_checks": {"baseline": true}, "env": {"MODE": "other"}});
    world.profile("environment", &profile);
    assert_eq!(runs_after("four"), 3);
}

#[test]
fn with_no_set_up_a_base_that_lacks_its_dependencies_only_warns() {
    let world = world_with_baseline("test -d node_modules");
    world.commit(&[(".gitignore", "node_modules/\n"), ("package.json", "{}\n")]);
    let task = world
        .task("t")
        .executor(["mkdir node_modules; touch node_modules/dep; echo a > a"]);
    let shown = world.run_task(&task);
    world.assert_accepted(&task, &["a"]);
    assert!(notices(&shown).contains("fails on the base"));
}
