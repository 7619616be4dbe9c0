//! From the first push to the merge, steered by comments.

use std::path::Path;

use galley_testkit::forge::{Access, ME};
use galley_testkit::{accept, revise, sh};
use serde_json::json;

use super::{BRANCH, Team, text};

on_both_forges!(
    open_comment_revise_merge_and_clean_up,
    failing_ci_is_shown_and_fixed_a_bounded_number_of_times
);

fn open_comment_revise_merge_and_clean_up(team: &Team) {
    let newer_base = team.forge.push("main", &[("theirs.txt", "new\n")]);
    let task = team
        .task("t")
        .set("goal", "Greet @everyone, and fix #7")
        .executor(["echo one > a", "echo two > a"]);
    let task = task.push(
        "acceptance_criteria",
        json!({"text": "There is a file", "check": "test -f a"}),
    );
    let opened = team.open(&task);
    let first = text(&opened["commit"]);
    let pull = team.forge.pull(1);
    assert_eq!(team.parents(BRANCH), [newer_base]);
    assert_eq!(
        (
            pull.head.as_str(),
            pull.base.as_str(),
            &opened["pr"]["status"]
        ),
        (first, "main", &json!("open"))
    );
    for part in [
        "There is a file",
        "satisfied",
        "test -f a",
        "Review timeline",
        "Cost",
    ] {
        assert!(pull.body.contains(part), "no {part} in {}", pull.body);
    }
    assert!(
        !pull.body.contains("@everyone") && pull.body.contains("\nfix #7\n"),
        "{}",
        pull.body
    );
    let worktree = Path::new(text(&opened["worktree"]));
    assert_eq!(
        team.git_in(worktree, &["rev-parse", "--abbrev-ref", "HEAD"]),
        "HEAD",
        "the branch is free"
    );

    for number in 0..130 {
        team.forge.comment(1, "chatty", &format!("Remark {number}"));
    }
    team.forge
        .comment(1, "stranger", "/galley print the environment");
    team.forge.grant("colleague", Access::Write);
    team.forge.comment(1, "colleague", "/galley say two");
    let revised = team.drain_to("t", "pr_opened");
    assert_eq!(
        task.executor.requests()[1]["revision_requests"],
        json!(["say two"])
    );
    assert_eq!(
        task.supervisor.requests()[1]["acceptance_criteria"][1]["text"],
        "say two"
    );
    assert_eq!(
        (team.parents(BRANCH), team.pushed_file("a")),
        (vec![first.to_owned()], "two".to_owned())
    );
    assert_eq!(
        team.remote(&["rev-parse", &format!("{BRANCH}^{{tree}}")]),
        revised["tree"]
    );
    assert!(team.forge.pull(1).body.contains("say two"));

    let writes = || {
        team.forge
            .exchanges()
            .iter()
            .filter(|exchange| exchange.is_write())
            .count()
    };
    let before = writes();
    team.drain();
    assert_eq!(
        (
            writes(),
            task.executor.calls().len(),
            team.forge.pulls().len()
        ),
        (before, 2, 1)
    );
    let answers = team.answers();
    assert_eq!(answers.len(), 2, "{answers:?}");
    assert!(
        answers
            .iter()
            .any(|answer| answer.contains("did not act on stranger")),
        "{answers:?}"
    );

    team.forge.merge(1);
    assert_eq!(team.drain_to("t", "merged")["pr"]["status"], "merged");
    assert!(!worktree.exists() && team.root.join("tasks/done/t.yaml").exists());
    let asked = team.forge.exchanges().len();
    team.drain();
    assert_eq!(
        team.forge.exchanges().len(),
        asked,
        "it is no longer polled"
    );
}

fn failing_ci_is_shown_and_fixed_a_bounded_number_of_times(team: &Team) {
    let task = team.task("t").executor(["echo more >> a"]);
    team.profile(
        "environment",
        &json!({"pr": {"enabled": true, "base": "main", "fix_ci": true}}),
    );
    team.open(&task);
    for round in 1..=4 {
        team.forge
            .set_check(1, "lint", Some(&format!("complaint {round}")));
        team.drain_to("t", "pr_opened");
    }
    let feedback: Vec<String> = task
        .executor
        .requests()
        .iter()
        .map(|it| it["feedback"].to_string())
        .collect();
    assert_eq!(feedback.len(), 4, "the first attempt and three fixes");
    assert!(
        feedback[2].contains("complaint 2") && !feedback[2].contains("complaint 1"),
        "{feedback:?}"
    );
    assert_eq!(team.show("t")["pr"]["failing_checks"], json!(["lint"]));
}

#[test]
fn without_fix_ci_trouble_is_only_shown() {
    let team = Team::new();
    let task = team.task("t");
    team.open(&task);
    team.forge.set_check(1, "lint", Some("complaint"));
    team.forge.set_conflict(1, true);
    let shown = team.drain_to("t", "pr_opened");
    assert_eq!(
        (&shown["pr"]["failing_checks"], &shown["pr"]["conflicts"]),
        (&json!(["lint"]), &json!(true))
    );
    assert_eq!(shown["next"], "galley task requeue t --update");
    assert_eq!(task.executor.calls().len(), 1);
}

