//! The part of an Actions job's log that says why it failed.
//!
//! Such a log starts with the runner's set-up and ends with its clean-up, so its two ends say
//! nothing.

use jiff::Timestamp;

const ERROR: &str = "##[error]";
const STEP_START: &str = "##[group]Run ";

/// The lines from the start of the first step that failed to the last error, without their times.
/// All lines are kept if none is an error.
pub(crate) fn failure_in(log: &str) -> String {
    let lines = Vec::from_iter(log.trim_start_matches('\u{feff}').lines().map(without_time));
    let is_error = |line: &&str| line.starts_with(ERROR);
    let first_error = lines.iter().position(is_error).unwrap_or(0);
    let start = lines[..first_error]
        .iter()
        .rposition(|line| line.starts_with(STEP_START));
    let end = lines
        .iter()
        .rposition(is_error)
        .map_or(lines.len(), |last| last + 1);
    lines[start.unwrap_or(0)..end].join("\n")
}

fn without_time(line: &str) -> &str {
    match line.split_once(' ') {
        Some((time, rest)) if time.parse::<Timestamp>().is_ok() => rest,
        _ => line,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_failing_step_is_kept_without_the_runners_own_lines() {
        let failure = "##[group]Run make test\n##[endgroup]\n2 is not 3\n##[error]Exit code 1.";
        let whole =
            format!("Runner 2\n##[group]Run checkout\ncloned\n{failure}\nPost job cleanup.");
        let stamped = whole
            .lines()
            .map(|line| format!("2030-01-01T00:00:00.1234567Z {line}\r\n"));
        let log = format!("\u{feff}{}", String::from_iter(stamped));
        assert_eq!(failure_in(&log), failure);
    }

    #[test]
    fn a_log_with_no_error_is_kept_whole() {
        assert_eq!(failure_in("one two\nthree\n"), "one two\nthree");
        assert_eq!(failure_in(""), "");
    }

    #[test]
    fn any_log_is_read() {
        let samples = [
            "2026-01-02T03:04:05.6Z ##[group]Run a\n##[endgroup]\nb\n2026-01-02T03:04:06.1Z ##[error]c",
        ];
        galley_testkit::fuzz(&samples, |text| {
            failure_in(text);
        });
    }
}
