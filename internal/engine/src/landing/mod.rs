//! Putting accepted tasks on a local branch, one commit each.
//!
//! Landing is a step of the task itself, in `steps/land.rs`. This module holds what lies around
//! that step: the queue of `galley task land`, the order of dependencies, the search for a task
//! that a person has merged, and the public form of it all.

mod commits;
mod dependencies;
mod queue;
mod view;

use galley_contract::{CommitId, Error, TaskId};
use galley_task::Task;
use galley_vcs::Repo;

pub(crate) use self::commits::{OwnCommits, find_merged, fork_point, incoming};
pub(crate) use self::dependencies::check_dependencies;
pub use self::queue::LandingResult;
pub(crate) use self::queue::{land, land_as_seen, landable, settle_if_merged};
pub use self::view::{LandingStatus, LandingView};
use crate::Result;

/// The branch that `task` lands on: the one that was `named`, or else the one that it started from.
pub(crate) fn target<'a>(id: &TaskId, task: &'a Task, named: Option<&'a str>) -> Result<&'a str> {
    let branch = named.or(task.starting_branch()).ok_or_else(|| {
        Error::needs_user(format!("{id} did not start from a local branch")).hint(format!(
            "Name one, as in `galley task land {id} --into main`"
        ))
    })?;
    if task
        .checkout
        .as_ref()
        .is_some_and(|own| own.plan.branch == branch)
    {
        return Err(
            Error::invalid(format!("{branch} is the branch of {id} itself"))
                .hint("Name another with --into"),
        );
    }
    Ok(branch)
}

/// The commit that a landing's branch is at.
pub(crate) fn tip_of(repo: &Repo, branch: &str) -> Result<CommitId> {
    let tip = if repo.is_branch_name(branch)? {
        repo.branch_tip(branch)?
    } else {
        None
    };
    tip.ok_or_else(|| {
        Error::not_found(format!(
            "{} has no local branch {branch}",
            repo.root().display()
        ))
        .hint("Name one that `git branch` lists with --into")
    })
}
