//! A daemon left alone: crashes, intake, order, limits and control.

mod by_hand;
mod control;
mod crashes;
#[cfg(target_os = "linux")]
mod disks;
mod fallback;
mod intake;
mod limits;
mod notifications;
pub mod real_providers;
mod scheduling;
mod service;

use galley_testkit::{Running, Step, Task, World, sh, wait_until};
use serde_json::Value;

/// Starts a daemon, and returns once it is watching. It rescans only hourly, so that it must live
/// on events.
fn watching(world: &World, flags: &[&str]) -> Running {
    let daemon = world.start_daemon(&[&["--poll-interval", "1h"], flags].concat());
    wait_for_log(&daemon, "Watching");
    daemon
}

fn wait_for_log(daemon: &Running, words: &str) {
    wait_until(&format!("{words:?} in the log"), || {
        daemon.stderr().contains(words)
    });
}

/// Puts its pid in `$OUT/<id>`, waits for the release of `go`, and then writes `<id>.txt`.
fn held() -> Step {
    let announce = sh(r#"echo $PPID > "$OUT/$GALLEY_TASK_ID""#);
    announce
        .held_until("go")
        .sh(r#"echo done > "$GALLEY_TASK_ID.txt""#)
}

pub fn queue(world: &World, task: &Task<'_>) {
    world
        .galley(&["task", "queue", &world.task_file(task)])
        .exits(0);
}

fn status(world: &World) -> Value {
    world
        .galley(&["daemon", "status", "-o", "json"])
        .exits(0)
        .json()
}

#[track_caller]
pub fn assert_waits(world: &World, id: &str, words: &str) {
    let shown = world.show(id);
    assert!(
        shown["status"] == "queued"
            && shown["waiting"]
                .as_str()
                .is_some_and(|it| it.contains(words)),
        "{shown:#}"
    );
}

/// Takes one more task to its end, which shows that the daemon has had its chance to act on all
/// that came before.
fn pass_a_task_through(world: &World, id: &str) {
    world.drop_task(&world.task(id).set("priority", -9));
    world.wait_for_status(id, "accepted");
}
