//! From a task file to a reviewed commit.

mod queue;
mod validate;

use galley_testkit::{accept, answer, revise};
use serde_json::{Value, json};

use crate::world;

fn staging(world: &galley_testkit::World, attempt: usize) -> Value {
    serde_json::from_str(&world.evidence("t", attempt, "review_staging.json")).unwrap()
}

#[test]
fn work_reaches_the_patch_the_prompt_and_the_commit_whether_or_not_git_was_told() {
    let world = world();
    let script =
        "echo kept-by-git > a.txt; git add a.txt; git commit -qm mine; echo never-added > b.txt";
    let task = world
        .task("t")
        .executor([script])
        .supervisor([accept().sh("git write-tree > $OUT/index")]);
    let shown = world.run_task(&task);

    world.assert_accepted(&task, &["a.txt", "b.txt"]);
    for text in [
        world.evidence("t", 1, "diff.patch"),
        task.supervisor.calls()[0].prompt.clone(),
    ] {
        assert!(
            text.contains("+kept-by-git") && text.contains("+never-added"),
            "{text}"
        );
    }
    assert_eq!(shown["tree"], world.wait_for("index"));
    assert_eq!(
        shown["tree"],
        world.git(&["rev-parse", "refs/galley/t/attempt-1^{tree}"])
    );
    assert_eq!(
        world.git(&["log", "-1", "--format=%B", "agent/t"]).trim(),
        "Follow the script\n\nGalley-Task: t"
    );
}

#[test]
fn every_step_leaves_its_evidence() {
    let world = world();
    let task = world.task("t").push(
        "acceptance_criteria",
        json!({"text": "It is there", "check": "cat t.txt"}),
    );
    world.run_task(&task);
    let files = "work_order.md command_plan.json agent_stdout.log run_result.json \
                 executor_result.json git_status.json \
                 review_staging.json diff.patch checks.json supervisor_verdict.json";
    files
        .split_whitespace()
        .for_each(|name| drop(world.evidence("t", 1, name)));
    let staging = staging(&world, 1);
    assert_eq!(
        (&staging["result"], &staging["paths"]),
        (&json!("staged"), &json!(["t.txt"]))
    );
    assert!(
        staging["commands"]
            .as_array()
            .unwrap()
            .iter()
            .any(|ran| ran["command"] == "git write-tree")
    );
}

#[test]
fn a_context_input_is_readable_never_submitted_and_no_progress() {
    let world = world();
    let task = world
        .task("t")
        .input_file("docs/spec.md", "the spec\n", false)
        .budget(5);
    let task = task.executor(["cat docs/spec.md > $OUT/read", "echo done > done.txt"]);
    world.run_task(&task);

    world.assert_accepted(&task, &["done.txt"]);
    assert_eq!(world.wait_for("read"), "the spec");
    assert_eq!(staging(&world, 1)["result"], "empty");
    assert_eq!(staging(&world, 2)["excluded"][0]["path"], "docs/spec.md");
    assert_eq!(
        task.supervisor.calls().len(),
        1,
        "the empty attempt was reviewed"
    );
}

#[test]
fn a_committed_input_is_submitted_but_two_attempts_that_add_nothing_end_the_task() {
    let world = world();
    let task = world
        .task("t")
        .input_file("logo.svg", "<svg/>", true)
        .executor(["true"])
        .budget(9);
    world.run_task(&task);
    world.assert_stopped(&task, "needs_supervisor_review", "no_progress");
    assert_eq!(
        (task.executor.calls().len(), task.supervisor.calls().len()),
        (2, 0)
    );
    assert_eq!(staging(&world, 2)["paths"], json!(["logo.svg"]));
}

#[test]
fn a_forbidden_change_is_in_the_evidence_and_in_no_commit() {
    let world = world();
    let task = world
        .task("t")
        .executor(["mkdir src; echo key > src/.env"])
        .set("scope.forbidden_paths", json!([".env"]));
    let shown = world.run_task(&task);
    world.assert_stopped(&task, "failed", "forbidden_path");
    assert_eq!(staging(&world, 1)["forbidden"], json!(["src/.env"]));
    assert_eq!(shown["base"], world.git(&["rev-parse", "agent/t"]));
    assert!(task.supervisor.calls().is_empty());
}

#[test]
fn a_staging_failure_is_no_empty_diff_and_a_requeue_only_stages_again() {
    let world = world();
    world.commit(&[(".gitattributes", "*.txt filter=odd\n")]);
    world.sh(
        "git config filter.odd.clean false; git config filter.odd.smudge cat; \
         git config filter.odd.required true",
    );
    let task = world.task("t").budget(3);
    world.drop_task(&task);
    world.drain().exits(1);

    world.assert_stopped(&task, "failed", "review_staging_failed");
    assert_eq!(
        world.show("t")["attempts"][0]["error"]["phase"],
        "review_staging"
    );
    assert_eq!(staging(&world, 1)["result"], "failed");
    assert!(task.supervisor.calls().is_empty());

    world.git(&["config", "filter.odd.clean", "cat"]);
    world.galley(&["task", "requeue", "t"]).exits(0);
    world.drain().exits(0);
    world.assert_accepted(&task, &["t.txt"]);
    assert_eq!(task.executor.calls().len(), 1);
}

