//! The real Claude Code and Codex under a daemon, against the stand-in for their services.

use galley_testkit::{ModelServer, Task, Turn, Wire, World, accept, revise, wait_until};
use serde_json::json;

use super::{assert_waits, queue, status};

const PROGRAMS: [(Wire, &str); 2] = [(Wire::Claude, "claude"), (Wire::Codex, "codex")];

pub fn with_models() -> Option<(World, ModelServer)> {
    let mut world = crate::world();
    let server = ModelServer::start();
    let environment = server.environment(&world.home)?;
    world.env.extend(environment);
    Some((world, server))
}

fn task<'a>(world: &'a World, id: &str, cli: &str) -> Task<'a> {
    world.task(id).set("executor", json!({"cli": cli}))
}

pub fn runs(command: &str) -> [Turn; 2] {
    [
        Turn::run(command),
        Turn::Answer(json!({"status": "completed", "summary": "Done"})),
    ]
}

#[test]
fn a_refusal_pauses_the_provider_says_how_to_mend_it_and_burns_no_task() {
    for (wire, cli) in PROGRAMS {
        let Some((world, server)) = with_models() else {
            return;
        };
        world.daemon_config(&json!({"max_concurrent_tasks": 1}));
        let tasks = ["one", "two"].map(|id| task(&world, id, cli));
        tasks.iter().for_each(|task| queue(&world, task));
        for (requests, (code, words)) in (1..).zip([(429, "rate limited"), (401, " login`")]) {
            server.script(wire, [Turn::Http(code)]);
            world.drain().exits(0);
            world.drain().exits(0);
            assert_eq!(
                server.requests(wire).len(),
                requests,
                "{cli} was asked while it was paused"
            );
            tasks
                .iter()
                .for_each(|task| assert_waits(&world, &task.id, words));
            assert_eq!(status(&world)["providers"][0]["needs_person"], code == 401);
            assert!(world.galley(&["daemon", "status"]).stdout.contains(words));
            world.galley(&["daemon", "resume"]).exits(0);
        }
        server
            .script(wire, runs("echo a > a.txt"))
            .script(wire, runs("echo a > a.txt"));
        world.drain().exits(0);
        tasks
            .iter()
            .for_each(|task| world.assert_accepted(task, &["a.txt"]));
    }
}

#[test]
fn a_cancellation_in_mid_command_ends_the_command_and_saves_the_work() {
    for (wire, cli) in PROGRAMS {
        let Some((world, server)) = with_models() else {
            return;
        };
        // A sandbox has pids of its own, so the command is known by a name that only this test
        // gives it.
        let name = format!("{}/long-build", world.dir.display());
        let is_running = || {
            world
                .sh("ps -Aww -o args=")
                .lines()
                .any(|line| line.ends_with(&name))
        };
        server.script(
            wire,
            runs(&format!(
                "echo a > half.txt; sh -c 'sleep 600; true' {name}"
            )),
        );
        let task = task(&world, "t", cli);
        queue(&world, &task);
        let _daemon = world.start_daemon(&[]);
        let half = || {
            world.show("t")["worktree"]
                .as_str()
                .is_some_and(|it| world.dir.join(it).join("half.txt").exists())
        };
        wait_until("the command to start", || is_running() && half());

        world.galley(&["task", "cancel", "t"]).exits(0);
        assert!(!is_running());
        world.assert_stopped(&task, "failed", "cancelled");
        assert_eq!(
            Vec::from_iter(world.saved_paths("t")),
            ["README.md", "half.txt"]
        );
    }
}

#[test]
fn a_tasks_caps_count_what_was_spent_before_a_restart() {
    for (cap, value) in [
        ("max_cost_usd", json!(0.000_001)),
        ("max_tokens", json!(150)),
    ] {
        let Some((world, server)) = with_models() else {
            return;
        };
        server.script(
            Wire::Claude,
            [
                Turn::write("a.txt", "a"),
                Turn::Answer(json!({"status": "completed"})),
            ],
        );
        let reviews = [
            revise([])
                .sh(r#"echo > "$OUT/reviewing""#)
                .held_until("never"),
            revise([]),
        ];
        let task = task(&world, "t", "claude").supervisor(reviews).budget(5);
        // The cap comes once the money is spent, or the program would stop itself short of it.
        queue(&world, &task);
        let daemon = world.start_daemon(&[]);
        world.wait_for("reviewing");
        daemon.kill();
        world.galley(&["task", "cancel", "t"]).exits(0);
        let task = task.set(&format!("execution_policy.{cap}"), value);
        world.write(world.root.join("tasks/failed/t.yaml"), task.yaml());
        world.galley(&["task", "requeue", "t"]).exits(0);

        world.drain().exits(0);
        world.assert_stopped(&task, "needs_supervisor_review", "spend_limit");
        assert!(
            world.show("t")["error"]["message"]
                .as_str()
                .unwrap()
                .contains(cap)
        );
        assert_eq!(server.requests(Wire::Claude).len(), 2);
    }
}

#[test]
fn the_days_cap_holds_across_restarts_until_it_is_raised() {
    let Some((world, server)) = with_models() else {
        return;
    };
    server
        .script(Wire::Claude, runs("echo a > a.txt"))
        .script(Wire::Claude, runs("echo a > a.txt"));
    let spent = world.run_task(&task(&world, "first", "claude"))["usage"]["cost_usd"]
        .as_f64()
        .unwrap();
    world.daemon_config(&json!({"max_daily_cost_usd": spent / 2.0}));
    world.run_task(&task(&world, "second", "claude"));
    assert_waits(&world, "second", "max_daily_cost_usd");
    assert_eq!(status(&world)["spent_today"]["cost_usd"], spent);
    assert_eq!(server.requests(Wire::Claude).len(), 2);

    let _daemon = super::watching(&world, &[]);
    world.daemon_config(&json!({"max_daily_cost_usd": 100}));
    world.wait_for_status("second", "accepted");
}

#[test]
fn a_key_from_the_settings_reaches_its_provider_and_no_other_program_or_file() {
    let Some((world, server)) = with_models() else {
        return;
    };
    let [glm, kimi] = ["glm-dummy-0123456789", "kimi-dummy-0123456789"];
    world.daemon_config(&json!({"glm_api_key": glm, "kimi_api_key": kimi}));
    server.script(Wire::Claude, runs("env; echo a > a.txt"));
    let check = json!({"id": "AC1", "text": "It passes", "check": r#"env > "$OUT/check""#});
    let task = task(&world, "t", "glm").supervisor([accept().sh(r#"env > "$OUT/supervisor""#)]);
    assert_eq!(
        world.run_task(&task.push("acceptance_criteria", check))["status"],
        "accepted"
    );

    let sent = format!("{:?}", server.requests(Wire::Claude));
    assert!(
        sent.contains(&format!("Bearer {glm}"))
            && !sent.contains(kimi)
            && !sent.contains("dummy-anthropic-key")
    );
    let holders = world.sh(&format!(
        r#"grep -rlF -e {glm} -e {kimi} "$GALLEY_ROOT" "$OUT" "$TMPDIR""#
    ));
    assert_eq!(holders, world.root.join("daemon.yaml").to_str().unwrap());
}
