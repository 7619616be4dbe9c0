//! Running the user's `git`, with a time limit and without the variables that would redirect it.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::path::Path;
use std::process::Command;
use std::str::FromStr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use galley_contract::{ErrorKind, RepoPath, head_and_tail, printable};
use galley_process::{
    Ending, Finished, Policy, ProcessScope, Program, Sink, find_program, mask_credentials,
};
use galley_sandbox::Sandbox;
use serde::Serialize;

use crate::{Error, Repo, Result};

/// Long enough for a checkout that downloads a large repository's files.
const TIME_LIMIT: Duration = Duration::from_secs(30 * 60);

const MAX_QUOTED_BYTES: usize = 12_000;

/// How many paths go on a command line.
pub(crate) const MAX_PATHSPECS: usize = 100;

/// The command that lists what git ignores. A folder stands for all that is in it.
pub(crate) const LIST_IGNORED: [&str; 6] = [
    "ls-files",
    "-z",
    "--others",
    "--ignored",
    "--exclude-standard",
    "--directory",
];

/// One git command as it was run, for the evidence.
#[derive(Debug, Clone, Serialize)]
pub struct Timing {
    pub command: String,
    pub ending: String,
    pub duration_ms: f64,
}

/// What the git commands of one task share.
#[derive(Debug, Clone)]
pub(crate) struct Runner {
    pub scope: ProcessScope,
    timings: Arc<Mutex<Vec<Timing>>>,
}

impl Runner {
    pub fn new(scope: &ProcessScope) -> Self {
        Self {
            scope: scope.clone(),
            timings: Arc::default(),
        }
    }

    pub fn take_timings(&self) -> Vec<Timing> {
        std::mem::take(&mut self.timings())
    }

    fn timings(&self) -> MutexGuard<'_, Vec<Timing>> {
        self.timings.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Git as the user would run it, hooks included.
    pub fn with_hooks(&self, folder: &Path) -> Git<'_> {
        let mut command = Command::new("git");

        command
            .current_dir(folder)
            .env("GIT_TERMINAL_PROMPT", "0")
            .env("GIT_EDITOR", ":");
        let git = Git {
            runner: self,
            command,
            policy: Policy::git(),
            shown: "git".into(),
            input: Vec::new(),
            limit: TIME_LIMIT,
            file: None,
            filtered: None,
        };
        // What the journal names must be on disk first; and a background gc would be ended with the
        // step. Git's batch method cannot be the rule: with it, staging fails when a file that goes
        // straight into a pack follows one that does not.
        git.set("core.fsync", "committed,reference")
            .set("core.fsyncMethod", "fsync")
            .set("gc.auto", "0")
            .set("maintenance.auto", "false")
            .set("core.fsmonitor", "false")
    }

    /// Git for Galley's own bookkeeping.
    pub fn git(&self, folder: &Path) -> Git<'_> {
        self.with_hooks(folder)
            .set("core.hooksPath", "/dev/null")
            // A full disk is known only by its message, so that must not be translated.
            .env("LANGUAGE", "C")
            .env("GIT_OPTIONAL_LOCKS", "0")
            .env("GIT_NO_REPLACE_OBJECTS", "1")
    }
}

/// One git command that is being put together.
pub(crate) struct Git<'a> {
    runner: &'a Runner,
    command: Command,
    policy: Policy,
    /// The command as errors and timings name it, without its settings or any credentials.
    shown: String,
    input: Vec<u8>,
    limit: Duration,
    file: Option<File>,
    /// The checkout whose files git may put through the repository's filters.
    filtered: Option<(&'a Repo, &'a Path)>,
}

