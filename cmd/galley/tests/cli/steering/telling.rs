//! A person tells a task something while it is under way.

use std::fs;

use galley_testkit::{accept, finding, revise, sh, wait_until};
use serde_json::json;

use super::{act, asks, pausing};
use crate::world;

/// A script that adds a line to `$OUT/<name>`, and waits for the release of `<name>-go`.
fn waiting(name: &str) -> String {
    let pause = r#"[ -d "$OUT" ] || exit; sleep 0.02"#;
    format!(r#"echo >> "$OUT/{name}"; until [ -e "$OUT/{name}-go" ]; do {pause}; done"#)
}

#[test]
fn a_task_that_has_not_started_is_told_before_its_first_attempt() {
    let world = world();
    let task = world.task("t");
    world.drop_task(&task);
    world.galley(&["task", "tell", "t", " "]).exits(1);
    let said = act(&world, "tell", &["Use \u{1b}[2Jtabs"]).stdout;
    assert!(said.contains("told: Use tabs"), "{said}");
    act(&world, "tell", &["-1 means none", "--now"]);
    world.drain();
    world.assert_accepted(&task, &["t.txt"]);
    let calls = task.executor.calls();
    assert_eq!(calls.len(), 1);
    assert_eq!(calls[0].request["new_requests"][1], "-1 means none");
    let criteria = &task.supervisor.requests()[0]["acceptance_criteria"];
    assert_eq!(criteria[2]["id"], "R2", "{criteria}");

    let late = world.galley(&["task", "tell", "t", "More"]).exits(1);
    assert!(late.stderr.contains("--revision-request"), "{late}");
}

#[test]
fn an_instruction_waits_for_the_run_and_gets_an_attempt_past_the_budget() {
    let world = world();
    let task = world.task("t").executor([
        pausing(sh("true"), "working").sh("echo a > a"),
        sh("echo b > b"),
    ]);
    world.drop_task(&task);
    let daemon = world.start_daemon(&["--once"]);
    world.wait_for("working");
    act(&world, "tell", &["Also write b"]);
    let told = json!([{"text": "Also write b", "waiting": true}]);
    assert_eq!(world.show("t")["instructions"], told);
    world.release("go");
    daemon.wait();
    world.assert_accepted(&task, &["a", "b"]);
    assert!(task.executor.calls()[1].prompt.contains("Also write b"));
    assert_eq!(task.supervisor.calls().len(), 1);
    let shown = world.show("t");
    assert_eq!(shown["attempts"][0]["changed_paths"], json!(["a"]));
    assert_eq!(shown["instructions"][0]["waiting"], false);
}

#[test]
fn now_ends_the_run_and_the_same_attempt_goes_on_from_its_files() {
    let world = world();
    let task = world.task("t").executor([
        pausing(sh("echo a > a"), "working").sh("echo late > c"),
        sh("echo b > b"),
    ]);
    world.drop_task(&task);
    let daemon = world.start_daemon(&["--once"]);
    world.wait_for("working");
    act(&world, "tell", &["--now", "Write b, not c"]);
    daemon.wait().exits(0);
    world.assert_accepted(&task, &["a", "b"]);
    assert_eq!(world.show("t")["attempt_count"], 1);
    assert!(task.executor.calls()[1].prompt.contains("Write b, not c"));
}

#[test]
fn now_ends_a_check_but_lets_set_up_finish() {
    let world = world();
    let set_up = format!(
        r#"[ "$GALLEY_CHECKOUT" = checks ] || {{ {}; }}"#,
        waiting("set-up")
    );
    world.set_up_with(&set_up);
    let check = format!("[ -e b ] || {{ {}; }}", waiting("check"));
    let task = world.task("t").executor(["echo a > a", "echo b > b"]).push(
        "acceptance_criteria",
        json!({"id": "A", "text": "b", "check": check, "prove": false}),
    );
    world.drop_task(&task);
    let daemon = world.start_daemon(&["--once"]);
    world.wait_for("set-up");
    act(&world, "tell", &["--now", "Write a"]);
    // The inbox is looked at twenty times a second.
    std::thread::sleep(std::time::Duration::from_millis(300));
    world.release("set-up-go");
    world.wait_for("check");
    act(&world, "tell", &["--now", "Write b"]);
    daemon.wait().exits(0);
    world.assert_accepted(&task, &["a", "b"]);
    assert_eq!(fs::read_to_string(world.out.join("set-up")).unwrap(), "\n");
}

#[test]
fn a_review_that_was_under_way_accepts_nothing_and_its_findings_are_passed_on() {
    let world = world();
    let note = [finding("low", "a", 1, "A poor name")];
    let task = world
        .task("t")
        .executor(["echo a > a", "echo b > b"])
        .supervisor([
            pausing(accept().with("findings", note.to_vec()), "reviewing"),
            accept().verify("fixed"),
        ]);
    world.drop_task(&task);
    let daemon = world.start_daemon(&["--once"]);
    world.wait_for("reviewing");
    act(&world, "tell", &["Also write b"]);
    world.release("go");
    daemon.wait();
    world.assert_accepted(&task, &["a", "b"]);
    assert_eq!(world.show("t")["rounds"][0]["new"], json!(["F1"]));
}

#[test]
fn an_instruction_that_comes_during_the_commit_gets_a_second_one() {
    let world = world();
    world.hook("commit-msg", &waiting("committing"));
    let task = world.task("t").executor(["echo a > a", "echo b > b"]);
    world.drop_task(&task);
    let daemon = world.start_daemon(&["--once"]);
    world.wait_for("committing");
    act(&world, "tell", &["--now", "Also write b"]);
    // The inbox is looked at twenty times a second.
    std::thread::sleep(std::time::Duration::from_millis(300));
    world.release("committing-go");
    daemon.wait();
    assert_eq!(world.show("t")["status"], "accepted");
    assert_eq!(world.git(&["rev-list", "--count", "main..agent/t"]), "2");
    assert_eq!(world.git(&["show", "agent/t:b"]), "b");
}

#[test]
fn a_run_that_ended_unseen_does_not_pass_for_one_that_was_told() {
    let world = world();
    let first = sh("echo a > a").with("status", "completed");
    let task = world.task("t").executor([first, sh("echo b > b")]);
    world.run_task(&task);
    // The daemon dies between the end of the run and its record.
    let run = world.root.join("runs/t");
    let journal = fs::read_to_string(run.join("events.jsonl")).unwrap();
    let lines = journal.split_inclusive('\n');
    let before: String = lines
        .take_while(|line| !line.contains("agent_ran"))
        .collect();
    fs::write(run.join("events.jsonl"), before).unwrap();
    world.git(&["branch", "-D", "agent/t"]);
    let tasks = world.root.join("tasks");
    fs::rename(tasks.join("done/t.yaml"), tasks.join("running/t.yaml")).unwrap();

    act(&world, "tell", &["Write b"]);
    world.drain();
    assert_eq!(world.git(&["show", "agent/t:b"]), "b");
    assert!(task.executor.calls()[1].prompt.contains("Write b"));
}

#[test]
fn an_instruction_outlives_a_killed_daemon_and_counts_once() {
    let world = world();
    let task = world
        .task("t")
        .executor([pausing(sh("echo a > a"), "working"), sh("echo b > b")]);
    world.drop_task(&task);
    let daemon = world.start_daemon(&["--once"]);
    world.wait_for("working");
    act(&world, "tell", &["Also write b"]);
    daemon.kill();
    // A kill between the record and the removal leaves the message to be read twice.
    let inbox = world.root.join("runs/t/inbox");
    let message = inbox.read_dir().unwrap().next().unwrap().unwrap().path();
    fs::copy(message, inbox.join("9.json")).unwrap();
    world.drain();
    world.assert_accepted(&task, &["a", "b"]);
    let request = &task.executor.calls()[1].request;
    assert_eq!(request["revision_requests"], json!(["Also write b"]));
}

#[test]
fn an_instruction_is_kept_through_a_question_and_a_cancellation() {
    let world = world();
    let steps = [
        pausing(asks(), "asking"),
        sh(r#"echo > "$OUT/again""#).held_until("never"),
        sh("echo a > a"),
    ];
    let task = world.task("t").executor(steps);
    world.drop_task(&task);
    let daemon = world.start_daemon(&[]);
    world.wait_for("asking");
    act(&world, "tell", &["First"]);
    world.release("go");
    world.wait_for_status("t", "needs_supervisor_review");
    act(&world, "answer", &["EUR"]);
    world.wait_for("again");
    act(&world, "tell", &["Second"]);
    act(&world, "cancel", &[]);
    world.assert_stopped(&task, "failed", "cancelled");
    act(&world, "requeue", &[]);
    world.wait_for_status("t", "accepted");
    drop(daemon);
    assert_eq!(
        task.executor.calls()[2].request["new_requests"],
        json!(["First", "Second"])
    );
}

/// Each instruction comes at another point of the task, up to and past its end.
#[test]
fn whatever_tell_takes_reaches_the_executor() {
    let world = world();
    let daemon = world.start_daemon(&[]);
    let mut rng = fastrand::Rng::with_seed(7);
    for number in 0..6 {
        let id = format!("t{number}");
        let verdict = if number % 2 == 0 {
            accept()
        } else {
            revise([])
        };
        let task = world
            .task(&id)
            .executor(["date +%s%N >> a; echo $$ >> a"])
            .supervisor([verdict]);
        world
            .galley(&["task", "queue", &world.task_file(&task)])
            .exits(0);
        wait_until("a review", || !task.supervisor.calls().is_empty());
        std::thread::sleep(std::time::Duration::from_millis(
            rng.u64(..40 * (number + 1)),
        ));
        let was_taken = world.galley(&["task", "tell", &id, "One more"]).code == Some(0);
        wait_until("the task to end with its instruction", || {
            let shown = world.show(&id);
            let has_ended = shown["status"] != "queued" && shown["status"] != "running";
            has_ended && task.executor.calls().len() == 1 + usize::from(was_taken)
        });
    }
    drop(daemon);
}

#[test]
fn an_instruction_that_a_dead_daemon_left_reopens_the_task_that_it_had_ended() {
    let world = world();
    let task = world.task("t").executor(["echo a > a", "echo b > b"]);
    world.run_task(&task);
    let tasks = world.root.join("tasks");
    fs::rename(tasks.join("done/t.yaml"), tasks.join("running/t.yaml")).unwrap();
    let message = json!({
        "version": 1, "message": "tell", "id": "1", "text": "Write b", "now": false,
        "actor": "terminal",
    });
    world.write(world.root.join("runs/t/inbox/1.json"), message.to_string());
    world.drain();
    assert_eq!(world.git(&["show", "agent/t:b"]), "b");
}

#[test]
fn an_edit_to_a_running_tasks_file_draws_a_notice_that_names_tell() {
    let world = world();
    let task = world
        .task("t")
        .executor([pausing(sh("echo a > a"), "working")]);
    world.drop_task(&task);
    let daemon = world.start_daemon(&["--once"]);
    world.wait_for("working");
    let edited = task.clone().set("goal", "Something else");
    world.write(world.root.join("tasks/running/t.yaml"), edited.yaml());
    world.release("go");
    daemon.wait();
    assert!(
        world.show("t")["notices"]
            .to_string()
            .contains("galley task tell t")
    );
}
