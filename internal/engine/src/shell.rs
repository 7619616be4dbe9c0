//! Running a project's own commands: set-up and checks.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use galley_contract::{
    Check, CheckResult, RepoPath, Settings, SetupCommand, head_and_tail, printable, slug,
};
use galley_process::{Ending, Job, ProcessScope, Sink};
use galley_store::At;

use crate::steps::Halt;

/// How much of a command's output an agent is shown. The log has more.
const QUOTED_BYTES: usize = 12_000;

pub(crate) struct Shell<'a> {
    pub settings: &'a Settings,
    pub scope: &'a ProcessScope,
    pub worktree: &'a Path,
    /// The task's folder, where a criterion's check runs. The profile's commands run at the top.
    pub folder: Option<&'a RepoPath>,
    pub logs: &'a Path,
}

struct Ran {
    passed: bool,
    output: String,
    elapsed: Duration,
}

impl Shell<'_> {
    /// The first command to fail ends it; the inner error says which, with its output.
    pub fn set_up(
        &self,
        commands: &[SetupCommand],
        tell: &dyn Fn(&str),
    ) -> Result<Result<(), String>, Halt> {
        for (command, number) in commands.iter().zip(1..) {
            tell(&format!("Running {}", command.run));
            let ran = self.run(
                &command.run,
                self.worktree,
                &self.logs.join(format!("{number}.log")),
            )?;
            if !ran.passed {
                return Ok(Err(format!(
                    "The set-up command `{}` failed:\n{}",
                    command.run, ran.output
                )));
            }
        }
        Ok(Ok(()))
    }

    /// Tries the check's commands in order until one passes, and all of them again for each retry.
    /// `reset` comes before every try.
    pub fn check(
        &self,
        check: &Check,
        number: usize,
        mut reset: impl FnMut() -> Result<(), Halt>,
    ) -> Result<CheckResult, Halt> {
        let folder = self.folder.filter(|_| check.from_criterion);
        let folder = folder.map_or(self.worktree.to_owned(), |folder| {
            self.worktree.join(folder.as_path())
        });
        let mut result = CheckResult {
            id: check.id.clone(),
            command: String::new(),
            required: check.required,
            passed: false,
            flaky: false,
            failed_commands: Vec::new(),
            output: String::new(),
            duration_ms: 0,
            log: self.logs.to_owned(),
        };
        let mut outputs = Vec::new();
        let tries = (0..=check.retries)
            .flat_map(|retry| check.commands.iter().map(move |command| (retry, command)));
        for ((retry, command), run) in tries.zip(1..) {
            result.log = self
                .logs
                .join(format!("{number}-{:.60}-{run}.log", slug(&check.id)));
            reset()?;
            let ran = self.run(command, &folder, &result.log)?;
            result.command = command.clone();
            result.duration_ms += ran.elapsed.as_millis() as u64;
            if ran.passed {
                return Ok(CheckResult {
                    passed: true,
                    flaky: retry > 0,
                    output: ran.output,
                    ..result
                });
            }
            if retry == 0 {
                result.failed_commands.push(command.clone());
                outputs.push(if check.commands.len() > 1 {
                    format!("$ {command}\n{}", ran.output)
                } else {
                    ran.output
                });
            }
        }
        result.failed_commands.pop();
        Ok(CheckResult {
            output: head_and_tail(&outputs.join("\n"), QUOTED_BYTES),
            ..result
        })
    }

    fn run(&self, line: &str, folder: &Path, log: &Path) -> Result<Ran, Halt> {
        fs::create_dir_all(self.logs)
            .and_then(|()| fs::create_dir_all(folder))
            .at(self.logs)?;
        let mut command = Command::new(&self.settings.shell);
        command.arg("-c").arg(line).current_dir(folder);
        for inherited in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"]
            .into_iter()
            .chain(galley_vcs::FORGE_TOKENS)
        {
            command.env_remove(inherited);
        }
        let job = Job::new(command, self.scope)
            .timeout(Duration::from_millis(self.settings.limits.timeout_ms));
        let finished = job
            .stdout(Sink::Log(log.to_owned()))
            .stderr(Sink::Stdout)
            .contain()
            .run();
        let finished = finished.map_err(|error| {
            Halt::Error(format!(
                "`{line}` could not be run with {}: {error}",
                self.settings.shell.display()
            ))
        })?;
        if finished.ending == Ending::Stopped {
            return Err(Halt::Interrupted);
        }
        let printed = printable(&String::from_utf8_lossy(&finished.stdout));
        let mut output = head_and_tail(galley_review::redact(&printed).trim_end(), QUOTED_BYTES);
        if !finished.success() {
            output = format!("{output}\n(it {})", finished.ending)
                .trim_start()
                .to_owned();
        }
        Ok(Ran {
            passed: finished.success(),
            output,
            elapsed: finished.elapsed,
        })
    }
}
