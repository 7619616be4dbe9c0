//! macOS: `ps` and `caffeinate`.
//!
//! There is no second mark here. A process that clears its environment, or a program of the system
//! whose environment `ps` does not show, is found only through a living ancestor or its process
//! group. One that keeps changing its pid can outrun `ps`.

use std::io;
use std::os::fd::OwnedFd;

use galley_contract::OrLog;
use rustix::process::{Pid, Signal, kill_process};

use super::{Process, ps};
use crate::mark::Mark;

pub const INHIBITOR: (&str, &[&str]) = ("caffeinate", &["-i"]);

/// `ps` lists every process at one cost, so nothing is gained by knowing the time.
#[derive(Debug, Clone, Copy)]
pub struct Moment;

impl Moment {
    pub fn now() -> Self {
        Self
    }
}

pub fn processes(mark: Mark, _since: Option<Moment>) -> io::Result<Vec<Process>> {
    ps::list("-axwwE", mark)
}

impl Process {
    pub fn names(&self) -> Vec<String> {
        ps::names(self)
    }

    /// The listing is moments old, and pids are handed out in order, so this is still the same
    /// process.
    pub fn signal(&self, signal: Signal) {
        if let Some(pid) = Pid::from_raw(self.pid) {
            kill_process(pid, signal).or_log("signal a process");
        }
    }
}

pub fn take_mark(_mark: Mark) {}

pub fn exit_notice(_pid: Pid) -> Option<OwnedFd> {
    None
}
