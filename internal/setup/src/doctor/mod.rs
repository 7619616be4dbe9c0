//! Finding what would stop a task before one is paid for. Nothing here prompts, and only a trial
//! of the profiles waits for long or leaves a trace.

mod agents;
mod machine;
mod publishing;
mod repository;
mod sandbox;
mod trial;
mod workers;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use galley_config::{DaemonOverrides, Profiles, Task, resolve};
use galley_contract::{Error, OrLog, head_and_tail, one_line};
use galley_engine::{Engine, RECORDED_VARIABLES};
use galley_process::{Policy, Program, Sink};
use serde::Serialize;

use self::agents::agents_health;
use self::machine::{disk_health, git_health, root_health, watch_health};
use self::repository::{repository_health, signing_health};
pub use self::trial::diagnose_by_running;

/// How the name of a variable that holds a key ends. A daemon records which of them it has.
pub(crate) const KEY_ENDINGS: [&str; 4] = ["_KEY", "_TOKEN", "_PAT", "ACCESSTOKEN"];
/// Stands for a key that the daemon has and this shell lacks. A daemon records no key's value.
const UNSEEN_KEY: &str = "known-only-to-the-daemon";

/// How much a [`Diagnosis`] matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    Ok,
    /// Tasks can run, but perhaps not as the user expects.
    Warning,
    /// Tasks would fail.
    Fault,
}

/// What `doctor` found about one thing that a task needs.
#[derive(Debug, Clone, Serialize)]
pub struct Diagnosis {
    pub name: String,
    pub status: Health,
    pub detail: String,
    /// What to do about a warning or a fault.
    pub remedy: Option<String>,
}

impl Diagnosis {
    fn ok(name: &str, detail: impl ToString) -> Self {
        Self {
            name: name.into(),
            status: Health::Ok,
            detail: one_line(&detail.to_string(), 600),
            remedy: None,
        }
    }

    fn warning(name: &str, detail: impl ToString, remedy: impl ToString) -> Self {
        Self {
            status: Health::Warning,
            remedy: Some(one_line(&remedy.to_string(), 600)),
            ..Self::ok(name, detail)
        }
    }

    fn fault(name: &str, detail: impl ToString, remedy: impl ToString) -> Self {
        Self {
            status: Health::Fault,
            ..Self::warning(name, detail, remedy)
        }
    }

    /// A fault whose remedy is the error's hints, or `remedy` if it has none.
    fn of_error(name: &str, error: &Error, remedy: &str) -> Self {
        let detail = galley_review::redact(error.message());
        match error.hints() {
            [] => Self::fault(name, detail, remedy),
            hints => Self::fault(name, detail, hints.join(". ")),
        }
    }

    fn of_file(name: &str, report: &galley_config::Report) -> Vec<Self> {
        let errors = report
            .errors
            .iter()
            .map(|fault| Self::fault(name, fault, &fault.fix));
        let warnings = report
            .warnings
            .iter()
            .map(|fault| Self::warning(name, fault, &fault.fix));
        errors.chain(warnings).collect()
    }
}

/// The pid of the oldest running daemon, and this process's environment changed to match what it
/// recorded.
pub fn daemon_environment(engine: &Engine) -> Option<(u32, BTreeMap<OsString, OsString>)> {
    let daemon = engine
        .daemons()
        .or_log("list the daemons")?
        .into_iter()
        .next()?;
    let mut variables: BTreeMap<OsString, OsString> = std::env::vars_os().collect();
    variables.retain(|name, value| {
        let name = name.to_string_lossy();
        let is_recorded = RECORDED_VARIABLES.contains(&&*name)
            || KEY_ENDINGS.iter().any(|ending| name.ends_with(ending));
        !is_recorded || daemon.environment.contains_key(&*name) && !value.is_empty()
    });
    for (name, value) in daemon.environment {
        let own = variables.entry(name.into()).or_insert(UNSEEN_KEY.into());
        if !value.is_empty() {
            *own = value.into();
        }
    }
    Some((daemon.pid, variables))
}

/// Checks the machine and the root, and the repository that holds `folder` if there is one.
pub fn diagnose(engine: &Engine, folder: &Path) -> Vec<Diagnosis> {
    let mut found = vec![git_health(engine), root_health(engine)];
    let configured = engine.configured(&DaemonOverrides::default());
    let engine = match &configured {
        Ok(configured) => configured,
        Err(error) => {
            let remedy = "Correct daemon.yaml in the root";
            match error.find_source() {
                Some(report) => found.extend(Diagnosis::of_file("settings", report)),
                None => found.push(Diagnosis::of_error("settings", error, remedy)),
            }
            engine
        }
    };
    let repo = engine.repo_at(folder);
    let profiles = match &repo {
        Ok(repo) => repository_health(engine, repo, &mut found),
        Err(why) => {
            let remedy =
                "Run this in a repository to check its profiles, signing and push access too";
            found.push(Diagnosis::warning("repository", why, remedy));
            Profiles::default()
        }
    };
    let resolved = resolve(&Task::default(), None, &profiles, engine.config());
    let settings = &resolved.settings;
    for problem in &resolved.problems {
        // A task with checks of its own needs no supervisor, and that cannot be known here.
        if settings.review.supervisor.is_some() || !problem.path.starts_with("supervisor") {
            found.push(Diagnosis::fault("profiles", &problem.message, &problem.fix));
        }
    }
    if let Some(workers) = &settings.workers {
        found.extend(workers::workers_health(repo.as_ref().ok(), workers));
    } else {
        found.extend(repository::missing_programs(settings));
        found.extend(agents_health(engine, settings));
    }
    found.extend(sandbox::sandbox_health(
        engine,
        repo.as_ref().ok(),
        settings,
    ));
    if let Ok(repo) = &repo {
        found.extend(repository::sparse_health(repo, settings));
        found.push(signing_health(engine, repo));
        found.push(publishing::push_health(engine, repo, settings));
    }
    found.extend([
        publishing::forge_health(engine, repo.as_ref().ok(), settings),
        watch_health(engine),
        disk_health(engine),
    ]);
    found
}

/// What a program prints, on one line. The error says how it failed.
fn probe(engine: &Engine, program: &str, args: &[&str]) -> Result<String, String> {
    let output = output_of(engine, program, args)?;
    Ok(one_line(&galley_review::redact(&output), 300))
}

/// All that a program prints on stdout. The error says how it failed.
fn output_of(engine: &Engine, program: &str, args: &[&str]) -> Result<String, String> {
    let mut command = Command::new(program);
    command
        .args(args)
        .env("GH_PROMPT_DISABLED", "1")
        .env("GH_NO_UPDATE_NOTIFIER", "1");
    let run = Program::new(command, &engine.new_scope(), &Policy::trusted())
        .stderr(Sink::Capture)
        .timeout(Duration::from_secs(15));
    let ran = run
        .run()
        .map_err(|error| format!("`{program}` cannot be started: {error}"))?;
    let stdout = String::from_utf8_lossy(&ran.stdout);
    if ran.success() {
        return Ok(stdout.into_owned());
    }
    // A program's last words are the ones that say why it stopped.
    let stderr = String::from_utf8_lossy(&ran.stderr);
    let said = galley_review::redact(&format!("{stdout} {stderr}")).to_string();
    let said = one_line(&head_and_tail(said.trim(), 300), 400);
    Err(format!(
        "`{program} {}` {}. {said}",
        args.join(" "),
        ran.ending
    ))
}
