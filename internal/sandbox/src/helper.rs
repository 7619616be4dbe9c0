//! The program that does a sandbox's work in other processes.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

/// The exit code of a command that could not be started, as in a shell.
const CANNOT_START: u8 = 127;

/// A program that passes whatever follows `args` to [`helper_main`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Helper {
    /// An absolute path. The program is readable inside every sandbox.
    pub program: PathBuf,
    pub args: Vec<OsString>,
}

impl Helper {
    /// The first argument with which `galley` does the helper's work.
    pub const ARGUMENT: &str = "__sandbox";

    /// The running program, which has to be `galley`.
    pub fn current() -> io::Result<Self> {
        let path = std::env::current_exe()?.into_os_string();
        // Linux marks the path of a program that has been upgraded while it runs.
        let bytes = path.as_bytes();
        let program = OsStr::from_bytes(bytes.strip_suffix(b" (deleted)").unwrap_or(bytes));
        Ok(Self {
            program: program.into(),
            args: vec![Self::ARGUMENT.into()],
        })
    }

    #[cfg(target_os = "linux")]
    pub(crate) fn command(&self, job: &str) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.args).arg(job).env_clear();
        command
    }
}

/// Does the helper's work. Call it before the program starts a thread or reads any settings.
pub fn helper_main(args: impl IntoIterator<Item = OsString>) -> ExitCode {
    let args: Vec<OsString> = args.into_iter().collect();
    run(&args).unwrap_or_else(|error| {
        eprintln!("galley: sandbox: {error}");
        ExitCode::from(CANNOT_START)
    })
}

#[cfg(target_os = "linux")]
use crate::linux::run_helper as run;

#[cfg(not(target_os = "linux"))]
fn run(_: &[OsString]) -> io::Result<ExitCode> {
    Err(io::Error::other("the helper is only used on Linux"))
}

/// An error that names the program that could not be started.
pub(crate) fn cannot_start(command: &Command, error: &io::Error) -> io::Error {
    let program = command.get_program().display();
    io::Error::new(error.kind(), format!("cannot start `{program}`: {error}"))
}
