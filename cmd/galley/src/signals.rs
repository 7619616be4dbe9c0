//! Stopping in good order on a signal, and asking a daemon to.

use std::io::{self, IsTerminal};

use galley_contract::Error;
use galley_engine::{DaemonControl, DaemonInfo};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;

/// Lets the running steps finish, however often it is sent.
pub const STOP: Signal = Signal::TERM;
/// Ends them at once.
pub const STOP_NOW: Signal = Signal::QUIT;

/// A signal lets the running steps finish, unless `impatient`. A second Ctrl-C, or SIGQUIT, ends
/// them at once.
pub fn stop_on_signals(impatient: bool) -> io::Result<DaemonControl> {
    let control = DaemonControl::default();
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP, SIGQUIT])?;
    let handle = control.clone();
    let has_terminal = io::stderr().is_terminal();
    std::thread::spawn(move || {
        // Under `nohup`, or with a log to write to, losing the terminal is no reason to stop.
        for (earlier, signal) in signals
            .forever()
            .filter(|&signal| signal != SIGHUP || has_terminal)
            .enumerate()
        {
            handle.stop(impatient || signal == SIGQUIT || signal == SIGINT && earlier > 0);
        }
    });
    Ok(control)
}

/// Outlives the terminal's signals, which the program in the foreground gets too, so that there is
/// a chance to clear up after it.
pub fn leave_to_child() -> io::Result<()> {
    for signal in [SIGINT, SIGQUIT, SIGHUP] {
        // Unlike an ignored signal, a handled one is not inherited.
        signal_hook::flag::register(signal, std::sync::Arc::default())?;
    }
    Ok(())
}

/// `daemon` must have just come from `Engine::daemons`, which proves that the pid is still its own.
pub fn send(daemon: &DaemonInfo, signal: Signal) -> Result<(), Error> {
    let pid = i32::try_from(daemon.pid).ok().and_then(Pid::from_raw);
    match pid.map_or(Err(Errno::INVAL), |pid| kill_process(pid, signal)) {
        Ok(()) | Err(Errno::SRCH) => Ok(()),
        Err(error) => Err(Error::needs_user(format!(
            "cannot signal the daemon (pid {}): {error}",
            daemon.pid
        ))
        .hint("Stop it as its own user")),
    }
}