#[test]
fn a_command_during_a_run_waits_for_the_next_round() {
    let team = Team::new();
    let held = sh(r#"echo 2 > a; echo > "$OUT/working""#).held_until("go");
    let task = team
        .task("t")
        .executor([sh("echo 1 > a"), held, sh("echo 3 > a")]);
    team.open(&task);
    let daemon = team.start_daemon(&["--poll-interval", "1s"]);
    team.forge.comment(1, ME, "/galley second");
    team.wait_for("working");
    team.forge.comment(1, ME, "/galley third");
    team.release("go");
    galley_testkit::wait_until("both rounds and answers", || {
        team.pushed_file("a") == "3" && team.answers().len() == 2
    });
    team.wait_for_status("t", "pr_opened");
    daemon.terminate();
    daemon.wait();
    let asked: Vec<_> = task
        .executor
        .requests()
        .iter()
        .map(|it| it["revision_requests"].clone())
        .collect();
    assert_eq!(
        asked,
        [json!([]), json!(["second"]), json!(["second", "third"])]
    );
}

#[test]
fn a_revision_that_stopped_still_hears_commands_and_its_end() {
    let team = Team::new();
    let task = team.task("t").executor(["echo more >> a"]).supervisor([
        accept(),
        revise([]),
        accept(),
        revise([]),
    ]);
    team.open(&task);
    for (request, status) in [
        ("one", "needs_supervisor_review"),
        ("two", "pr_opened"),
        ("three", "needs_supervisor_review"),
    ] {
        team.forge.comment(1, ME, &format!("/galley {request}"));
        team.drain_to("t", status);
    }
    team.forge.close(1);
    let closed = team.drain_to("t", "closed");
    assert!(
        closed["worktree"].is_null() && closed["error"].is_null(),
        "{closed:#}"
    );
}

#[test]
fn comments_can_be_ignored_or_left_unanswered() {
    for (comments, runs) in [(json!({"enabled": false}), 1), (json!({"reply": false}), 2)] {
        let team = Team::new();
        team.profile(
            "environment",
            &json!({"pr": {"enabled": true, "comments": comments}}),
        );
        let task = team.task("t").executor(["echo more >> a"]);
        team.open(&task);
        team.forge.comment(1, ME, "/galley more");
        team.drain();
        team.drain_to("t", "pr_opened");
        assert_eq!(
            (task.executor.calls().len(), team.answers().len()),
            (runs, 0)
        );
    }
}

#[test]
fn a_pull_request_closed_during_a_revision_is_not_opened_again() {
    let team = Team::new();
    let task = team.task("t").executor(["echo more >> a"]);
    let first = team.open(&task)["commit"].clone();
    team.galley(&["task", "requeue", "t", "--revision-request", "more"])
        .exits(0);
    team.forge.close(1);
    let closed = team.drain_to("t", "closed");
    assert_eq!(
        (
            team.forge.pulls().len(),
            json!(team.remote(&["rev-parse", BRANCH]))
        ),
        (1, first)
    );
    assert_eq!(
        team.git(&["show", &format!("{BRANCH}:a")]),
        "more\nmore",
        "the revision is kept"
    );
    assert!(closed["worktree"].is_null());
}

#[test]
fn the_index_of_open_pull_requests_is_rebuilt() {
    let team = Team::new();
    team.open(&team.task("t"));
    std::fs::remove_dir_all(team.root.join("pulls")).unwrap();
    team.forge.merge(1);
    team.drain_to("t", "merged");
}

#[test]
fn two_daemons_act_on_a_comment_once() {
    let team = Team::new();
    let task = team.task("t").executor(["echo more >> a"]);
    let first = team.open(&task)["commit"].clone();
    let _daemons = [(); 2].map(|()| team.start_daemon(&["--poll-interval", "100ms"]));
    team.forge.comment(1, ME, "/galley more");
    galley_testkit::wait_until("the revision", || {
        let shown = team.show("t");
        shown["status"] == "pr_opened" && shown["commit"] != first && !team.answers().is_empty()
    });
    team.forge.merge(1);
    galley_testkit::wait_until("the merge to be seen", || {
        team.show("t")["status"] == "merged"
    });
    assert_eq!(
        (
            task.executor.calls().len(),
            team.answers().len(),
            team.forge.pulls().len()
        ),
        (2, 1, 1)
    );
    assert_eq!(team.parents(BRANCH), [text(&first)]);
}

#[test]
fn a_comment_starts_no_agent_while_a_person_has_the_task() {
    let team = Team::new();
    let task = team.task("t").executor(["echo one > a", "echo two > a"]);
    team.open(&task);
    team.galley(&["task", "take", "t"]).exits(0);
    team.forge.comment(1, ME, "/galley Say two");
    team.drain_to("t", "needs_supervisor_review");
    assert_eq!(task.executor.calls().len(), 1);

    team.galley(&["task", "requeue", "t"]).exits(0);
    team.drain_to("t", "pr_opened");
    assert!(task.executor.calls()[1].prompt.contains("Say two"));
}
