//! Going on after a push was refused.

use galley_testkit::forge::ME;

use super::{BRANCH, Team, text};

/// Has the remote refuse any push that brings a file called `big`, in any commit.
fn refuse_big(team: &Team) {
    let hook = r#"read old new ref
        if git rev-list --objects $new --not --all | grep -q ' big$'; then
            echo 'big is too large' >&2; exit 1
        fi"#;
    team.script(team.forge.bare().join("hooks/pre-receive"), hook);
}

fn revise(team: &Team) {
    team.galley(&["task", "requeue", "t", "--revision-request", "Delete big"])
        .exits(0);
}

fn subjects(team: &Team, branch: &str) -> String {
    team.remote(&["log", "--format=%s", &format!("main..{branch}")])
}

#[test]
fn a_commit_that_was_never_pushed_is_rewritten_and_keeps_its_message() {
    let team = Team::new();
    refuse_big(&team);
    let refused = team.run_task(
        &team
            .task("t")
            .executor(["touch big t.txt; echo 1 > big", "rm big"]),
    );
    assert_eq!(refused["error"]["kind"], "publish_failed");
    let message = text(&refused["error"]["message"]);
    assert!(
        message.contains("big is too large") && message.contains("--revision-request"),
        "{message}"
    );
    let subject = team.git(&["log", "-1", "--format=%s", BRANCH]);

    revise(&team);
    team.drain_to("t", "pr_opened");
    assert_eq!(subjects(&team, BRANCH), subject);
    assert_eq!(
        team.remote(&["ls-tree", "--name-only", BRANCH]),
        "README.md\nt.txt"
    );
    let kept = team.git(&[
        "for-each-ref",
        "--contains",
        text(&refused["commit"]),
        "refs/galley",
    ]);
    assert!(!kept.is_empty());
}

#[test]
fn pushed_commits_and_merged_parents_survive_a_rewrite() {
    let team = Team::new();
    refuse_big(&team);
    let steps = ["echo 1 > t.txt", "echo 2 > t.txt; echo x > big", "rm big"];
    let opened = team.open(&team.task("t").executor(steps));
    let base = team.forge.push("main", &[("theirs.txt", "new\n")]);
    team.forge.comment(1, ME, "/galley update");
    team.forge.comment(1, ME, "/galley make it 2");
    team.drain_to("t", "failed");

    revise(&team);
    team.drain_to("t", "pr_opened");
    assert_eq!(team.parents(BRANCH), [text(&opened["commit"]), &base]);
    assert_eq!(team.pushed_file("t.txt"), "2");
}

#[test]
fn a_commit_that_someone_has_built_on_is_not_rewritten() {
    let team = Team::new();
    refuse_big(&team);
    let refused = team.run_task(
        &team
            .task("t")
            .executor(["touch t.txt; echo 1 > big", "rm big"]),
    );
    team.git(&["branch", "mine", BRANCH]);
    revise(&team);
    team.drain_to("t", "failed");
    assert_eq!(
        team.git(&["rev-parse", "agent/t~"]),
        text(&refused["commit"])
    );
}

#[test]
fn a_corrected_branch_is_obeyed_with_no_agent_run() {
    let team = Team::new();
    let hook =
        "read old new ref; case $ref in */feature/*) ;; *) echo 'use feature/' >&2; exit 1; esac";
    team.script(team.forge.bare().join("hooks/pre-receive"), hook);
    let task = team.task("t");
    let refused = team.run_task(&task);
    assert!(
        text(&refused["error"]["message"]).contains("worktree.branch"),
        "{refused:#}"
    );

    let task = task.set("worktree.branch", "feature/t");
    team.write(team.root.join("tasks/failed/t.yaml"), task.yaml());
    team.galley(&["task", "requeue", "t"]).exits(0);
    let opened = team.drain_to("t", "pr_opened");
    assert_eq!(opened["commit"], refused["commit"]);
    assert_eq!(team.forge.pull(1).branch, "feature/t");
    assert_eq!(task.executor.calls().len(), 1);
    assert_eq!(team.git(&["branch", "--list", BRANCH]), "");
}

#[test]
fn a_refusing_pre_push_hook_sends_the_work_back() {
    let team = Team::new();
    team.hook(
        "pre-push",
        "if grep -q 1 t.txt; then echo 'lint: 1 is odd'; exit 1; fi",
    );
    let task = team
        .task("t")
        .executor(["echo 1 > t.txt", "echo 2 > t.txt"])
        .budget(2);
    team.open(&task);
    let feedback = task.executor.requests()[1]["feedback"].to_string();
    assert!(feedback.contains("lint: 1 is odd"), "{feedback}");
    assert_eq!(subjects(&team, BRANCH).lines().count(), 1);
    assert_eq!(team.pushed_file("t.txt"), "2");
    assert_eq!(task.supervisor.calls().len(), 2);
}

#[test]
fn a_hook_that_nothing_satisfies_does_not_run_the_executor_for_ever() {
    let team = Team::new();
    team.hook(
        "pre-push",
        r#"[ -e "$OUT/allowed" ] || { echo 'not today'; exit 1; }"#,
    );
    let task = team.task("t").budget(0);
    let stopped = team.run_task(&task);
    assert!(
        text(&stopped["error"]["message"]).contains("not today"),
        "{stopped:#}"
    );
    assert_eq!(task.executor.calls().len(), 3);

    team.release("allowed");
    team.galley(&["task", "requeue", "t"]).exits(0);
    team.drain_to("t", "pr_opened");
    assert_eq!(subjects(&team, BRANCH).lines().count(), 1);
}