#[test]
fn a_failing_setup_pays_no_agent() {
    let world = world();
    world.set_up_with("echo no such package; exit 4");
    let task = world.task("t");
    let shown = world.run_task(&task);
    world.assert_stopped(&task, "failed", "setup_failed");
    assert!(
        shown["error"]["message"]
            .as_str()
            .unwrap()
            .contains("no such package")
    );
    assert!(task.executor.calls().is_empty());
}

#[test]
fn checks_and_the_supervisor_send_work_back_until_the_budget_is_spent() {
    let world = world();
    world.profile(
        "quality",
        &json!({"required_checks": [{"id": "b", "preferred_commands": ["cat b.txt"]}]}),
    );
    let task = world
        .task("t")
        .budget(3)
        .executor(["echo a > a.txt", "echo $GALLEY_ATTEMPT > b.txt"]);
    let task = task.supervisor([revise([]).with("summary", "Say more in b")]);
    world.drop_task(&task);
    world.drain().exits(0);

    world.assert_stopped(&task, "needs_supervisor_review", "loop_budget_exhausted");
    let orders = task.executor.calls();
    assert!(
        orders[1].prompt.contains("No such file") && orders[2].prompt.contains("Say more in b")
    );
    assert_eq!((orders.len(), task.supervisor.calls().len()), (3, 2));
}

#[test]
fn checks_can_be_the_supervisor() {
    let world = world();
    let task = world
        .task("t")
        .budget(2)
        .executor(["echo wrong > a", "echo right > a"])
        .set("supervisor", json!({"cli": "checks"}));
    let task = task.push(
        "acceptance_criteria",
        json!({"text": "It is right", "check": "grep -q right a"}),
    );
    assert_eq!(world.run_task(&task)["criteria"][0]["status"], "satisfied");
    world.assert_accepted(&task, &["a"]);
}

#[test]
fn an_executor_can_stop_the_task_and_its_work_is_kept() {
    let world = world();
    let stop = answer(json!({"status": "hard_stop", "summary": "The spec contradicts itself"}))
        .sh("echo x > half.txt");
    let task = world.task("t").executor([stop]).budget(5);
    let shown = world.run_task(&task);
    world.assert_stopped(&task, "failed", "hard_stop");
    assert!(
        shown["error"]["message"]
            .as_str()
            .unwrap()
            .contains("contradicts")
    );
    assert!(world.saved_paths("t").contains("half.txt"));
}

#[test]
fn two_crashes_in_a_row_end_the_task_but_one_does_not() {
    let world = world();
    let once = world
        .task("once")
        .executor(["echo a > a; exit 3", "echo b > b"])
        .budget(5);
    let twice = world.task("twice").executor(["exit 3"]).budget(5);
    world.drop_task(&once);
    world.run_task(&twice);
    world.assert_accepted(&once, &["a", "b"]);
    world.assert_stopped(&twice, "failed", "executor_failed");
    assert_eq!(twice.executor.calls().len(), 2);
}

#[test]
fn the_profile_at_the_base_holds_whatever_the_change_does_to_it() {
    let world = world();
    world.commit(&[(".galley/environment.yaml", "forbidden_paths: [src]\n")]);
    let task = world
        .task("t")
        .executor(["rm -r .galley; mkdir src; echo x > src/a"]);
    world.run_task(&task);
    world.assert_stopped(&task, "failed", "forbidden_path");
}

#[test]
fn a_revision_is_a_second_commit_on_top_of_what_the_user_added() {
    let world = world();
    let task = world.task("t").executor(["echo a > a", "cat mine > b"]);
    world.run_task(&task);
    world.git(&["switch", "-q", "agent/t"]);
    let mine = world.commit(&[("mine", "the user's\n")]);

    world
        .galley(&["task", "requeue", "t", "--revision-request", "Add b"])
        .exits(0);
    world.drain().exits(1);
    assert!(
        world.show("t")["error"]["message"]
            .as_str()
            .unwrap()
            .contains("is checked out in")
    );
    assert_eq!(world.git(&["rev-parse", "HEAD"]), mine);

    world.git(&["switch", "-q", "-"]);
    world.galley(&["task", "requeue", "t"]).exits(0);
    world.drain().exits(0);
    assert_eq!(
        world.git(&["log", "-1", "--format=%P %s", "agent/t"]),
        format!("{mine} Add b")
    );
    assert_eq!(world.git(&["show", "agent/t:b"]), "the user's");
    assert_eq!(
        task.supervisor.requests()[1]["acceptance_criteria"][1]["text"],
        "Add b"
    );
}

#[test]
fn the_demo_needs_no_identity_and_leaves_the_users_root_alone() {
    let mut world = world();
    world.write(world.home.join(".gitconfig"), "[commit]\ngpgSign = true\n");
    let temp = world.out.clone();
    world.set_env("TMPDIR", temp);
    let demo = world.galley(&["demo", "-o", "json"]).exits(0);
    let shown = demo.json();

    assert!(
        demo.stderr.contains("shell script") && demo.stderr.contains("Left out docs/spec.md"),
        "{demo}"
    );
    assert!(
        shown["attempts"][0]["sent_back"]
            .as_str()
            .unwrap()
            .contains("punctuation")
    );
    let files = world.git_in(
        shown["repo"].as_str().unwrap(),
        &["show", "--format=", "--name-only", "agent/tidy-slugs"],
    );
    assert_eq!(files, "README.md\nslug.sh");
    assert!(!world.root.join("runs").exists());
}
