//! A real program as the planner.

use galley_testkit::{ModelServer, Turn, Wire};
use serde_json::json;

use super::{Pair, cli};

both_ways!(a_planner_reads_cannot_write_mends_its_plan_and_is_counted);

fn a_planner_reads_cannot_write_mends_its_plan_and_is_counted(pair: &Pair) {
    let world = &pair.world;
    world.commit(&[("notes.txt", "THE COMMITTED NOTE")]);
    world.profile("environment", &json!({"executor": cli(pair.executor)}));
    let plan = |depends_on: &[&str]| {
        let criteria = json!([{"text": "It exports", "check": "./export"}]);
        let task = json!({"id": "export", "goal": "Export", "acceptance_criteria": criteria, "depends_on": depends_on});
        Turn::Answer(json!({"tasks": [task], "summary": "One is enough"}))
    };
    pair.executes([
        Turn::run("echo OVERWRITTEN | tr A-Z a-z > notes.txt"),
        Turn::read("notes.txt"),
        plan(&["nowhere"]),
        plan(&[]),
    ]);
    let args = ["plan", "Add an export", "--yes", "-o", "json"];
    let planned = world.galley(&args).exits(0).json();
    assert_eq!(world.show("export")["status"], "queued");

    let sent = pair.server.requests(pair.executor);
    assert!(sent[2].latest().contains("THE COMMITTED NOTE"));
    assert!(sent[3].latest().contains("which is no task of this plan"));
    assert!(sent[3].text().contains("THE COMMITTED NOTE"), "it resumes");
    assert_eq!(
        planned["usage"]["input_tokens"],
        4 * ModelServer::INPUT_TOKENS
    );
    let status = world.galley(&["daemon", "status", "-o", "json"]).json();
    assert_eq!(
        status["spent_today"]["input_tokens"],
        planned["usage"]["input_tokens"]
    );

    // Only Claude Code reports a cost.
    if pair.executor == Wire::Claude {
        world.daemon_config(&json!({"max_daily_cost_usd": 0.000_001}));
        let refused = world.galley(&args).exits(1);
        assert!(refused.stderr.contains("max_daily_cost_usd"), "{refused}");
        assert_eq!(pair.server.requests(pair.executor).len(), 4);
    }
}
