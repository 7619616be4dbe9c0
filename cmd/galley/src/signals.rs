//! Stopping in good order on a signal.

use galley_engine::DaemonControl;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;

/// The first signal lets the running steps finish, unless `impatient`. A second one, or SIGQUIT, ends them at once.
pub fn stop_on_signals(impatient: bool) -> std::io::Result<DaemonControl> {
    let (control, mut signals) = (DaemonControl::default(), Signals::new([SIGINT, SIGTERM, SIGHUP, SIGQUIT])?);
    let handle = control.clone();
    std::thread::spawn(move || {
        for (earlier, signal) in signals.forever().enumerate() {
            handle.stop(impatient || earlier > 0 || signal == SIGQUIT);
        }
    });
    Ok(control)
}
