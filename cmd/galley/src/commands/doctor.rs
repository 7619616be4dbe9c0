use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Arc;

use galley_contract::{Error, count};
use galley_setup::{Diagnosis, Health};
use serde_json::json;

use crate::context::{Context, Result, exit};
use crate::signals::stop_on_signals;
use crate::terminal;
use crate::terminal::progress::Progress;
use crate::terminal::style::{BAD, CAUTION, FAINT, GOOD, paint};
use crate::terminal::table::hang;

/// Check that tasks can run here, and say how to fix what would stop them
///
/// Looks at git, the agents and their billing, the root and the disk, and at this repository's
/// profiles, signing and push access. If a daemon is running, it looks with that daemon's PATH and
/// logins. Exits 1 for an error, not for a warning.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Also run the set-up and the checks, in a clean checkout of HEAD
    #[arg(long)]
    run: bool,
    /// Check this shell's environment, even if a daemon is running
    #[arg(long)]
    here: bool,
    /// The pid of the daemon whose environment this process has been given
    #[arg(long, hide = true)]
    as_daemon: Option<u32>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        let engine = context.reader()?;
        if !self.here
            && self.as_daemon.is_none()
            && let Some((pid, variables)) = galley_setup::daemon_environment(&engine)
        {
            // Starting afresh gives that environment to every check, and to each program that one
            // starts.
            let mut again = Command::new(std::env::current_exe()?);
            again.args([
                "doctor",
                "--as-daemon",
                &pid.to_string(),
                "-o",
                if context.json { "json" } else { "text" },
            ]);
            if self.run {
                again.arg("--run");
            }
            let error = again
                .args(context.verbose_flags())
                .arg("--root")
                .arg(engine.root().path())
                .env_clear()
                .envs(variables)
                .exec();
            let message = format!("cannot start again in the daemon's environment: {error}");
            return Err(Error::internal(message).hint("Try `galley doctor --here`"));
        }
        let mut checks = galley_setup::diagnose(&engine, &std::env::current_dir()?);
        let has_bad_profiles = checks
            .iter()
            .any(|check| check.name == "profiles" && check.status == Health::Fault);
        if self.run && !has_bad_profiles {
            checks.extend(try_profiles(context)?);
        }
        let is_well = checks.iter().all(|check| check.status != Health::Fault);
        context.print(
            &json!({"ok": is_well, "daemon_pid": self.as_daemon, "checks": checks}),
            || self.heading() + &text(&checks),
        )?;
        exit(is_well)
    }

    fn heading(&self) -> String {
        self.as_daemon.map_or(String::new(), |pid| {
            format!("As the running daemon (pid {pid}) sees it. `--here` checks this shell.\n\n")
        })
    }
}

/// Runs this repository's set-up and checks, with their progress on stderr.
pub fn try_profiles(context: &Context) -> Result<Vec<Diagnosis>> {
    let progress = Arc::new(Progress::new(terminal::note));
    let shown = progress.clone();
    let engine = context.reader()?.created()?;
    let engine = engine.observed(move |_, activity| shown.show(activity));
    let folder = std::env::current_dir()?;
    let found = galley_setup::diagnose_by_running(&engine, &folder, &stop_on_signals(true)?);
    progress.finish();
    if progress.has_shown_anything() {
        terminal::note("");
    }
    Ok(found)
}

/// Each diagnosis with its remedy, and then a count of those that are not well.
pub fn text(checks: &[Diagnosis]) -> String {
    let mut text = String::new();
    let width = checks
        .iter()
        .map(|check| check.name.len())
        .max()
        .unwrap_or_default();
    for check in checks {
        let mark = match check.status {
            Health::Ok => paint(GOOD, "ok     "),
            Health::Warning => paint(CAUTION, "warning"),
            Health::Fault => paint(BAD, "error  "),
        };
        text += &hang(&format!("{mark}  {:width$}  ", check.name), &check.detail);
        if let Some(remedy) = &check.remedy {
            text += &hang(
                &format!("         {:width$}  {} ", "", paint(FAINT, "fix:")),
                remedy,
            );
        }
    }
    let number = |status| checks.iter().filter(|check| check.status == status).count();
    text + &match (number(Health::Fault), number(Health::Warning)) {
        (0, 0) => "\nAll is well.".to_owned(),
        (0, warnings) => format!("\nNo errors, and {}.", count(warnings, "warning")),
        (faults, _) => format!("\n{} to fix.", count(faults, "error")),
    }
}
