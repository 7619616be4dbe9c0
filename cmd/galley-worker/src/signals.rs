//! Stopping in good order on a signal.

use std::io::IsTerminal;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::Result;
use crate::output::report;

/// How often a waiting thread looks for a signal.
pub const TICK: Duration = Duration::from_millis(50);

/// Whether the worker has been asked to stop, and how soon.
#[derive(Debug, Clone, Default)]
pub struct Shutdown {
    is_draining: Arc<AtomicBool>,
    is_immediate: Arc<AtomicBool>,
}

impl Shutdown {
    /// Any signal lets the running jobs finish. A second Ctrl-C, or SIGQUIT, ends them at once.
    pub fn on_signals() -> Result<Self> {
        let shutdown = Self::default();
        let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP, SIGQUIT])?;
        // Under `nohup`, losing the terminal is no reason to stop.
        let has_terminal = std::io::stderr().is_terminal();
        let handle = shutdown.clone();
        std::thread::Builder::new().spawn(move || {
            for signal in signals.forever().filter(|&it| it != SIGHUP || has_terminal) {
                let was_draining = handle.is_draining.swap(true, Ordering::Relaxed);
                if signal == SIGQUIT || signal == SIGINT && was_draining {
                    handle.is_immediate.store(true, Ordering::Relaxed);
                    report("Ending the running jobs");
                } else if !was_draining {
                    report("Taking no more jobs, and finishing those that are running");
                }
            }
        })?;
        Ok(shutdown)
    }

    pub fn is_draining(&self) -> bool {
        self.is_draining.load(Ordering::Relaxed)
    }

    pub fn is_immediate(&self) -> bool {
        self.is_immediate.load(Ordering::Relaxed)
    }

    /// Waits for `time`, or until the worker is asked to stop.
    pub fn pause(&self, time: Duration) {
        let end = Instant::now() + time;
        while !self.is_draining() && Instant::now() < end {
            std::thread::sleep(TICK);
        }
    }
}
