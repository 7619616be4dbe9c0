//! Daemons, workers and servers that die, stop or are not there.

use galley_testkit::{Fleet, Running, accept, is_alive, wait_until};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::{held, logs, losses, wait_for_reason};

fn signal(program: &Running, signal: Signal) {
    kill_process(Pid::from_raw(program.pid() as i32).unwrap(), signal).unwrap();
}

/// Has Temporal give a task's latest job up, as it does when the worker is silent for too long.
fn give_up(fleet: &Fleet, id: &str) {
    let queued = fleet.job_events(id, "queued").pop().unwrap();
    let path = format!("/activities/{}/terminate", queued["id"].as_str().unwrap());
    fleet.temporal.request(&path, Some(&json!({}))).unwrap();
}

fn finished_jobs(worker: &Running) -> usize {
    worker.stderr().matches("Finished").count()
}

#[test]
fn a_daemon_that_dies_or_stops_finds_its_jobs_again_and_pays_for_nothing_twice() {
    let fleet = fleet!();
    let worker = fleet.worker("one");
    let review = accept().sh(&crate::hold("review"));
    let task = fleet
        .task("t")
        .executor([held("execute")])
        .supervisor([review]);
    fleet.drop_task(&task);

    // The job ends while there is no daemon.
    let daemon = fleet.start_daemon(&[]);
    fleet.pid("execute");
    daemon.kill();
    crate::release(&fleet, "execute");
    wait_until("the job to end", || finished_jobs(&worker) == 1);

    // The job is still running when the next daemon comes.
    let daemon = fleet.start_daemon(&[]);
    let reviewer = fleet.pid("review");
    daemon.terminate();
    daemon.wait().exits(0);
    assert!(is_alive(reviewer) && fleet.show("t")["status"] == "queued");
    let _daemon = fleet.start_daemon(&[]);
    fleet.wait_for_status("t", "running");
    crate::release(&fleet, "review");

    fleet.wait_for_status("t", "accepted");
    fleet.assert_accepted(&task, &["half.txt"]);
    assert_eq!(
        (task.executor.calls().len(), task.supervisor.calls().len()),
        (1, 1)
    );
    assert_eq!(fleet.job_events("t", "queued").len(), 2);
    assert_eq!(fleet.job_refs(), "");
}

#[test]
fn a_killed_worker_takes_its_programs_with_it_and_costs_no_attempt() {
    let fleet = fleet!();
    fleet.configure(json!({"workers": {"lost_after": "15s"}}));
    let first = fleet.worker("one");
    let stray = "set -m; sleep 600 > /dev/null 2>&1 & echo $! > $OUT/stray";
    let first_run = galley_testkit::sh(&format!("{stray}; {}", crate::hold("agent")));
    let task = fleet
        .task("t")
        .executor([first_run, "echo $WORKER > a".into()]);
    fleet.drop_task(&task);
    let _daemon = fleet.start_daemon(&[]);
    let programs = [fleet.pid("agent"), fleet.pid("stray")];
    assert!(programs.into_iter().all(is_alive));
    first.kill();
    wait_until("its programs to end", || {
        !programs.into_iter().any(is_alive)
    });

    let _second = fleet.worker("two");
    let shown = fleet.wait_for_status("t", "accepted");
    fleet.assert_accepted(&task, &["a"]);
    assert_eq!(fleet.git(&["show", "agent/t:a"]), "two");
    assert_eq!(shown["attempt_count"], 1);
    assert!(logs(&fleet, "t").contains("has lost the worker one"));
    assert_eq!(fleet.job_refs(), "");
}

#[test]
fn a_worker_that_has_been_given_up_ends_its_programs_and_can_push_nothing() {
    let fleet = fleet!();
    let first = fleet.worker("one");
    let task = fleet
        .task("t")
        .executor([held("agent"), "echo $WORKER > a".into()]);
    fleet.drop_task(&task);
    let _daemon = fleet.start_daemon(&[]);
    let agent = fleet.pid("agent");
    signal(&first, Signal::STOP);
    give_up(&fleet, "t");
    let _second = fleet.worker("two");
    fleet.wait_for_status("t", "accepted");
    fleet.assert_accepted(&task, &["a"]);

    assert!(is_alive(agent));
    signal(&first, Signal::CONT);
    wait_until("the job to end", || {
        first.stderr().contains("the daemon has given the job up")
    });
    assert!(!is_alive(agent));
    assert_eq!(fleet.job_refs(), "");
}

