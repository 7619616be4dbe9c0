//! What a command runs with, and how it ends.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use galley_config::DaemonOverrides;
use galley_engine::Engine;
use serde::Serialize;

use crate::cli::Output;
use crate::terminal;

/// Any error whose message names its cause and the next step.
pub type Error = Box<dyn std::error::Error + Send + Sync>;
pub type Result<T = ExitCode> = std::result::Result<T, Error>;

pub struct Context {
    root: Option<PathBuf>,
    pub json: bool,
}

impl Context {
    pub fn new(root: Option<OsString>, output: Output) -> Self {
        Self {
            root: root.filter(|root| !root.is_empty()).map(PathBuf::from),
            json: output == Output::Json,
        }
    }

    /// For looking: it works with no root, and with a broken daemon.yaml.
    pub fn reader(&self) -> Result<Engine> {
        // No shell expands the `~` in a service's environment, or after `--root=`.
        let root = self.root.clone().unwrap_or_else(|| "~/.galley".into());
        let root = root.strip_prefix("~").map_or(Some(root.clone()), |inside| {
            Some(std::env::home_dir()?.join(inside))
        });
        let engine = Engine::open(
            &root.ok_or("there is no home folder to keep the root in. Name one with --root")?,
        )?;
        Ok(engine
            .configured(&DaemonOverrides::default())
            .unwrap_or(engine))
    }

    /// With sound settings, and nothing written.
    pub fn checker(&self) -> Result<Engine> {
        Ok(self.reader()?.configured(&DaemonOverrides::default())?)
    }

    /// With sound settings and a root to write to.
    pub fn engine(&self) -> Result<Engine> {
        Ok(self.checker()?.created()?)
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
