//! A person takes a task over, edits its files, and submits them or hands them back.

use std::fs;

use galley_testkit::forge::{StandIn, Vendor};
use galley_testkit::{accept, revise, sh};
use serde_json::json;

use super::{act, pausing, take};
use crate::rounds::text;
use crate::world;

#[test]
fn taking_a_running_task_ends_its_agent_and_a_submission_needs_none() {
    let world = world();
    let log = r#"echo "$GALLEY_TASK_STATUS" >> "$OUT/notified""#;
    let notifications = json!({"command": log, "on": ["accepted", "needs_supervisor_review"]});
    world.daemon_config(&json!({"notifications": notifications}));
    let task = world
        .task("t")
        .executor([pausing(sh("echo half > a"), "working")]);
    world.drop_task(&task);
    let daemon = world.start_daemon(&["--once"]);
    let agent = world.pid("working");
    for (request, hint) in [
        (&["submit", "t"][..], "task take t"),
        (&["answer", "t", "A"], "task tell t"),
    ] {
        let refused = world.galley(&[&["task"], request].concat()).exits(1);
        assert!(refused.stderr.contains(hint), "{refused}");
    }
    let worktree = take(&world);
    assert!(!galley_testkit::is_alive(agent));
    daemon.wait();
    world.assert_stopped(&task, "needs_supervisor_review", "taken");
    assert_eq!(world.show("t")["next"], "galley task submit t");
    assert_eq!(fs::read_to_string(worktree.join("a")).unwrap(), "half\n");

    world.write(worktree.join("b"), "committed\n");
    world.git_in(&worktree, &["add", "b"]);
    world.git_in(&worktree, &["commit", "-qm", "Mine"]);
    assert_eq!(take(&world), worktree);
    world.write(worktree.join("c"), "on disk\n");
    act(&world, "submit", &["-m", "Finish it by hand"]);
    world.drain();
    world.assert_accepted(&task, &["a", "b", "c"]);
    assert_eq!(task.executor.calls().len(), 1);
    assert_eq!(
        world.git(&["log", "-1", "--format=%s", "agent/t"]),
        "Finish it by hand"
    );
    assert_eq!(world.show("t")["attempts"][1]["author"], "person");
    let review = &task.supervisor.calls()[0];
    assert_eq!(review.request["edited_by_hand"], json!(["b", "c"]));
    assert!(review.prompt.contains("Edited by a person"));
    assert_eq!(world.wait_for("notified").trim(), "accepted");
}

#[test]
fn accepted_work_that_is_taken_and_submitted_unchanged_is_accepted_as_before() {
    let world = world();
    let task = world.task("t");
    let commit = world.run_task(&task)["commit"].clone();
    let worktree = take(&world);
    act(&world, "submit", &[]);
    assert_eq!(world.show("t")["status"], "accepted");
    assert!(!worktree.exists());
    world.galley(&["task", "land", "t"]).exits(0);
    assert_eq!(world.git(&["rev-parse", "main"]), commit);
    assert_eq!(task.executor.calls().len(), 1);
    assert_eq!(task.supervisor.calls().len(), 1);
}

#[test]
fn a_submission_meets_the_gates_the_checks_and_review_and_stops_at_each() {
    let world = world();
    let task = world
        .task("t")
        .executor(["echo agent > c"])
        .supervisor([revise([]), accept()])
        .set("scope.forbidden_paths", json!(["secret"]))
        .push(
            "acceptance_criteria",
            json!({"id": "A", "text": "b", "check": "test -e b"}),
        )
        .budget(5);
    world.drop_task(&task);
    let worktree = take(&world);
    let empty = world.galley(&["task", "submit", "t"]).exits(1);
    assert!(empty.stderr.contains("no new change"), "{empty}");
    let submit = |name: &str| {
        world.write(worktree.join(name), "by hand\n");
        act(&world, "submit", &[]);
        world.drain();
        text(&world.show("t")["error"]["message"]).to_owned()
    };
    submit("secret");
    world.assert_stopped(&task, "failed", "forbidden_path");
    assert!(
        act(&world, "show", &[])
            .stdout
            .contains("galley task submit t")
    );
    fs::remove_file(worktree.join("secret")).unwrap();
    assert!(submit("a").contains("The check A failed"));
    world.assert_stopped(&task, "needs_supervisor_review", "taken");
    assert!(submit("b").contains("needs more work"));
    world.assert_stopped(&task, "needs_supervisor_review", "taken");
    assert_eq!(task.executor.calls().len(), 0);

    act(&world, "requeue", &[]);
    world.drain();
    world.assert_accepted(&task, &["a", "b", "c"]);
    let prompt = &task.executor.calls()[0].prompt;
    assert!(
        prompt.contains("+by hand") && prompt.contains("needs more work"),
        "{prompt}"
    );
}

#[test]
fn the_executor_hears_of_edits_to_any_stopped_task_but_not_of_their_secrets() {
    let world = world();
    let task = world
        .task("t")
        .executor(["echo a > a; echo b > b", "echo c > a"])
        .supervisor([revise([]), accept()]);
    let worktree = world.run_task(&task)["worktree"].clone();
    let token = format!("ghp_{}", "q7Rw2Lp9Xc4Vb6Nm8Kj3Hg5Fd1Sa0ZyTe2Ui");
    world.write(format!("{}/a", text(&worktree)), format!("mine\n{token}\n"));
    act(&world, "requeue", &[]);
    world.drain();
    world.assert_accepted(&task, &["a", "b"]);
    let call = &task.executor.calls()[1];
    assert_eq!(call.request["hand_edits"][0]["paths"], json!(["a"]));
    assert!(call.prompt.contains("+mine") && !call.prompt.contains(&token));
}

