//! Watching a started program, and ending it.

use std::io;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::Arc;
use std::time::{Duration, Instant};

use galley_contract::OrLog;
use galley_sandbox::Sandbox;
use rustix::process::Pid;

use crate::limits::{CpuUse, Limits, ProcessUse};
use crate::lines::Lines;
use crate::mark::{Mark, VARIABLE};
use crate::pipes::{Pipes, Stream};
use crate::platform::{self, Moment, Process};
use crate::sweep::Sweep;
use crate::{Activity, Ending, ProcessScope};

/// How often the limits and the stop test are looked at.
pub const TICK: Duration = Duration::from_millis(50);
/// How long a filter such as `tee` gets to pass on a contained program's last output.
const DRAIN_TIME: Duration = Duration::from_millis(200);
/// How long a program gets to exit after its input has asked it to.
const INTERRUPTION_TIME: Duration = Duration::from_secs(3);

type OnLine<'a> = Box<dyn FnMut(&[u8]) -> Activity + 'a>;

/// Turns output into signs of life.
#[derive(Default)]
pub struct Watcher<'a> {
    pub limits: Limits,
    lines: Lines,
    pub on_line: Option<OnLine<'a>>,
    pub receipt: Option<PathBuf>,
    /// Whether `on_line` alone says what is a sign of life.
    pub counts_only_lines: bool,
}

impl Watcher<'_> {
    pub fn see(&mut self, stream: Stream, bytes: &[u8]) {
        if !self.counts_only_lines {
            self.limits.observe(Activity::Output);
        }
        if let (Stream::Stdout, Some(on_line)) = (stream, &mut self.on_line) {
            self.lines
                .push(bytes, |line| self.limits.observe(on_line(line)));
        }
    }

    pub fn finish(mut self) {
        if let Some(on_line) = &mut self.on_line {
            self.lines.finish(|line| self.limits.observe(on_line(line)));
        }
    }
}

/// A started program. If an error or a panic drops it early, it is ended with all that it started.
pub struct Running {
    child: Child,
    scope: ProcessScope,
    mark: Mark,
    since: Option<Moment>,
    contain: bool,
    has_ended: bool,
    /// The sandbox lasts at least as long as the program.
    sandbox: Option<Arc<Sandbox>>,
}

impl Running {
    pub fn start(
        mut command: Command,
        scope: ProcessScope,
        sandbox: Option<Arc<Sandbox>>,
        contain: bool,
    ) -> io::Result<Self> {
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
            sandbox,
        })
    }

    pub fn should_stop(&self) -> bool {
        self.scope.should_stop()
    }

    /// How the program ended, if it has. It is not reaped, so its pid still proves its group.
    pub fn ending(&self) -> Option<Ending> {
        platform::ending(Pid::from_child(&self.child))
    }

    /// Gives how the program ended, and the names of what it left running when it exited.
    pub fn run_to_end(
        mut self,
        pipes: &mut Pipes,
        watcher: &mut Watcher<'_>,
    ) -> io::Result<(Ending, Vec<String>)> {
        let verdict = self.watch(pipes, watcher)?;
        if let Some(receipt) = watcher.receipt.take()
            && verdict.is_none()
            && self.ending() == Some(Ending::Exited(0))
        {
            // Its last output reaches the log first. Without a receipt, a crash only costs another
            // run.
            pipes.pump(Duration::ZERO, None, |stream, bytes| {
                watcher.see(stream, bytes)
            })?;
            fs_err::write(receipt, "").or_log("write the receipt");
        }
        if verdict.is_some() && pipes.interrupt() {
            let asked = Instant::now();
            while self.ending().is_none() && asked.elapsed() < INTERRUPTION_TIME {
                pipes.pump(TICK, None, |stream, bytes| watcher.see(stream, bytes))?;
            }
        }
        let mut strays = Vec::new();
        if verdict.is_some() || self.contain {
            let exited = Instant::now();
            while verdict.is_none() && pipes.is_open() && exited.elapsed() < DRAIN_TIME {
                pipes.pump(TICK, None, |stream, bytes| watcher.see(stream, bytes))?;
            }
            strays = self.end_all(pipes, |stream, bytes| watcher.see(stream, bytes))?;
        }
        self.has_ended = true;
        match verdict {
            Some(ending) => {
                self.reap();
                Ok((ending, Vec::new()))
            }
            None => {
                strays.sort();
                strays.dedup();
                Ok((Ending::of(self.child.wait()?), strays))
            }
        }
    }

    /// Ends the program and all that it started, and gives their names.
    ///
    /// Reading goes on meanwhile, or a process that prints while it tidies up would block.
    pub fn end_all(
        &self,
        pipes: &mut Pipes,
        mut seen: impl FnMut(Stream, &[u8]),
    ) -> io::Result<Vec<String>> {
        let mut failure = None;
        let names = self.sweep().end(|pause| {
            let paused = Instant::now();
            while let Some(left) = pause.checked_sub(paused.elapsed()) {
                if let Err(error) = pipes.pump(left, None, &mut seen) {
                    failure.get_or_insert(error);
                    std::thread::sleep(left);
                }
            }
        });
        failure.map_or(Ok(names), Err)
    }

    /// Moves input and output until the program exits (`None`) or has to be ended.
    fn watch(&self, pipes: &mut Pipes, watcher: &mut Watcher<'_>) -> io::Result<Option<Ending>> {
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
        // A spared build server's work counts too.
        let leader = Pid::from_child(&self.child);
        let found = Sweep::new(self.mark, self.since, &[], Some(leader)).find();
        let mut found = found.or_log("read the process table").unwrap_or_default();
        let mut program = leader.as_raw_pid();
        if self
            .sandbox
            .as_ref()
            .is_some_and(|it| it.backend().has_mounts())
        {
            // The child only stands for the program, which is the first process after it.
            found.retain(|process| process.pid != program);
            let first = found
                .iter()
                .map(Process::identity)
                .min_by_key(|&(pid, start)| (start, pid));
            program = first.map_or(program, |(pid, _)| pid);
        }
        let use_of = |process: &Process| {
            // The program's own spinning is no sign of progress.
            let is_child = process.pid != program;
            let own_cpu = if is_child {
                process.cpu
            } else {
                Duration::ZERO
            };
            let used = ProcessUse {
                cpu: own_cpu + process.reaped_cpu,
                runnable: is_child && process.runnable,
            };
            (process.identity(), used)
        };
        found.iter().map(use_of).collect()
    }

    /// Reaps the program after a sweep, and kills it if the process table did not show it.
    pub fn reap(&mut self) {
        self.has_ended = true;
        self.child.kill().or_log("kill the program");
        // Not `wait`: a program stuck in the kernel must not take us with it.
        self.child.try_wait().or_log("reap the program");
    }

    fn sweep(&self) -> Sweep<'_> {
        Sweep::new(
            self.mark,
            self.since,
            &self.scope.spare,
            Some(Pid::from_child(&self.child)),
        )
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if !self.has_ended {
            self.sweep().end(std::thread::sleep);
            self.reap();
        }
    }
}
