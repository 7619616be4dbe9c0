//! Lengths of time, written as `10s` or `1h30m`.

use std::time::Duration;

use galley_contract::one_line;

const YEAR_IN_SECONDS: f64 = 365.0 * 86_400.0;

/// One or more numbers, each with a unit from `ms` to `d`. Only zero needs no unit.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let shown = one_line(text, 60);
    let malformed = || format!("`{shown}` is not a duration such as 30s, 10m or 1h30m");
    let lower = text.trim().to_lowercase();
    if lower == "0" {
        return Ok(Duration::ZERO);
    }
    let (mut rest, mut seconds) = (lower.as_str(), 0.0);
    loop {
        let (number, tail) = rest.split_at(
            rest.find(|c| !matches!(c, '0'..='9' | '.'))
                .unwrap_or(rest.len()),
        );
        let number: f64 = number.parse().map_err(|_| malformed())?;
        let tail = tail.trim_start();
        let (unit, tail) = tail.split_at(
            tail.find(|c: char| !c.is_alphabetic())
                .unwrap_or(tail.len()),
        );
        seconds += number
            * match unit {
                "ns" => 1e-9,
                "us" | "µs" => 1e-6,
                "ms" => 1e-3,
                "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
                "m" | "min" | "mins" | "minute" | "minutes" => 60.0,
                "h" | "hr" | "hrs" | "hour" | "hours" => 3600.0,
                "d" | "day" | "days" => 86_400.0,
                "" if tail.is_empty() => {
                    return Err(format!("`{shown}` needs a unit: ms, s, m or h"));
                }
                _ => return Err(malformed()),
            };
        rest = tail.trim_start();
        if seconds > YEAR_IN_SECONDS {
            return Err(format!("`{shown}` is over a year"));
        }
        if rest.is_empty() {
            return Duration::try_from_secs_f64(seconds).map_err(|_| malformed());
        }
    }
}
