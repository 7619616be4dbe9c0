//! Running one program from start to end.

use std::io;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use galley_sandbox::Sandbox;

use crate::pipes::Pipes;
use crate::running::{Running, Watcher};
use crate::{
    Activity, Background, Ending, Finished, Input, Policy, ProcessScope, Sink, command_log,
};

/// One run of one program, in a process group of its own and with no terminal to prompt on.
///
/// The run ends when the program exits, even if a child still holds its output open. If Galley has
/// to end the program, it ends everything that the program started too. The run sets the command's
/// standard streams and process group; the caller must not.
#[must_use = "a program does nothing until it is run"]
pub struct Program<'a> {
    command: Command,
    sandbox: Option<Arc<Sandbox>>,
    scope: ProcessScope,
    stdin: Option<Input>,
    stdout: Sink,
    stderr: Sink,
    contain: bool,
    watcher: Watcher<'a>,
}

impl<'a> Program<'a> {
    /// A run of `command` in `scope`, without the inherited variables that `policy` withholds, and
    /// in its sandbox if it has one.
    pub fn new(mut command: Command, scope: &ProcessScope, policy: &Policy) -> Self {
        policy.apply(&mut command);
        let mut scope = scope.clone();
        if policy.sandbox.is_some() {
            // Nothing can outlive its sandbox.
            scope = scope.sparing(Vec::new());
        }
        Self {
            command,
            sandbox: policy.sandbox.clone(),
            scope,
            stdin: None,
            stdout: Sink::Capture,
            stderr: Sink::Capture,
            contain: false,
            watcher: Watcher::default(),
        }
    }

    /// Input that the program may read, or not. Without any it reads `/dev/null`.
    pub fn stdin(self, bytes: &[u8]) -> Self {
        let input = Input::default();
        input.send(bytes);
        input.close();
        let stdin = if bytes.is_empty() { None } else { Some(input) };
        Self { stdin, ..self }
    }

    /// Input that stays open, for a program that is answered from [`Self::on_line`].
    ///
    /// Only what `on_line` makes of its lines is then a sign of life, so a program that prints
    /// anything but its protocol reaches the idle limit.
    pub fn dialogue(mut self, input: Input) -> Self {
        self.stdin = Some(input);
        self.watcher.counts_only_lines = true;
        self
    }

    /// Where standard output goes. It is captured unless this is called.
    pub fn stdout(self, stdout: Sink) -> Self {
        Self { stdout, ..self }
    }

    /// Where standard error goes. It is captured unless this is called.
    pub fn stderr(self, stderr: Sink) -> Self {
        Self { stderr, ..self }
    }

    /// Ends the program after this long, not counting time that the machine was asleep.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.watcher.limits.timeout = Some(limit);
        self
    }

    /// Ends the program when it prints nothing for this long, unless it is [`Activity::Busy`] or
    /// its children are computing.
    pub fn idle_timeout(mut self, limit: Duration) -> Self {
        self.watcher.limits.idle_timeout = Some(limit);
        self
    }

    /// Hands over each line of stdout as it comes, without its line ending. One over 8 MiB is
    /// skipped.
    pub fn on_line(mut self, on_line: impl FnMut(&[u8]) -> Activity + 'a) -> Self {
        self.watcher.on_line = Some(Box::new(on_line));
        self
    }

    /// Makes this empty file the moment the program exits 0, before the seconds that it can take to
    /// end what the program left running. A caller that is killed in that time can tell later that
    /// the work was done.
    pub fn receipt(mut self, file: PathBuf) -> Self {
        self.watcher.receipt = Some(file);
        self
    }

    /// When the program exits, also ends whatever it left running. Other programs are not touched.
    pub fn contain(self) -> Self {
        Self {
            contain: true,
            ..self
        }
    }

    /// Runs the program to its end.
    ///
    /// Fails if the program cannot be started or a log cannot be written; nothing is left running
    /// then.
    pub fn run(self) -> io::Result<Finished> {
        let _entered = command_log::start_span(&self.command).entered();
        let result = self.run_to_end();
        match &result {
            Ok(finished) => tracing::debug!("{} after {:.1?}", finished.ending, finished.elapsed),
            Err(error) => tracing::debug!("could not be run: {error}"),
        }
        result
    }

    /// Starts the program and returns at once. Its output should go to a [`Sink::Log`].
    ///
    /// It reads `/dev/null`, and no limit applies to it but its scope's stop test.
    pub fn start(mut self) -> io::Result<Background> {
        let _entered = command_log::start_span(&self.command).entered();
        self.confine();
        let pipes = Pipes::attach(&mut self.command, None, self.stdout, self.stderr)?;
        if self.scope.should_stop() {
            return Ok(Background::stopped());
        }
        Background::watch(
            Running::start(self.command, self.scope, self.sandbox, true)?,
            pipes,
        )
    }

    fn confine(&mut self) {
        if let Some(sandbox) = &self.sandbox {
            self.command = sandbox.confine(&self.command);
        }
    }

    fn run_to_end(mut self) -> io::Result<Finished> {
        self.confine();
        let Self {
            mut command,
            sandbox,
            scope,
            stdin,
            stdout,
            stderr,
            contain,
            mut watcher,
        } = self;
        let began = Instant::now();
        let mut pipes = Pipes::attach(&mut command, stdin, stdout, stderr)?;
        let (ending, ended_strays) = if scope.should_stop() {
            (Ending::Stopped, Vec::new())
        } else {
            Running::start(command, scope, sandbox, contain)?
                .run_to_end(&mut pipes, &mut watcher)?
        };
        let (stdout, stderr) = pipes.finish(|stream, bytes| watcher.see(stream, bytes))?;
        watcher.finish();
        Ok(Finished {
            ending,
            stdout,
            stderr,
            elapsed: began.elapsed(),
            ended_strays,
        })
    }
}
