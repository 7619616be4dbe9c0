//! Timing things, and printing medians.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// How many turns each side gets.
pub fn runs(default: usize) -> usize {
    std::env::var("RUNS")
        .ok()
        .and_then(|runs| runs.parse().ok())
        .unwrap_or(default)
}

pub fn time(mut command: Command) -> Duration {
    let started = Instant::now();
    let ran = command
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .output()
        .unwrap();
    let elapsed = started.elapsed();
    assert!(
        ran.status.success(),
        "{command:?}: {}",
        String::from_utf8_lossy(&ran.stderr)
    );
    elapsed
}

/// Pairs of measurements: Galley's, and what it is compared with.
#[derive(Default)]
pub struct Comparison(Vec<(Duration, Duration)>);

impl Comparison {
    pub fn of(turns: usize, mut turn: impl FnMut() -> (Duration, Duration)) -> Self {
        Self((0..turns).map(|_| turn()).collect())
    }

    pub fn push(&mut self, galley: Duration, against: Duration) {
        self.0.push((galley, against));
    }

    pub fn print(&self, what: &str, target: f64) {
        let (galley, against) = self.0.iter().copied().unzip();
        let galley = median_ms(galley);
        let against = median_ms(against);
        let ratio = galley / against;
        let digits = if target < 0.1 { 4 } else { 2 };
        let missed = if ratio > target { ", **missed**" } else { "" };
        println!(
            "| {what} | {galley:.1} ms | {against:.1} ms | {ratio:.digits$} | {target}{missed} |"
        );
    }
}

fn median_ms(mut times: Vec<Duration>) -> f64 {
    times.sort();
    (times[(times.len() - 1) / 2] + times[times.len() / 2]).as_secs_f64() * 500.0
}
