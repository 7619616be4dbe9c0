//! What is pushed, and what happens when it cannot be.

use galley_testkit::forge::ME;
use galley_testkit::{accept, revise};
use serde_json::json;

use super::{BRANCH, Team};

on_both_forges!(an_outage_holds_the_task_and_the_next_try_only_publishes);

fn an_outage_holds_the_task_and_the_next_try_only_publishes(team: &Team) {
    let task = team.task("t");
    team.forge.set_down(true);
    team.drop_task(&task);
    let held = team.drain_to("t", "queued");
    assert!(
        super::text(&held["waiting"]).contains("tried again"),
        "{held:#}"
    );
    team.forge.set_down(false);
    // Someone was quicker.
    team.forge.open(ME, BRANCH, "main", "My own words");
    assert_eq!(team.drain_to("t", "pr_opened")["commit"], held["commit"]);
    assert_eq!(
        [
            task.executor.calls().len(),
            task.supervisor.calls().len(),
            team.forge.pulls().len()
        ],
        [1; 3]
    );
    let body = team.forge.pull(1).body;
    assert!(
        body.starts_with("My own words") && body.contains("Follow the script"),
        "{body}"
    );

    team.forge.set_down(true);
    team.drain_to("t", "pr_opened");
}

#[test]
fn only_the_branch_is_pushed_and_none_of_the_users_refs_moves() {
    let team = Team::new();
    team.forge.push("main", &[("theirs.txt", "new\n")]);
    team.commit(&[("private.txt", "not pushed yet\n")]);
    team.sh(
        "git tag -a -m v1 v1 HEAD~; git config push.followTags true; \
         git config remote.origin.mirror true",
    );
    let refs = || {
        team.git(&[
            "for-each-ref",
            "refs/heads/main",
            "refs/remotes/origin/main",
            "refs/tags",
        ])
    };
    let before = refs();
    team.open(&team.task("t"));
    assert_eq!(
        team.remote(&["for-each-ref", "--format=%(refname)"]),
        "refs/heads/agent/t\nrefs/heads/main"
    );
    assert_eq!(
        team.remote(&["ls-tree", "--name-only", BRANCH]),
        "README.md\nt.txt\ntheirs.txt"
    );
    assert_eq!(refs(), before);
    assert!(!team.repo.join(".git/FETCH_HEAD").exists());
}

#[test]
fn a_base_that_cannot_be_fetched_stops_the_task_before_any_agent() {
    let team = Team::new();
    let task = team.task("t");
    std::fs::rename(team.forge.bare(), team.dir.join("moved")).unwrap();
    let shown = team.run_task(&task);
    team.assert_stopped(&task, "failed", "workspace_failed");
    assert!(
        super::text(&shown["error"]["message"]).contains("could not be fetched"),
        "{shown:#}"
    );
    assert!(task.executor.calls().is_empty());
}

#[test]
fn the_users_hook_and_todays_gates_hold_at_each_push() {
    let team = Team::new();
    team.hook(
        "pre-push",
        r#"[ -e "$OUT/allowed" ] || { echo "not on a Friday: $(cat t.txt)"; exit 1; }"#,
    );
    let refused = team.run_task(&team.task("t"));
    assert_eq!(refused["error"]["kind"], "publish_failed");
    assert!(
        super::text(&refused["error"]["message"]).contains("not on a Friday: done"),
        "{refused:#}"
    );

    team.release("allowed");
    team.profile(
        "environment",
        &json!({"pr": {"enabled": true}, "forbidden_paths": ["t.txt"]}),
    );
    team.galley(&["task", "requeue", "t"]).exits(0);
    assert_eq!(
        team.drain_to("t", "failed")["error"]["kind"],
        "forbidden_path"
    );
    assert_eq!(team.remote(&["branch", "--list", BRANCH]), "");
}

