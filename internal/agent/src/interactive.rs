//! Opening an executor's conversation for a person, in the agent's own interface.

use std::io::Write;
use std::path::Path;
use std::process::{Command, ExitStatus};

use galley_config::DaemonConfig;
use galley_contract::{AcpProgram, Agent, Cli, Error, Permission, Session};
use galley_process::Policy;
use serde_json::{Map, json};
use tempfile::NamedTempFile;

use crate::AgentSandbox;
use crate::cli::acp::programs::model_flag;
use crate::cli::claude;
use crate::environment::Environment;
use crate::ready::check_in;

/// An agent's program, ready to go on with a conversation on this process's terminal.
pub struct Interactive {
    command: Command,
    /// The private file that holds another provider's key, for as long as the program runs.
    _settings: Option<NamedTempFile>,
    _sandbox: Option<AgentSandbox>,
}

impl Interactive {
    /// The program runs with the person's own settings, and asks them for permissions. A
    /// conversation that was confined goes on in `sandbox`.
    pub fn new(
        agent: &Agent,
        session: &Session,
        daemon: &DaemonConfig,
        sandbox: Option<AgentSandbox>,
    ) -> Result<Self, Error> {
        let environment = Environment::current();
        let cli = &agent.cli;
        check_in(&environment, cli, daemon, Permission::Edit)?;
        let program = environment.find_on_path(cli.program());
        let mut command = Command::new(program.unwrap_or_else(|| cli.program().into()));
        match cli {
            Cli::Codex => command.args(["resume", "--no-daemon", &session.id]),
            Cli::Claude | Cli::Glm | Cli::Kimi | Cli::Grok => {
                command.args(["--resume", &session.id])
            }
            Cli::Command { .. } | Cli::Acp { .. } => match cli.acp_program() {
                Some(AcpProgram::OpenCode) => command.args(["--session", &session.id]),
                Some(AcpProgram::Gemini | AcpProgram::Qwen) => {
                    command.args(["--resume", &session.id])
                }
                None => return Err(Error::conflict("its executor has no conversation")),
            },
        };
        if let Some(model) = &agent.model {
            match cli {
                Cli::Acp { .. } => command.arg(model_flag(model)),
                _ => command.args(["--model", model]),
            };
        }
        let policy = Policy::agent(None);
        let inherited = sandbox
            .as_ref()
            .map_or(&environment.variables, |it| &it.variables);
        let mut variables = inherited.clone();
        variables.retain(|name, _| !policy.withholds(name));
        let mut overrides = Map::new();
        // Sandboxes do not nest.
        if sandbox.is_some() {
            overrides.insert("sandbox".into(), json!({"enabled": false}));
            match cli {
                Cli::Codex => command.args(["-s", "danger-full-access"]),
                Cli::Grok => command.args(["--sandbox", "off"]),
                Cli::Claude => command.args(["--settings", &json!(overrides).to_string()]),
                _ => &mut command,
            };
        }
        let mut settings = None;
        if let Some(key) = claude::provider_key(cli, daemon) {
            let withheld = claude::ANTHROPICS_VARIABLES;
            variables.retain(|name, _| {
                !withheld
                    .iter()
                    .any(|prefix| name.to_string_lossy().starts_with(prefix))
            });
            let endpoint = claude::other_endpoint(cli, &environment);
            let inbox = sandbox.as_ref().map(|it| it.sandbox().inbox());
            let mut file = NamedTempFile::new_in(inbox.unwrap_or_else(std::env::temp_dir))?;
            file.write_all(
                claude::redirecting_settings(cli, &endpoint, key, overrides).as_bytes(),
            )?;
            command.arg("--settings").arg(file.path());
            variables.insert("ANTHROPIC_BASE_URL".into(), endpoint.into());
            settings = Some(file);
        }
        let folder = Path::new(&session.cwd);
        command
            .current_dir(folder)
            .env_clear()
            .envs(variables)
            .env("PWD", folder);
        if let Some(confined) = &sandbox {
            command = confined.sandbox().confine(&command);
        }
        Ok(Self {
            command,
            _sandbox: sandbox,
            _settings: settings,
        })
    }

    /// Returns once the person has left the program.
    pub fn run(mut self) -> Result<ExitStatus, Error> {
        let program = self.command.get_program().display().to_string();
        let status = self.command.status();
        status.map_err(|error| Error::from(error).context(format!("cannot start {program}")))
    }
}
