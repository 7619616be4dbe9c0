//! What a command runs with, and how it ends.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use galley_config::DaemonOverrides;
use galley_contract::{Error, OrLog};
use galley_engine::Engine;
use serde::Serialize;

use crate::cli::Output;
use crate::terminal;

/// What a command ends with.
pub type Result<T = ExitCode> = std::result::Result<T, Error>;

/// The global options.
pub struct Context {
    root: Option<PathBuf>,
    pub json: bool,
    pub markdown: bool,
    /// How many times `-v` was given.
    pub verbose: u8,
}

impl Context {
    pub fn new(root: Option<OsString>, output: Output, verbose: u8) -> Self {
        Self {
            root: root.filter(|root| !root.is_empty()).map(PathBuf::from),
            json: output == Output::Json,
            markdown: output == Output::Markdown,
            verbose,
        }
    }

    /// The flags that give another Galley process this one's verbosity.
    pub fn verbose_flags(&self) -> Vec<&'static str> {
        vec!["--verbose"; usize::from(self.verbose)]
    }

    /// An engine that has read nothing yet, and so has the default settings.
    pub fn unconfigured(&self) -> Result<Engine> {
        let mut root = self.root.clone().unwrap_or_else(|| "~/.galley".into());
        // No shell expands the `~` in a service's environment, or after `--root=`.
        if let Ok(inside) = root.strip_prefix("~") {
            let home = std::env::home_dir().ok_or_else(|| {
                Error::needs_user("there is no home folder to keep the root in")
                    .hint("Name one with --root")
            })?;
            root = home.join(inside);
        }
        Engine::open(&root)
    }

    /// An engine for looking at tasks. It works with no root, and with a broken daemon.yaml.
    pub fn reader(&self) -> Result<Engine> {
        let engine = self.unconfigured()?;
        let configured = engine.configured(&DaemonOverrides::default());
        Ok(configured.or_log("read daemon.yaml").unwrap_or(engine))
    }

    /// An engine with valid settings, which has written nothing.
    pub fn checker(&self) -> Result<Engine> {
        self.reader()?.configured(&DaemonOverrides::default())
    }

    /// An engine with valid settings and a root to write to.
    pub fn engine(&self) -> Result<Engine> {
        self.checker()?.created()
    }

    /// Prints a result as JSON if that was asked for, and otherwise as `text`.
    pub fn print(&self, value: &impl Serialize, text: impl FnOnce() -> String) -> Result {
        terminal::print(&if self.json {
            terminal::json(value)?
        } else {
            text()
        })?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Exit 1 is a negative result.
pub fn exit(success: bool) -> Result {
    Ok(if success {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}
