//! The sandbox of one agent's run: its program, its settings, its login and its conversation.

mod claude;
mod codex;
mod gemini;
mod login;
mod opencode;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use fs_err as fs;
use galley_contract::{AcpProgram, Cli, Error};
use galley_process::ProcessScope;
use galley_sandbox::{HomeMount, Sandbox, Sandboxes, Spec, remove_folder};

use self::login::{LoginSync, SharedLogin};
use crate::environment::Environment;
use crate::evidence::{Evidence, RESULT, read_plain_file};
use crate::project::interpreter_of;
use crate::prompt;

/// A login has to outlast a run by this much, since programs renew one a little early.
const LOGIN_MARGIN: Duration = Duration::from_secs(10 * 60);

/// What an [`AgentSandbox`] is made for.
pub struct SandboxRequest<'a> {
    pub cli: &'a Cli,
    pub model: Option<&'a str>,
    /// Where the program starts.
    pub cwd: &'a Path,
    pub timeout: Duration,
    /// Whether a person will use the program, who should not be asked each time to trust a folder.
    pub is_interactive: bool,
    /// The folder that keeps this agent's conversation from one run to the next.
    pub conversation: PathBuf,
    /// The folder in which a `command` agent writes its answer.
    pub outbox: PathBuf,
    pub project: &'a crate::ProjectVariables,
    pub scope: &'a ProcessScope,
}

/// A sandbox that is fitted out for one agent, and that its services may share.
pub struct AgentSandbox {
    // The login is saved before the home that holds it is removed.
    _login: Option<LoginSync>,
    sandbox: Arc<Sandbox>,
    /// What only the agent's own program inherits, such as its key.
    pub(crate) variables: BTreeMap<OsString, OsString>,
    pub(crate) conversation: PathBuf,
    /// The section of the prompt that tells the agent its limits.
    pub(crate) limits: String,
    outbox: PathBuf,
}

/// What one kind of agent program needs in its sandbox.
struct Needs<'a> {
    request: &'a SandboxRequest<'a>,
    environment: &'a Environment,
    spec: Spec,
    variables: BTreeMap<OsString, OsString>,
    login: Option<SharedLogin>,
}

impl AgentSandbox {
    /// Starts a sandbox with what `spec` lets in, and what the agent's program needs.
    pub fn start(
        sandboxes: &Sandboxes,
        spec: Spec,
        request: &SandboxRequest,
    ) -> Result<Self, Error> {
        let environment = Environment::current();
        let needs = Needs::gather(request, &environment, spec)?;
        let sandbox = sandboxes.start(&needs.spec)?;
        let login = needs.login.map(|login| LoginSync::start(login, &sandbox));
        Ok(Self {
            _login: login.transpose()?,
            limits: prompt::sandbox(&needs.spec, sandbox.backend().has_mounts()),
            sandbox,
            variables: needs.variables,
            conversation: request.conversation.clone(),
            outbox: request.outbox.clone(),
        })
    }

    pub fn sandbox(&self) -> &Arc<Sandbox> {
        &self.sandbox
    }

    /// Where a `command` agent is to write its answer.
    pub(crate) fn result_file(&self) -> PathBuf {
        self.outbox.join(RESULT)
    }

    /// Copies the answer, if there is one, from the outbox to the evidence. Nothing else leaves.
    pub(crate) fn collect_result(&self, evidence: &Evidence) -> io::Result<()> {
        match read_plain_file(rustix::fs::CWD, &self.result_file())? {
            Some(bytes) => evidence.write(RESULT, &galley_contract::decode_text(&bytes).text),
            None => Ok(()),
        }
    }

