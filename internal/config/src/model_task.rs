//! What a task may say when a model wrote it.
//!
//! The keys that are open to a model are listed, so a new key of the task file is closed until
//! someone has thought about it.

use std::collections::BTreeSet;

use galley_contract::{Agent, Permission, one_line};
use serde_json::{Value, json};

use crate::{DaemonConfig, Diagnostic, Format, Task};

/// The keys that a model may set, each with all that lies under it.
const OPEN_KEYS: [&str; 22] = [
    "goal",
    "id",
    "acceptance_criteria",
    "scope.cwd",
    "scope.allowed_paths",
    "scope.forbidden_paths",
    "scope.permission",
    "execution_policy.loop_budget",
    "execution_policy.timeout_ms",
    "execution_policy.max_cost_usd",
    "execution_policy.max_tokens",
    "execution_policy.allow_no_change",
    "executor.cli",
    "executor.model",
    "executor.effort",
    "preflight",
    "commit_message",
    "depends_on",
    "priority",
    "tags",
    "decisions",
    "risks",
];

/// The keys that describe the file and not the work.
const OWN_KEYS: [&str; 2] = ["by_model", "version"];

/// How much of a key a model may set.
enum Access {
    Open,
    /// Only some of the keys under it.
    Partial,
    Closed,
}

fn access(key: &str) -> Access {
    let is_under_it = |open: &&str| {
        open.strip_prefix(key)
            .is_some_and(|rest| rest.starts_with('.'))
    };
    if OPEN_KEYS.contains(&key) {
        Access::Open
    } else if OPEN_KEYS.iter().any(is_under_it) {
        Access::Partial
    } else {
        Access::Closed
    }
}

/// An error for each thing in `task` that only a person may ask for. `configured` are the agents
/// that the profiles and daemon.yaml give a task that names none.
pub(crate) fn problems(
    task: &Task,
    configured: &[&Agent],
    daemon: &DaemonConfig,
) -> Vec<Diagnostic> {
    let mut closed = Vec::new();
    find_closed_keys("", &json!(task), &json!(Task::default()), &mut closed);
    let mut problems: Vec<Diagnostic> = closed.iter().map(|key| closed_key(key)).collect();
    if task.scope.permission == Permission::SandboxFullAccess {
        problems.push(Diagnostic::new(
            "scope.permission",
            "a model's task cannot have `sandbox-full-access`",
            "use `edit` or `read-only`",
        ));
    }
    problems.extend(unconfigured_executor(task, configured, daemon));
    problems
}

/// Adds each closed key under `prefix` whose value is not its default.
fn find_closed_keys(prefix: &str, value: &Value, default: &Value, found: &mut Vec<String>) {
    for (name, value) in value.as_object().into_iter().flatten() {
        let key = format!("{prefix}{name}");
        if *value == default[name] || OWN_KEYS.contains(&key.as_str()) {
            continue;
        }
        match access(&key) {
            Access::Open => {}
            Access::Partial => find_closed_keys(&format!("{key}."), value, &default[name], found),
            Access::Closed => found.push(key),
        }
    }
}

fn closed_key(key: &str) -> Diagnostic {
    let fix = match key {
        "files" => "put the text in `goal`, or name a committed file there",
        "revision_requests" => "put them among the `acceptance_criteria`",
        _ => {
            "remove it. If the work needs it, a person has to queue the task, with an `id` of its \
             own and no `by_model`"
        }
    };
    Diagnostic::new(key, format!("a model's task cannot set `{key}`"), fix)
}

/// An agent brings its own login, hosts and files into the sandbox, so the choice is among those
/// that the user has already chosen.
fn unconfigured_executor(
    task: &Task,
    configured: &[&Agent],
    daemon: &DaemonConfig,
) -> Option<Diagnostic> {
    let wanted = task.executor.agent.cli.as_ref()?;
    let mut names: BTreeSet<&str> = configured.iter().map(|agent| agent.cli.name()).collect();
    names.extend(daemon.agents.keys().map(String::as_str));
    names.remove("command");
    if names.iter().any(|name| name.eq_ignore_ascii_case(wanted)) {
        return None;
    }
    let message = format!(
        "a model's task can only choose an agent that the user's settings name, and `{}` is not \
         one",
        one_line(wanted, 60)
    );
    let mut fix = "leave `executor` out".to_owned();
    if !names.is_empty() {
        fix += &format!(", or use one of {}", Vec::from_iter(names).join(", "));
    }
    Some(Diagnostic::new("executor.cli", message, fix))
}

/// The JSON Schema of the part of a task that a model may write.
pub fn model_task_schema() -> Value {
    let mut schema = Task::guide().clone();
    keep_open_keys("", &mut schema);
    let keys = &mut schema["properties"];
    keys["id"]["description"] = json!("Names the task and its branch. Default: from the goal.");
    let scope = &mut keys["scope"]["properties"];
    scope["cwd"]["description"] = json!(
        "A folder in the repository that the server runs in, or in one that `galley init` has set \
         up. Default: the top of the server's."
    );
    scope["permission"] = json!({
        "description": "With read-only, the result is a report. Default: edit.",
        "type": "string",
        "enum": [Permission::Edit, Permission::ReadOnly],
    });
    keys["executor"]["properties"]["cli"]["description"] =
        json!("An agent that the user's settings name. Default: the profile's.");
    for list in ["decisions", "risks"] {
        keys[list]["items"] = json!({"type": "string"});
    }
    schema
}

fn keep_open_keys(prefix: &str, schema: &mut Value) {
    let Some(properties) = schema["properties"].as_object_mut() else {
        return;
    };
    properties.retain(|name, property| {
        let key = format!("{prefix}{name}");
        match access(&key) {
            Access::Open => true,
            Access::Partial => {
                keep_open_keys(&format!("{key}."), property);
                true
            }
            Access::Closed => false,
        }
    });
}
