//! A root on a small disk of its own, which fills up or loses its power.

use std::io::Write;

use galley_testkit::{Outcome, Running, World};

use crate::world;

const SMALL_DISK: &str = r#"mount -t tmpfs -o size=8m tmpfs "$GALLEY_ROOT""#;
const IMAGE: &str = r#"truncate -s 16M "$OUT/image"; mkfs.ext4 -q "$OUT/image"
    mount -o loop,commit=600 "$OUT/image" "$GALLEY_ROOT""#;

/// Fills the disk, and fails once there is room again, as a build does that tidies up.
const FILL_AND_FAIL: &str = r#"cat /dev/zero > "$GALLEY_ROOT/filler" 2> /dev/null || true
    sleep 1; rm "$GALLEY_ROOT/filler"; exit 1"#;

/// Runs a script with mounts of its own, and `galley` as `$0`.
fn unshared(world: &World, flags: &str, script: &str) -> Outcome {
    let mut shell = world.command("unshare");
    let script = format!("mkdir -p \"$GALLEY_ROOT\"\n{script}");
    shell.args([flags, "sh", "-ec", &script, env!("CARGO_BIN_EXE_galley")]);
    Running::start(shell).wait()
}

fn on_a_small_disk(world: &World, script: &str) -> Outcome {
    unshared(world, "-Urm", &format!("{SMALL_DISK}\n{script}"))
}

/// `None` if this system does not allow `mount`, so that the test is skipped.
fn world_that_can(flags: &str, mount: &str) -> Option<World> {
    galley_testkit::tool("unshare")?;
    let world = world();
    if unshared(&world, flags, mount).code == Some(0) {
        return Some(crate::world());
    }
    let note = "skipped a test of a disk: this system allows no such mount";
    // Not `eprintln!`, whose text the test runner hides when a test passes.
    let _ = writeln!(std::io::stderr(), "{note}");
    None
}

#[test]
fn a_full_disk_holds_the_queue_and_loses_nothing() {
    let Some(world) = world_that_can("-Urm", SMALL_DISK) else {
        return;
    };
    let fill = r#"echo a > a.txt; cat /dev/zero > "$GALLEY_ROOT/filler" 2> /dev/null || true"#;
    let first = world
        .task("first")
        .executor([fill, "true"])
        .set("priority", 1);
    let files = [
        world.task_file(&first),
        world.task_file(&world.task("second")),
    ];

    let outcome = on_a_small_disk(
        &world,
        &format!(
            r#"for file in {}; do "$0" task queue "$file"; done
        "$0" daemon run --once --max-concurrent-tasks 1 || true
        "$0" task show second -o json > "$OUT/second"
        rm "$GALLEY_ROOT/filler"
        "$0" daemon run --once
        "$0" task wait first second --timeout 1s"#,
            files.join(" ")
        ),
    );
    let log = outcome.exits(0).stderr;
    assert!(log.contains("No space left on device"), "{log}");
    assert!(
        world
            .wait_for("second")
            .contains("is full. Free some space")
    );
    assert_eq!(world.git(&["show", "agent/first:a.txt"]), "a");
}

#[test]
fn a_disk_that_was_full_while_an_agent_ran_costs_no_attempt() {
    let Some(world) = world_that_can("-Urm", SMALL_DISK) else {
        return;
    };
    let task = world.task("t").executor([FILL_AND_FAIL, "echo a > a.txt"]);
    let script = format!(
        r#""$0" task queue {}; "$0" daemon run --once; "$0" daemon run --once
        "$0" task wait t --timeout 1s"#,
        world.task_file(&task.budget(1))
    );
    let log = on_a_small_disk(&world, &script).exits(0).stderr;
    assert!(log.contains("was full"), "{log}");
    assert_eq!(world.git(&["show", "agent/t:a.txt"]), "a");
}

#[test]
fn an_agent_that_fills_the_disk_every_time_fails_in_the_end() {
    let Some(world) = world_that_can("-Urm", SMALL_DISK) else {
        return;
    };
    let task = world.task("t").executor([FILL_AND_FAIL]).budget(1);
    let script = format!(
        r#""$0" task queue {}
        for run in 1 2 3 4 5 6 7; do "$0" daemon run --once || true; done
        ls "$GALLEY_ROOT/tasks/failed/t.yaml""#,
        world.task_file(&task)
    );
    on_a_small_disk(&world, &script).exits(0);
    assert_eq!(task.executor.calls().len(), 6);
}

#[test]
fn a_requeue_outlives_a_power_cut() {
    let Some(world) = world_that_can("-m", IMAGE) else {
        return;
    };
    let task = world.task("t").executor(["exit 1", "echo a > a.txt"]);
    let script = format!(
        r#"{IMAGE}
        "$0" run {} || true
        "$0" task requeue t
        cp --sparse=always "$OUT/image" "$OUT/cut"
        umount "$GALLEY_ROOT"; mount -o loop "$OUT/cut" "$GALLEY_ROOT"
        "$0" daemon run --once"#,
        world.task_file(&task.budget(1))
    );
    unshared(&world, "-m", &script).exits(0);
    assert_eq!(world.git(&["show", "agent/t:a.txt"]), "a");
}
