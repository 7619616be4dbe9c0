//! Times, amounts and paths as people say them, so that the terminal and the dashboard agree.

use std::path::Path;

use galley_contract::{count, printable};
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

pub fn duration(seconds: i64) -> String {
    match seconds.max(0) {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {:02}m", seconds / 3600, seconds % 3600 / 60),
    }
}

/// The attempts and the time that some work took, unless it has not begun.
pub fn effort(attempts: usize, duration_ms: u64) -> Vec<String> {
    if attempts == 0 {
        return Vec::new();
    }
    let seconds = duration_ms.div_ceil(1000).try_into().unwrap_or(i64::MAX);
    vec![count(attempts, "attempt"), duration(seconds)]
}

pub fn ago(then: Timestamp) -> String {
    match Timestamp::now().duration_since(then).as_mins() {
        ..1 => "just now".to_owned(),
        minutes @ ..60 => format!("{minutes}m ago"),
        minutes @ ..2880 => format!("{}h ago", minutes / 60),
        minutes => format!("{}d ago", minutes / 1440),
    }
}

/// A day of spending runs from midnight to midnight where the user is.
pub fn today() -> Date {
    TimeZone::system().to_datetime(Timestamp::now()).date()
}

pub fn local(time: Timestamp, format: &str) -> String {
    TimeZone::system()
        .to_datetime(time)
        .strftime(format)
        .to_string()
}

/// A moment to come: its time if that is today, and else its day too.
pub fn moment(time: Timestamp) -> String {
    if TimeZone::system().to_datetime(time).date() == today() {
        local(time, "%H:%M:%S")
    } else {
        local(time, "%a %F %H:%M")
    }
}

pub fn dollars(amount: f64) -> String {
    if amount > 0.0 && amount < 0.005 {
        "<$0.01".to_owned()
    } else {
        format!("${amount:.2}")
    }
}

pub fn quantity(number: u64) -> String {
    match number {
        ..10_000 => number.to_string(),
        10_000..1_000_000 => format!("{}k", number / 1000),
        _ => format!("{:.1}M", number as f64 / 1e6),
    }
}

/// With the home folder as `~`.
pub fn path(path: &Path) -> String {
    let home = std::env::home_dir().filter(|home| home.parent().is_some());
    let short = home.and_then(|home| Some(Path::new("~").join(path.strip_prefix(home).ok()?)));
    printable(&short.as_deref().unwrap_or(path).to_string_lossy())
}

/// `text` as one line of Markdown that means nothing more, also in a comment on a forge.
pub fn markdown(text: &str) -> String {
    let mut escaped = String::new();
    for character in galley_forge::sanitize_line(text, usize::MAX).chars() {
        if "\\`*_[]~|<".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}
