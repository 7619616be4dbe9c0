//! Waiting for things to happen, and looking at processes.

use std::process::Command;
use std::time::{Duration, Instant};

/// Generous, because only a failing test ever waits this long.
const PATIENCE: Duration = Duration::from_secs(180);

/// Returns once `condition` holds, and panics if it does not within three minutes.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(
            began.elapsed() < PATIENCE,
            "waited {PATIENCE:?} in vain for {what}"
        );
        std::thread::sleep(
            (began.elapsed() / 10).clamp(Duration::from_millis(2), Duration::from_millis(100)),
        );
    }
}

/// Whether the process runs. One that has exited but was not reaped does not.
pub fn is_alive(pid: u32) -> bool {
    let state = if cfg!(target_os = "linux") {
        let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
        stat.rsplit_once(") ")
            .and_then(|(_, fields)| fields.chars().next())
    } else {
        let ps = Command::new("ps")
            .args(["-o", "state=", "-p", &pid.to_string()])
            .output()
            .expect("ps runs");
        String::from_utf8_lossy(&ps.stdout).trim().chars().next()
    };
    !matches!(state, None | Some('Z' | 'X'))
}
