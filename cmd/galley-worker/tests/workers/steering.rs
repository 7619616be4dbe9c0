//! Watching, cancelling, telling and taking over a task that is on a worker.

use galley_testkit::{Running, is_alive, sh, wait_until};

use crate::{criterion, held, left};

#[test]
fn a_follower_sees_a_jobs_lines_while_it_runs_and_each_only_once() {
    let fleet = fleet!();
    let _worker = fleet.worker("one");
    let check = "test -f t.txt && until [ -e $OUT/go ] || [ ! -d $OUT ]; do sleep 0.1; done";
    let task = fleet
        .task("t")
        .push("acceptance_criteria", criterion(check));
    fleet.drop_task(&task);
    let daemon = fleet.start_daemon(&[]);
    fleet.wait_for_status("t", "running");
    let follower = Running::start(fleet.galley_command(&["task", "logs", "t", "-f"]));
    wait_until("the check to be shown", || {
        follower.stdout().contains("Checking AC1")
    });
    assert!(follower.stdout().contains("On the worker one"));

    daemon.terminate();
    daemon.wait().exits(0);
    fleet.write(fleet.out.join("go"), "");
    fleet.drain().exits(0);
    let logs = crate::logs(&fleet, "t");
    assert_eq!(logs.matches("Checking AC1").count(), 1, "{logs}");
    assert!(logs.contains("AC1 passed"), "{logs}");
}

#[test]
fn cancel_ends_the_agent_and_saves_its_work_with_a_daemon_or_without() {
    let fleet = fleet!();
    let _worker = fleet.worker("one");
    for (id, has_daemon) in [("watched", true), ("orphan", false)] {
        let task = fleet.task(id).executor([held(id)]);
        fleet.drop_task(&task);
        let daemon = fleet.start_daemon(&[]);
        let agent = fleet.pid(id);
        let _daemon = Some(daemon).filter(|_| has_daemon);
        fleet.galley(&["task", "cancel", id]).exits(0);
        assert!(!is_alive(agent));
        fleet.assert_stopped(&task, "failed", "cancelled");
        assert!(fleet.saved_paths(id).contains("half.txt"));
        assert_eq!(fleet.job_refs(), "");
    }
}

#[test]
fn a_job_that_no_worker_has_taken_is_cancelled_and_never_runs() {
    let fleet = fleet!();
    let _worker = fleet.worker("one");
    let _daemon = fleet.start_daemon(&[]);
    fleet.drop_task(&fleet.task("a").executor([held("a")]));
    fleet.pid("a");
    let task = fleet.task("b");
    fleet.drop_task(&task);
    crate::wait_for_reason(&fleet, "b", "free slot");
    fleet.galley(&["task", "cancel", "b"]).exits(0);
    crate::release(&fleet, "a");
    fleet.wait_for_status("a", "accepted");
    assert!(task.executor.calls().is_empty());
    assert_eq!(fleet.job_refs(), "");
}

#[test]
fn tell_now_stops_the_run_and_the_next_goes_on_from_its_files() {
    let fleet = fleet!();
    let _workers = [fleet.worker("one"), fleet.worker("two")];
    let steps = [held("agent"), sh("cp half.txt whole.txt")];
    let task = fleet.task("t").executor(steps);
    fleet.drop_task(&task);
    let _daemon = fleet.start_daemon(&[]);
    fleet.pid("agent");
    fleet
        .galley(&["task", "tell", "t", "--now", "Make it whole"])
        .exits(0);
    fleet.wait_for_status("t", "accepted");
    fleet.assert_accepted(&task, &["half.txt", "whole.txt"]);
    assert!(task.executor.calls()[1].prompt.contains("Make it whole"));
    assert!(
        fleet
            .evidence("t", 1, "earlier-1/run_result.json")
            .contains("stopped")
    );
}

#[test]
fn an_instruction_that_comes_while_no_daemon_watches_reaches_the_executor() {
    let fleet = fleet!();
    let _worker = fleet.worker("one");
    let task = fleet
        .task("t")
        .executor([held("agent"), sh("cp half.txt whole.txt")]);
    fleet.drop_task(&task);
    let daemon = fleet.start_daemon(&[]);
    fleet.pid("agent");
    daemon.kill();
    fleet
        .galley(&["task", "tell", "t", "Make it whole"])
        .exits(0);
    crate::release(&fleet, "agent");
    fleet.drain().exits(0);
    fleet.assert_accepted(&task, &["half.txt", "whole.txt"]);
    assert!(task.executor.calls()[1].prompt.contains("Make it whole"));
}

#[test]
fn take_brings_the_work_home_and_a_persons_files_are_reviewed_on_a_worker() {
    let fleet = fleet!();
    let _worker = fleet.worker("one");
    let review = galley_testkit::accept().sh("echo $WORKER $(cat half.txt) > $OUT/reviewed");
    let task = fleet
        .task("t")
        .executor([held("agent")])
        .supervisor([review]);
    fleet.drop_task(&task);
    let _daemon = fleet.start_daemon(&[]);
    let agent = fleet.pid("agent");
    fleet.galley(&["task", "take", "t"]).exits(0);
    assert!(!is_alive(agent));

    let worktree = fleet.show("t")["worktree"].as_str().unwrap().to_owned();
    assert!(worktree.starts_with(fleet.root.to_str().unwrap()));
    fleet.sh(&format!(
        "cd {worktree}; grep -qx half half.txt; echo by hand >> half.txt"
    ));
    fleet.galley(&["task", "submit", "t"]).exits(0);
    fleet.wait_for_status("t", "accepted");
    fleet.assert_accepted(&task, &["half.txt"]);
    assert_eq!(left(&fleet, "reviewed"), "one half by hand\n");
}
