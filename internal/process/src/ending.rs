//! How a program ended.

use std::fmt;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The ending, output and running time of a program.
#[derive(Debug, Clone)]
pub struct Finished {
    pub ending: Ending,
    /// Everything for `Sink::Capture`, up to 1 MiB of head and tail for `Sink::Log`, else empty.
    pub stdout: Vec<u8>,
    /// Standard error, kept in the same way as `stdout`.
    pub stderr: Vec<u8>,
    pub elapsed: Duration,
    /// The names of what a contained program left running when it exited, which Galley then ended.
    /// They are sorted, and each is given once.
    pub ended_strays: Vec<String>,
}

impl Finished {
    /// Whether the program exited by itself with code 0.
    pub fn success(&self) -> bool {
        self.ending == Ending::Exited(0)
    }
}

/// Why a program ended. It displays as a phrase that follows the program's name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// It exited by itself with this code.
    Exited(i32),
    /// Ended by a signal that Galley did not send.
    Signalled(i32),
    /// It reached its time limit.
    TimedOut,
    /// It reached its idle limit.
    Idle,
    /// Its scope was told to stop.
    Stopped,
    /// It gave its result but did not exit, so Galley ended it.
    Lingered,
}

impl Ending {
    pub(crate) fn of(status: ExitStatus) -> Self {
        status.code().map_or_else(
            || Self::Signalled(status.signal().unwrap_or_default()),
            Self::Exited,
        )
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "exited with code {code}"),
            Self::Signalled(signal) => write!(f, "was ended by signal {signal}"),
            Self::TimedOut => f.write_str("ran out of time"),
            Self::Idle => f.write_str("was silent for too long"),
            Self::Stopped => f.write_str("was stopped"),
            Self::Lingered => f.write_str("gave its result but had to be ended"),
        }
    }
}
