//! The real Claude Code and Codex on workers, against a scripted model service. The daemon has
//! neither program, and no login.

use galley_testkit::{Fleet, ModelServer, Running, Turn, Wire, finding, wait_until};
use serde_json::json;

/// `None` if the programs are not installed.
fn worker(fleet: &Fleet, model: &ModelServer, name: &str) -> Option<Running> {
    let mut command = fleet.worker_command(name);
    command.envs(model.environment(&fleet.home_of(name))?);
    Some(fleet.start_worker(name, command))
}

fn done() -> Turn {
    Turn::Answer(json!({"status": "completed", "summary": "I wrote the numbers"}))
}

fn objection() -> Turn {
    let findings = [finding("high", "a.txt", 1, "It lacks an end")];
    Turn::Answer(json!({"status": "needs_revision", "acceptance": [], "findings": findings}))
}

fn approval() -> Turn {
    Turn::Answer(json!({
        "status": "accepted",
        "acceptance": [{"id": "AC1", "status": "satisfied"}],
        "fix_verifications": [{"id": "F1", "status": "fixed"}],
    }))
}

#[test]
fn a_conversation_goes_on_at_its_own_worker_and_starts_again_in_full_at_another() {
    let fleet = fleet!();
    let model = ModelServer::start();
    let Some(first) = worker(&fleet, &model, "one") else {
        return;
    };
    let edits = [
        "seq -f 'row %g' 90 > a.txt",
        "echo nearly >> a.txt",
        "echo end >> a.txt",
    ];
    model.script(
        Wire::Claude,
        edits.into_iter().flat_map(|it| [Turn::run(it), done()]),
    );
    let again = Turn::Answer(json!({
        "status": "needs_revision", "acceptance": [],
        "fix_verifications": [{"id": "F1", "status": "still_present"}],
    }));
    model.script(Wire::Codex, [objection(), again, approval()]);
    let task = fleet
        .task("t")
        .budget(2)
        .set("executor", json!({"cli": "claude"}));
    let task = task.set("supervisor", json!({"cli": "codex"}));
    assert_eq!(fleet.run_task(&task)["attempt_count"], 2);
    assert!(
        model.requests(Wire::Claude)[2].text().contains("seq -f"),
        "it is resumed"
    );
    assert!(
        !model.requests(Wire::Codex)[1].latest().contains("+row 45"),
        "only the delta is new"
    );

    first.terminate();
    first.wait().exits(0);
    let _second = worker(&fleet, &model, "two");
    fleet.galley(&["task", "requeue", "t"]).exits(0);
    fleet.drain().exits(0);
    fleet.assert_accepted(&task, &["a.txt"]);
    let order = model.requests(Wire::Claude)[4].text();
    assert!(
        !order.contains("seq -f") && order.contains("I wrote the numbers"),
        "{order}"
    );
    assert!(
        model.requests(Wire::Codex)[2].latest().contains("+row 45"),
        "the whole change"
    );
    let shown = fleet.show("t");
    assert_eq!(shown["attempt_count"], 3);
    assert_eq!(
        shown["usage"]["input_tokens"],
        9 * ModelServer::INPUT_TOKENS
    );
    assert!(
        !crate::all_on_remote(&fleet).contains("dummy-"),
        "no login leaves a worker"
    );
}

#[test]
fn an_agents_activity_is_live_and_its_cost_counts_against_the_caps() {
    let fleet = fleet!();
    let model = ModelServer::start();
    let Some(_worker) = worker(&fleet, &model, "one") else {
        return;
    };
    let wait = "echo a > a.txt; until [ -e $OUT/go ] || [ ! -d $OUT ]; do sleep 0.1; done";
    model.script(Wire::Claude, [Turn::run(wait), done()]);
    let task = fleet.task("t").set("executor", json!({"cli": "claude"}));
    let task = task
        .set("execution_policy.max_tokens", 10)
        .set("execution_policy.max_cost_usd", 7);
    fleet.drop_task(&task);
    let _daemon = fleet.start_daemon(&[]);
    wait_until("the agent's command to be shown", || {
        crate::logs(&fleet, "t").contains("echo a > a.txt")
    });
    fleet.write(fleet.out.join("go"), "");

    let shown = fleet.wait_for_status("t", "needs_supervisor_review");
    assert_eq!(shown["error"]["kind"], "spend_limit");
    assert!(task.supervisor.calls().is_empty());
    assert!(
        fleet
            .evidence("t", 1, "command_plan.json")
            .contains("--max-budget-usd")
    );
    let today = fleet.galley(&["daemon", "status", "-o", "json"]).json()["spent_today"].clone();
    assert!(
        today["cost_usd"].as_f64() > Some(0.0) && today == shown["usage"],
        "{today}"
    );
}

#[test]
fn a_worker_that_lacks_the_agents_program_says_so() {
    let fleet = fleet!();
    let _worker = fleet.worker("one");
    let task = fleet
        .task("t")
        .set("executor.command", json!(["no-such-agent"]));
    let message = fleet.run_task(&task)["error"]["message"].to_string();
    assert!(
        message.contains("on the worker one") && message.contains("no-such-agent"),
        "{message}"
    );
    assert_eq!(fleet.job_refs(), "");
}
