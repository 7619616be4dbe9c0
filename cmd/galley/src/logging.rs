//! The log that `-v` and `GALLEY_LOG` turn on. It goes to stderr, and holds no secret.

use std::cell::Cell;
use std::io::{self, Write};
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use galley_config::DaemonOverrides;
use galley_contract::{one_line, printable};
use galley_engine::Engine;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::{self, MakeWriter};
use tracing_subscriber::prelude::*;

use crate::context::Context;
use crate::terminal::style::{CAUTION, paint};
use crate::terminal::{self, progress};

const VARIABLE: &str = "GALLEY_LOG";
/// The start of the name of each of Galley's crates.
const OWN_CRATES: &str = "galley";
const REDACTED: &str = "[redacted]";

/// Turns the log on, if the flags or the environment ask for it.
pub fn start(context: &Context) {
    let level = match context.verbose {
        0 => level_from_environment(),
        1 => LevelFilter::DEBUG,
        _ => LevelFilter::TRACE,
    };
    if level == LevelFilter::OFF {
        return;
    }
    let log = Log {
        // If there is no root, the command reports that itself.
        engine: context.unconfigured().ok(),
        keys: Mutex::default(),
    };
    tracing_subscriber::registry()
        .with(Targets::new().with_target(OWN_CRATES, level))
        .with(fmt::layer().with_ansi(false).with_writer(log))
        .init();
    tracing::debug!("galley {}", env!("CARGO_PKG_VERSION"));
}

fn level_from_environment() -> LevelFilter {
    let value = std::env::var_os(VARIABLE).unwrap_or_default();
    let value = value.to_string_lossy();
    match value.to_lowercase().as_str() {
        "" | "off" => LevelFilter::OFF,
        "error" => LevelFilter::ERROR,
        "warn" => LevelFilter::WARN,
        "info" => LevelFilter::INFO,
        "debug" => LevelFilter::DEBUG,
        "trace" => LevelFilter::TRACE,
        _ => {
            terminal::note(&format!(
                "{} {VARIABLE} is `{}`, so nothing is logged. \
                 Use off, error, warn, info, debug or trace.",
                paint(CAUTION, "warning:"),
                one_line(&value, 40)
            ));
            LevelFilter::OFF
        }
    }
}

/// Clears each line of secrets, and writes it to stderr.
struct Log {
    engine: Option<Engine>,
    keys: Mutex<Keys>,
}

/// Every API key that daemon.yaml has held while this process ran. An old key is remembered,
/// because a task that started before the edit still uses it.
#[derive(Default)]
struct Keys {
    /// The time and length of daemon.yaml when it was last read.
    version: Option<(SystemTime, u64)>,
    values: Vec<String>,
}

impl Keys {
    fn refresh(&mut self, engine: &Engine) {
        let Ok(file) = engine.root().config_file().metadata() else {
            return;
        };
        let version = file.modified().ok().map(|time| (time, file.len()));
        if version == self.version {
            return;
        }
        self.version = version;
        // The keys of a faulty file are never used, and the command reports the faults.
        let Ok(engine) = engine.configured(&DaemonOverrides::default()) else {
            return;
        };
        let config = engine.config();
        for key in [&config.glm_api_key, &config.kimi_api_key]
            .into_iter()
            .flatten()
        {
            let key = key.trim().to_owned();
            if !key.is_empty() && !self.values.contains(&key) {
                self.values.push(key);
            }
        }
        // One key may be the start of another, which must not be left half shown.
        self.values.sort_by_key(|key| std::cmp::Reverse(key.len()));
    }
}

impl Log {
    fn clean(&self, line: &str) -> String {
        let mut keys = self.keys.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(engine) = &self.engine {
            keys.refresh(engine);
        }
        let mut line = line.to_owned();
        for key in &keys.values {
            line = line.replace(key, REDACTED);
        }
        printable(&galley_review::redact(&line))
    }
}

impl<'a> MakeWriter<'a> for Log {
    type Writer = &'a Log;

    fn make_writer(&'a self) -> Self::Writer {
        self
    }
}

/// The subscriber writes each event in one call, so no secret is split between two.
impl Write for &Log {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        thread_local! {
            /// Reading daemon.yaml may log too, and that line would wait for this one.
            static IS_WRITING: Cell<bool> = const { Cell::new(false) };
        }
        if !IS_WRITING.replace(true) {
            progress::note_above(&self.clean(&String::from_utf8_lossy(event)));
            IS_WRITING.set(false);
        }
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
