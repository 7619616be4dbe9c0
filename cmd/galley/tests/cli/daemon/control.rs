//! Starting, stopping, pausing and reconfiguring a daemon.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use galley_testkit::{Running, World, is_alive, sh, wait_until};
use serde_json::json;

use super::{assert_waits, held, pass_a_task_through, queue, status, wait_for_log, watching};
use crate::world;

/// Stops the world's daemons even if the test fails, since a detached one is not the test's child.
struct StopsDaemons<'a>(&'a World);

impl Drop for StopsDaemons<'_> {
    fn drop(&mut self) {
        self.0.galley(&["daemon", "stop", "--force"]);
    }
}

#[test]
fn a_started_daemon_is_up_detached_and_alone_until_it_is_stopped() {
    let mut world = world();
    world.set_env("ANTHROPIC_API_KEY", "dummy-key");
    let started = world.galley(&[
        "daemon",
        "start",
        "--max-concurrent-tasks",
        "1",
        "--idle-timeout",
        "1.5m",
        "-o",
        "json",
    ]);
    world.env.remove("ANTHROPIC_API_KEY");
    let _guard = StopsDaemons(&world);
    let pid = started.exits(0).json()["pid"].clone();
    assert_eq!(status(&world)["daemons"][0]["pid"], pid);
    assert_eq!(
        world.sh(&format!("ps -o pgid= -p {pid}")).trim(),
        pid.to_string()
    );
    assert!(
        world
            .galley(&["daemon", "start"])
            .exits(0)
            .stdout
            .contains("already running")
    );
    assert!(
        world
            .galley(&["daemon", "start", "--poll-interval", "1s"])
            .exits(1)
            .stderr
            .contains("no effect")
    );

    queue(&world, &world.task("t").executor([held()]));
    world.pid("t");
    queue(&world, &world.task("next"));
    let shown = world.galley(&["daemon", "status"]).exits(0).stdout;
    assert!(
        shown.contains("1 running, 1 queued") && shown.contains("claude bills an API key"),
        "{shown}"
    );
    assert!(!status(&world).to_string().contains("dummy-key"));
    world.sh(&format!("kill -HUP {pid}"));
    world.release("go");
    world.wait_for_status("next", "accepted");

    assert_eq!(
        world
            .galley(&["daemon", "stop", "-o", "json"])
            .exits(0)
            .json()["stopped"],
        json!([pid])
    );
    assert!(
        world
            .galley(&["daemon", "status"])
            .exits(0)
            .stdout
            .contains("not running")
    );
    assert!(
        fs::read_to_string(world.root.join("daemon.log"))
            .unwrap()
            .contains("t  Accepted")
    );
}

#[test]
fn a_daemon_that_cannot_start_says_why() {
    let world = world();
    let _guard = StopsDaemons(&world);
    world.write(world.root.join("daemon.yaml"), "max_concurent_tasks: 3\n");
    assert!(
        world
            .galley(&["daemon", "start"])
            .exits(1)
            .stderr
            .contains("max_concurrent_tasks")
    );
    assert!(
        world
            .galley(&["daemon", "status"])
            .exits(0)
            .stdout
            .contains("daemon.yaml has errors")
    );

    world.write(world.root.join("daemon.yaml"), "");
    // Only the daemon itself meets this: it cannot write its entry.
    std::os::unix::fs::symlink("nowhere", world.root.join("daemons")).unwrap();
    let said = world.galley(&["daemon", "start"]).exits(1).stderr;
    assert!(
        said.contains("did not start") && said.contains("daemons"),
        "{said}"
    );
}

#[test]
fn a_stop_lets_the_running_step_finish_and_the_next_start_goes_on_from_there() {
    let world = world();
    let daemons = [watching(&world, &[]), watching(&world, &[])];
    let task = world.task("t").executor([held()]);
    queue(&world, &task);
    let agent = world.pid("t");
    let stops = [(); 2].map(|()| {
        let stop = Running::start(world.galley_command(&["daemon", "stop"]));
        wait_for_log(&stop, "Waiting for the running steps");
        stop
    });
    assert!(is_alive(agent), "stopping twice is not forcing");

    world.release("go");
    stops
        .into_iter()
        .chain(daemons)
        .for_each(|program| drop(program.wait().exits(0)));
    assert_waits(&world, "t", "no daemon is running");
    assert!(task.supervisor.calls().is_empty());
    world.drain().exits(0);
    world.assert_accepted(&task, &["t.txt"]);
    assert_eq!(task.executor.calls().len(), 1);
}

