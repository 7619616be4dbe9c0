//! Running checks where the executor has never written.
//!
//! A [`CleanCheckout`] holds a tree, the inputs, and a set-up of its own. A task's checks, its
//! baseline, its proof, the try on the base, `galley review --checks` and `doctor --run` all use it.

mod baseline_cache;
mod checkout;
mod outputs;
mod ports;
mod setup_inputs;
mod trial;

use galley_contract::{ActivityKind, Settings};
use galley_process::ProcessScope;
use galley_store::{Lock, repo_key};
use galley_vcs::Repo;

pub(crate) use self::baseline_cache::{BaselineCache, baseline_files};
pub(crate) use self::checkout::{CheckoutPlan, CleanCheckout, recorded_site};
pub(crate) use self::ports::reserve_ports;
pub use self::trial::Trial;
pub(crate) use self::trial::{OneRun, try_profile};
use crate::Result;
use crate::activity::Progress;
use crate::services::Services;

/// One repository's checks may share ports and databases, so they take turns unless the profile
/// allows more. The turn lasts until the answer is dropped.
pub(crate) fn wait_for_turn(
    services: &Services,
    repo: &Repo,
    settings: &Settings,
    scope: &ProcessScope,
    progress: Progress,
) -> Result<Option<Lock>> {
    if settings.parallel_checks {
        return Ok(None);
    }
    let name = format!("checks-{}", repo_key(repo.main_root()));
    let on_wait = || {
        progress.emit(
            ActivityKind::Step,
            "Waiting for other checks in this repository",
        )
    };
    services.wait_for_lock(&name, scope, on_wait).map(Some)
}