#[test]
fn an_approval_is_published_and_says_so() {
    let team = Team::new();
    team.run_task(&team.task("t").supervisor([revise([])]));
    team.galley(&["task", "approve", "t", "--reason", "good enough"])
        .exits(0);
    assert_eq!(team.show("t")["status"], "pr_opened");
    assert!(
        team.forge
            .pull(1)
            .body
            .contains("Approved by Test: good enough")
    );
}

#[test]
fn the_forges_token_reaches_no_agent_or_check() {
    let mut team = Team::new();
    for name in ["SYSTEM_ACCESSTOKEN", "GITEA_TOKEN", "GITLAB_TOKEN"] {
        team.world.set_env(name, galley_testkit::forge::TOKEN);
    }
    let record = |name: &str| format!(r#"env > "$OUT/{name}"; echo done > a"#);
    let task = team
        .task("t")
        .executor([record("executor")])
        .supervisor([accept().sh(&record("supervisor"))]);
    team.open(&task.push(
        "acceptance_criteria",
        json!({"text": "It works", "check": record("check")}),
    ));
    for name in ["executor", "supervisor", "check"] {
        assert!(
            !team.wait_for(name).contains(galley_testkit::forge::TOKEN),
            "the {name} has the token"
        );
    }
}

#[test]
fn profiles_that_have_not_been_pushed_still_hold_on_the_fetched_base() {
    let team = Team::new();
    team.commit(&[(".galley/environment.yaml", "forbidden_paths: [t.txt]\n")]);
    let task = team.task("t");
    team.drop_task(&task);
    assert!(
        team.drain()
            .stderr
            .contains("The profiles in .galley/ differ")
    );
    team.assert_stopped(&task, "failed", "forbidden_path");
    assert_eq!(team.show("t")["base"], team.remote(&["rev-parse", "main"]));
}

#[test]
fn a_requeue_follows_a_reopened_pull_request_and_leaves_a_merged_one_alone() {
    let team = Team::new();
    let task = team.task("t");
    team.open(&task);
    team.forge.close(1);
    team.drain_to("t", "closed");
    team.galley(&["task", "requeue", "t"]).exits(0);
    team.drain_to("t", "closed");
    team.forge.reopen(1);
    team.galley(&["task", "requeue", "t"]).exits(0);
    team.drain_to("t", "pr_opened");
    team.forge.merge(1);
    team.drain_to("t", "merged");
    assert!(
        team.galley(&["task", "requeue", "t", "--update"])
            .exits(1)
            .stderr
            .contains("nothing to update")
    );
    assert_eq!(
        (task.executor.calls().len(), team.forge.pulls().len()),
        (1, 1)
    );
}

#[test]
fn only_the_tasks_own_commit_message_may_close_an_issue() {
    let team = Team::new();
    let executor =
        galley_testkit::answer(json!({"status": "completed", "commit_message": "Fixes #2"}));
    team.open(
        &team
            .task("t")
            .set("commit_message", "Fixes #1")
            .executor([executor.sh("echo more >> a")]),
    );
    team.forge.comment(1, ME, "/galley more");
    team.drain_to("t", "pr_opened");
    assert_eq!(
        team.remote(&["log", "-2", "--format=%s", BRANCH]),
        "Fixes #\u{200b}2\nFixes #1"
    );
}

#[test]
fn the_description_says_what_came_from_a_model() {
    let team = Team::new();
    let scripted = team.task("t");
    let profile = json!({
        "pr": {"enabled": true, "base": "main"},
        "executor": scripted.executor.config(),
        "supervisor": scripted.supervisor.config(),
    });
    team.profile("environment", &profile);
    let mut client = crate::mcp::Client::new(&team);
    client.call("queue_task", json!({"id": "t", "goal": "Add a file"}));
    client.call("tell_task", json!({"id": "t", "text": "Keep it short"}));
    team.drain_to("t", "pr_opened");
    let body = team.forge.pull(1).body;
    for part in ["A model wrote and queued", "(From a model) Keep it short"] {
        assert!(body.contains(part), "{body}");
    }
}
