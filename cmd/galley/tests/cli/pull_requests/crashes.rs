//! Whatever is cut short, there is one commit, one pull request and one answer.

use galley_testkit::forge::{Fault, ME, When};
use galley_testkit::{Task, wait_until};

use super::{BRANCH, Team};

on_both_forges!(
    killed_after_the_commit,
    killed_after_the_push,
    killed_after_each_post,
    answers_that_are_lost
);

/// A hook that holds its first caller until the test's folder is gone.
const HOLD_ONCE: &str = r#"[ -e "$OUT/held" ] && exit 0
echo > "$OUT/held"
while [ -d "$OUT" ]; do sleep 0.1; done"#;

fn killed_after_the_commit(team: &Team) {
    team.hook("post-commit", HOLD_ONCE);
    let task = queued(team);
    kill_when(team, || team.out.join("held").exists());
    resume(team, &task);
    revise(team, &task);
}

fn killed_after_the_push(team: &Team) {
    team.script(team.forge.bare().join("hooks/post-receive"), HOLD_ONCE);
    let task = queued(team);
    kill_when(team, || team.out.join("held").exists());
    resume(team, &task);
    revise(team, &task);
}

fn killed_after_each_post(team: &Team) {
    team.forge.inject(When::OpeningPull, Fault::SucceedThenHang);
    let task = queued(team);
    kill_when(team, || !team.forge.pulls().is_empty());
    resume(team, &task);

    team.forge.inject(When::Commenting, Fault::SucceedThenHang);
    team.forge.comment(1, ME, "/galley more");
    kill_when(team, || !team.answers().is_empty());
    assert_revised_once(team, &task);
}

fn answers_that_are_lost(team: &Team) {
    team.forge.inject(When::OpeningPull, Fault::SucceedThenDrop);
    let task = queued(team);
    resume(team, &task);
    // Never posted, and then posted without Galley learning so.
    team.forge.inject(When::Commenting, Fault::Status(422));
    team.forge.inject(When::Commenting, Fault::SucceedThenDrop);
    revise(team, &task);
}

fn queued(team: &Team) -> Task<'_> {
    let task = team.task("t").executor(["echo more >> a"]);
    team.drop_task(&task);
    task
}

fn kill_when(team: &Team, condition: impl FnMut() -> bool) {
    let daemon = team.start_daemon(&["--once"]);
    wait_until("the moment of the crash", condition);
    daemon.kill();
}

#[track_caller]
fn resume(team: &Team, task: &Task<'_>) {
    team.drain_to("t", "pr_opened");
    assert_each_done(team, task, 1);
}

#[track_caller]
fn revise(team: &Team, task: &Task<'_>) {
    team.forge.comment(1, ME, "/galley more");
    assert_revised_once(team, task);
}

#[track_caller]
fn assert_revised_once(team: &Team, task: &Task<'_>) {
    team.drain();
    team.drain_to("t", "pr_opened");
    assert_each_done(team, task, 2);
    assert_eq!(team.answers().len(), 1);
}

#[track_caller]
fn assert_each_done(team: &Team, task: &Task<'_>, times: usize) {
    let commits = team
        .remote(&["rev-list", &format!("main..{BRANCH}")])
        .lines()
        .count();
    assert_eq!(
        [
            commits,
            task.executor.calls().len(),
            task.supervisor.calls().len()
        ],
        [times; 3]
    );
    assert_eq!(team.forge.pulls().len(), 1);
}

#[test]
fn a_lock_from_a_release_that_was_cut_short_does_not_keep_a_merged_tasks_worktree() {
    let team = Team::new();
    team.open(&team.task("t"));
    let lock = team.write(".git/refs/galley/t/attempt.lock", "");
    team.forge.merge(1);
    team.drain_to("t", "merged");
    assert!(!lock.exists());
    assert_eq!(team.git(&["worktree", "list"]).lines().count(), 1);
}
