//! The copy of the plugin that the binary carries, and installing it.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use galley_contract::{Error, one_line};
use galley_engine::Engine;
use galley_process::{Policy, Program, Sink, find_program};

use crate::Result;
use crate::files::{write_file, write_schemas_to};

/// `assets/` holds symlinks, so that the packaged crate has these files. None has a name that
/// starts with a dot, since cargo may leave such files out.
macro_rules! embedded {
    ($path:literal) => {
        (
            concat!("plugins/galley/", $path),
            include_str!(concat!("../assets/plugin/", $path)),
        )
    };
    ($path:literal from $asset:literal) => {
        ($path, include_str!(concat!("../assets/", $asset)))
    };
}

const FILES: [(&str, &str); 11] = [
    embedded!(".claude-plugin/marketplace.json" from "claude-marketplace.json"),
    embedded!(".agents/plugins/marketplace.json" from "codex-marketplace.json"),
    embedded!("plugins/galley/.claude-plugin/plugin.json" from "claude-plugin.json"),
    embedded!("plugins/galley/.codex-plugin/plugin.json" from "codex-plugin.json"),
    embedded!("commands/review.md"),
    embedded!("hooks/hooks.json"),
    embedded!("skills/galley/SKILL.md"),
    embedded!("skills/galley/references/commands.md"),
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

/// Installs the plugin for the user, or brings it up to date, with the host's own commands.
pub fn install_plugin(engine: &Engine, host: PluginHost) -> Result<()> {
    let marketplace = unpack_plugin(engine)?;
    run_plugin_command(
        engine,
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
        .try_for_each(|verb| run_plugin_command(engine, host, &[verb, PLUGIN]))
}

/// Writes the plugin as a local marketplace. It lives in the root, because the hosts read it again
/// later.
fn unpack_plugin(engine: &Engine) -> Result<PathBuf> {
    let folder = engine.root().path().join("marketplace");
    for (path, content) in FILES {
        write_file(&folder.join(path), content)?;
    }
    write_schemas_to(&folder.join(SCHEMAS))?;
    Ok(folder)
}

fn run_plugin_command(engine: &Engine, host: PluginHost, args: &[&str]) -> Result<()> {
    let mut command = Command::new(host.program());
    command
        .arg("plugin")
        .args(args)
        .current_dir(engine.root().path());
    let run = Program::new(command, &engine.new_scope(), &Policy::trusted())
        .stderr(Sink::Stdout)
        .timeout(Duration::from_secs(120));
    let why = match run.run() {
        Ok(ran) if ran.success() => return Ok(()),
        Ok(ran) => format!(
            "{}: {}",
            ran.ending,
            one_line(&String::from_utf8_lossy(&ran.stdout), 600)
        ),
        Err(error) => format!("did not start: {error}"),
    };
    Err(Error::needs_user(format!(
        "`{} plugin {}` {why}",
        host.program(),
        args.join(" ")
    )))
}
