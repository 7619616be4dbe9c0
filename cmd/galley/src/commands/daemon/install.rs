use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use galley_contract::{Error, digest, printable};
use galley_engine::Engine;
use galley_setup::ServiceEnvironment;
use serde_json::json;

use super::service::{Manager, SIGNATURE, Service};
use crate::context::{Context, Result};
use crate::terminal::style::{CAUTION, COMMAND, paint};
use crate::terminal::table::hang;
use crate::terminal::words;

/// The variables that go in the service's own file. They say where the agents and their logins
/// are, and hold no secret.
const RECORDED: [&str; 6] = [
    "PATH",
    "LANG",
    "XDG_CONFIG_HOME",
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "GH_CONFIG_DIR",
];

/// The time that it takes to end the steps that outlast `shutdown_timeout`, and to send the last
/// notifications.
const SECONDS_TO_TIDY: u64 = 60;

/// Write a service that starts the daemon when you log in
///
/// It records this shell's PATH, and copies its logins, proxies, certificate settings and SSH agent
/// to service.env in the root, which only you can read. Run it again when those change. It enables
/// nothing: it prints the commands that do.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The service manager [default: launchd on macOS, else systemd]
    #[arg(long, value_enum)]
    manager: Option<Manager>,
    /// Also give the service this variable from this shell
    #[arg(long, value_name = "NAME")]
    with: Vec<String>,
    /// Leave this variable out, such as an API key that would be billed
    #[arg(long, value_name = "NAME")]
    without: Vec<String>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        let engine = context.engine()?;
        let home = std::env::home_dir().ok_or_else(|| {
            Error::needs_user("there is no home folder to write the service in").hint("Set HOME")
        })?;
        let manager = self.manager.unwrap_or(if cfg!(target_os = "macos") {
            Manager::Launchd
        } else {
            Manager::Systemd
        });
        let is_usual = home
            .join(".galley")
            .canonicalize()
            .is_ok_and(|usual| usual == engine.root().path());
        let environment_file = engine.root().path().join("service.env");
        let service = describe(&engine, is_usual, &environment_file)?;
        let file = service.file(manager, &home);
        if file.symlink_metadata().is_ok()
            && !fs::read_to_string(&file).is_ok_and(|old| old.contains(SIGNATURE))
        {
            let message = format!("Galley did not write {}", words::path(&file));
            return Err(Error::conflict(message).hint("Move it away first"));
        }
        let mut environment =
            ServiceEnvironment::pick(std::env::vars_os(), &self.with, &self.without)?;
        environment.write(&environment_file)?;
        galley_setup::write_file(&file, &service.text(manager))?;

        let carried = environment.names();
        let mut warnings = environment.warnings.clone();
        let mut left_out = Vec::new();
        for (agent, key) in engine.api_keys() {
            if carried.contains(&key.as_str()) {
                warnings.push(format!(
                    "{agent} will be billed to {key}, and not to a subscription. To use its own \
                     login, install again with `--without {key}`."
                ));
            } else if std::env::var_os(&key).is_some() {
                left_out.push(key);
            }
        }
        let commands = service.commands_to_enable(manager, &file);
        let result = json!({
            "file": file.to_string_lossy(),
            "enable": commands,
            "keys_left_out": left_out,
            "environment_file": service.environment_file,
            "carried": carried,
            "warnings": warnings,
        });
        context.print(&result, || {
            let names = if carried.is_empty() {
                "no variables".to_owned()
            } else {
                carried.join(", ")
            };
            let private = words::path(&environment_file);
            let mut text = format!("Wrote {private}, which only you can read, with {names}.\n");
            for warning in &warnings {
                text += &hang(&paint(CAUTION, "warning: "), &printable(warning));
            }
            let file = words::path(&file);
            text += &format!("\nWrote {file}. To start it now and at each login:\n\n");
            for command in &commands {
                text += &format!("  {}\n", paint(COMMAND, printable(command)));
            }
            text + "\nOnce it runs, `galley doctor` checks the logins as the service sees them."
        })
    }
}

/// The service for this root. Each root but the usual one gets a name of its own.
fn describe(engine: &Engine, is_usual: bool, environment_file: &Path) -> Result<Service> {
    let root = plain("the root's path", engine.root().path().as_os_str())?;
    let recorded = RECORDED
        .into_iter()
        .filter_map(|name| Some((name, std::env::var_os(name)?)));
    Ok(Service {
        name: if is_usual {
            "galley".to_owned()
        } else {
            format!("galley-{}", &digest(&root)[..8])
        },
        program: plain("Galley's path", program()?.as_os_str())?,
        log: plain("the log's path", engine.root().log_file().as_os_str())?,
        environment: recorded
            .map(|(name, value)| Ok((name, plain(name, &value)?)))
            .collect::<Result<_>>()?,
        environment_file: plain("the root's path", environment_file.as_os_str())?,
        stop_seconds: engine
            .config()
            .shutdown_timeout()
            .as_secs()
            .saturating_add(SECONDS_TO_TIDY),
        root,
    })
}

/// The path at which the service finds Galley. A package manager's link on PATH is preferred, since
/// it outlasts an upgrade.
fn program() -> Result<PathBuf> {
    let running = std::env::current_exe()?.canonicalize()?;
    let is_this = |link: &PathBuf| {
        link.is_absolute() && link.canonicalize().is_ok_and(|file| file == running)
    };
    Ok(galley_process::find_program("galley")
        .filter(is_this)
        .unwrap_or(running))
}

fn plain(what: &str, text: &OsStr) -> Result<String> {
    match text.to_str() {
        Some(text) if !text.contains(char::is_control) => Ok(text.to_owned()),
        _ => {
            let message = format!("{what} has a character that a service's file cannot hold");
            Err(Error::invalid(message).hint("Change it first"))
        }
    }
}
