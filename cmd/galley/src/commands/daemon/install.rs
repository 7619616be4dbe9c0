use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;

use galley_contract::{Error, digest, printable, some_of};
use galley_engine::Engine;
use serde_json::json;

use super::service::{Manager, SIGNATURE, Service};
use crate::context::{Context, Result};
use crate::terminal::style::{COMMAND, paint};
use crate::terminal::words;

/// A service starts with next to no environment. These say where the agents and their logins are,
/// and hold no key.
const RECORDED: [&str; 6] = [
    "PATH",
    "LANG",
    "XDG_CONFIG_HOME",
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "GH_CONFIG_DIR",
];

/// Time to end the steps that outlast `shutdown_timeout`, and to send the last notifications.
const SECONDS_TO_TIDY: u64 = 60;

/// Write a service that starts the daemon when you log in
///
/// It records this shell's PATH, so that the service finds the agents and your tools; run it again
/// when that changes. It records no API key, and enables nothing: it prints the commands that do.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The service manager [default: launchd on macOS, else systemd]
    #[arg(long, value_enum)]
    manager: Option<Manager>,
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
        let service = describe(&engine, is_usual)?;
        let file = service.file(manager, &home);
        if file.symlink_metadata().is_ok()
            && !fs::read_to_string(&file).is_ok_and(|old| old.contains(SIGNATURE))
        {
            let message = format!("Galley did not write {}", words::path(&file));
            return Err(Error::conflict(message).hint("Move it away first"));
        }
        galley_setup::write_file(&file, &service.text(manager))?;

        let commands = service.commands_to_enable(manager, &file);
        let left_out: Vec<_> = engine
            .api_keys()
            .into_values()
            .filter(|key| std::env::var_os(key).is_some())
            .collect();
        context.print(
            &json!({"file": file.to_string_lossy(), "enable": commands, "keys_left_out": left_out}),
            || {
                let typed: String = commands
                    .iter()
                    .map(|line| format!("  {}\n", paint(COMMAND, printable(line))))
                    .collect();
                let keys = match left_out.as_slice() {
                    [] => String::new(),
                    keys => {
                        format!(
                            "\nThe service will not have {}, so agents will use their own logins.",
                            some_of(keys, 4)
                        )
                    }
                };
                format!(
                    "Wrote {}. To start it now and at each login:\n\n{typed}{keys}",
                    words::path(&file)
                )
            },
        )
    }
}

/// Each root but the usual one has a service with a name of its own.
fn describe(engine: &Engine, is_usual: bool) -> Result<Service> {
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
        stop_seconds: engine
            .config()
            .shutdown_timeout()
            .as_secs()
            .saturating_add(SECONDS_TO_TIDY),
        root,
    })
}

/// A package manager's link on PATH outlasts an upgrade; the file behind it does not.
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
