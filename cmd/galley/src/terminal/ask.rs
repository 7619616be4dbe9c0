//! Asking the person at the terminal.

use std::io::{self, IsTerminal, Write};

use super::note;
use super::style::{STRONG, paint};
use crate::context::Context;

/// Whether a person is there to see a question and answer it.
pub fn can_ask(context: &Context) -> bool {
    !context.json && io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// The answer to `question`, or `None` if the input has ended.
pub fn ask(question: &str) -> io::Result<Option<String>> {
    write!(anstream::stderr(), "{} ", paint(STRONG, question))?;
    let mut line = String::new();
    if io::stdin().read_line(&mut line)? == 0 {
        note("");
        return Ok(None);
    }
    Ok(Some(line.trim().to_owned()))
}

/// Asks for a yes or a no. Enter means `default`, and the end of the input means no.
pub fn confirm(question: &str, default: bool) -> io::Result<bool> {
    let choices = if default { "[Y/n]" } else { "[y/N]" };
    loop {
        let answer = ask(&format!("{question} {choices}"))?;
        match answer.map(|answer| answer.to_lowercase()).as_deref() {
            Some("") => return Ok(default),
            Some("y" | "yes") => return Ok(true),
            Some("n" | "no") | None => return Ok(false),
            Some(_) => {}
        }
    }
}