    /// Removes what a run left in the outbox. The folder stays, as the sandbox has it open.
    pub(crate) fn empty_outbox(&self) -> io::Result<()> {
        if !self.outbox.exists() {
            return Ok(());
        }
        for entry in fs::read_dir(&self.outbox)? {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                remove_folder(&entry.path())?;
            } else {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(())
    }
}

impl<'a> Needs<'a> {
    /// `spec`, with what the request's program needs.
    fn gather(
        request: &'a SandboxRequest<'a>,
        environment: &'a Environment,
        spec: Spec,
    ) -> io::Result<Self> {
        let mut needs = Self {
            request,
            environment,
            spec,
            variables: BTreeMap::new(),
            login: None,
        };
        needs.add_program();
        match request.cli {
            Cli::Claude | Cli::Glm | Cli::Kimi => claude::add_needs(&mut needs)?,
            Cli::Codex => codex::add_needs(&mut needs)?,
            Cli::Grok => {
                needs.pass(&["XAI_", "GROK_"]);
                needs.spec.model_urls.push("https://api.x.ai".into());
            }
            Cli::Command { argv, .. } => needs.add_command(argv)?,
            Cli::Acp { argv, .. } => {
                needs.show_arguments(argv);
                match request.cli.acp_program() {
                    Some(AcpProgram::Gemini) => gemini::add_needs(&mut needs)?,
                    Some(AcpProgram::OpenCode) => opencode::add_needs(&mut needs)?,
                    Some(AcpProgram::Qwen) => gemini::add_needs_of_qwen(&mut needs)?,
                    None => {}
                }
            }
        }
        Ok(needs)
    }

    fn add_program(&mut self) {
        let program = self
            .environment
            .locate(self.request.cli.program(), self.request.cwd);
        // Under the worktree, a script may have been written by an earlier run.
        if !program.starts_with(&self.spec.worktree) {
            let interpreter = interpreter_of(&program, self.environment)
                .into_iter()
                .flatten();
            self.spec
                .programs
                .extend(interpreter.take(1).map(PathBuf::from));
        }
        self.spec.programs.push(program);
    }

    /// Gives a `command` agent its outbox, and the files that its arguments name.
    fn add_command(&mut self, argv: &[String]) -> io::Result<()> {
        self.show_arguments(argv);
        fs::create_dir_all(&self.request.outbox)?;
        self.spec.write.push(self.request.outbox.clone());
        Ok(())
    }

    /// Shows the files and folders that the program's arguments name.
    fn show_arguments(&mut self, argv: &[String]) {
        for word in argv.iter().skip(1) {
            let value = word.split_once('=').map(|(_, value)| value);
            for path in [word.as_str()].into_iter().chain(value).map(Path::new) {
                if !self.spec.is_too_wide(path) {
                    self.spec.read.push(path.to_owned());
                }
            }
        }
    }

    /// The value of one of Galley's own variables, as text.
    fn variable(&self, name: &str) -> Option<String> {
        Some(self.environment.get(name)?.to_str()?.to_owned())
    }

    /// Lets the program inherit the variable of exactly this name.
    fn pass_one(&mut self, name: &str) {
        if let Some(value) = self.environment.get(name) {
            self.variables.insert(name.into(), value.into());
        }
    }

    /// Lets the program inherit the variables whose names start with one of `prefixes`.
    fn pass(&mut self, prefixes: &[&str]) {
        let has_prefix = |name: &OsStr| {
            prefixes
                .iter()
                .any(|it| name.as_encoded_bytes().starts_with(it.as_bytes()))
        };
        for (name, value) in &self.environment.variables {
            if has_prefix(name) {
                self.variables.insert(name.clone(), value.clone());
            }
        }
    }

    /// Shows `names` of the user's `folder`, read-only, in the new home's folder `inside`.
    fn show_settings(&mut self, folder: &Path, inside: &str, names: &[&str]) {
        self.spec
            .home_mounts
            .extend(names.iter().map(|name| HomeMount {
                inside: Path::new(inside).join(name),
                source: folder.join(name),
                is_writable: false,
            }));
    }

    /// Keeps the new home's folder `inside` from one run to the next.
    fn keep_conversation(&mut self, inside: &str) -> io::Result<()> {
        fs::create_dir_all(&self.request.conversation)?;
        self.spec.home_mounts.push(HomeMount {
            inside: inside.into(),
            source: self.request.conversation.clone(),
            is_writable: true,
        });
        Ok(())
    }

    /// Whether a login that ends at `expiry` is sure to last for the whole run.
    fn is_outlasted_by(&self, expiry: jiff::Timestamp) -> bool {
        let left = expiry.duration_since(jiff::Timestamp::now());
        Duration::try_from(left)
            .is_ok_and(|left| left > self.request.timeout.saturating_add(LOGIN_MARGIN))
    }
}
