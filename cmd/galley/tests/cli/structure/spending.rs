//! The caps on spending hold before a reviewer's second try.
//!
//! A script reports no cost, so the supervisor is the real Claude Code, against the stand-in.

use galley_testkit::{ModelServer, Task, Turn, Wire, World};
use serde_json::json;

use super::{edit_stopped, requeue};
use crate::rounds::text;

/// Less than one reply of the stand-in costs.
const TINY_USD: f64 = 0.000_001;

/// A world whose model first gives an answer that cannot be used, and then accepts.
fn with_a_faulty_first_answer() -> Option<(World, ModelServer)> {
    let mut world = crate::world();
    let server = ModelServer::start();
    let environment = server.environment(&world.home)?;
    world.env.extend(environment);
    // It neither rules on a criterion nor opens a file that its diff left out.
    let faulty = json!({"status": "accepted", "acceptance": []});
    let sound = json!({"status": "accepted", "acceptance": [{"id": "AC1", "status": "satisfied"}]});
    server.script(Wire::Claude, [faulty, sound].map(Turn::Answer));
    Some((world, server))
}

fn supervised_by_claude(world: &World) -> Task<'_> {
    world.task("t").set("supervisor", json!({"cli": "claude"}))
}

#[test]
fn a_tasks_cap_holds_before_a_second_try() {
    let Some((world, server)) = with_a_faulty_first_answer() else {
        return;
    };
    let cap = "execution_policy.max_tokens";
    let task = supervised_by_claude(&world).set(cap, ModelServer::INPUT_TOKENS);
    world.run_task(&task);
    assert_eq!(server.requests(Wire::Claude).len(), 1);
    world.assert_stopped(&task, "needs_supervisor_review", "spend_limit");

    let task = task.set(cap, 1_000_000);
    edit_stopped(&world, &task);
    requeue(&world, &[]);
    world.assert_accepted(&task, &["t.txt"]);
    assert_eq!(task.executor.calls().len(), 1);
}

#[test]
fn the_days_cap_holds_before_a_second_try() {
    let Some((world, server)) = with_a_faulty_first_answer() else {
        return;
    };
    world.daemon_config(&json!({"max_daily_cost_usd": TINY_USD}));
    let task = supervised_by_claude(&world);
    let shown = world.run_task(&task);
    assert_eq!(server.requests(Wire::Claude).len(), 1);
    assert_eq!(shown["status"], "queued");
    assert!(text(&shown["waiting"]).contains("max_daily_cost_usd"));

    world.daemon_config(&json!({"max_daily_cost_usd": 100}));
    world.drain().exits(0);
    world.assert_accepted(&task, &["t.txt"]);
    assert_eq!(server.requests(Wire::Claude).len(), 2);
}

#[test]
fn the_days_cap_holds_before_a_second_try_in_a_branch_review() {
    let Some((world, server)) = with_a_faulty_first_answer() else {
        return;
    };
    world.daemon_config(&json!({"max_daily_cost_usd": TINY_USD}));
    world.profile("environment", &json!({"supervisor": {"cli": "claude"}}));
    world.git(&["switch", "-qc", "feature"]);
    world.sh("seq 50000 > too-long-for-a-diff.txt");

    let outcome = world.galley(&["review"]);
    assert_eq!(server.requests(Wire::Claude).len(), 1, "{outcome}");
    let outcome = outcome.exits(1);
    assert!(outcome.stderr.contains("max_daily_cost_usd"), "{outcome}");
}
