//! Following open pull requests: their commands, their checks, and their end.
//!
//! A poll reads the forge with no claim on the task, and claims it only to record what it found. A task that is queued
//! or running is left alone: its comments wait on the forge, and are read when it next comes to rest.

mod description;
mod follower;
mod index;
mod news;

pub(crate) use description::{description, title};
pub(crate) use follower::Follower;
use galley_forge::{Forge, Options, PullState, Remote};
use galley_process::ProcessScope;
use galley_vcs::Repo;

use crate::history::{Ending, State};
use crate::{Engine, Error, Result};

impl From<galley_forge::Error> for Error {
    fn from(error: galley_forge::Error) -> Self {
        Self::Refused(error.to_string())
    }
}

impl Engine {
    /// A pull request that this task's is stacked on has been merged.
    pub(crate) fn stack_has_merged(&self, state: &State) -> bool {
        let mut below = state
            .forged
            .target
            .iter()
            .flat_map(|target| &target.stacked_on);
        below.any(|id| self.summary(id).is_ok_and(|task| task.is_merged()))
    }
}

pub(crate) fn connect(
    repo: &Repo,
    scope: &ProcessScope,
    options: Options,
) -> Result<Box<dyn Forge>> {
    let missing = || {
        Error::Refused(format!(
            "{} has no remote called origin",
            repo.root().display()
        ))
    };
    Ok(galley_forge::connect(
        &Remote::parse(&repo.remote_url()?.ok_or_else(missing)?)?,
        scope,
        options,
    )?)
}

pub(crate) fn ending(state: &PullState) -> Option<Ending> {
    match state {
        PullState::Open => None,
        PullState::Merged { .. } => Some(Ending::Merged),
        PullState::Closed => Some(Ending::Closed),
    }
}
