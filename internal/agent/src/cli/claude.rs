//! Starting Claude Code, for Anthropic's models and for GLM and Kimi, which are the same program at
//! another endpoint.

use std::io;
use std::path::Path;

use galley_config::DaemonConfig;
use galley_contract::{Cli, Permission};
use serde_json::{Map, Value, json};

use super::{Call, Plan, Purpose, read_json};
use crate::Billing;
use crate::environment::Environment;
use crate::guard::hook_command;
use crate::project::export_script;

/// The flags without which Galley cannot run it.
pub(crate) const FLAGS: &[&str] = &[
    "--output-format",
    "--verbose",
    "--json-schema",
    "--permission-mode",
    "--permission-prompts",
    "--tools",
    "--allowedTools",
    "--disallowedTools",
    "--strict-mcp-config",
    "--setting-sources",
    "--settings",
    "--add-dir",
    "--resume",
];

/// Any of these makes Claude Code bill by use, even for a subscriber.
const METERED_BY: [&str; 8] = [
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CODE_USE_FOUNDRY",
    "CLAUDE_CODE_USE_MANTLE",
    "CLAUDE_CODE_USE_ANTHROPIC_AWS",
    "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD",
];

/// These keep the notes and the `CLAUDE.md` in the home folder from a reviewer, since an
/// executor's shell can write both.
const NO_MEMORY: [&str; 2] = [
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY",
    "CLAUDE_CODE_DISABLE_CLAUDE_MDS",
];

/// The starts of the inherited variables that another provider must not see.
pub(crate) const ANTHROPICS_VARIABLES: &[&str] =
    &["ANTHROPIC_", "CLAUDE_CODE_OAUTH_", "CLAUDE_CODE_USE_"];

/// Names a script that Claude Code reads before each command, and only then.
const ENV_FILE: &str = "CLAUDE_ENV_FILE";

pub(super) fn plan(call: &Call) -> io::Result<Plan> {
    let invocation = call.invocation;
    let agent = invocation.agent;
    let mut plan = Plan::default();
    plan.args(["-p", "--output-format", "stream-json", "--verbose"]);
    plan.args(["--json-schema", &(call.schema)().to_string()]);
    set_permission(call, &mut plan);
    pass_project_on(call, &mut plan)?;
    // These would move the work to another worktree, or put it off until after the run.
    plan.args([
        "--disallowedTools",
        "EnterWorktree,CronCreate,ScheduleWakeup",
    ]);
    if invocation.worktree != invocation.cwd {
        plan.option("--add-dir", Some(invocation.worktree));
    }
    let readable = call.reads.and_then(Path::parent);
    plan.option("--add-dir", readable.filter(|folder| folder.is_dir()));
    if call.purpose == Purpose::Pick && agent.cli == Cli::Claude {
        plan.args(["--model", "haiku"]);
    } else {
        plan.option("--model", agent.model.as_ref());
        plan.option("--effort", agent.effort.as_ref());
    }
    let cap = agent.max_budget_usd.filter(|cap| *cap > 0.0);
    plan.option("--max-budget-usd", cap.map(|cap| cap.to_string()));
    plan.option("--resume", call.resume.as_ref().map(|session| &session.id));

    let mut settings = Map::new();
    if call.purpose != Purpose::Work {
        // The user's settings outrank the environment, and these outrank the user's.
        let variables = NO_MEMORY.map(|name| (name.to_owned(), Value::from("1")));
        settings.insert("env".into(), Map::from_iter(variables).into());
        plan.set.extend(NO_MEMORY.map(|name| (name, "1".into())));
    }
    let hook = call.environment.program.as_deref().and_then(hook_command);
    if call.permission() != Permission::ReadOnly
        && let Some(command) = hook
    {
        let hooks = json!([{ "type": "command", "command": command, "timeout": 10 }]);
        let matcher = "Write|Edit|MultiEdit|NotebookEdit|Bash";
        settings.insert(
            "hooks".into(),
            json!({ "PreToolUse": [{ "matcher": matcher, "hooks": hooks }] }),
        );
    }
    if call.is_confined() {
        leave_limits_to_sandbox(call, &mut settings);
    }
    if let Some(key) = provider_key(&agent.cli, invocation.daemon) {
        redirect(call, key, settings, &mut plan)?;
    } else if !settings.is_empty() {
        plan.args(["--settings", &Value::from(settings).to_string()]);
    }
    Ok(plan)
}

