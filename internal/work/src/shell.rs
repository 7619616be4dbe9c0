//! Running one of a project's own commands.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use galley_contract::{Error, ProjectEnvironment, Settings, head_and_tail, printable};
use galley_process::{Ending, Policy, Program, Sink};
use serde::{Deserialize, Serialize};

use crate::local::JobSite;
use crate::{EvidenceName, Result};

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
}

/// How one command went.
pub(crate) struct CommandResult {
    pub passed: bool,
    /// The start and end of what it printed, and how it ended if it failed.
    pub output: String,
    pub elapsed: Duration,
}

impl ShellSettings {
    pub fn of(settings: &Settings) -> Self {
        Self {
            program: settings.shell.clone(),
            timeout_ms: settings.limits.timeout_ms,
            project: settings.project.clone(),
        }
    }

    pub(crate) fn run(
        &self,
        site: &JobSite,
        line: &str,
        folder: &Path,
        log: &EvidenceName,
    ) -> Result<CommandResult> {
        let log = site.evidence.join(log);
        fs_err::create_dir_all(log.parent().unwrap_or(site.evidence))?;
        let mut command = Command::new(&self.program);
        command.arg("-c").arg(line).current_dir(folder);
        let finished = Program::new(command, site.scope, &Policy::project_code())
            .timeout(Duration::from_millis(self.timeout_ms))
            .stdout(Sink::Log(log))
            .stderr(Sink::Stdout)
            .contain()
            .run()
            .map_err(|error| {
                let shell = self.program.display();
                Error::from(error).context(format!("`{line}` could not be run with {shell}"))
            })?;
        if finished.ending == Ending::Stopped {
            return Err(Error::transient(format!("`{line}` was interrupted")));
        }
        let printed = printable(&String::from_utf8_lossy(&finished.stdout));
        let mut output =
            head_and_tail(galley_review::redact(&printed).trim_end(), MAX_QUOTED_BYTES);
        if !finished.success() {
            output = format!("{output}\n(it {})", finished.ending)
                .trim_start()
                .to_owned();
        }
        Ok(CommandResult {
            passed: finished.success(),
            output,
            elapsed: finished.elapsed,
        })
    }
}
