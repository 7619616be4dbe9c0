use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use galley_contract::Error;
use galley_setup::TrialSandbox;
use signal_hook::consts::{SIGINT, SIGQUIT};

use crate::context::{Context, Result};
use crate::terminal;

/// Run a command in the sandbox, to see what works there
///
/// The command gets what this repository's checks get, with your own checkout in place of a task's
/// worktree, so it can change the files there. Outside a repository it gets an empty folder. Each
/// host that is refused is named with the setting that allows it. Exits as the command does.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The folder to start in [default: this one]
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// The program and its arguments, after `--`
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        let folder = self
            .cwd
            .map_or_else(std::env::current_dir, fs_err::canonicalize)?;
        let trial = TrialSandbox::start(&context.checker()?, &folder)?;
        if trial.is_off_for_tasks {
            terminal::note(
                "This command is confined, but tasks here are not until you set `sandbox: {mode: auto}`.",
            );
        }
        if !trial.sandbox.backend().has_mounts() {
            terminal::note("The sandbox is partial; `galley doctor` says what it leaves open.");
        }
        let (program, arguments) = self
            .command
            .split_first()
            .ok_or_else(|| Error::invalid("there is no command"))?;
        let mut command = trial
            .sandbox
            .confine(trial.command(program)?.args(arguments));
        // These end the command, and Galley stays to remove the sandbox.
        for signal in [SIGINT, SIGQUIT] {
            signal_hook::flag::register(signal, Arc::default())?;
        }
        let status = command.status()?;
        for refusal in trial.sandbox.refusals() {
            terminal::note(&refusal.to_string());
        }
        let code = status.code().or(status.signal().map(|signal| signal + 128));
        Ok(code
            .and_then(|code| u8::try_from(code).ok())
            .map_or(ExitCode::FAILURE, ExitCode::from))
    }
}
