//! The sandboxes of a task or a review: their place in the root, and the wait for one.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use galley_config::{Document, Environment, Profiles};
use galley_contract::{ActivityKind, Error, OrLog, SandboxMode, Settings, printable};
use galley_sandbox::{Backend, Helper, Refusals, Sandboxes, Unavailable};
use galley_store::{Root, repo_key};
use galley_task::WaitReason;
use galley_vcs::Repo;

use crate::activity::Progress;
use crate::services::Services;
use crate::{ProfileFiles, Result, Summary};

const UNCONFINED: &str = "There is no sandbox, so the agent's code runs as you. Turn it on with \
                          `sandbox: {mode: auto}` in daemon.yaml or environment.yaml";
const PARTIAL: &str = "The sandbox is partial: it confines files, and leaves the network and your \
                       loopback open. `galley doctor` says how to get a full one";

/// The sandboxes that `settings` ask for, if any. They keep the package caches of `repo`, unless
/// that is `None`.
pub(crate) fn of(
    root: &Root,
    settings: &Settings,
    repo: Option<&Repo>,
) -> Result<Option<Arc<Sandboxes>>> {
    if settings.sandbox.is_off() {
        return Ok(None);
    }
    let folders = settings.project.path.iter().map(PathBuf::from);
    Ok(Some(Arc::new(Sandboxes {
        settings: settings.sandbox.clone(),
        helper: Helper::current()?,
        scratch: scratch(root),
        caches: repo.map(|repo| caches(root).join(repo_key(repo.main_root()))),
        tool_folders: folders.filter(|folder| folder.is_absolute()).collect(),
        denies_network: !settings.network,
        refusals: Refusals::default(),
    })))
}

/// The folder in which each running sandbox has its home.
fn scratch(root: &Root) -> PathBuf {
    root.path().join("sandboxes")
}

/// The folder that holds each repository's package caches.
fn caches(root: &Root) -> PathBuf {
    root.path().join("caches")
}

/// The folder of package caches of each repository that has one.
pub(crate) fn cache_folders(root: &Root) -> Vec<PathBuf> {
    // There is no such folder until a sandbox has been used.
    let entries = fs_err::read_dir(caches(root))
        .into_iter()
        .flatten()
        .flatten();
    entries.map(|entry| entry.path()).collect()
}

/// Removes the homes that a killed Galley left, as they may hold copies of logins.
pub(crate) fn remove_abandoned(root: &Root) {
    for folder in galley_sandbox::abandoned_folders(&scratch(root)) {
        galley_sandbox::remove_folder(&folder).or_log("remove an abandoned sandbox");
    }
}

/// Fails if a sandbox is asked for and none can start, and otherwise says what is left open.
pub(crate) fn check(sandboxes: Option<&Arc<Sandboxes>>, progress: Progress) -> Result {
    match sandboxes.map(|it| it.backend()).transpose()? {
        None => progress.emit(ActivityKind::Note, UNCONFINED),
        Some(backend) if !backend.has_mounts() => progress.emit(ActivityKind::Note, PARTIAL),
        Some(_) => {}
    }
    Ok(())
}

/// A sentence for each connection that was refused since the last call.
pub(crate) fn take_refusals(sandboxes: Option<&Arc<Sandboxes>>) -> Vec<String> {
    let refusals = sandboxes.into_iter().flat_map(|it| it.refusals.take());
    refusals.map(|refusal| refusal.to_string()).collect()
}

/// The wait that `error` calls for, if it says that no sandbox can start.
pub(crate) fn wait_for(services: &Services, task: &Summary, error: &Error) -> Option<WaitReason> {
    Some(WaitReason::Sandbox {
        mode: error.find_source::<Unavailable>()?.mode,
        mode_in_root: mode_in_root(services, task.repo.as_deref()),
        cause: printable(&error.to_string()),
    })
}

/// Whether `reason` is a wait for a sandbox that is worth another try. Only a daemon can tell,
/// since another process may have other surroundings.
pub(crate) fn is_worth_retrying(services: &Services, task: &Summary, reason: &WaitReason) -> bool {
    let WaitReason::Sandbox {
        mode,
        mode_in_root: earlier,
        ..
    } = reason
    else {
        return false;
    };
    let starts = || Helper::current().is_ok_and(|helper| Backend::choose(*mode, &helper).is_ok());
    services.started_at.is_some_and(|started| {
        started > task.updated_at
            || mode_in_root(services, task.repo.as_deref()) != *earlier
            || starts()
    })
}

fn mode_in_root(services: &Services, repo: Option<&Path>) -> SandboxMode {
    let file = repo.map(|repo| ProfileFiles::of(&services.root, repo).environment_profile_file);
    let profile = file.and_then(|file| Document::<Environment>::read(&file).value);
    let profiles = Profiles {
        environment: profile.into_iter().collect(),
        ..Profiles::default()
    };
    profiles.sandbox(&services.config).mode
}
