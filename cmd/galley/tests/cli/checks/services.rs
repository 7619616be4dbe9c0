//! A project's services, ports and teardown, through a whole task.

use galley_testkit::{Running, is_alive, sh, tool};

use super::*;

/// A world whose service and teardown say in `$OUT` that they ran.
fn world_with_service() -> World {
    let world = world_with_check(r#"kill -0 "$(tail -n 1 "$OUT/pids")""#);
    let service = json!({
        "name": "server",
        "run": r#"echo $$ >> "$OUT/pids"; touch "$OUT/up"; exec sleep 600"#,
        "ready": r#"rm "$OUT/up""#,
    });
    let teardown = r#"echo "$GALLEY_CHECKOUT" >> "$OUT/down""#;
    let profile =
        json!({"setup": {"commands": ["true"]}, "services": [service], "teardown": [teardown]});
    world.profile("environment", &profile);
    world
}

#[track_caller]
fn assert_all_ended(world: &World) {
    for pid in lines(world, "pids") {
        assert!(!is_alive(pid.parse().unwrap()));
    }
    assert_eq!(lines(world, "down"), ["checks", "executor"]);
}

#[test]
fn each_run_has_its_own_service_and_each_checkout_is_torn_down() {
    let world = world_with_service();
    let task = world.task("t");
    world.run_task(&task);
    world.assert_accepted(&task, &["t.txt"]);
    assert_eq!(
        lines(&world, "pids").len(),
        3,
        "executor, checks and review"
    );
    assert_all_ended(&world);
}

#[test]
fn teardown_runs_after_a_cancel_even_if_the_daemon_has_died() {
    for dies in [false, true] {
        let world = world_with_service();
        let review = galley_testkit::accept()
            .sh(r#"echo > "$OUT/working""#)
            .held_until("never");
        world.drop_task(&world.task("t").supervisor([review]));
        let daemon = world.start_daemon(&[]);
        world.wait_for("working");
        if dies {
            daemon.kill();
        }
        world.galley(&["task", "cancel", "t"]).exits(0);
        assert_all_ended(&world);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn two_tasks_at_once_each_have_their_own_postgresql() {
    let (Some(_), Some(unshare)) = (tool("pg_ctlcluster"), tool("unshare")) else {
        return;
    };
    let query = r#"psql --port "$GALLEY_PORT" -At -c"#;
    let world = world_with_check(&format!("test $({query} 'select count(*) from rows') = 0"));
    world.commit(&[("db/schema.sql", "create table rows (name text);\n")]);
    let found = world.galley(&["profile", "resolve", "-o", "json"]).json();
    let example = std::fs::read(crate::checkout().join("examples/environment-postgres.yaml"));
    world.write(
        found["environment_profile_file"].as_str().unwrap(),
        example.unwrap(),
    );
    let insert = format!(
        r#"{query} "insert into rows values ('$GALLEY_TASK_ID')"; touch "$OUT/$GALLEY_TASK_ID""#
    );
    let work = sh(&insert)
        .held_until("a")
        .held_until("b")
        .sh(&format!("{query} 'select name from rows' > rows"));
    let tasks = ["a", "b"].map(|id| world.task(id).executor([work.clone()]));
    tasks.iter().for_each(|task| world.drop_task(task));

    let mut daemon = world.galley_command(&[]);
    // PostgreSQL refuses to run as root.
    if world.sh("id -u") == "0" {
        daemon = world.command(unshare);
        daemon.args([
            "--map-user=65534",
            "--map-group=65534",
            env!("CARGO_BIN_EXE_galley"),
        ]);
    }
    daemon.args(["daemon", "run", "--once", "--max-concurrent-tasks", "2"]);
    Running::start(daemon).wait().exits(0);
    for task in &tasks {
        world.assert_accepted(task, &["rows"]);
        assert_eq!(
            world.git(&["show", &format!("agent/{}:rows", task.id)]),
            task.id
        );
    }
}
