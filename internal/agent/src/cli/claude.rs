//! Starting Claude Code, for Anthropic's models and for GLM and Kimi, which are the same program at
//! another endpoint.

use std::io;
use std::path::Path;

use galley_config::DaemonConfig;
use galley_contract::{Cli, Permission};
use serde_json::{Map, Value, json};

use super::{Call, Plan, Purpose, Scratch, read_json};
use crate::Billing;
use crate::environment::Environment;
use crate::guard::hook_command;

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
const METERED_BY: [&str; 5] = [
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CODE_USE_FOUNDRY",
];

pub(super) fn plan(call: &Call) -> io::Result<Plan> {
    let invocation = call.invocation;
    let agent = invocation.agent;
    let mut plan = Plan::default();
    plan.args(["-p", "--output-format", "stream-json", "--verbose"]);
    plan.args(["--json-schema", &(call.schema)().to_string()]);
    match call.permission() {
        Permission::ReadOnly => {
            plan.args([
                "--permission-mode",
                "dontAsk",
                "--tools",
                "Read,Grep,Glob",
                "--strict-mcp-config",
            ]);
            // Leaves out the tree's CLAUDE.md, and its hooks, which would run even now.
            plan.args(["--setting-sources", "user"]);
        }
        Permission::Edit => {
            plan.args([
                "--permission-mode",
                "acceptEdits",
                "--allowedTools",
                "Bash",
                "--permission-prompts",
                "none",
            ]);
        }
        Permission::SandboxFullAccess => plan.args(["--permission-mode", "bypassPermissions"]),
    }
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
    if let Some(key) = provider_key(&agent.cli, invocation.daemon) {
        redirect(call, key, settings, &mut plan)?;
    } else if !settings.is_empty() {
        plan.args(["--settings", &Value::from(settings).to_string()]);
    }
    Ok(plan)
}

/// Sends Claude Code to another provider with that provider's key and no other.
///
/// The user's and the project's settings outrank the environment, and could send this key elsewhere
/// or another key here. `--settings` outranks them, and is a private file because anyone can read a
/// command line.
fn redirect(
    call: &Call,
    key: &str,
    mut settings: Map<String, Value>,
    plan: &mut Plan,
) -> io::Result<()> {
    let (override_name, endpoint, key_name) = match call.invocation.agent.cli {
        Cli::Glm => (
            "GALLEY_GLM_BASE_URL",
            "https://api.z.ai/api/anthropic",
            "ANTHROPIC_AUTH_TOKEN",
        ),
        _ => (
            "GALLEY_KIMI_BASE_URL",
            "https://api.kimi.com/coding/",
            "ANTHROPIC_API_KEY",
        ),
    };
    let endpoint = call
        .environment
        .get(override_name)
        .map_or(endpoint.into(), |url| url.to_string_lossy());
    let blanked = METERED_BY
        .into_iter()
        .chain(["ANTHROPIC_CUSTOM_HEADERS", "CLAUDE_CODE_OAUTH_TOKEN"]);
    let mut variables: Map<String, Value> =
        blanked.map(|name| (name.to_owned(), "".into())).collect();
    variables.insert("ANTHROPIC_BASE_URL".into(), endpoint.as_ref().into());
    variables.insert(key_name.into(), key.into());
    settings.insert("env".into(), variables.into());
    settings.insert("apiKeyHelper".into(), "".into());

    let scratch = Scratch::new(call)?;
    let file = scratch.path().join("settings.json");
    fs_err::write(&file, Value::from(settings).to_string())?;
    plan.option("--settings", Some(file));
    plan.set
        .push(("ANTHROPIC_BASE_URL", endpoint.as_ref().into()));
    plan.withhold = &["ANTHROPIC_", "CLAUDE_CODE_OAUTH_", "CLAUDE_CODE_USE_"];
    plan.scratch = Some(scratch);
    Ok(())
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
