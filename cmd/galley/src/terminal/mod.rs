//! Writing to the terminal: results to stdout, progress and errors to stderr, colour only where it is wanted.

mod faults;
pub mod progress;
pub mod review;
pub mod style;
pub mod table;
pub mod words;

use std::io::{self, ErrorKind, IsTerminal, Write};

pub use faults::faults;
use galley_config::Report;
use galley_contract::printable;
use serde::Serialize;

use self::style::{BAD, paint};
use crate::context::{Context, Error};

/// One result, ending in a newline. If the reader has gone, as `head` does, there is nothing more to say.
pub fn print(text: &str) -> io::Result<()> {
    let newline = if text.is_empty() || text.ends_with('\n') {
        ""
    } else {
        "\n"
    };
    match anstream::stdout().write_all(format!("{text}{newline}").as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => std::process::exit(0),
        written => written,
    }
}

/// A line of progress or advice.
pub fn note(text: &str) {
    let _ = anstream::stderr().write_all(format!("{}\n", text.trim_end()).as_bytes());
}

/// JSON allows some control characters as they are, and a terminal would obey them.
pub fn json(value: &impl Serialize) -> serde_json::Result<String> {
    let text = serde_json::to_string_pretty(value)?;
    let is_raw_control = |character: char| character.is_control() && character != '\n';
    if !text.contains(is_raw_control) {
        return Ok(text);
    }
    Ok(text
        .chars()
        .map(|it| {
            if is_raw_control(it) {
                format!("\\u{:04x}", it as u32)
            } else {
                it.into()
            }
        })
        .collect())
}

/// How many columns stdout has, if it is a terminal.
pub fn width() -> Option<usize> {
    let columns = rustix::termios::tcgetwinsize(io::stdout())
        .ok()
        .filter(|_| io::stdout().is_terminal())?
        .ws_col;
    Some(usize::from(columns)).filter(|&columns| columns > 0)
}

pub fn report_error(context: &Context, error: &Error) {
    let report = match error.downcast_ref() {
        Some(galley_engine::Error::Invalid(report)) => Some(report),
        _ => error.downcast_ref::<Report>(),
    };
    match report {
        Some(report) if context.json => drop(context.print(report, String::new)),
        Some(report) => note(&faults(report)),
        None if context.json => note(
            &serde_json::json!({"error": {"message": printable(&error.to_string())}}).to_string(),
        ),
        None => note(&table::hang(
            &paint(BAD, "error: "),
            printable(&error.to_string()).trim_end(),
        )),
    }
}