#[test]
fn a_result_on_the_remote_counts_even_if_temporal_never_heard_of_it() {
    let mut fleet = fleet!();
    let worker = fleet.worker("one");
    let task = fleet.task("t").executor([held("agent")]);
    fleet.drop_task(&task);
    let daemon = fleet.start_daemon(&[]);
    fleet.pid("agent");
    let (executor, id) = (task.executor.clone(), task.id.clone());
    fleet.temporal.kill();
    wait_for_reason(&fleet, &id, "cannot be reached");
    crate::release(&fleet, "agent");
    wait_until("the job to end", || finished_jobs(&worker) == 1);
    worker.kill();
    daemon.kill();

    fleet.temporal.start();
    give_up(&fleet, &id);
    let _worker = fleet.worker("two");
    fleet.drain().exits(0);
    assert_eq!(fleet.show(&id)["status"], "accepted");
    assert_eq!((executor.calls().len(), losses(&fleet, &id)), (1, 0));
}

#[test]
fn a_worker_that_restarts_takes_its_job_up_and_repeats_no_finished_agent() {
    let fleet = fleet!();
    fleet.configure(json!({"workers": {"lost_after": "10m"}}));
    let worker = fleet.worker("one");
    // The first result is held at the remote, and then refused.
    fleet.script(
        fleet.remote.join("hooks/pre-receive"),
        "[ -n \"$WORKER\" ] && [ ! -e $OUT/pushing ] || exit 0\n\
         echo $$ > $OUT/pushing; while [ -d $OUT ]; do sleep 0.1; done; exit 1",
    );
    let task = fleet.task("t");
    fleet.drop_task(&task);
    let _daemon = fleet.start_daemon(&[]);
    let hook = fleet.pid("pushing");
    worker.kill();
    wait_until("the push to end", || !is_alive(hook));

    let _worker = fleet.worker("one");
    fleet.wait_for_status("t", "accepted");
    fleet.assert_accepted(&task, &["t.txt"]);
    assert_eq!((task.executor.calls().len(), losses(&fleet, "t")), (1, 0));
}

#[test]
fn a_reviewer_who_has_answered_is_not_asked_again_when_the_worker_is_lost() {
    let fleet = fleet!();
    let first = fleet.worker("one");
    let quick = fleet.agent([accept()]);
    let task = fleet
        .task("t")
        .supervisor([accept().held_until("never"), accept()]);
    let task = task.reviewer("quick", &quick, &[]);
    fleet.drop_task(&task);
    let _daemon = fleet.start_daemon(&[]);
    wait_until("the first answer to be recorded", || {
        let journal = std::fs::read_to_string(fleet.root.join("runs/t/events.jsonl"));
        let has_answered = |line: &str| line.contains("agent_ran") && line.contains("\"quick\"");
        journal.unwrap_or_default().lines().any(has_answered) && task.supervisor.calls().len() == 1
    });
    first.kill();
    give_up(&fleet, "t");

    let _second = fleet.worker("two");
    fleet.wait_for_status("t", "accepted");
    assert_eq!((quick.calls().len(), task.supervisor.calls().len()), (1, 2));
}

#[test]
fn a_worker_drains_on_sigterm_and_sends_its_work_home_on_sigquit() {
    let fleet = fleet!();
    let first = fleet.worker("one");
    let task = fleet.task("a").executor([held("a")]);
    fleet.drop_task(&task);
    let _daemon = fleet.start_daemon(&[]);
    fleet.pid("a");
    first.terminate();
    wait_until("the signal to arrive", || {
        first.stderr().contains("Taking no more")
    });
    crate::release(&fleet, "a");
    let said = first.wait().exits(0).stderr;
    assert_eq!(said.matches("Running").count(), 1, "{said}");
    let second = fleet.worker("two");
    fleet.wait_for_status("a", "accepted");
    assert_eq!(task.executor.calls().len(), 1);

    let task = fleet
        .task("b")
        .executor([held("b"), "cp half.txt whole.txt".into()]);
    fleet.drop_task(&task);
    let agent = fleet.pid("b");
    signal(&second, Signal::QUIT);
    second.wait().exits(0);
    assert!(!is_alive(agent));
    let _third = fleet.worker("three");
    fleet.wait_for_status("b", "accepted");
    fleet.assert_accepted(&task, &["half.txt", "whole.txt"]);
}

#[test]
fn with_no_server_or_no_worker_a_task_waits_and_says_why() {
    let mut fleet = fleet!();
    fleet.temporal.kill();
    fleet.drop_task(&fleet.task("a"));
    let _daemon = fleet.start_daemon(&[]);
    wait_for_reason(&fleet, "a", "cannot be reached");
    let shown = fleet.show("a");
    assert!(
        shown["status"] == "queued" && shown["worktree"].is_null(),
        "{shown}"
    );
    assert!(
        fleet
            .galley(&["daemon", "status"])
            .stdout
            .contains("cannot be reached")
    );
    assert!(
        fleet
            .galley(&["doctor"])
            .exits(1)
            .stdout
            .contains("cannot be reached")
    );

    fleet.temporal.start();
    wait_for_reason(&fleet, "a", "no worker is on the queue galley");
    let _worker = fleet.worker("one");
    fleet.wait_for_status("a", "accepted");
}
