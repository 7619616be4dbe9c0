//! Jobs that have to be ended.

use std::time::Duration;

use galley_process::{Activity, Ending, ProcessScope, Sink};
use galley_testkit::{Scratch, is_alive};

use crate::bash;

/// Stops its programs once a script has written `$OUT/name`.
fn stopping_at(scratch: &Scratch, name: &str) -> ProcessScope {
    let path = scratch.out.join(name);
    ProcessScope::new().stop_when(move || path.metadata().is_ok_and(|file| file.len() > 0))
}

#[test]
fn the_time_limit_ends_a_silent_job_and_a_flooding_one() {
    let scratch = Scratch::empty();
    let scope = ProcessScope::new();
    for script in ["sleep 90", "exec >&- 2>&-; sleep 90", "yes"] {
        let job = bash(&scratch, &scope, script).stdout(Sink::Log(scratch.out.join("log")));
        let done = job.timeout(Duration::from_millis(200)).run().unwrap();
        assert_eq!(done.ending, Ending::TimedOut, "{script}");
        assert_eq!(scope.end_all(), 0, "{script}");
    }
}

#[test]
fn a_stopped_job_may_tidy_up_and_is_heard_doing_so() {
    let scratch = Scratch::empty();
    let script =
        "trap 'sleep 0.1 && head -c 200000 /dev/zero && echo tidied; exit' TERM; stay child & wait";
    let done = bash(&scratch, &stopping_at(&scratch, "child"), script)
        .run()
        .unwrap();
    assert_eq!(done.ending, Ending::Stopped);
    assert!(done.stdout.ends_with(b"tidied\n"));
    assert!(!is_alive(scratch.pid("child")));
}

#[test]
fn a_job_that_ignores_sigterm_is_killed() {
    let scratch = Scratch::empty();
    let done = bash(
        &scratch,
        &stopping_at(&scratch, "deaf"),
        "trap '' TERM; stay deaf",
    )
    .run()
    .unwrap();
    assert_eq!(done.ending, Ending::Stopped);
    assert!(!is_alive(scratch.pid("deaf")));
}

#[test]
fn after_a_stop_only_unstoppable_jobs_start() {
    let scratch = Scratch::empty();
    let scope = ProcessScope::new().stop_when(|| true);
    assert_eq!(
        bash(&scratch, &scope, "touch ran").run().unwrap().ending,
        Ending::Stopped
    );
    assert!(!scratch.repo.join("ran").exists());
    assert!(
        bash(&scratch, &scope.unstoppable(), "sleep 0.2")
            .run()
            .unwrap()
            .success()
    );
}

#[test]
fn a_silent_job_is_idle_unless_its_children_compute() {
    let scratch = Scratch::empty();
    let run = |scope: &ProcessScope, script| {
        bash(&scratch, scope, script)
            .idle_timeout(Duration::from_secs(1))
            .run()
    };
    assert_eq!(
        run(&ProcessScope::new(), "sleep 90 & wait").unwrap().ending,
        Ending::Idle
    );
    let build = "(while ((SECONDS < 3)); do :; done) & wait";
    assert_eq!(
        run(&ProcessScope::new(), build).unwrap().ending,
        Ending::Exited(0)
    );
}

#[test]
fn a_tool_call_is_not_idleness() {
    let scratch = Scratch::empty();
    let done = bash(
        &scratch,
        &ProcessScope::new(),
        "echo busy; sleep 2; echo waiting; sleep 90",
    )
    .idle_timeout(Duration::from_secs(1))
    .on_line(|line| {
        if line == b"busy" {
            Activity::Busy
        } else {
            Activity::Waiting
        }
    })
    .run()
    .unwrap();
    assert_eq!(
        (done.ending, &done.stdout[..]),
        (Ending::Idle, &b"busy\nwaiting\n"[..])
    );
}

#[test]
fn a_job_that_hangs_after_its_result_is_ended() {
    let scratch = Scratch::empty();
    let done = bash(&scratch, &ProcessScope::new(), "echo result; sleep 90")
        .on_line(|_| Activity::Done)
        .run()
        .unwrap();
    assert_eq!(
        (done.ending, &done.stdout[..]),
        (Ending::Lingered, &b"result\n"[..])
    );
}
