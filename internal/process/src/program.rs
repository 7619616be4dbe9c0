//! Running one program from start to end.

use std::io;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use galley_contract::OrLog;
use rustix::process::Pid;

use crate::limits::{CpuUse, Limits};
use crate::lines::Lines;
use crate::mark::{Mark, VARIABLE};
use crate::pipes::{Pipes, Stream};
use crate::platform::{self, Moment};
use crate::sweep::Sweep;
use crate::{Activity, Ending, Finished, Policy, ProcessScope, Sink, command_log};

/// How often the limits and the stop test are looked at.
const TICK: Duration = Duration::from_millis(50);
/// How long a filter such as `tee` gets to pass on a contained program's last output.
const DRAIN_TIME: Duration = Duration::from_millis(200);

type OnLine<'a> = Box<dyn FnMut(&[u8]) -> Activity + 'a>;

/// One run of one program, in a process group of its own and with no terminal to prompt on.
///
/// The run ends when the program exits, even if a child still holds its output open. If Galley has
/// to end the program, it ends everything that the program started too. The run sets the command's
/// standard streams and process group; the caller must not.
#[must_use = "a program does nothing until it is run"]
pub struct Program<'a> {
    command: Command,
    scope: ProcessScope,
    stdin: &'a [u8],
    stdout: Sink,
    stderr: Sink,
    contain: bool,
    watcher: Watcher<'a>,
}

impl<'a> Program<'a> {
    /// A run of `command` in `scope`, without the inherited variables that `policy` withholds.
    pub fn new(mut command: Command, scope: &ProcessScope, policy: &Policy) -> Self {
        policy.apply(&mut command);
        Self {
            command,
            scope: scope.clone(),
            stdin: &[],
            stdout: Sink::Capture,
            stderr: Sink::Capture,
            contain: false,
            watcher: Watcher::default(),
        }
    }

    /// Input that the program may read, or not. Without any it reads `/dev/null`.
    pub fn stdin(self, stdin: &'a [u8]) -> Self {
        Self { stdin, ..self }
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

    fn run_to_end(self) -> io::Result<Finished> {
        let Self {
            mut command,
            scope,
            stdin,
            stdout,
            stderr,
            contain,
            mut watcher,
        } = self;
        let began = Instant::now();
        let mut pipes = Pipes::attach(&mut command, stdin, stdout, stderr)?;
        let ending = if scope.should_stop() {
            Ending::Stopped
        } else {
            Running::start(command, &scope, contain)?.run_to_end(&mut pipes, &mut watcher)?
        };
        let (stdout, stderr) = pipes.finish(|stream, bytes| watcher.see(stream, bytes))?;
        watcher.finish();
        Ok(Finished {
            ending,
            stdout,
            stderr,
            elapsed: began.elapsed(),
        })
    }
}

/// Turns output into signs of life.
#[derive(Default)]
struct Watcher<'a> {
    limits: Limits,
    lines: Lines,
    on_line: Option<OnLine<'a>>,
    receipt: Option<PathBuf>,
}

impl Watcher<'_> {
    fn see(&mut self, stream: Stream, bytes: &[u8]) {
        self.limits.observe(Activity::Output);
        if let (Stream::Stdout, Some(on_line)) = (stream, &mut self.on_line) {
            self.lines
                .push(bytes, |line| self.limits.observe(on_line(line)));
        }
    }

    fn finish(mut self) {
        if let Some(on_line) = &mut self.on_line {
            self.lines.finish(|line| self.limits.observe(on_line(line)));
        }
    }
}

/// A started program. If an error or a panic drops it early, it is ended with all that it started.
struct Running<'a> {
    child: Child,
    scope: &'a ProcessScope,
    mark: Mark,
    since: Option<Moment>,
    contain: bool,
    has_ended: bool,
}

impl<'a> Running<'a> {
    fn start(mut command: Command, scope: &'a ProcessScope, contain: bool) -> io::Result<Self> {
        let mark = scope.mark.next_program();
        let since = if contain {
            Some(Moment::now())
        } else {
            scope.since
        };
        command.env(VARIABLE, mark.variable_value());
        let lasting = if contain { Some(mark) } else { None };
        let child = platform::spawn(&mut command, lasting)?;
        Ok(Self {
            child,
            scope,
            mark,
            since,
            contain,
            has_ended: false,
        })
    }