impl<'a> Git<'a> {
    /// A setting for this command alone. Settings come before arguments.
    pub fn set(mut self, key: &str, value: impl AsRef<OsStr>) -> Self {
        let mut setting = OsStr::new(key).to_owned();
        setting.push("=");
        setting.push(value);
        self.command.arg("-c").arg(setting);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Treats git as the project's own code, because it will run hooks that an agent may have
    /// written.
    pub fn runs_project_code(mut self, sandbox: Option<Arc<Sandbox>>) -> Self {
        self.policy = Policy::project_code(sandbox);
        self
    }

    /// Has filters run in a sandbox if `repo` is confined, as one may name a script in `checkout`.
    pub fn filtering(mut self, repo: &'a Repo, checkout: &'a Path) -> Self {
        self.filtered = Some((repo, checkout));
        self
    }

    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        if self.shown == "git" && argument.as_ref() == "write-tree" {
            // It may write hundreds of small objects, and never a pack.
            self = self.set("core.fsyncMethod", "batch");
        }
        self.shown
            .extend([" ", &mask_credentials(argument.as_ref())]);
        self.command.arg(argument);
        self
    }

    pub fn args<S: AsRef<OsStr>>(self, arguments: impl IntoIterator<Item = S>) -> Self {
        arguments.into_iter().fold(self, Self::arg)
    }

    pub fn input(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.input = bytes.into();
        self
    }

    /// Paths on stdin, for `-z --stdin`: never patterns, and never too many for a command line.
    pub fn paths<'p>(self, paths: impl IntoIterator<Item = &'p RepoPath>) -> Self {
        let mut input = Vec::new();
        for path in paths {
            input.extend(path.as_bytes());
            input.push(0);
        }
        self.input(input)
    }

    /// Paths as the last arguments, where git reads none of them as an option or a pattern.
    pub fn pathspecs<'p>(self, paths: impl IntoIterator<Item = &'p RepoPath>) -> Self {
        self.env("GIT_LITERAL_PATHSPECS", "1")
            .arg("--")
            .args(paths.into_iter().map(RepoPath::as_path))
    }

    /// Like [`Self::pathspecs`], for a command that only needs them to spare git a look at all the
    /// other paths. If they are too many for a command line, git looks at everything.
    pub fn narrowed_to(self, paths: &[RepoPath]) -> Self {
        if paths.len() > MAX_PATHSPECS {
            return self;
        }
        self.pathspecs(paths)
    }

    /// Keeps git's messages in English, for a caller that has only those to tell failures apart.
    pub fn untranslated(self) -> Self {
        self.env("LC_ALL", "C")
    }

    pub fn time_limit(mut self, limit: Duration) -> Self {
        self.limit = limit;
        self
    }

    pub fn write_to(mut self, file: File) -> Self {
        self.file = Some(file);
        self
    }

    /// Runs it and leaves the exit code to the caller.
    pub fn finish(mut self) -> Result<Finished> {
        let stdout = self.file.take().map_or(Sink::Capture, Sink::File);
        self.finish_with(|program| program.stdout(stdout))
    }

    /// Runs a command that starts the user's hooks: both streams go to `log`, and nothing outlives
    /// it.
    pub fn finish_logged(self, log: &Path) -> Result<Finished> {
        self.finish_with(|program| {
            program
                .stdout(Sink::Log(log.to_owned()))
                .stderr(Sink::Stdout)
                .contain()
        })
    }

    fn finish_with(
        mut self,
        adjust: impl for<'p> FnOnce(Program<'p>) -> Program<'p>,
    ) -> Result<Finished> {
        let filters = match self.filtered {
            Some((repo, checkout)) => repo.confine_filters(checkout)?,
            None => None,
        };
        if let Some((variables, _sandbox)) = &filters {
            self.command.envs(variables.iter().cloned());
        }
        let program = Program::new(self.command, &self.runner.scope, &self.policy)
            .timeout(self.limit)
            .stdin(&self.input);
        let finished = adjust(program)
            .run()
            .map_err(|error| not_started(&self.shown, error))?;
        self.runner.timings().push(Timing {
            command: self.shown,
            ending: finished.ending.to_string(),
            duration_ms: (finished.elapsed.as_secs_f64() * 1e4).round() / 10.0,
        });
        if finished.ending == Ending::Stopped {
            return Err(Error::Stopped);
        }
        Ok(finished)
    }

    /// Runs it and gives its output. Any ending but exit code 0 is an error.
    pub fn run(self) -> Result<Vec<u8>> {
        Ok(self.finish_if(|code| code == 0)?.stdout)
    }

    /// Like [`Self::run`], for a command whose output is of no use.
    pub fn execute(self) -> Result<()> {
        self.run()?;
        Ok(())
    }

    /// Runs it and reads its one line of output as an id or a name.
    pub fn parse<T: FromStr<Err: ToString>>(self) -> Result<T> {
        parse(&self.run()?)
    }

    /// Runs a question that git answers with "no" by exit code 1, and gives the output of a "yes".
    ///
    /// Any other ending is an error, and never a "no".
    pub fn answer(self) -> Result<Option<Vec<u8>>> {
        let finished = self.finish_if(|code| code == 0 || code == 1)?;
        if !finished.success() {
            return Ok(None);
        }
        Ok(Some(finished.stdout))
    }

    /// Like [`Self::answer`], where a "yes" is one line with an id or a name.
    pub fn ask<T: FromStr<Err: ToString>>(self) -> Result<Option<T>> {
        self.answer()?.map(|output| parse(&output)).transpose()
    }

    /// Like [`Self::answer`], where the exit code is the whole answer.
    pub fn test(self) -> Result<bool> {
        Ok(self.answer()?.is_some())
    }

    /// Runs a command that git may rightly refuse, such as reading an index that an agent was free
    /// to damage.
    ///
    /// A refusal is logged and gives `None`. A crash or a time-out is still an error.
    pub fn try_run(self) -> Result<Option<Vec<u8>>> {
        match self.run() {
            Err(
                refusal @ Error::Git {
                    ending: Ending::Exited(_),
                    ..
                },
            ) if !refusal.is_shortage() => {
                tracing::debug!("going on after {refusal}");
                Ok(None)
            }
            other => other.map(Some),
        }
    }

    /// Runs it, and makes an error of any ending but an exit code that `is_expected`.
    pub fn finish_if(self, is_expected: impl Fn(i32) -> bool) -> Result<Finished> {
        let command = self.shown.clone();
        let finished = self.finish()?;
        match finished.ending {
            Ending::Exited(code) if is_expected(code) => Ok(finished),
            ending => Err(Error::Git {
                command,
                ending,
                stderr: message(&finished.stderr),
            }),
        }
    }
}

