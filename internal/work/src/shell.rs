//! Running one of a project's own commands.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use galley_contract::{Error, ProjectEnvironment, Settings, head_and_tail, printable};
use galley_process::{Background, Ending, Policy, Program, Sink, find_program};
use serde::{Deserialize, Serialize};

use crate::local::JobSite;
use crate::{EvidenceName, Result, context, script};

/// How much of a command's output an agent is shown. The log has more.
pub(crate) const MAX_QUOTED_BYTES: usize = 12_000;

/// How a project's commands are run.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ShellSettings {
    /// The shell, which gets each command after `-c`.
    pub program: PathBuf,
    /// The time limit of each command.
    pub timeout_ms: u64,
    #[serde(default)]
    pub project: ProjectEnvironment,
    /// Whether a worker with no sandbox has to refuse the job.
    #[serde(default)]
    pub needs_sandbox: bool,
}

/// How one command went.
pub(crate) struct CommandResult {
    pub ending: Ending,
    /// The start and end of what it printed, and how it ended if it failed.
    pub output: String,
    pub elapsed: Duration,
    /// The names of the programs that it left running, which were ended.
    pub ended_strays: Vec<String>,
}

impl CommandResult {
    pub fn passed(&self) -> bool {
        self.ending == Ending::Exited(0)
    }

    pub fn exit_code(&self) -> Option<i32> {
        match self.ending {
            Ending::Exited(code) => Some(code),
            _ => None,
        }
    }
}

impl ShellSettings {
    pub fn of(settings: &Settings) -> Self {
        Self {
            program: settings.shell.clone(),
            timeout_ms: settings.limits.timeout_ms,
            project: settings.project.clone(),
            needs_sandbox: !settings.sandbox.is_off(),
        }
    }

    pub(crate) fn timeout(&self) -> Duration {
        Duration::from_millis(self.timeout_ms)
    }

    /// Runs `line` to its end, and ends whatever it leaves running.
    pub(crate) fn run(
        &self,
        site: &JobSite,
        line: &str,
        folder: &Path,
        log: &EvidenceName,
    ) -> Result<CommandResult> {
        self.run_within(self.timeout(), site, line, folder, log)
    }

    /// Like [`Self::run`], with another time limit.
    pub(crate) fn run_within(
        &self,
        limit: Duration,
        site: &JobSite,
        line: &str,
        folder: &Path,
        log: &EvidenceName,
    ) -> Result<CommandResult> {
        let program = self.prepare(site, line, folder, log)?;
        let finished = program.timeout(limit).contain().run();
        let finished = finished.map_err(|error| self.not_run(line, error))?;
        if finished.ending == Ending::Stopped {
            return Err(Error::transient(format!("`{line}` was interrupted")));
        }
        let mut output = quoted(&finished.stdout);
        if !finished.success() {
            output = format!("{output}\n(it {})", finished.ending)
                .trim_start()
                .to_owned();
        }
        Ok(CommandResult {
            ending: finished.ending,
            output,
            elapsed: finished.elapsed,
            ended_strays: finished.ended_strays,
        })
    }

    /// Starts `line` at the top of the checkout, and leaves it running.
    pub(crate) fn start(
        &self,
        site: &JobSite,
        line: &str,
        log: &EvidenceName,
    ) -> Result<Background> {
        let program = self.prepare(site, line, &site.top, log)?;
        program.start().map_err(|error| self.not_run(line, error))
    }

    fn prepare(
        &self,
        site: &JobSite,
        line: &str,
        folder: &Path,
        log: &EvidenceName,
    ) -> Result<Program<'static>> {
        let log = site.evidence.join(log);
        fs_err::create_dir_all(log.parent().unwrap_or(site.evidence))?;
        let policy = Policy::project_code(site.sandbox_for(self)?);
        let parses = |text: &str| {
            let parsed = self.parses(site, &policy, text);
            parsed.map_err(|error| self.not_run(line, error))
        };
        let script = script::stopping_at_failure(&self.program, line, parses)?;
        let mut command = self.command().map_err(|error| self.not_run(line, error))?;
        command.arg("-c").arg(script).current_dir(folder);
        context::set_variables(&mut command, site, &self.project)?;
        Ok(Program::new(command, site.scope, &policy)
            .stdout(Sink::Log(log))
            .stderr(Sink::Stdout))
    }

    /// Whether the shell finds no fault in the syntax of `text`. None of it is run.
    fn parses(&self, site: &JobSite, policy: &Policy, text: &str) -> io::Result<bool> {
        let mut command = self.command()?;
        command.args(["-n", "-c", text]).current_dir(&site.top);
        let program = Program::new(command, site.scope, policy);
        Ok(program.timeout(self.timeout()).run()?.success())
    }

    /// The shell. A bare name is looked for on Galley's own `PATH`, never on the project's.
    fn command(&self) -> io::Result<Command> {
        let name = self.program.to_string_lossy();
        if name.contains('/') {
            return Ok(Command::new(&self.program));
        }
        let missing = || io::Error::new(io::ErrorKind::NotFound, "it is not on PATH");
        let mut command = Command::new(find_program(&name).ok_or_else(missing)?);
        command.arg0(&self.program);
        Ok(command)
    }

    fn not_run(&self, line: &str, error: io::Error) -> Error {
        let shell = self.program.display();
        Error::from(error).context(format!("`{line}` could not be run with {shell}"))
    }
}

/// The start and end of a program's output, fit to be shown to a person or an agent.
pub(crate) fn quoted(output: &[u8]) -> String {
    let printed = printable(&String::from_utf8_lossy(output));
    head_and_tail(galley_review::redact(&printed).trim_end(), MAX_QUOTED_BYTES)
}
