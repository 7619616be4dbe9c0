//! Writing to the terminal: results to stdout, progress and errors to stderr, colour only where it
//! is wanted.

mod ask;
mod faults;
pub mod outline;
pub mod progress;
pub mod review;
pub mod settings;
pub mod style;
pub mod table;
pub mod words;

use std::io::{self, ErrorKind, IsTerminal, Write};

pub use ask::{ask, can_ask, confirm};
pub use faults::faults;
use galley_config::Report;
use galley_contract::{Error, OrLog, printable};
use serde::Serialize;

use self::style::{BAD, CAUTION, paint};
use crate::context::Context;
use crate::log_file;

/// One result, ending in a newline. If the reader has gone, as `head` does, there is nothing more
/// to say.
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

/// Writes a line of progress or advice to stderr.
pub fn note(text: &str) {
    log_file::rotate_if_long();
    // The log goes to stderr too, so a failure here has nowhere to be reported.
    let _ = anstream::stderr().write_all(format!("{}\n", text.trim_end()).as_bytes());
}

/// The error for a value that cannot be written as JSON, such as a path that is not UTF-8.
pub fn json_error(cause: serde_json::Error) -> Error {
    Error::internal(format!("the result cannot be written as JSON: {cause}"))
}

/// JSON allows some control characters as they are, and a terminal would obey them.
pub fn json(value: &impl Serialize) -> Result<String, Error> {
    let text = serde_json::to_string_pretty(value).map_err(json_error)?;
    let is_raw_control = |character: char| character.is_control() && character != '\n';
    if !text.contains(is_raw_control) {
        return Ok(text);
    }
    Ok(text
        .chars()
        .map(|character| {
            if is_raw_control(character) {
                format!("\\u{:04x}", character as u32)
            } else {
                character.into()
            }
        })
        .collect())
}

/// How many columns stdout has, if it is a terminal.
pub fn width() -> Option<usize> {
    if !io::stdout().is_terminal() {
        return None;
    }
    let size = rustix::termios::tcgetwinsize(io::stdout());
    let columns = size.or_log("measure the terminal")?.ws_col;
    Some(usize::from(columns)).filter(|&columns| columns > 0)
}

/// Shows the error that a command ended with: a file's faults, or a message and its hints.
pub fn report_error(context: &Context, error: &Error) {
    if let Some(report) = error.find_source::<Report>() {
        if context.json {
            context
                .print(report, String::new)
                .or_log("print the faults");
        } else {
            note(&faults(report));
        }
        return;
    }
    let message = printable(error.message());
    let hints: Vec<String> = error.hints().iter().map(|hint| printable(hint)).collect();
    if context.json {
        let error = serde_json::json!({"message": message, "kind": error.kind(), "hints": hints});
        note(&serde_json::json!({"error": error}).to_string());
        return;
    }
    note(&table::hang(&paint(BAD, "error: "), message.trim_end()));
    for hint in hints {
        note(&table::hang(&paint(CAUTION, "hint: "), &hint));
    }
}