fn not_started(command: &str, error: io::Error) -> Error {
    let cause = if error.kind() == io::ErrorKind::NotFound && find_program("git").is_none() {
        galley_contract::Error::from_source(ErrorKind::NeedsUser, error)
            .hint("Galley needs git 2.39 or later on its PATH")
    } else {
        Error::Io(error).into()
    };
    cause
        .context(format!("`{command}` could not be run"))
        .into()
}

pub(crate) fn parse<T: FromStr<Err: ToString>>(output: &[u8]) -> Result<T> {
    String::from_utf8_lossy(output)
        .trim()
        .parse()
        .map_err(Error::unreadable)
}

/// What git or a hook printed, fit to quote.
pub(crate) fn message(output: &[u8]) -> String {
    let text = printable(&galley_review::redact(&String::from_utf8_lossy(output)));
    head_and_tail(text.trim(), MAX_QUOTED_BYTES)
}

/// The fields of `-z` output.
pub(crate) fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output
        .split(|&byte| byte == 0)
        .filter(|field| !field.is_empty())
}

/// The paths in `-z` output.
pub(crate) fn paths(output: &[u8]) -> Result<Vec<RepoPath>> {
    fields(output)
        .map(|field| RepoPath::new(field).map_err(Error::unreadable))
        .collect()
}
