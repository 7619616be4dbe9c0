//! Lengths of time, written as `10s` or `1h30m`.

use std::time::Duration;

use galley_contract::one_line;

const MAX_SECONDS: f64 = 365.0 * 86_400.0;

/// Reads one or more numbers, each with a unit such as `ms`, `h` or `days`. Only zero needs none.
///
/// humantime knows the units. It is not given the numbers, because it reads `1 30m` as 130 minutes
/// and refuses `.5h` and `0.333h`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let shown = one_line(text, 60);
    let malformed = || format!("`{shown}` is not a duration such as 30s, 10m or 1h30m");
    let lower = text.trim().to_lowercase();
    if lower == "0" {
        return Ok(Duration::ZERO);
    }
    let mut rest = lower.as_str();
    let mut seconds = 0.0;
    loop {
        let number = take_while(&mut rest, |c| c.is_ascii_digit() || c == '.');
        let number: f64 = number.parse().map_err(|_| malformed())?;
        if rest.is_empty() {
            return Err(format!("`{shown}` needs a unit: ms, s, m or h"));
        }
        let unit = take_while(&mut rest, char::is_alphabetic);
        let unit = humantime::parse_duration(&format!("1{unit}")).map_err(|_| malformed())?;
        seconds += number * unit.as_secs_f64();
        if seconds > MAX_SECONDS {
            return Err(format!("`{shown}` is over a year"));
        }
        if rest.is_empty() {
            return Duration::try_from_secs_f64(seconds).map_err(|_| malformed());
        }
    }
}

/// Takes the characters that `is_wanted` accepts off the start of `rest`, and the spaces after
/// them.
fn take_while<'a>(rest: &mut &'a str, is_wanted: fn(char) -> bool) -> &'a str {
    let end = rest.find(|c| !is_wanted(c)).unwrap_or(rest.len());
    let taken = &rest[..end];
    *rest = rest[end..].trim_start();
    taken
}