/// Turns Claude Code's own sandbox off, since sandboxes do not nest, and has an executor's every
/// request for permission granted. The guard hook and the user's own `deny` rules still hold.
fn leave_limits_to_sandbox(call: &Call, settings: &mut Map<String, Value>) {
    settings.insert("sandbox".into(), json!({"enabled": false}));
    if call.permission() != Permission::Edit {
        return;
    }
    let answer = json!({"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}});
    let command = format!(
        "cat >/dev/null; echo '{}'",
        json!({"hookSpecificOutput": answer})
    );
    let hooks = settings.entry("hooks").or_insert(json!({}));
    hooks["PermissionRequest"] = json!([{ "hooks": [{ "type": "command", "command": command }] }]);
}

fn set_permission(call: &Call, plan: &mut Plan) {
    let mut allowed: Vec<&str> = Vec::new();
    if call.purpose == Purpose::Work {
        allowed.extend(call.invocation.agent.allow_tools.iter().map(String::as_str));
    }
    match call.permission() {
        Permission::ReadOnly => {
            let mut tools = vec!["Read", "Grep", "Glob"];
            // A rule such as `WebFetch(domain:docs.rs)` starts with its tool's name.
            tools.extend(allowed.iter().filter_map(|rule| rule.split('(').next()));
            plan.args(["--permission-mode", "dontAsk", "--strict-mcp-config"]);
            plan.args(["--tools", &tools.join(",")]);
            if !allowed.is_empty() {
                plan.args([format!("--allowedTools={}", allowed.join(","))]);
            }
            // Leaves out the tree's CLAUDE.md, and its hooks, which would run even now.
            plan.args(["--setting-sources", "user"]);
        }
        Permission::Edit => {
            allowed.insert(0, "Bash");
            plan.args(["--permission-mode", "acceptEdits"]);
            plan.args(["--allowedTools", &allowed.join(",")]);
            plan.args(["--permission-prompts", "none"]);
        }
        Permission::SandboxFullAccess => plan.args(["--permission-mode", "bypassPermissions"]),
    }
}

/// Has Claude Code give the project's variables to its commands. In its own environment they could
/// change its key or its endpoint.
fn pass_project_on(call: &Call, plan: &mut Plan) -> io::Result<()> {
    plan.passes_project_on = true;
    let variables = call.project_variables()?;
    if variables.is_empty() {
        return Ok(());
    }
    let file = plan.scratch_folder(call)?.join("project.sh");
    let users_script = match call.invocation.sandbox {
        Some(confined) => confined.sandbox().variable(ENV_FILE),
        None => call.environment.get(ENV_FILE),
    };
    let script = export_script(users_script, &variables)?;
    fs_err::write(&file, script)?;
    plan.set.push((ENV_FILE, file.into()));
    Ok(())
}

/// Sends Claude Code to another provider with that provider's key and no other.
///
/// The user's and the project's settings outrank the environment, and could send this key elsewhere
/// or another key here. `--settings` outranks them, and is a private file because anyone can read a
/// command line.
fn redirect(
    call: &Call,
    key: &str,
    settings: Map<String, Value>,
    plan: &mut Plan,
) -> io::Result<()> {
    let cli = &call.invocation.agent.cli;
    let endpoint = other_endpoint(cli, call.environment);
    let file = plan.scratch_folder(call)?.join("settings.json");
    fs_err::write(&file, redirecting_settings(cli, &endpoint, key, settings))?;
    plan.option("--settings", Some(file));
    plan.set.push(("ANTHROPIC_BASE_URL", endpoint.into()));
    plan.withhold = ANTHROPICS_VARIABLES;
    Ok(())
}

/// The content of that file: `settings`, with what leads to `endpoint` laid over them.
pub(crate) fn redirecting_settings(
    cli: &Cli,
    endpoint: &str,
    key: &str,
    mut settings: Map<String, Value>,
) -> String {
    let key_name = if *cli == Cli::Glm {
        "ANTHROPIC_AUTH_TOKEN"
    } else {
        "ANTHROPIC_API_KEY"
    };
    let blanked = METERED_BY
        .into_iter()
        .chain(["ANTHROPIC_CUSTOM_HEADERS", "CLAUDE_CODE_OAUTH_TOKEN"]);
    let mut variables: Map<String, Value> =
        blanked.map(|name| (name.to_owned(), "".into())).collect();
    variables.insert("ANTHROPIC_BASE_URL".into(), endpoint.into());
    variables.insert(key_name.into(), key.into());
    if let Some(Value::Object(others)) = settings.remove("env") {
        variables.extend(others);
    }
    settings.insert("env".into(), variables.into());
    settings.insert("apiKeyHelper".into(), "".into());
    Value::from(settings).to_string()
}

/// The URL of GLM or Kimi.
pub(crate) fn other_endpoint(cli: &Cli, environment: &Environment) -> String {
    let (name, usual) = match cli {
        Cli::Glm => ("GALLEY_GLM_BASE_URL", "https://api.z.ai/api/anthropic"),
        _ => ("GALLEY_KIMI_BASE_URL", "https://api.kimi.com/coding/"),
    };
    environment
        .get(name)
        .map_or(usual.into(), |url| url.to_string_lossy().into_owned())
}

/// The key in daemon.yaml for GLM or Kimi.
pub(crate) fn provider_key<'a>(cli: &Cli, daemon: &'a DaemonConfig) -> Option<&'a str> {
    let key = match cli {
        Cli::Glm => &daemon.glm_api_key,
        Cli::Kimi => &daemon.kimi_api_key,
        _ => return None,
    };
    key.as_deref().map(str::trim).filter(|key| !key.is_empty())
}

pub(crate) fn billing(environment: &Environment) -> Billing {
    let settings = read_json(
        environment
            .folder("CLAUDE_CONFIG_DIR", ".claude")
            .map(|dir| dir.join("settings.json")),
    );
    let is_set = |name: &&str| {
        environment.get(name).is_some() || !super::text(&settings["env"][name]).is_empty()
    };
    if let Some(name) = METERED_BY.into_iter().find(is_set) {
        return Billing::ApiKey(name.into());
    }
    if !super::text(&settings["apiKeyHelper"]).is_empty() {
        return Billing::ApiKey("apiKeyHelper".into());
    }
    let state = read_json(
        environment
            .folder("CLAUDE_CONFIG_DIR", "")
            .map(|dir| dir.join(".claude.json")),
    );
    let subscribed = super::text(&state["oauthAccount"]["billingType"]).contains("subscription");
    if subscribed || environment.get("CLAUDE_CODE_OAUTH_TOKEN").is_some() {
        Billing::Subscription
    } else {
        Billing::Unknown
    }
}
