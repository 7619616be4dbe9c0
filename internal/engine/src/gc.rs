//! Reclaiming disk. Only what a task's journal records as Galley's own is ever removed.

use std::path::{Path, PathBuf};

use galley_contract::{Status, TaskId};
use serde::Serialize;

use crate::claim::ClaimedTask;
use crate::services::Services;
use crate::{Result, branch_review, checks, driver, steps, view};

/// Something that was removed, or would be.
#[derive(Debug, Clone, Serialize)]
pub struct Reclaimed {
    pub path: PathBuf,
    pub what: String,
    pub task: Option<TaskId>,
    /// Why it was left in place after all.
    pub kept_because: Option<String>,
}

impl Reclaimed {
    pub(crate) fn new(path: PathBuf, what: impl Into<String>) -> Self {
        Self {
            path,
            what: what.into(),
            task: None,
            kept_because: None,
        }
    }
}

/// Saves and removes the worktrees of tasks that are over, and removes whatever else has had its
/// day. A stopped task keeps its worktree until it is archived.
pub(crate) fn collect(services: &Services, dry_run: bool) -> Result<Vec<Reclaimed>> {
    let mut reclaimed = Vec::new();
    for summary in view::list(services)? {
        let Some(path) = summary.worktree else {
            continue;
        };
        if !is_over(summary.status) {
            continue;
        }
        let claimed = ClaimedTask::try_claim(services, &summary.id)?;
        let Some(mut claimed) = claimed.filter(|it| is_over(it.task.status())) else {
            continue;
        };
        reclaimed.push(Reclaimed {
            path,
            what: format!("the worktree of {}", summary.id),
            kept_because: release_worktree(services, &mut claimed, dry_run),
            task: Some(summary.id),
        });
    }
    reclaimed.extend(branch_review::collect_expired(services, dry_run));
    let mut leftovers = galley_vcs::leftovers(&services.root.worktrees());
    for pool in [services.pool(), services.check_pool()] {
        leftovers.extend(pool.leftovers());
        for path in pool.entries() {
            reclaimed.push(remove(path, "an idle worktree", dry_run, |path| {
                Ok(pool.remove(path)?)
            }));
        }
    }
    for path in leftovers {
        let what = "files that could not be removed before";
        reclaimed.push(remove(path, what, dry_run, |path| {
            Ok(galley_vcs::remove_leftover(path)?)
        }));
    }
    for path in checks::baseline_files(&services.root) {
        reclaimed.push(remove(path, "a cached baseline", dry_run, |path| {
            Ok(fs_err::remove_file(path)?)
        }));
    }
    Ok(reclaimed)
}

/// What cannot be removed is named, and stops nothing else from going.
fn remove(
    path: PathBuf,
    what: &str,
    dry_run: bool,
    how: impl FnOnce(&Path) -> Result,
) -> Reclaimed {
    let failure = if dry_run { None } else { how(&path).err() };
    Reclaimed {
        kept_because: failure.map(|error| error.to_string()),
        ..Reclaimed::new(path, what)
    }
}

fn is_over(status: Status) -> bool {
    matches!(
        status,
        Status::Accepted | Status::Merged | Status::Closed | Status::Archived
    )
}

/// Gives the reason why the worktree stays, if it does.
fn release_worktree(
    services: &Services,
    claimed: &mut ClaimedTask,
    dry_run: bool,
) -> Option<String> {
    let is_users = claimed.task.checkout.as_ref()?.plan.user_placed;
    if is_users && claimed.task.status() != Status::Archived {
        let id = &claimed.id;
        return Some(format!(
            "`worktree.path` names it; `galley task archive {id}` removes it"
        ));
    }
    let kept_because = driver::outside_run(services, claimed, |task, env| {
        if dry_run {
            steps::irreplaceable_work(task, env)
        } else {
            steps::release(task, env, None)
        }
    });
    kept_because.unwrap_or_else(|error| Some(error.to_string()))
}
