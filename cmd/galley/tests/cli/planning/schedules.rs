//! Files in `schedules/`.

use std::fs::{self, File};
use std::path::PathBuf;

use galley_testkit::{Task, World, revise, wait_until};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::statuses;
use crate::world;

/// Sets the time zone so that the user's clock shows this time of day now.
fn set_clock(world: &mut World, hour: i64, minute: i64, second: i64) {
    let utc = Timestamp::now().as_second() % 86_400;
    let behind = (utc - hour * 3600 - minute * 60 - second).rem_euclid(86_400);
    let zone = format!(
        "HERE{}:{:02}:{:02}",
        behind / 3600,
        behind / 60 % 60,
        behind % 60
    );
    world.set_env("TZ", zone);
}

/// A world in which it is noon, and so far from the times of a nightly schedule.
fn at_noon() -> World {
    let mut world = world();
    set_clock(&mut world, 12, 0, 0);
    world
}

fn nightly(world: &World) -> Task<'_> {
    world.task("nightly").set("schedule", "0 3 * * *")
}

/// Writes the schedule's file as if that had been done `days` ago.
fn install(world: &World, task: &Task<'_>, days: i64) -> PathBuf {
    let file = world.root.join(format!("schedules/{}.yaml", task.id));
    world.write(&file, task.yaml());
    let written = Timestamp::now() - SignedDuration::from_hours(24 * days);
    File::open(&file)
        .unwrap()
        .set_modified(written.try_into().unwrap())
        .unwrap();
    file
}

fn state_file(world: &World) -> PathBuf {
    world.root.join("schedule-state/nightly.json")
}

fn edit_state(world: &World, edit: impl FnOnce(&mut Value)) {
    let mut state = serde_json::from_slice(&fs::read(state_file(world)).unwrap()).unwrap();
    edit(&mut state);
    world.write(state_file(world), state.to_string());
}

/// Makes it so that the schedule has missed some nights.
fn miss_nights(world: &World) {
    edit_state(world, |state| {
        state["since"] = json!("2020-01-01T00:00:00Z")
    });
}

fn standing(world: &World) -> Value {
    let status = world.galley(&["daemon", "status", "-o", "json"]).exits(0);
    status.json()["schedules"][0].clone()
}

#[test]
fn many_missed_nights_make_one_run_with_the_last_ones_date() {
    let world = at_noon();
    let task = nightly(&world);
    let file = install(&world, &task, 9);
    let daemons = [(); 3].map(|()| world.start_daemon(&["--once"]));
    daemons.into_iter().for_each(|it| drop(it.wait().exits(0)));
    world.drain();

    let id = format!("nightly-{}-0300", world.sh("date +%F").trim());
    assert_eq!(statuses(&world), [(id.clone(), "accepted".to_owned())]);
    assert_eq!(task.executor.calls().len(), 1);
    assert_eq!(fs::read_to_string(file).unwrap(), task.yaml());
    let standing = standing(&world);
    assert_eq!(standing["last_run"], id);
    let next: Timestamp = standing["next"].as_str().unwrap().parse().unwrap();
    assert_eq!(next.duration_since(Timestamp::now()).as_hours(), 14);
}

#[test]
fn nothing_is_owed_for_a_time_before_it_was_written() {
    let world = at_noon();
    install(&world, &nightly(&world).set("schedule", "0 0 29 2 *"), 0);
    world.drain();
    miss_nights(&world);
    install(&world, &nightly(&world), 0);
    assert!(world.drain().stderr.contains("next due"));
    assert_eq!(statuses(&world), []);
}

#[test]
fn a_running_daemon_sees_a_new_file_and_queues_it_when_its_minute_comes() {
    let mut world = world();
    set_clock(&mut world, 2, 59, 55);
    let due = Timestamp::now() + SignedDuration::from_secs(4);
    let daemon = world.start_daemon(&["--poll-interval", "1h"]);
    wait_until("the daemon", || daemon.stderr().contains("Watching"));
    install(&world, &nightly(&world), 0);
    let id = format!("nightly-{}-0300", world.sh("date +%F").trim());
    let shown = world.wait_for_status(&id, "accepted");
    let queued: Timestamp = shown["queued_at"].as_str().unwrap().parse().unwrap();
    assert!(
        queued >= due - SignedDuration::from_secs(1),
        "{queued} {due}"
    );
}

#[test]
fn no_run_is_queued_while_the_last_is_queued_or_waits_for_a_person() {
    let world = at_noon();
    install(&world, &nightly(&world).supervisor([revise([])]), 2);
    world.galley(&["daemon", "pause"]).exits(0);
    world.drain();
    miss_nights(&world);
    assert!(world.drain().stderr.contains("waits for nightly-"));
    world.galley(&["daemon", "resume"]).exits(0);
    world.drain();
    world.drain();
    let [(first, status)] = &statuses(&world)[..] else {
        panic!("{:?}", statuses(&world));
    };
    assert_eq!(status, "needs_supervisor_review");
    assert_eq!(standing(&world)["held"], true);

    let daemon = world.start_daemon(&["--poll-interval", "1h"]);
    wait_until("the wait", || daemon.stderr().contains("waits for"));
    world.galley(&["task", "archive", first]).exits(0);
    world.wait_for_status(&format!("{first}-2"), "needs_supervisor_review");
    assert_eq!(statuses(&world).len(), 2);
}

