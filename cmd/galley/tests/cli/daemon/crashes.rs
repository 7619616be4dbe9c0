//! Whatever kills the daemon or damages its root, the next start goes on from the last finished
//! step.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use galley_testkit::{Running, World, accept, is_alive, rate_limited, revise, sh, wait_until};
use serde_json::{Value, json};

use super::{held, queue};
use crate::world;

fn journal(world: &World, id: &str) -> PathBuf {
    world.root.join("runs").join(id).join("events.jsonl")
}

/// Its events, without those that only tell of a restart.
fn progress(world: &World, id: &str) -> Vec<String> {
    let text = fs::read_to_string(journal(world, id)).unwrap_or_default();
    let entries = text
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let events = entries.map(|entry| entry["event"].as_str().unwrap().to_owned());
    events
        .filter(|event| !["started", "parked", "recovered"].contains(&event.as_str()))
        .collect()
}

/// Kills its caller once before and once after each kind of git command, after each event of the
/// task `t`.
const DEADLY_GIT: &str = r#"
events=$(grep -s '"event"' "$GALLEY_ROOT/runs/t/events.jsonl" |
  grep -Evc '"event":"(started|parked|recovered)"')
for word; do case $word in -* | *=*) ;; *) break ;; esac; done
die_once() { mkdir "$OUT/died-$1-${word##*/}-$events" 2> /dev/null && kill -KILL $PPID && exit 1; }
die_once before
PATH=${PATH#*:} git "$@"
code=$?
die_once after
exit $code
"#;

#[test]
fn killed_on_either_side_of_every_step_a_task_still_runs_each_agent_once_and_makes_one_commit() {
    let world = world();
    // With a baseline the checks' checkout is made first, so that no kill comes in the executor's run.
    world.profile(
        "environment",
        &json!({"required_checks": {"baseline": true}}),
    );
    world.profile(
        "quality",
        &json!({"required_checks": [{"id": "tests", "preferred_commands": ["true"]}]}),
    );
    let criterion = json!({"id": "AC1", "text": "It is there", "check": "test -e a.txt"});
    let task = world
        .task("t")
        .executor(["echo a > a.txt", "echo b > b.txt"])
        .supervisor([revise([]), accept()]);
    let task = task
        .push("acceptance_criteria", criterion)
        .budget(2)
        .set("status", "queued");
    let shim = world.script(world.dir.join("shim/git"), DEADLY_GIT);
    let path = format!(
        "{}:{}",
        shim.parent().unwrap().display(),
        world.env["PATH"].display()
    );
    world.drop_task(&task);

    let mut kills = 0;
    let mut killed_after = BTreeSet::new();
    loop {
        let mut daemon = world.galley_command(&["daemon", "run", "--once"]);
        daemon.env("PATH", &path);
        let outcome = Running::start(daemon).wait();
        if outcome.code.is_some() {
            outcome.exits(0);
            break;
        }
        kills += 1;
        killed_after.extend(progress(&world, "t").pop());
        if let Ok(text) = fs::read_to_string(journal(&world, "t")) {
            // A step with many git commands would be stopped for dying ten times.
            let text = text.replace(r#""event":"recovered""#, r#""event":"parked","hold":null"#);
            // As a power cut would, this leaves half a line.
            fs::write(journal(&world, "t"), text + r#"{"version":1,"at":"20"#).unwrap();
        }
    }

    eprintln!("{kills} kills, after {killed_after:?}");
    for event in [
        "queued",
        "configured",
        "worktree_planned",
        "agent_ran",
        "round_closed",
        "accepted",
    ] {
        assert!(killed_after.contains(event), "no kill came after {event}");
    }
    world.assert_accepted(&task, &["a.txt", "b.txt"]);
    assert_eq!(
        (task.executor.calls().len(), task.supervisor.calls().len()),
        (2, 2)
    );
    assert_eq!(
        progress(&world, "t")
            .iter()
            .filter(|event| *event == "accepted")
            .count(),
        1
    );
    world.git(&["fsck", "--strict"]);
}

/// These boundaries have no git command on either side.
#[test]
fn killed_between_the_commit_and_the_filing_a_task_is_only_filed() {
    for lost_events in 0..=2 {
        let world = world();
        let task = world.task("t");
        let commit = world.run_task(&task)["commit"].clone();
        let text = fs::read_to_string(journal(&world, "t")).unwrap();
        let lines: Vec<&str> = text.split_inclusive('\n').collect();
        fs::write(
            journal(&world, "t"),
            lines[..lines.len() - lost_events].concat(),
        )
        .unwrap();
        fs::rename(
            world.root.join("tasks/done/t.yaml"),
            world.root.join("tasks/running/t.yaml"),
        )
        .unwrap();

        world.drain().exits(0);
        world.assert_accepted(&task, &["t.txt"]);
        assert_eq!(
            (&world.show("t")["commit"], task.executor.calls().len()),
            (&commit, 1)
        );
        assert!(world.root.join("tasks/done/t.yaml").exists());
    }
}

#[test]
fn a_task_whose_start_was_recorded_but_whose_file_is_still_queued_goes_on() {
    let world = world();
    let task = world.task("t").executor([held(), sh("echo done > t.txt")]);
    queue(&world, &task);
    let daemon = world.start_daemon(&[]);
    world.pid("t");
    daemon.kill();
    world.sh(r#"cd "$GALLEY_ROOT/tasks"; mv running/t.yaml queued/"#);

    world.drain().exits(0);
    world.assert_accepted(&task, &["t.txt"]);
}

/// Has no space from when the task `t` is accepted until the release of `room`.
const GIT_OUT_OF_SPACE: &str = r#"
if grep -qs '"event":"accepted"' "$GALLEY_ROOT/runs/t/events.jsonl" && [ ! -e "$OUT/room" ]; then
  echo 'fatal: No space left on device' >&2; exit 128
fi
PATH=${PATH#*:} exec git "$@"
"#;

#[test]
fn a_release_that_runs_out_of_space_is_tried_again() {
    let mut world = world();
    let shim = world.script(world.dir.join("shim/git"), GIT_OUT_OF_SPACE);
    let folder = shim.parent().unwrap().display();
    let path = format!("{folder}:{}", world.env["PATH"].display());
    world.set_env("PATH", path);
    // After a hook the release has to look at the files again.
    world.hook("post-commit", "true");
    let task = world.task("t");
    assert_eq!(world.run_task(&task)["status"], "queued");
    world.release("room");

    world.drain().exits(0);
    world.assert_accepted(&task, &["t.txt"]);
    assert_eq!(world.git(&["worktree", "list"]).lines().count(), 1);
}

#[test]
fn a_run_whose_files_were_put_back_is_repeated_though_the_daemon_dies_restoring_them() {
    let world = world();
    let task = world
        .task("t")
        .executor([held().with("status", "completed")])
        .budget(1);
    queue(&world, &task);
    let daemon = world.start_daemon(&[]);
    let agent = world.pid("t");
    daemon.kill();
    world.release("go");
    wait_until("the agent to finish", || !is_alive(agent));
    // An empty link is what a power cut leaves. The hook runs at the very end of the restore.
    world.write(world.root.join("worktrees/t/.git"), "");
    let hold_once = r#"[ -e "$OUT/hook" ] || { echo $$ > "$OUT/hook"; sleep 60; }"#;
    world.hook("post-checkout", hold_once);
    let daemon = world.start_daemon(&[]);
    world.pid("hook");
    daemon.kill();

    world.drain().exits(0);
    world.assert_accepted(&task, &["t.txt"]);
}

#[test]
fn a_second_daemon_ends_a_dead_ones_processes_and_repeats_only_the_unfinished_step() {
    let world = world();
    let stray = r#"set -m; env -i sh -c 'echo $$ > "$0"; exec sleep 90' "$OUT/stray" &"#;
    let task = world
        .task("t")
        .supervisor([accept().sh(stray).held_until("never"), accept()]);
    queue(&world, &task);
    let first = world.start_daemon(&[]);
    let stray = world.pid("stray");
    let _second = super::watching(&world, &[]);
    assert!(is_alive(stray), "a living daemon's task is left alone");

    first.kill();
    world.wait_for_status("t", "accepted");
    assert!(!is_alive(stray));
    assert_eq!(
        (task.executor.calls().len(), task.supervisor.calls().len()),
        (1, 2)
    );
}

#[test]
fn an_executor_that_answered_while_no_daemon_was_there_is_not_run_again() {
    let world = world();
    let task = world
        .task("t")
        .executor([held().with("status", "completed")]);
    queue(&world, &task);
    let daemon = world.start_daemon(&[]);
    let agent = world.pid("t");
    daemon.kill();
    world.release("go");
    wait_until("the agent to finish", || !is_alive(agent));

    world.drain().exits(0);
    world.assert_accepted(&task, &["t.txt"]);
    assert_eq!(task.executor.calls().len(), 1);
}

#[test]
fn an_executor_that_exited_with_no_answer_is_not_run_again_when_the_daemon_dies_ending_its_strays()
{
    let world = world();
    let stray = r#"
        daemon=$(cat "$OUT/daemon")
        (trap 'kill -KILL $daemon; exit' TERM; : > "$OUT/ready"
         while sleep 0.02 || :; do :; done) &
        until [ -e "$OUT/ready" ]; do sleep 0.02; done"#;
    let task = world.task("t").executor([
        sh("echo a > a.txt").held_until("go").sh(stray),
        sh("echo b > b.txt"),
    ]);
    queue(&world, &task);
    let daemon = world.start_daemon(&[]);
    world.write(world.out.join("daemon"), daemon.pid().to_string());
    world.release("go");
    assert_eq!(daemon.wait().code, None);

    world.drain().exits(0);
    world.assert_accepted(&task, &["a.txt"]);
}

#[test]
fn the_locks_that_a_power_cut_leaves_on_a_tasks_refs_are_cleared_and_no_others() {
    let world = world();
    let task = world.task("t").executor([held(), sh("echo done > t.txt")]);
    queue(&world, &task);
    let daemon = world.start_daemon(&[]);
    world.pid("t");
    daemon.kill();
    world.write(".git/refs/heads/agent/t.lock", "");
    world.write(".git/refs/galley/t/attempt-1.lock", "");
    let others = [
        ".git/packed-refs.lock",
        ".git/refs/remotes/origin/agent/t.lock",
        ".git/refs/galley/_fetched/1.lock",
    ];
    let others = others.map(|lock| world.write(lock, ""));
    let users = world.write(".git/refs/heads/main.lock", "");

    world.drain().exits(0);
    world.assert_accepted(&task, &["t.txt"]);
    assert!(users.exists());
    assert_eq!(others.map(|lock| lock.exists()), [false; 3]);
}

#[test]
fn a_lock_that_a_power_cut_brings_back_while_a_task_waits_is_cleared() {
    let world = world();
    let steps = [rate_limited(1), sh("echo done > t.txt")];
    let task = world.task("t").executor(steps);
    queue(&world, &task);
    world.drain().exits(0);
    assert_eq!(world.show("t")["status"], "queued");
    world.write(".git/refs/heads/agent/t.lock", "");

    let _daemon = world.start_daemon(&[]);
    world.galley(&["task", "wait", "t"]).exits(0);
    world.assert_accepted(&task, &["t.txt"]);
}

#[test]
fn a_damaged_or_newer_history_is_left_as_it_is_and_stalls_nothing_else() {
    let world = world();
    for id in ["damaged", "newer"] {
        queue(&world, &world.task(id).executor([held()]));
    }
    let daemon = world.start_daemon(&[]);
    let agents = [world.pid("damaged"), world.pid("newer")];
    daemon.kill();
    let spoiled = [("damaged", "{nonsense"), ("newer", r#"{"version":99"#)].map(|(id, start)| {
        let text =
            fs::read_to_string(journal(&world, id))
                .unwrap()
                .replacen(r#"{"version":2"#, start, 1);
        (world.write(journal(&world, id), &text), text)
    });
    let sound = world.task("sound");
    world.drop_task(&sound);

    let log = world.drain().stderr;
    world.assert_accepted(&sound, &["sound.txt"]);
    assert!(
        log.contains("line 1, is damaged") && log.contains("newer Galley"),
        "{log}"
    );
    assert_eq!(agents.map(is_alive), [false; 2]);
    for (file, text) in spoiled {
        assert_eq!(fs::read_to_string(file).unwrap(), text);
    }
    assert_eq!(
        world
            .galley(&["task", "list", "-o", "json"])
            .json()
            .as_array()
            .unwrap()
            .len(),
        3
    );
}
