//! The few styles that Galley uses. They are stripped from output that is piped, and under
//! `NO_COLOR`.

use std::fmt::Display;

use anstyle::{AnsiColor, Style};
use galley_contract::Status;
use galley_engine::Summary;

pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const CAUTION: Style = AnsiColor::Yellow.on_default();
/// Something to type.
pub const COMMAND: Style = AnsiColor::Cyan.on_default();

/// Text from a user or a model must have been made `printable` first.
pub fn paint(style: Style, text: impl Display) -> String {
    let text = text.to_string();
    if text.is_empty() {
        text
    } else {
        format!("{style}{text}{style:#}")
    }
}

/// A task's status in words, in its colour.
pub fn status_label(task: &Summary) -> String {
    if task.is_cancelled() {
        return paint(FAINT, task.label());
    }
    if task.stuck.is_some() {
        return paint(CAUTION, task.label());
    }
    paint(of_status(task.status), task.label())
}

pub fn of_status(status: Status) -> Style {
    match status {
        Status::Failed => BAD,
        Status::NeedsSupervisorReview => CAUTION,
        Status::Running => COMMAND,
        Status::Accepted | Status::PrOpened | Status::Merged => GOOD,
        Status::Queued => Style::new(),
        Status::Closed | Status::Draft | Status::Archived => FAINT,
    }
}
