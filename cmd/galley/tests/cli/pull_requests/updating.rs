//! Other people's commits, on the branch and on its base.

use galley_testkit::forge::ME;
use galley_testkit::{Task, accept, revise};
use serde_json::{Value, json};

use super::{BRANCH, Team, text};

on_both_forges!(a_stacked_pull_request_follows_its_dependency);

fn last_review(task: &Task<'_>) -> Value {
    task.supervisor.requests().pop().unwrap()
}

fn a_stacked_pull_request_follows_its_dependency(team: &Team) {
    let below = team.open(&team.task("z"));
    let task = team.task("t").set("depends_on", json!(["z"]));
    let stacked = team.open(&task);
    assert_eq!(
        (team.forge.pull(2).base.as_str(), &stacked["base"]),
        ("agent/z", &below["commit"])
    );

    let merge = team.forge.merge(1);
    team.drain_to("t", "pr_opened");
    assert_eq!(team.forge.pull(2).base, "main");
    assert_eq!(team.parents(BRANCH), [text(&stacked["commit"]), &merge]);
    assert_eq!(
        (
            task.executor.calls().len(),
            &last_review(&task)["changed_paths"]
        ),
        (1, &json!(["t.txt"]))
    );

    let later = team.open(&team.task("later").set("depends_on", json!(["z"])));
    assert_eq!(
        (team.forge.pull(3).base.as_str(), text(&later["base"])),
        ("main", merge.as_str())
    );
}

#[test]
fn a_dependency_that_was_squashed_brings_no_conflict() {
    let team = Team::new();
    team.open(&team.task("z").executor(["echo below > shared"]));
    let task = team
        .task("t")
        .executor(["echo above > shared"])
        .set("depends_on", json!(["z"]));
    let stacked = team.open(&task);
    let merge = team.forge.merge(1);
    let squash = team.remote(&[
        "commit-tree",
        &format!("{merge}^{{tree}}"),
        "-p",
        &format!("{merge}^"),
        "-m",
        "Squash",
    ]);
    team.remote(&["update-ref", "refs/heads/main", &squash]);
    team.remote(&["update-ref", "-d", "refs/heads/agent/z"]);

    team.drain_to("t", "pr_opened");
    assert_eq!(team.forge.pull(2).base, "main");
    assert_eq!(team.parents(BRANCH), [text(&stacked["commit"]), &squash]);
    assert_eq!(
        (
            team.pushed_file("shared").as_str(),
            task.executor.calls().len()
        ),
        ("above", 1)
    );
}