#[test]
fn a_failed_run_does_not_hold_the_next_one_back() {
    let world = at_noon();
    install(&world, &nightly(&world).executor(["exit 3"]), 2);
    world.drain();
    miss_nights(&world);
    world.drain();
    let ended = Vec::from_iter(statuses(&world).into_iter().map(|(_, status)| status));
    assert_eq!(ended, ["failed", "failed"]);
}

#[test]
fn nights_with_nothing_to_do_follow_each_other_and_leave_nothing_to_land() {
    let world = at_noon();
    let idle = nightly(&world).executor(["true"]);
    install(
        &world,
        &idle.set("execution_policy.allow_no_change", true),
        2,
    );
    world.drain();
    miss_nights(&world);
    world.drain();
    let report = world.galley(&["report", "-o", "json"]).exits(0).json();
    assert_eq!(report["totals"]["accepted"], 2);
    assert_eq!(report["ready_to_land"], json!([]));
    assert_eq!(report["finished"][0]["marks"], json!([]));
}

#[test]
fn a_crash_on_either_side_of_the_queueing_leaves_exactly_one_run() {
    let world = at_noon();
    install(&world, &nightly(&world), 2);
    world.drain();
    let crash_about = |id: Option<&str>| {
        edit_state(&world, |state| {
            let id = id.map_or(state["last_run"].take(), Value::from);
            state["pending"] = json!({"id": id, "due": state["since"]});
        });
        miss_nights(&world);
        world.drain();
        statuses(&world).len()
    };
    assert_eq!(crash_about(None), 1, "it had been queued");
    assert_eq!(crash_about(Some("never-queued")), 2, "it had not");
}

#[test]
fn a_bad_file_is_reported_once_and_runs_when_it_is_mended() {
    let world = at_noon();
    let file = install(&world, &nightly(&world).set("schedule", "0 25 * * *"), 0);
    let validated = world.galley(&["task", "validate", file.to_str().unwrap(), "-o", "json"]);
    assert_eq!(validated.exits(1).json()["errors"][0]["path"], "schedule");
    let error = standing(&world)["error"].as_str().unwrap().to_owned();
    assert!(
        error.contains("nightly.yaml:7:11: `0 25 * * *` is not a"),
        "{error}"
    );
    let report = world.galley(&["report"]).exits(0).stdout;
    assert!(report.contains("This schedule cannot run"), "{report}");

    let daemon = world.start_daemon(&["--poll-interval", "50ms"]);
    wait_until("the fault", || daemon.stderr().contains(&error));
    install(&world, &world.task("sound").set("schedule", "@daily"), 2);
    let is_done = |number| {
        let tasks = statuses(&world);
        tasks.len() == number && tasks.iter().all(|(_, status)| status == "accepted")
    };
    wait_until("the other schedule's run", || is_done(1));
    assert_eq!(daemon.stderr().matches("cannot run").count(), 1);
    install(&world, &nightly(&world), 2);
    wait_until("the mended schedule's run", || is_done(2));
}

#[test]
fn what_cannot_be_repeated_is_a_fault_of_a_schedule() {
    let world = at_noon();
    let faults = |task: Task<'_>| {
        let file = install(&world, &task, 0);
        let validated = world.galley(&["task", "validate", file.to_str().unwrap(), "-o", "json"]);
        let errors = validated.json()["errors"].as_array().unwrap().clone();
        Vec::from_iter(
            errors
                .iter()
                .map(|it| it["path"].as_str().unwrap().to_owned()),
        )
    };
    assert_eq!(faults(nightly(&world)), [""; 0]);
    assert_eq!(faults(world.task("nightly")), ["schedule"]);
    assert_eq!(
        faults(nightly(&world).set("scope", json!({}))),
        ["scope.cwd"]
    );
    assert_eq!(faults(nightly(&world).set("id", "n".repeat(80))), ["id"]);
    assert_eq!(
        faults(nightly(&world).set("worktree.branch", "b")),
        ["worktree.branch"]
    );
    let twin = world.task("twin").set("id", "nightly");
    assert_eq!(faults(twin.set("schedule", "@daily")), ["id"]);
}

#[test]
fn a_single_task_cannot_have_a_schedule() {
    let world = at_noon();
    let task = nightly(&world);
    let queued = world.galley(&["task", "queue", &world.task_file(&task)]);
    assert!(queued.exits(1).stderr.contains("only works in a file in"));
    let file = install(&world, &task, 0);
    let file = file.to_str().unwrap();
    let queued = world.galley(&["task", "queue", "--move", file]);
    assert!(queued.exits(1).stderr.contains("this file is a schedule"));
    world.galley(&["task", "work-order", file]).exits(0);
    world.run_task(&task);
    world.assert_stopped(&task, "failed", "invalid_task");
    assert!(task.executor.calls().is_empty());
}

#[test]
fn a_state_that_is_newer_or_damaged_is_left_alone() {
    let world = at_noon();
    install(&world, &nightly(&world), 2);
    for (content, words) in [(r#"{"version": 2}"#, "newer"), ("{", "is damaged")] {
        world.write(state_file(&world), content);
        let said = world.drain().stderr;
        assert!(said.contains(words), "{said}");
        assert_eq!(fs::read_to_string(state_file(&world)).unwrap(), content);
        assert_eq!(statuses(&world), []);
    }
}
