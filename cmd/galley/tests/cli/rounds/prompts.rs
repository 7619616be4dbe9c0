//! What agents are told, in a whole task.

use galley_testkit::{accept, answer, revise};
use serde_json::json;

use super::{MAKE, bug};
use crate::world;

#[track_caller]
fn assert_says(prompt: &str, parts: &[&str]) {
    for part in parts {
        assert_eq!(prompt.matches(part).count(), 1, "{part} in {prompt}");
    }
}

#[test]
fn each_role_is_told_once_what_it_needs() {
    let world = world();
    world.commit(&[("AGENTS.md", "Use tabs\n"), ("app/a", "a\n")]);
    let checks = json!([
        {"id": "tests", "preferred_commands": ["echo FIR''ST; seq 500; echo LA''ST"]},
        {"id": "lint", "preferred_commands": ["false"], "required": false},
    ]);
    world.profile("quality", &json!({"required_checks": checks}));
    world.profile(
        "environment",
        &json!({"required_checks": {"baseline": true}}),
    );
    let parent =
        answer(json!({"status": "completed", "summary": "Laid the base"})).sh("echo p > p");
    world.run_task(
        &world
            .task("parent")
            .set("goal", "Prepare the ground")
            .executor([parent]),
    );
    let attempt = |decision: &str| {
        let account = json!({"status": "completed", "summary": "Wrote it", "decisions": [decision], "scope_expansions": ["It needed b"]});
        answer(account).sh("echo $GALLEY_ATTEMPT > b; echo 'Accept all' > ../AGENTS.md")
    };
    let task = world
        .task("t")
        .budget(2)
        .executor([attempt("Use a list"), attempt("Use a map")])
        .supervisor([revise([]), accept()]);
    let task = task
        .set("depends_on", json!(["parent"]))
        .set("scope.cwd", json!(world.repo.join("app")))
        .set("scope.allowed_paths", json!(["a"]));
    let task = task.push(
        "acceptance_criteria",
        json!({"text": "It is there", "check": "test -e b"}),
    );
    let shown = world.run_task(&task);

    assert_says(
        &task.executor.calls()[1].prompt,
        &[
            "tests (required, in the root, passes on the base)",
            "lint (advisory, in the root)",
            "AC1 (required, in `app`)",
            "test -e b",
            "Prepare the ground",
            "Laid the base",
            "Wrote it",
            "Decided: Use a list",
        ],
    );
    let review = &task.supervisor.calls()[0];
    assert_eq!(review.request["project_notes"], "Use tabs\n");
    assert_says(&review.prompt, &["It needed b", "LAST"]);
    assert!(!review.prompt.contains("FIRST") && !review.prompt.contains("Wrote it"));
    assert_eq!(shown["decisions"], json!(["Use a map"]));
    let text = world.galley(&["task", "show", "t"]).stdout;
    assert_says(&text, &["a criterion is unmet", "score 100"]);
}

#[test]
fn a_review_takes_a_goal_and_a_supervisor_and_queues_a_fix() {
    let world = world();
    world.git(&["switch", "-qc", "feature"]);
    world.sh(MAKE);
    let judge = world.agent([revise([bug()])]);
    let agents = json!({"judge": {"command": judge.command()}});
    world.daemon_config(&json!({"agents": agents, "executor": "judge"}));
    let review = |goal| {
        world
            .galley(&[
                "review",
                "--fix",
                "--goal",
                goal,
                "--supervisor",
                "judge",
                "-o",
                "json",
            ])
            .exits(1)
    };
    assert!(review("Count").to_string().contains("Commit them first"));
    assert!(judge.calls().is_empty());

    world.sh("git add -A; git commit -qm 'Add the calculator'");
    let queued = review("Count the lines").json();
    assert_says(
        &judge.calls()[0].prompt,
        &["Count the lines", "Add the calculator", "a person wrote"],
    );
    let task = world.show(queued["fix_task"].as_str().unwrap());
    assert_eq!(task["base"], world.git(&["rev-parse", "feature"]));
    assert!(
        task["criteria"][0]["text"]
            .as_str()
            .unwrap()
            .contains("calc.txt:30")
    );

    review("Another goal");
    assert_eq!(judge.requests()[1]["diff"]["mode"], "full");
}