#[test]
fn a_revision_builds_on_a_branch_that_a_person_rebased_and_rewrote() {
    let team = Team::new();
    let task = team
        .task("t")
        .executor(["echo one > a; echo stray > b", "echo two >> a"]);
    team.open(&task);
    let base = team.forge.push("main", &[("theirs.txt", "new\n")]);
    team.sh("git fetch -q; git checkout -q --detach origin/agent/t
             git rebase -q origin/main; git rm -q b
             git commit -q --amend --no-edit; git push -qf origin HEAD:agent/t
             git checkout -q main");
    let rewritten = team.remote(&["rev-parse", BRANCH]);
    team.forge.comment(1, ME, "/galley add two");
    assert_eq!(team.drain_to("t", "pr_opened")["base"], base);
    assert_eq!(
        (team.parents(BRANCH), team.pushed_file("a")),
        (vec![rewritten], "one\ntwo".to_owned())
    );
    assert_eq!(last_review(&task)["changed_paths"], json!(["a"]));
}

#[test]
fn peoples_commits_are_kept_even_in_a_forbidden_path() {
    let team = Team::new();
    let steps = [
        "echo 1 > a",
        "cp policy a",
        "echo mine > policy",
        "rm policy",
    ];
    let task = team
        .task("t")
        .executor(steps)
        .set("scope.forbidden_paths", json!(["policy"]));
    team.open(&task);
    let theirs = team.forge.push(BRANCH, &[("policy", "theirs\n")]);
    team.forge.comment(1, ME, "/galley copy it");
    team.drain_to("t", "pr_opened");
    assert_eq!(
        (team.parents(BRANCH), team.pushed_file("a")),
        (vec![theirs], "theirs".to_owned())
    );

    for request in ["/galley change it", "/galley take it back"] {
        team.forge.comment(1, ME, request);
        assert_eq!(
            team.drain_to("t", "failed")["error"]["kind"],
            "forbidden_path"
        );
    }
    assert_eq!(team.pushed_file("policy"), "theirs");
}

#[test]
fn a_commit_that_arrives_before_the_push_is_merged_checked_and_reviewed() {
    let team = Team::new();
    let held = galley_testkit::sh(r#"echo 2 > a; echo > "$OUT/working""#).held_until("go");
    let task = team
        .task("t")
        .executor([galley_testkit::sh("echo 1 > a"), held]);
    let task = task.push(
        "acceptance_criteria",
        json!({"text": "It works", "check": r#"ls > "$OUT/checked""#, "prove": false}),
    );
    team.open(&task);
    team.forge.comment(1, ME, "/galley two");
    let daemon = team.start_daemon(&["--once"]);
    team.wait_for("working");
    let theirs = team.forge.push(BRANCH, &[("theirs.txt", "new\n")]);
    team.release("go");
    daemon.wait().exits(0);

    assert_eq!(team.parents(BRANCH)[1], theirs);
    assert_eq!(
        (team.pushed_file("a"), team.pushed_file("theirs.txt")),
        ("2".to_owned(), "new".to_owned())
    );
    assert_eq!(
        team.remote(&["rev-parse", &format!("{BRANCH}^{{tree}}")]),
        last_review(&task)["tree"]
    );
    assert!(team.wait_for("checked").contains("theirs.txt"));
    assert_eq!(task.executor.calls().len(), 2);
}

#[test]
fn a_base_that_a_person_merged_in_is_not_the_tasks_change() {
    let team = Team::new();
    let task = team.task("t").executor(["echo more >> a"]);
    team.open(&task);
    let base = team.forge.push("main", &[("theirs.txt", "new\n")]);
    team.sh(
        r#"git fetch -q; git checkout -q --detach origin/agent/t; git merge -q --no-edit origin/main
               git push -q origin HEAD:agent/t; git checkout -q main"#,
    );
    team.forge.comment(1, ME, "/galley more");
    assert_eq!(team.drain_to("t", "pr_opened")["base"], base);
    assert_eq!(last_review(&task)["changed_paths"], json!(["a"]));
}

#[test]
fn a_clean_update_pays_no_executor_and_only_the_tasks_change_is_judged() {
    let team = Team::new();
    let task = team
        .task("t")
        .set("scope.forbidden_paths", json!(["policy"]));
    let first = team.open(&task)["commit"].clone();
    team.forge.comment(1, ME, "/galley update");
    assert_eq!(
        team.drain_to("t", "pr_opened")["commit"],
        first,
        "there was nothing to merge"
    );
    assert_eq!(task.supervisor.calls().len(), 1);

    let base = team.forge.push("main", &[("policy", "new\n")]);
    team.forge.comment(1, ME, "/galley update");
    let shown = team.drain_to("t", "pr_opened");
    assert_eq!(team.parents(BRANCH), [text(&first), &base]);
    assert_eq!(
        team.remote(&["log", "-1", "--format=%s", BRANCH]),
        "Merge main into agent/t"
    );
    let review = last_review(&task);
    assert_eq!(
        (&review["changed_paths"], &review["tree"]),
        (&json!(["t.txt"]), &shown["tree"])
    );
    assert!(
        !text(&review["diff"]["text"]).contains("policy"),
        "{review:#}"
    );
    assert_eq!(task.executor.calls().len(), 1);
}

#[test]
fn conflicts_go_to_the_executor_and_no_marker_is_committed() {
    let team = Team::new();
    let steps = [
        "echo mine > README.md",
        "grep -q '<<<<<<<' README.md",
        "echo both > README.md",
    ];
    let task = team.task("t").executor(steps).budget(2);
    let first = team.open(&task)["commit"].clone();
    let base = team.forge.push("main", &[("README.md", "theirs\n")]);
    team.galley(&["task", "requeue", "t", "--update"]).exits(0);
    team.drain_to("t", "pr_opened");
    assert_eq!(
        task.executor.requests()[1]["conflicts"],
        json!(["README.md"])
    );
    assert_eq!(
        (task.executor.calls().len(), task.supervisor.calls().len()),
        (3, 2)
    );
    assert_eq!(team.parents(BRANCH), [text(&first), &base]);
    assert_eq!(team.pushed_file("README.md"), "both");
}

#[test]
fn with_no_pull_request_an_update_merges_the_local_base_branch() {
    let world = crate::world();
    let task = world
        .task("t")
        .input_file("spec", "draft\n", true)
        .executor(["echo final > spec"]);
    let first = world.run_task(&task)["commit"].clone();
    let base = world.commit(&[("theirs.txt", "new\n")]);
    world.sh("git checkout -q -b elsewhere; git commit -q --allow-empty -m Unrelated");
    world.galley(&["task", "requeue", "t", "--update"]).exits(0);
    world.drain().exits(0);
    assert_eq!(
        world.git(&["log", "-1", "--format=%P", BRANCH]),
        format!("{} {base}", text(&first))
    );
    assert_eq!(
        world.git(&["show", "agent/t:spec", "agent/t:theirs.txt"]),
        "final\nnew"
    );
    assert_eq!(
        (task.executor.calls().len(), &world.show("t")["status"]),
        (1, &json!("accepted"))
    );
}

#[test]
fn work_with_no_commit_yet_just_moves_to_the_new_base() {
    let world = crate::world();
    let task = world.task("t").supervisor([revise([]), accept()]);
    world.run_task(&task);
    let base = world.commit(&[("theirs.txt", "new\n")]);
    world.galley(&["task", "requeue", "t", "--update"]).exits(0);
    world.drain();
    world.assert_accepted(&task, &["t.txt"]);
    assert_eq!(world.show("t")["base"], base);
}

#[test]
fn a_submission_from_before_a_merge_cannot_be_approved() {
    let world = crate::world();
    let task = world.task("t").supervisor([revise([])]);
    world.set_up_with("test ! -e theirs.txt");
    world.run_task(&task);
    world.commit(&[("theirs.txt", "new\n")]);
    world.galley(&["task", "requeue", "t", "--update"]).exits(0);
    world.drain();
    world.assert_stopped(&task, "failed", "setup_failed");
    let refused = world.galley(&["task", "approve", "t"]).exits(1);
    assert!(refused.stderr.contains("merged in since"), "{refused}");
}

#[test]
fn what_a_person_forces_out_during_a_revision_is_not_pushed_again() {
    for rewrite in [
        "git reset -q --hard HEAD~",
        "git rm -q dump; git commit -q --amend --allow-empty -m Purged",
    ] {
        let team = Team::new();
        let held = galley_testkit::sh(r#"echo 2 > a; echo > "$OUT/working""#).held_until("go");
        let task = team
            .task("t")
            .executor([galley_testkit::sh("echo 1 > a"), held]);
        team.open(&task);
        team.forge.push(BRANCH, &[("dump", "private\n")]);
        team.forge.comment(1, ME, "/galley two");
        let daemon = team.start_daemon(&["--once"]);
        team.wait_for("working");
        team.sh(&format!(
            "git fetch -q; git checkout -q --detach origin/agent/t; {rewrite}
             git push -qf origin HEAD:agent/t; git checkout -q main"
        ));
        let purged = team.remote(&["rev-parse", BRANCH]);
        team.release("go");
        daemon.wait().exits(0);

        assert_eq!(
            (team.parents(BRANCH), team.pushed_file("a")),
            (vec![purged], "2".to_owned()),
            "{rewrite}"
        );
        assert_eq!(
            team.remote(&["rev-parse", &format!("{BRANCH}^{{tree}}")]),
            last_review(&task)["tree"]
        );
        assert_eq!(
            (
                &last_review(&task)["changed_paths"],
                task.executor.calls().len()
            ),
            (&json!(["a"]), 2)
        );
    }
}

#[test]
fn a_forbidden_file_that_a_person_and_the_base_both_changed_is_merged() {
    let team = Team::new();
    let policy = |first: &str, last: &str| format!("{first}\n2\n3\n4\n5\n{last}\n");
    team.forge.push("main", &[("policy", &policy("1", "6"))]);
    team.open(
        &team
            .task("t")
            .set("scope.forbidden_paths", json!(["policy"])),
    );
    team.forge
        .push(BRANCH, &[("policy", &policy("person", "6"))]);
    team.forge.push("main", &[("policy", &policy("1", "base"))]);
    team.forge.comment(1, ME, "/galley update");
    team.drain_to("t", "pr_opened");
    assert_eq!(team.pushed_file("policy"), policy("person", "base").trim());
}

#[test]
fn a_stack_follows_an_archived_dependency_and_outlives_a_closed_one() {
    let team = Team::new();
    team.open(&team.task("z"));
    team.open(&team.task("t").set("depends_on", json!(["z"])));
    team.galley(&["task", "archive", "z"]).exits(0);
    team.drain();
    team.forge.merge(1);
    team.drain_to("z", "archived");
    assert_eq!(team.forge.pull(2).base, "main");

    let above = team
        .task("u")
        .executor(["echo more >> u"])
        .set("depends_on", json!(["t"]));
    team.open(&above);
    team.forge.close(2);
    team.drain_to("t", "closed");
    team.forge.comment(3, ME, "/galley more");
    team.drain_to("u", "pr_opened");
    assert_eq!(above.executor.calls().len(), 2);
}

#[test]
fn a_branch_that_was_rewritten_while_the_forge_was_down_is_taken_as_it_is() {
    let team = Team::new();
    let task = team.task("t").executor(["echo 1 > a; echo private > dump"]);
    team.forge.set_down(true);
    team.drop_task(&task);
    team.drain_to("t", "queued");
    team.forge.set_down(false);
    team.sh(
        "git fetch -q; git checkout -q --detach origin/agent/t; git rm -q dump
        git commit -q --amend --no-edit
             git push -qf origin HEAD:agent/t; git checkout -q main",
    );
    let purged = team.remote(&["rev-parse", BRANCH]);
    assert_eq!(team.drain_to("t", "pr_opened")["commit"], purged);
    assert_eq!(
        (
            team.remote(&["rev-parse", BRANCH]),
            &last_review(&task)["changed_paths"]
        ),
        (purged, &json!(["a"]))
    );
}
