//! What can be known about an agent without starting it.

use std::path::Path;

use galley_config::DaemonConfig;
use galley_contract::{AcpProgram, Agent, Cli, Error, Permission, one_line};

use crate::cli::{acp, claude, codex, grok};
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
        Cli::Acp { .. } if cli.acp_program() == Some(AcpProgram::Gemini) => {
            acp::programs::gemini_billing(environment)
        }
        Cli::Grok | Cli::Command { .. } | Cli::Acp { .. } => Billing::Unknown,
    }
}

/// Checks that an agent can be started. The error says what is missing, and its hint how to mend
/// it. A program given by a relative path is left for run time.
pub fn readiness(
    agent: &Agent,
    daemon: &DaemonConfig,
    permission: Permission,
) -> Result<(), Error> {
    check_in(&Environment::current(), &agent.cli, daemon, permission)
}

/// [`readiness`], with the cause and the remedy as one text.
pub fn check_ready(
    agent: &Agent,
    daemon: &DaemonConfig,
    permission: Permission,
) -> Result<(), String> {
    readiness(agent, daemon, permission).map_err(|error| error.to_string())
}

/// The flags that Galley passes to `cli`, which its help has to list.
///
/// That is `claude --help`, `codex exec --help` or `grok --help`. A version that lacks one refuses
/// to run.
pub fn required_flags(cli: &Cli) -> Vec<&'static str> {
    match cli {
        Cli::Claude | Cli::Glm | Cli::Kimi => claude::FLAGS.to_vec(),
        Cli::Codex => codex::FLAGS.to_vec(),
        Cli::Grok => grok::FLAGS.to_vec(),
        Cli::Command { .. } | Cli::Acp { .. } => Vec::new(),
    }
}

/// The arguments with which `codex` exits 0 only if its sandbox starts and it knows the feature
/// that Galley turns off. No model is asked, and no login is needed.
pub fn codex_sandbox_probe() -> Vec<String> {
    let arguments = ["sandbox", "--disable", codex::ENDLESS_RETRIES, "--", "true"];
    arguments.map(str::to_owned).to_vec()
}

pub(crate) fn check_in(
    environment: &Environment,
    cli: &Cli,
    daemon: &DaemonConfig,
    permission: Permission,
) -> Result<(), Error> {
    let missing = |cause: String, remedy: &str| Err(Error::needs_user(cause).hint(remedy));
    let name = cli.name();
    let program = cli.program();
    let shown = one_line(program, 200);
    if program.is_empty() {
        return missing(
            format!("`{name}` names no program"),
            "Give one as `command: [program, argument, …]`",
        );
    }
    if matches!(cli, Cli::Glm | Cli::Kimi) && claude::provider_key(cli, daemon).is_none() {
        return missing(
            format!("{name} has no key"),
            &format!("Set {name}_api_key in daemon.yaml"),
        );
    }
    if program.starts_with('/') && !is_program(Path::new(program)) {
        return missing(
            format!("`{shown}` is not found or not executable"),
            "Correct the path, or `chmod +x` it",
        );
    }
    if !program.contains('/') && environment.find_on_path(program).is_none() {
        let package = match cli {
            Cli::Claude | Cli::Glm | Cli::Kimi => Some("@anthropic-ai/claude-code"),
            Cli::Codex => Some("@openai/codex"),
            Cli::Acp { .. } => cli.acp_program().map(AcpProgram::package),
            Cli::Grok | Cli::Command { .. } => None,
        };
        let remedy = match package {
            Some(package) => format!("Install it with `npm install -g {package}`"),
            None => "Install it, or add its folder to PATH".to_owned(),
        };
        return missing(
            format!("`{shown}` is not found on the PATH that Galley runs with"),
            &remedy,
        );
    }
    let is_claude_code = matches!(cli, Cli::Claude | Cli::Glm | Cli::Kimi);
    if is_claude_code && permission == Permission::SandboxFullAccess && environment.is_root {
        return missing(
            "Claude Code refuses `permission: sandbox-full-access` (bypassPermissions) for root"
                .into(),
            "Run Galley as another user, or use `permission: edit`",
        );
    }
    Ok(())
}