#[test]
fn what_a_dead_daemons_agent_wrote_is_no_persons_edit() {
    let world = world();
    let task = world
        .task("t")
        .executor([pausing(sh("echo a > a"), "working")]);
    world.drop_task(&task);
    let daemon = world.start_daemon(&["--once"]);
    let agent = world.pid("working");
    daemon.kill();
    take(&world);
    assert!(!galley_testkit::is_alive(agent));
    act(&world, "submit", &[]);
    world.drain();
    world.assert_accepted(&task, &["a"]);
    assert_eq!(world.show("t")["edited_by_hand"], json!([]));
}

#[test]
fn an_instruction_hands_a_submitted_task_back_to_the_executor() {
    let world = world();
    let task = world.task("t");
    world.drop_task(&task);
    world.write(take(&world).join("a"), "a\n");
    act(&world, "submit", &[]);
    act(&world, "tell", &["Add the rest"]);
    world.drain();
    world.assert_accepted(&task, &["a", "t.txt"]);
}

#[test]
fn a_deleted_worktree_is_made_again_and_a_task_with_no_base_is_refused() {
    let world = world();
    let task = world.task("t").supervisor([revise([])]);
    world.run_task(&task);
    fs::remove_dir_all(take(&world)).unwrap();
    let gone = world.galley(&["task", "submit", "t"]).exits(1);
    assert!(gone.stderr.contains("galley task take t"), "{gone}");
    assert!(take(&world).join("t.txt").exists());
    assert_eq!(world.show("t")["edited_by_hand"], json!([]));

    world.drop_task(&world.task("later").set("depends_on", json!(["t"])));
    let refused = world.galley(&["task", "take", "later"]).exits(1);
    assert!(refused.stderr.contains("depends on t"), "{refused}");
    assert_eq!(world.show("later")["status"], "queued");
    act(&world, "archive", &[]);
    world.galley(&["task", "take", "t"]).exits(1);
}

#[test]
fn with_no_conversation_to_resume_the_task_is_still_taken() {
    let world = world();
    let task = world.task("t").supervisor([revise([])]);
    world.run_task(&task);
    let refused = world.galley(&["task", "take", "t", "--resume"]).exits(1);
    assert!(refused.stderr.contains("`command` program"), "{refused}");
    world.assert_stopped(&task, "needs_supervisor_review", "taken");
}

#[test]
fn another_providers_conversation_is_resumed_with_its_key_and_no_other() {
    let mut world = world();
    let server = galley_testkit::ModelServer::start();
    let Some(environment) = server.environment(&world.home) else {
        return;
    };
    world.env.extend(environment);
    world.daemon_config(&json!({"glm_api_key": "dummy-glm-key"}));
    let asks = json!({"status": "needs_input", "questions": [{"text": "Which?"}]});
    server.script(
        galley_testkit::Wire::Claude,
        [galley_testkit::Turn::Answer(asks)],
    );
    world.run_task(&world.task("t").set("executor", json!({"cli": "glm"})));

    let program = world.script(
        world.dir.join("shim/claude"),
        r#"echo "$@"; env; for last; do :; done; cat "$last""#,
    );
    let mut path = std::ffi::OsString::from(program.parent().unwrap());
    path.push(":/usr/bin:/bin");
    world.set_env("PATH", path);
    let seen = act(&world, "take", &["--resume"]).stdout;
    assert!(
        seen.contains(r#""ANTHROPIC_AUTH_TOKEN":"dummy-glm-key""#),
        "{seen}"
    );
    assert!(!seen.contains("dummy-anthropic-key"));
    let arguments = seen
        .lines()
        .find(|line| line.starts_with("--resume"))
        .unwrap();
    assert!(!std::path::Path::new(arguments.rsplit(' ').next().unwrap()).exists());
}

#[test]
fn an_open_pull_request_gets_a_persons_commit_through_review() {
    let forge = StandIn::start(Vendor::Azure).unwrap();
    let mut world = world();
    for (name, value) in forge.env() {
        world.set_env(&name, value);
    }
    forge.attach(&world.repo);
    world.profile(
        "environment",
        &json!({"pr": {"enabled": true, "base": "main"}}),
    );
    let task = world.task("t");
    world.run_task(&task);
    world.write(take(&world).join("a"), "mine\n");
    act(&world, "submit", &[]);
    world.drain();
    let shown = world.show("t");
    assert_eq!(shown["status"], "pr_opened", "{shown:#}");
    assert_eq!(world.git_in(forge.bare(), &["show", "agent/t:a"]), "mine");
    assert_eq!(
        world.git(&["log", "-1", "--format=%s", "agent/t"]),
        "Apply edits made by hand"
    );
    assert_eq!(
        (task.executor.calls().len(), task.supervisor.calls().len()),
        (1, 2)
    );
}

#[test]
fn accepted_work_that_is_edited_and_handed_back_keeps_the_edit() {
    let world = world();
    let task = world.task("t");
    world.run_task(&task);
    world.write(take(&world).join("a"), "mine\n");
    let early = world.galley(&["task", "land", "t"]).exits(1);
    assert!(early.to_string().contains("taken over"), "{early}");
    act(&world, "requeue", &[]);
    world.drain();
    assert_eq!(world.show("t")["status"], "accepted");
    assert_eq!(world.git(&["show", "agent/t:a"]), "mine");
}

#[test]
fn a_read_only_task_has_no_files_to_submit() {
    let world = world();
    let task = world
        .task("t")
        .set("scope.permission", "read-only")
        .executor([super::asks()]);
    world.run_task(&task);
    world.write(take(&world).join("a"), "a\n");
    let refused = world.galley(&["task", "submit", "t"]).exits(1);
    assert!(refused.stderr.contains("read-only"), "{refused}");
}