#[test]
fn a_step_that_is_cut_short_by_a_stop_keeps_its_work_and_costs_no_attempt() {
    for (timeout, stop) in [
        ("1h", &["daemon", "stop", "--force"][..]),
        ("100ms", &["daemon", "stop"]),
    ] {
        let world = world();
        let daemon = watching(&world, &["--shutdown-timeout", timeout]);
        let first = sh(r#"echo a > a.txt; echo $PPID > "$OUT/pid""#).held_until("never");
        let task = world.task("t").executor([first, sh("echo b > b.txt")]);
        queue(&world, &task);
        let agent = world.pid("pid");

        world.galley(stop).exits(0);
        assert!(!is_alive(agent));
        daemon.wait().exits(0);
        world.drain().exits(0);
        world.assert_accepted(&task, &["a.txt", "b.txt"]);
    }
}

#[test]
fn a_stop_ends_what_a_dead_daemon_left_and_never_trusts_its_pid() {
    let world = world();
    let daemon = watching(&world, &[]);
    queue(&world, &world.task("t").executor([held()]));
    let agent = world.pid("t");
    let entry = world.root.join(format!("daemons/{}.json", daemon.pid()));
    let mut sleep = world.command("sleep");
    sleep.arg("90");
    let bystander = Running::start(sleep);
    let dead = format!("\"pid\":{}", daemon.pid());
    daemon.kill();
    world.write(
        &entry,
        fs::read_to_string(&entry)
            .unwrap()
            .replace(&dead, &format!("\"pid\":{}", bystander.pid())),
    );

    let stopped = world
        .galley(&["daemon", "stop", "--force", "-o", "json"])
        .exits(0)
        .json();
    assert_eq!(stopped, json!({"stopped": [], "recovered": 1}));
    assert!(is_alive(bystander.pid()) && !is_alive(agent));
}

#[test]
fn a_pause_holds_new_work_across_restarts_and_lets_running_work_end() {
    let world = world();
    let daemon = watching(&world, &["--max-concurrent-tasks", "1"]);
    queue(&world, &world.task("running").executor([held()]));
    world.pid("running");
    queue(&world, &world.task("new"));
    world.galley(&["daemon", "pause"]).exits(0);
    world.release("go");
    world.galley(&["task", "wait", "running"]).exits(0);
    daemon.kill();
    world.drain().exits(0);
    assert_waits(&world, "new", "paused");

    let _daemon = watching(&world, &[]);
    world
        .galley(&["task", "wait", "new", "--timeout", "200ms"])
        .exits(1);
    world.galley(&["daemon", "resume"]).exits(0);
    world.wait_for_status("new", "accepted");
}

#[test]
fn changed_settings_are_taken_up_and_broken_ones_keep_the_last_good() {
    let world = world();
    world.daemon_config(&json!({"max_concurrent_tasks": 1}));
    let daemon = watching(&world, &[]);
    for id in ["a", "b"] {
        queue(&world, &world.task(id).executor([held()]));
    }
    world.pid("a");
    assert_waits(&world, "b", "free slot");
    world.daemon_config(&json!({"max_concurrent_tasks": 3}));
    world.pid("b");

    world.write(world.root.join("daemon.yaml"), "max_concurrent_tasks: [\n");
    wait_for_log(&daemon, "Keeping the last good settings");
    pass_a_task_through(&world, "third");
    world.release("go");
    wait_until("the others to end", || status(&world)["running"] == 0);
}

#[test]
fn the_settings_that_init_writes_are_private_and_sound_and_replace_nothing() {
    let world = world();
    let file = world.root.join("daemon.yaml");
    world.galley(&["daemon", "config", "init"]).exits(0);
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let switch_on = |line: &str| match line.strip_prefix("# ") {
        Some(setting) if setting.starts_with(|first: char| !first.is_uppercase()) => {
            format!("{setting}\n")
        }
        _ => format!("{line}\n"),
    };
    let edited: String = fs::read_to_string(&file)
        .unwrap()
        .lines()
        .map(switch_on)
        .collect();
    world.write(&file, &edited);
    let shown = status(&world);
    assert!(
        shown["config_error"].is_null() && shown["max_daily_cost_usd"] == 50.0,
        "{shown:#}"
    );

    assert!(
        world
            .galley(&["daemon", "config", "init"])
            .exits(0)
            .stdout
            .contains("already exists")
    );
    assert_eq!(fs::read_to_string(&file).unwrap(), edited);
}

#[test]
fn the_go_programs_version_and_bare_daemon_commands_work() {
    let world = crate::world();
    let version = world.galley(&["version"]).exits(0);
    assert_eq!(version.stdout.trim(), env!("CARGO_PKG_VERSION"));

    let task = world.task("t");
    world.drop_task(&task);
    world.galley(&["daemon", "--once", "status"]).exits(2);
    world.galley(&["daemon"]).exits(2);
    world
        .galley(&["daemon", "--once", "--heartbeat-interval", "5s"])
        .exits(0);
    world.assert_accepted(&task, &["t.txt"]);
}
