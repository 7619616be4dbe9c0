//! Whether a sandbox starts, and whether the project's tools can be reached in it.

use std::path::Path;
use std::time::Duration;

use galley_contract::{Cli, OrLog, Settings, some_of};
use galley_engine::Engine;
use galley_process::{Policy, Program, find_program};
use galley_vcs::Repo;

use super::Diagnosis;
use super::repository::programs_of;
use crate::{Result, TrialSandbox};

const NAME: &str = "sandbox";

/// Files in the home that may name a package mirror. They are hidden, as they may hold tokens too.
const MIRROR_FILES: [&str; 7] = [
    ".npmrc",
    ".yarnrc.yml",
    ".cargo/config.toml",
    ".config/pip/pip.conf",
    ".pip/pip.conf",
    ".config/uv/uv.toml",
    ".m2/settings.xml",
];

pub(super) fn sandbox_health(
    engine: &Engine,
    repo: Option<&Repo>,
    settings: &Settings,
) -> Vec<Diagnosis> {
    if settings.sandbox.is_off() {
        let detail = "off, so agents and the code that they write run as you";
        let remedy = "Turn it on with `sandbox: {mode: auto}` in daemon.yaml or environment.yaml";
        return vec![Diagnosis::warning(NAME, detail, remedy)];
    }
    let trial = match TrialSandbox::with_settings(engine, repo, settings.clone()) {
        Ok(trial) => trial,
        Err(error) => return vec![Diagnosis::of_error(NAME, &error, "Correct `sandbox`")],
    };
    let backend = trial.sandbox.backend();
    let kind = format!("{} ({})", backend.confinement(), backend.name());
    let mut found = vec![if backend.has_mounts() {
        Diagnosis::ok(NAME, kind)
    } else if cfg!(target_os = "macos") {
        let detail = format!("{kind}, which is experimental and leaves your loopback open");
        Diagnosis::warning(
            NAME,
            detail,
            "For code that you distrust, use a virtual machine",
        )
    } else {
        let detail =
            format!("{kind}: files are confined, but the network and your loopback are open");
        Diagnosis::warning(NAME, detail, galley_sandbox::remedy())
    }];
    found.extend(
        hidden_programs(engine, &trial, settings)
            .or_log("look for programs")
            .flatten(),
    );
    found.extend(hidden_mirrors(settings));
    found.extend(codex_keyring(settings));
    found.extend(repo.and_then(token_in_url));
    found.extend(repo.and_then(token_in_header));
    found
}

/// Names the programs of the profiles that are installed, and that a sandbox cannot start.
fn hidden_programs(
    engine: &Engine,
    trial: &TrialSandbox,
    settings: &Settings,
) -> Result<Option<Diagnosis>> {
    let mut programs = programs_of(settings);
    programs.retain(|program| find_program(program).is_some());
    let mut command = trial.command("/bin/sh")?;
    let script = "for name; do command -v \"$name\" >/dev/null || echo \"$name\"; done";
    command.args(["-c", script, "sh"]).args(programs);
    let policy = Policy::project_code(Some(trial.sandbox.clone()));
    let program = Program::new(command, &engine.new_scope(), &policy);
    let printed = program.timeout(Duration::from_secs(15)).run()?.stdout;
    let hidden = some_of(String::from_utf8_lossy(&printed).lines(), 5);
    Ok((!hidden.is_empty()).then(|| {
        let detail = format!("these programs of the profiles cannot be found inside: {hidden}");
        Diagnosis::warning(NAME, detail, "List the folder of each under `sandbox.read`")
    }))
}

fn hidden_mirrors(settings: &Settings) -> Option<Diagnosis> {
    let home = std::env::home_dir()?;
    let is_listed = |file: &Path| settings.sandbox.read.iter().any(|it| file.starts_with(it));
    let names_url =
        |file: &Path| fs_err::read_to_string(file).is_ok_and(|text| text.contains("://"));
    let is_hidden = |name: &&str| names_url(&home.join(name)) && !is_listed(&home.join(name));
    let hidden = some_of(
        MIRROR_FILES
            .into_iter()
            .filter(is_hidden)
            .map(|name| format!("~/{name}")),
        7,
    );
    (!hidden.is_empty()).then(|| {
        let remedy = "If builds need a package mirror from there, list the file under \
                      `sandbox.read` and the mirror under `sandbox.hosts`";
        Diagnosis::warning(NAME, format!("it hides {hidden}"), remedy)
    })
}

fn codex_keyring(settings: &Settings) -> Option<Diagnosis> {
    let mut agents = settings
        .review
        .agents()
        .chain(settings.executor.with_fallbacks());
    agents.find(|agent| agent.cli == Cli::Codex)?;
    let folder = std::env::var_os("CODEX_HOME").map(Into::into);
    let folder = folder.or_else(|| Some(std::env::home_dir()?.join(".codex")))?;
    let config: toml::Table = fs_err::read_to_string(folder.join("config.toml"))
        .ok()?
        .parse()
        .ok()?;
    let store = config.get("cli_auth_credentials_store")?.as_str()?;
    (store != "file" && !folder.join("auth.json").exists()).then(|| {
        let remedy = "Set `cli_auth_credentials_store = \"file\"` in Codex's config.toml, and \
                      run `codex login`";
        Diagnosis::warning(
            NAME,
            "a login in the keyring is out of a confined Codex's reach",
            remedy,
        )
    })
}

fn token_in_url(repo: &Repo) -> Option<Diagnosis> {
    let url = repo
        .remote_url(galley_contract::Remotes::ORIGIN)
        .or_log("read origin's URL")??;
    let (_, rest) = url
        .split_once("://")
        .filter(|(scheme, _)| scheme.starts_with("http"))?;
    let (login, _) = rest.split('/').next()?.split_once('@')?;
    (login.contains(':') || galley_review::redact(login) != login).then(|| {
        let detail = "origin's URL holds a password or a token, which a run can read";
        Diagnosis::warning(NAME, detail, "Take it out, and use a credential helper")
    })
}

fn token_in_header(repo: &Repo) -> Option<Diagnosis> {
    let is_set = repo.sends_extra_header().or_log("read git's settings")?;
    is_set.then(|| {
        let detail = "a run can read git's settings, and so any token in `http.extraHeader`";
        Diagnosis::warning(NAME, detail, "Take it out, and use a credential helper")
    })
}
