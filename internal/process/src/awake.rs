//! Keeping the machine awake while there is work.

use std::process::{Child, Command, Stdio};
use std::time::Instant;

use galley_contract::OrLog;
use tracing::Span;

use crate::{Ending, Policy, command_log, find_program, platform};

/// Holds off the machine's sleep until it is dropped. Does nothing where the system offers no way.
#[derive(Debug)]
#[must_use = "the machine may sleep again as soon as this is dropped"]
pub struct KeepAwake {
    _inhibitor: Option<Inhibitor>,
}

impl KeepAwake {
    /// Starts the system's program for this, if it has one.
    pub fn start() -> Self {
        Self {
            _inhibitor: Inhibitor::start(),
        }
    }
}

#[derive(Debug)]
struct Inhibitor {
    child: Child,
    span: Span,
    started: Instant,
}

impl Inhibitor {
    fn start() -> Option<Self> {
        let (program, args) = platform::INHIBITOR;
        // The inhibitor lasts as long as `cat`, which ends when our end of its input closes,
        // however we die.
        let mut command = Command::new(find_program(program)?);
        command
            .args(args)
            .arg("cat")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        Policy::trusted().apply(&mut command);
        let span = command_log::start_span(&command);
        let spawn = || platform::spawn(&mut command, None).or_log("keep the machine awake");
        Some(Self {
            child: span.in_scope(spawn)?,
            span,
            started: Instant::now(),
        })
    }
}

impl Drop for Inhibitor {
    fn drop(&mut self) {
        let _entered = self.span.enter();
        self.child.kill().or_log("end the sleep inhibitor");
        if let Some(status) = self.child.wait().or_log("wait for the sleep inhibitor") {
            tracing::debug!(
                "{} after {:.1?}",
                Ending::of(status),
                self.started.elapsed()
            );
        }
    }
}
