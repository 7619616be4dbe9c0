//! The copy of the plugin that the binary carries, and installing it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use galley_config::schemas;
use galley_contract::one_line;
use galley_process::{Job, Sink, find_program};

use super::write_if_changed;
use crate::{Engine, Error, Result};

/// `assets/` holds symlinks, so that the packaged crate has these files. None has a name that starts with a dot,
/// since cargo may leave such files out.
macro_rules! embedded {
    ($path:literal) => {
        (
            concat!("plugins/galley/", $path),
            include_str!(concat!("../../assets/plugin/", $path)),
        )
    };
    ($path:literal from $asset:literal) => {
        ($path, include_str!(concat!("../../assets/", $asset)))
    };
}

const FILES: [(&str, &str); 10] = [
    embedded!(".claude-plugin/marketplace.json" from "claude-marketplace.json"),
    embedded!(".agents/plugins/marketplace.json" from "codex-marketplace.json"),
    embedded!("plugins/galley/.claude-plugin/plugin.json" from "claude-plugin.json"),
    embedded!("plugins/galley/.codex-plugin/plugin.json" from "codex-plugin.json"),
    embedded!("commands/review.md"),
    embedded!("hooks/hooks.json"),
    embedded!("skills/galley/SKILL.md"),
    embedded!("skills/galley/references/diagnosis.md"),
    embedded!("skills/galley/references/profiles.md"),
    embedded!("skills/galley/references/tasks.md"),
];
const SCHEMAS: &str = "plugins/galley/skills/galley/references/schemas";
const PLUGIN: &str = "galley@galley";

/// A program that the plugin can be installed in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PluginHost {
    ClaudeCode,
    Codex,
}

impl PluginHost {
    /// Those that are on `PATH`.
    pub fn installed() -> Vec<Self> {
        [Self::ClaudeCode, Self::Codex]
            .into_iter()
            .filter(|host| find_program(host.program()).is_some())
            .collect()
    }

    pub fn program(self) -> &'static str {
        match self {
            Self::ClaudeCode => "claude",
            Self::Codex => "codex",
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::ClaudeCode => "Claude Code",
            Self::Codex => "Codex",
        }
    }
}

impl Engine {
    /// Installs the plugin for the user, or brings it up to date, with the host's own commands.
    pub fn install_plugin(&self, host: PluginHost) -> Result<()> {
        let marketplace = self.unpack_plugin()?;
        self.ask_host(
            host,
            &["marketplace", "add", &marketplace.to_string_lossy()],
        )?;
        let verbs: &[&str] = if host == PluginHost::Codex {
            &["add"]
        } else {
            &["install", "update"]
        };
        verbs
            .iter()
            .try_for_each(|verb| self.ask_host(host, &[verb, PLUGIN]))
    }

    /// The hosts read a local marketplace again later, so it lives in the root.
    fn unpack_plugin(&self) -> Result<PathBuf> {
        let folder = self.root.path().join("marketplace");
        for (path, content) in FILES {
            write_if_changed(&folder.join(path), content)?;
        }
        for (name, schema) in schemas() {
            write_if_changed(&folder.join(Path::new(SCHEMAS).join(name)), &schema)?;
        }
        Ok(folder)
    }

    fn ask_host(&self, host: PluginHost, args: &[&str]) -> Result<()> {
        let mut command = Command::new(host.program());
        command
            .arg("plugin")
            .args(args)
            .current_dir(self.root.path());
        let job = Job::new(command, &self.new_scope())
            .stderr(Sink::Stdout)
            .timeout(Duration::from_secs(120));
        let why = match job.run() {
            Ok(ran) if ran.success() => return Ok(()),
            Ok(ran) => format!(
                "{}: {}",
                ran.ending,
                one_line(&String::from_utf8_lossy(&ran.stdout), 600)
            ),
            Err(error) => format!("did not start: {error}"),
        };
        Err(Error::Refused(format!(
            "`{} plugin {}` {why}",
            host.program(),
            args.join(" ")
        )))
    }
}
