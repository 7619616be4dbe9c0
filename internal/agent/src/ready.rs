//! What can be known about an agent without starting it.

use std::path::Path;

use galley_config::DaemonConfig;
use galley_contract::{Agent, Cli, Permission, one_line};

use crate::cli::{claude, codex};
use crate::environment::{Environment, is_program};

/// How an agent's runs are paid for, as far as the environment and its login files show.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Billing {
    /// Runs are metered. This holds the name of the variable or setting that has the key, never the
    /// key.
    ApiKey(String),
    Subscription,
    Unknown,
}

/// How runs of `cli` would be paid for in this process's environment.
pub fn billing(cli: &Cli) -> Billing {
    billing_in(&Environment::current(), cli)
}

pub(crate) fn billing_in(environment: &Environment, cli: &Cli) -> Billing {
    match cli {
        Cli::Claude => claude::billing(environment),
        Cli::Codex => codex::billing(environment),
        Cli::Glm | Cli::Kimi => Billing::ApiKey(format!("{}_api_key", cli.name())),
        Cli::Grok if environment.get("XAI_API_KEY").is_some() => {
            Billing::ApiKey("XAI_API_KEY".into())
        }
        Cli::Grok | Cli::Command { .. } => Billing::Unknown,
    }
}

/// Checks that an agent can be started. The error says what is missing and how to mend it. A
/// program given by a relative path is left for run time.
pub fn check_ready(
    agent: &Agent,
    daemon: &DaemonConfig,
    permission: Permission,
) -> Result<(), String> {
    check_in(&Environment::current(), &agent.cli, daemon, permission)
}

pub(crate) fn check_in(
    environment: &Environment,
    cli: &Cli,
    daemon: &DaemonConfig,
    permission: Permission,
) -> Result<(), String> {
    let name = cli.name();
    let program = cli.program();
    let shown = one_line(program, 200);
    if program.is_empty() {
        return Err(format!(
            "`{name}` names no program; give one as `command: [program, argument, …]`"
        ));
    }
    if matches!(cli, Cli::Glm | Cli::Kimi) && claude::provider_key(cli, daemon).is_none() {
        return Err(format!(
            "{name} has no key; set {name}_api_key in daemon.yaml"
        ));
    }
    if program.starts_with('/') && !is_program(Path::new(program)) {
        return Err(format!(
            "`{shown}` is not found or not executable; correct the path, or `chmod +x` it"
        ));
    }
    if !program.contains('/') && environment.find_on_path(program).is_none() {
        let remedy = match cli {
            Cli::Claude | Cli::Glm | Cli::Kimi => {
                "install it with `npm install -g @anthropic-ai/claude-code`"
            }
            Cli::Codex => "install it with `npm install -g @openai/codex`",
            Cli::Grok | Cli::Command { .. } => "install it, or add its folder to PATH",
        };
        return Err(format!(
            "`{shown}` is not found on the PATH that Galley runs with; {remedy}"
        ));
    }
    let is_claude_code = matches!(cli, Cli::Claude | Cli::Glm | Cli::Kimi);
    if is_claude_code && permission == Permission::SandboxFullAccess && environment.is_root {
        return Err(
            "Claude Code refuses `permission: sandbox-full-access` (bypassPermissions) for root; \
             run Galley as another user, or use `permission: edit`"
                .into(),
        );
    }
    Ok(())
}
