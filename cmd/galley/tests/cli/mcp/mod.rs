//! `galley mcp`, as a client sees it.

mod client;
mod limits;
mod protocol;
mod record;
mod review;
mod sizes;

use galley_testkit::{Agent, Step, World, accept};
use serde_json::{Value, json};

pub use self::client::Client;

const WRITE_FILE: &str = r#"echo done > "$GALLEY_TASK_ID.txt""#;

/// A repository whose profile names scripted agents, since a model's task cannot.
struct Project {
    world: World,
    executor: Agent,
    supervisor: Agent,
}

impl Project {
    fn new() -> Self {
        Self::with([WRITE_FILE], json!({}))
    }

    /// With an executor that plays `steps`, and the further keys of `profile`.
    fn with(steps: impl IntoIterator<Item = impl Into<Step>>, mut profile: Value) -> Self {
        let world = crate::world();
        let executor = world.agent(steps);
        let supervisor = world.agent([accept()]);
        profile["executor"] = executor.config();
        profile["supervisor"] = supervisor.config();
        world.profile("environment", &profile);
        Self {
            world,
            executor,
            supervisor,
        }
    }
}

/// The arguments for a task `id` that has one attempt.
fn task(id: &str) -> Value {
    json!({"id": id, "goal": "Follow the script", "execution_policy": {"loop_budget": 1}})
}

/// Asserts that `text` holds `part`.
#[track_caller]
fn assert_has(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