    fn run_to_end(
        mut self,
        pipes: &mut Pipes<'_>,
        watcher: &mut Watcher<'_>,
    ) -> io::Result<Ending> {
        let verdict = self.watch(pipes, watcher)?;
        if let Some(receipt) = watcher.receipt.take()
            && verdict.is_none()
            && platform::has_succeeded(Pid::from_child(&self.child))
        {
            // Its last output reaches the log first. Without a receipt, a crash only costs another
            // run.
            pipes.pump(Duration::ZERO, None, |stream, bytes| {
                watcher.see(stream, bytes)
            })?;
            fs_err::write(receipt, "").or_log("write the receipt");
        }
        if verdict.is_some() || self.contain {
            let exited = Instant::now();
            while verdict.is_none() && pipes.is_open() && exited.elapsed() < DRAIN_TIME {
                pipes.pump(TICK, None, |stream, bytes| watcher.see(stream, bytes))?;
            }
            // Reading goes on, or a process that prints while it tidies up would block.
            let mut failure = None;
            self.sweep().end(|pause| {
                let paused = Instant::now();
                while let Some(left) = pause.checked_sub(paused.elapsed()) {
                    if let Err(error) =
                        pipes.pump(left, None, |stream, bytes| watcher.see(stream, bytes))
                    {
                        failure.get_or_insert(error);
                        std::thread::sleep(left);
                    }
                }
            });
            failure.map_or(Ok(()), Err)?;
        }
        self.has_ended = true;
        match verdict {
            Some(ending) => {
                self.reap();
                Ok(ending)
            }
            None => self.child.wait().map(Ending::of),
        }
    }

    /// Moves input and output until the program exits (`None`) or has to be ended.
    fn watch(
        &self,
        pipes: &mut Pipes<'_>,
        watcher: &mut Watcher<'_>,
    ) -> io::Result<Option<Ending>> {
        let exit = platform::exit_notice(Pid::from_child(&self.child))?;
        let mut ticked = Instant::now();
        loop {
            let wait = TICK.saturating_sub(ticked.elapsed());
            if pipes.pump(wait, Some(exit.as_fd()), |stream, bytes| {
                watcher.see(stream, bytes)
            })? {
                return Ok(None);
            }
            if ticked.elapsed() >= TICK {
                let step = std::mem::replace(&mut ticked, Instant::now()).elapsed();
                watcher.limits.advance(step);
                let stop = self.scope.should_stop();
                if let Some(ending) = watcher.limits.verdict(stop, || self.cpu_use()) {
                    return Ok(Some(ending));
                }
            }
        }
    }

    fn cpu_use(&self) -> CpuUse {
        let mut cpu_use = CpuUse::default();
        // A spared build server's work counts too.
        let leader = Pid::from_child(&self.child);
        let found = Sweep::new(self.mark, self.since, &[], Some(leader)).find();
        for process in found.or_log("read the process table").unwrap_or_default() {
            cpu_use.cpu += process.reaped_cpu;
            // The program's own spinning is no sign of progress.
            if process.pid != leader.as_raw_pid() {
                cpu_use.cpu += process.cpu;
                if process.runnable {
                    cpu_use.runnable.push(process.pid);
                }
            }
        }
        cpu_use
    }

    /// Reaps the program after a sweep, and kills it if the process table did not show it.
    fn reap(&mut self) {
        self.child.kill().or_log("kill the program");
        // Not `wait`: a program stuck in the kernel must not take us with it.
        self.child.try_wait().or_log("reap the program");
    }

    fn sweep(&self) -> Sweep<'a> {
        Sweep::new(
            self.mark,
            self.since,
            &self.scope.spare,
            Some(Pid::from_child(&self.child)),
        )
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        if !self.has_ended {
            self.sweep().end(std::thread::sleep);
            self.reap();
        }
    }
}
