//! What the worker says, on stderr and with no secret in it.

use std::io::{self, Write};

use galley_contract::printable;
use galley_review::redact;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// Says one line, with the time.
pub fn report(text: &str) {
    let time = galley_engine::words::local(jiff::Timestamp::now(), "%Y-%m-%d %H:%M:%S");
    write_line(&format!("{time}  {text}"));
}

pub fn write_line(text: &str) {
    // A closed terminal is no reason to drop a job, and there is nowhere left to complain.
    writeln!(io::stderr(), "{}", printable(&redact(text))).ok();
}

/// Turns the debug log of Galley's own crates on, if it `is_wanted`.
pub fn start_log(is_wanted: bool) {
    if is_wanted {
        tracing_subscriber::registry()
            .with(Targets::new().with_target("galley", LevelFilter::DEBUG))
            .with(
                tracing_subscriber::fmt::layer()
                    .with_ansi(false)
                    .with_writer(|| Log),
            )
            .init();
    }
}

struct Log;

/// The subscriber writes each event in one call, so no secret is split between two.
impl Write for Log {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        write_line(String::from_utf8_lossy(event).trim_end());
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
