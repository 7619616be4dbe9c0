//! Starting Codex.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use galley_contract::Permission;
use serde_json::Value;

use super::{Call, Plan, Purpose, read_json};
use crate::Billing;
use crate::answer::strict;
use crate::environment::Environment;
use crate::evidence::SCHEMA;
use crate::files::if_present;

/// The flags without which Galley cannot run it.
pub(crate) const FLAGS: &[&str] = &[
    "--json",
    "--skip-git-repo-check",
    "--disable",
    "--output-schema",
    "--sandbox",
    "--add-dir",
    "--config",
];

/// The feature with which it retries an unreachable server for minutes.
pub(crate) const ENDLESS_RETRIES: &str = "unbounded_connection_retries";

/// The start of a setting that gives a variable to the commands that it runs.
pub(crate) const SET_VARIABLE: &str = "shell_environment_policy.set.";

/// With these on, it asks for hosts that a sandbox would refuse, and report to the user.
pub(crate) const OTHER_TRAFFIC: [&str; 4] = [
    "features.plugins",
    "features.apps",
    "analytics.enabled",
    "check_for_update_on_startup",
];

pub(super) fn plan(call: &Call) -> io::Result<Plan> {
    let invocation = call.invocation;
    let agent = invocation.agent;
    call.evidence.write_json(SCHEMA, &strict((call.schema)()))?;
    let mut plan = Plan::default();
    plan.args([
        "exec",
        "--json",
        "--skip-git-repo-check",
        "--disable",
        ENDLESS_RETRIES,
    ]);
    plan.option("--output-schema", Some(call.readable(SCHEMA)?));
    let mut config = vec![("approval_policy", Value::from("never").to_string())];
    match call.permission() {
        // Codex's own sandbox cannot start inside Galley's, which does the same work.
        _ if call.is_confined() => {
            plan.args(["-s", "danger-full-access"]);
            config.extend(OTHER_TRAFFIC.map(|name| (name, "false".into())));
        }
        Permission::ReadOnly => plan.args(["-s", "read-only"]),
        Permission::Edit => {
            plan.args(["-s", "workspace-write"]);
            let mut roots = package_caches(call.environment);
            if invocation.worktree != invocation.cwd {
                roots.push(invocation.worktree.to_owned());
            }
            for root in &roots {
                plan.option("--add-dir", Some(root));
            }
            config.push((
                "sandbox_workspace_write.network_access",
                invocation.network.to_string(),
            ));
            // The shared temporary folder may hold other people's worktrees. It gets one of its
            // own.
            config.push(("sandbox_workspace_write.exclude_slash_tmp", "true".into()));
            plan.mounted_in = roots;
            plan.mounted_in.push(invocation.cwd.to_owned());
        }
        Permission::SandboxFullAccess => plan.args(["-s", "danger-full-access"]),
    }
    if call.purpose != Purpose::Work {
        config.push(("project_doc_max_bytes", "0".into()));
        config.push(("skills.include_instructions", "false".into()));
        config.push(("projects", distrust(invocation.cwd, invocation.worktree)));
    }
    plan.option("-m", agent.model.as_ref());
    let effort = if call.purpose == Purpose::Pick {
        Some("low")
    } else {
        agent.effort.as_deref()
    };
    config.extend(effort.map(|effort| ("model_reasoning_effort", Value::from(effort).to_string())));
    for (name, value) in config {
        plan.args(["-c", &format!("{name}={value}")]);
    }
    plan.passes_project_on = true;
    for (name, value) in call.project_variables()? {
        // A sandbox's copy of the settings holds the others.
        if call.is_confined() && name != "PATH" {
            continue;
        }
        let value = Value::from(value.to_string_lossy());
        plan.args(["-c", &format!("{SET_VARIABLE}{name}={value}")]);
    }
    plan.option("resume", call.resume.as_ref().map(|session| &session.id));
    plan.args(["-"]);
    if !call.is_confined() {
        let scratch = plan.scratch_folder(call)?;
        plan.set.push(("TMPDIR", scratch.into()));
    }
    Ok(plan)
}

/// A worktree inherits the trust that the user gave its repository, and with it `.codex/` would be
/// loaded: settings, hooks and MCP servers. This TOML table takes the trust away from each folder
/// that could hold one.
fn distrust(cwd: &Path, worktree: &Path) -> String {
    let folders = cwd
        .ancestors()
        .take_while(|folder| folder.starts_with(worktree))
        .chain([cwd, worktree]);
    let mut spellings = BTreeSet::new();
    for folder in folders {
        spellings.insert(folder.to_owned());
        spellings.extend(if_present(fs_err::canonicalize(folder), "resolve a folder"));
    }
    let entries = spellings.iter().map(|folder| {
        // A JSON string is also a TOML one.
        let key = Value::from(folder.to_string_lossy());
        format!("{key}={{trust_level=\"untrusted\"}}")
    });
    format!("{{{}}}", entries.collect::<Vec<_>>().join(","))
}

/// The folders in which package managers keep downloads. A package manager's settings and programs
/// stay out of the sandbox's reach.
fn package_caches(environment: &Environment) -> Vec<PathBuf> {
    let cached = [
        "pip", "uv", "pypoetry", "go-build", "pnpm", "yarn", "Yarn", "deno", "composer",
    ];
    let places: [(Option<PathBuf>, &[&str]); 5] = [
        (
            environment.folder("CARGO_HOME", ".cargo"),
            &["registry", "git"],
        ),
        (environment.folder("GOPATH", "go"), &["pkg"]),
        (environment.folder("XDG_CACHE_HOME", ".cache"), &cached),
        (environment.in_home("Library/Caches"), &cached),
        (
            environment.get("HOME").map(PathBuf::from),
            &[
                ".npm",
                ".local/share/pnpm/store",
                "Library/pnpm/store",
                ".bun/install/cache",
                ".m2/repository",
            ],
        ),
    ];
    let folders = places.iter().flat_map(|(base, names)| {
        base.iter()
            .flat_map(|base| names.iter().map(|n| base.join(n)))
    });
    folders
        .filter(|folder| folder.is_absolute() && folder.is_dir())
        .collect()
}

pub(crate) fn billing(environment: &Environment) -> Billing {
    let login = read_json(
        environment
            .folder("CODEX_HOME", ".codex")
            .map(|home| home.join("auth.json")),
    );
    if environment.get("CODEX_API_KEY").is_some() {
        Billing::ApiKey("CODEX_API_KEY".into())
    } else if login["tokens"].is_object() && login["auth_mode"] != "apikey" {
        Billing::Subscription
    } else if login["OPENAI_API_KEY"].is_string() {
        Billing::ApiKey("OPENAI_API_KEY".into())
    } else {
        Billing::Unknown
    }
}
