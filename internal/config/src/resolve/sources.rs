//! Saying which file each of a repository's settings comes from.

use std::collections::BTreeMap;

use galley_contract::Settings;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Profiles, resolve};
use crate::yaml::write::without_defaults;
use crate::{DaemonConfig, Environment, Format, Task};

/// Keys that describe a file, and set nothing.
const NOTES: [&str; 3] = ["id", "cwd", "version"];
/// Keys to which every layer adds, where any other is the strongest layer's alone.
const ADDED_UP: [&str; 6] = [
    "forbidden_paths",
    "sandbox.hosts",
    "sandbox.ports",
    "sandbox.read",
    "sandbox.write",
    "sandbox.env",
];
const SANDBOX_MODE: &str = "sandbox.mode";
const ROLES: [&str; 2] = ["executor", "supervisor"];

/// Where a value is set. A number counts into the lists of [`Profiles`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layer {
    Environment(usize),
    Quality(usize),
    Daemon,
    Default,
}

/// A value that is in effect for a task which does not set it itself.
#[derive(Debug, Clone, PartialEq)]
pub struct Setting {
    /// As a profile spells it, such as `executor.cli`.
    pub key: String,
    pub value: Value,
    pub layer: Layer,
}

/// The values that one layer sets, by key.
type Values = BTreeMap<String, Value>;

/// Every value in effect, in the order of the keys. A key that every layer adds to comes once for
/// each of them.
pub fn effective_settings(profiles: &Profiles, daemon: &DaemonConfig) -> Vec<Setting> {
    let mut layers = Vec::new();
    for (index, profile) in profiles.environment.iter().enumerate() {
        layers.push((Layer::Environment(index), values_of(profile)));
    }
    for (index, profile) in profiles.quality.iter().enumerate() {
        layers.push((Layer::Quality(index), values_of(profile)));
    }
    let daemons_own = Environment {
        executor: daemon.executor.clone(),
        supervisor: daemon.supervisor.clone(),
        sandbox: daemon.sandbox.clone(),
        workers: daemon.workers.clone(),
        ..Environment::default()
    };
    layers.push((Layer::Daemon, values_of(&daemons_own)));
    layers.push((Layer::Default, defaults()));
    for role in ROLES {
        drop_other_agents(role, &mut layers);
    }
    drop_other_shells(&mut layers);
    drop_other_servers(&mut layers);
    drop_other_modes(json!(profiles.sandbox(daemon).mode), &mut layers);

    let mut settings: Vec<Setting> = Vec::new();
    for (layer, values) in layers {
        for (key, value) in values {
            let adds_up = ADDED_UP.contains(&key.as_str()) && layer != Layer::Default;
            if adds_up || settings.iter().all(|stronger| stronger.key != key) {
                settings.push(Setting { key, value, layer });
            }
        }
    }
    settings.sort_by(|one, other| one.key.cmp(&other.key));
    settings
}

fn values_of<T: Format + Serialize>(profile: &T) -> Values {
    let mut values = Values::new();
    flatten(
        "",
        without_defaults(&json!(profile), T::guide()),
        &mut values,
    );
    values.retain(|key, _| !NOTES.contains(&key.as_str()));
    if let Some(mode) = values.remove("sandbox") {
        values.insert(SANDBOX_MODE.into(), mode);
    }
    for role in ROLES {
        let has_command = values.contains_key(&format!("{role}.command"));
        let implied = has_command.then(|| json!("command"));
        if let Some(cli) = values.remove(role).or(implied) {
            values.entry(format!("{role}.cli")).or_insert(cli);
        }
    }
    values
}

fn flatten(key: &str, value: Value, values: &mut Values) {
    let Value::Object(fields) = value else {
        values.insert(key.to_owned(), value);
        return;
    };
    for (name, value) in fields {
        let dot = if key.is_empty() { "" } else { "." };
        flatten(&format!("{key}{dot}{name}"), value, values);
    }
}

/// Drops what was meant for another CLI than the one that the role gets.
fn drop_other_agents(role: &str, layers: &mut [(Layer, Values)]) {
    let key = |name: &str| format!("{role}.{name}");
    let mut cli: Option<Value> = None;
    for (_, values) in layers {
        if cli.is_some() {
            values.remove(&key("model"));
            values.remove(&key("effort"));
        }
        cli = cli.or_else(|| values.get(&key("cli")).cloned());
        let name = cli.as_ref().and_then(Value::as_str).unwrap_or_default();
        if !name.eq_ignore_ascii_case("command") {
            values.remove(&key("command"));
        }
    }
}

/// Two keys name the shell. The strongest layer that has either decides, and there the path wins.
fn drop_other_shells(layers: &mut [(Layer, Values)]) {
    let mut is_chosen = false;
    for (_, values) in layers {
        for key in ["required_checks.shell_path", "required_checks.shell"] {
            if is_chosen {
                values.remove(key);
            }
            is_chosen |= values.contains_key(key);
        }
    }
}

/// The strongest layer that names a Temporal server says all that there is to say of it.
fn drop_other_servers(layers: &mut [(Layer, Values)]) {
    let mut is_chosen = false;
    for (_, values) in layers {
        values.retain(|key, _| !(is_chosen && key.starts_with("workers.temporal.")));
        is_chosen |= values.contains_key("workers.temporal.address");
    }
}

/// Leaves only the sandbox's `mode` that is in effect, which may be a weaker layer's or implied.
fn drop_other_modes(mode: Value, layers: &mut [(Layer, Values)]) {
    for (layer, values) in layers {
        values.retain(|key, value| key != SANDBOX_MODE || *value == mode);
        if *layer == Layer::Default {
            values.insert(SANDBOX_MODE.into(), mode.clone());
        }
    }
}

/// What a task gets when no file sets anything.
fn defaults() -> Values {
    let nothing = Profiles::default();
    let settings: Settings =
        resolve(&Task::default(), None, &nothing, &DaemonConfig::default()).settings;
    let review = &settings.review;
    let pr = &settings.pr;
    let defaults = json!({
        "executor.cli": settings.executor.cli.name(),
        "supervisor.cli": review.supervisor.as_ref().map(|agent| agent.cli.name()),
        "supervisor.reviewers": review.reviewers,
        "supervisor.select": if review.auto_select { "auto" } else { "all" },
        "constraints.network": if settings.network { "allow" } else { "deny" },
        "forbidden_paths": [],
        "land.auto": settings.auto_land,
        "pass_policy": review.policy,
        "pr.comments.enabled": pr.comments,
        "pr.comments.reply": pr.reply,
        "pr.draft": pr.draft,
        "pr.enabled": pr.enabled,
        "pr.fix_ci": pr.fix_ci,
        "required_checks": settings.checks,
        "required_checks.baseline": settings.baseline,
        "required_checks.checkout": settings.checks_checkout,
        "required_checks.parallel": settings.parallel_checks,
        "required_checks.shell_path": settings.shell,
        "setup.commands": settings.setup,
        "setup.discover": settings.discover_setup,
        "worktree.cleanup": settings.cleanup_worktree,
    });
    let mut values = Values::new();
    flatten("", defaults, &mut values);
    values
}
