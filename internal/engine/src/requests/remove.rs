//! Deleting a task for good. Work that nothing else holds goes only with `force`.

use galley_contract::{CommitId, Error, Status, TaskId, some_of};
use galley_store::remove_if_present;
use serde::Serialize;

use super::stop;
use crate::claim::ClaimedTask;
use crate::gc::remains::{Remains, unfinished};
use crate::services::Services;
use crate::{Result, Summary, driver, pulls, steps, view};

/// What became of a removed task's branch.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Removal {
    pub id: TaskId,
    /// Its branch, if it still had one.
    pub branch: Option<String>,
    /// The commit that the branch was at.
    pub commit: Option<CommitId>,
    /// Why the branch stays, if it does.
    pub branch_kept_because: Option<String>,
}

pub(super) fn remove(services: &Services, summary: &Summary, force: bool) -> Result<Removal> {
    let id = &summary.id;
    let mut claimed = ClaimedTask::claim(services, id)?;
    let tasks = view::list(services)?;
    if !force {
        check_unneeded(id, &tasks)?;
        check_no_work(services, &claimed)?;
    }
    let mut place = Some(summary.place());
    if claimed.task.exists() {
        // An archived task never starts, so a crash from here on leaves one that can be removed again.
        if claimed.task.status() != Status::Archived || claimed.summary().worktree.is_some() {
            stop::archive(services, &mut claimed, summary)?;
        }
        clear_unsaved(services, &mut claimed, force)?;
        place = claimed.place.clone();
    }
    let removal = clear_repository(services, &claimed, &tasks, force)?;
    pulls::unfollow(&services.root, id);
    if let Some(place) = place {
        remove_if_present(&services.root.file(&place))?;
    }
    claimed.erase()?;
    Ok(removal)
}

fn refusal(id: &TaskId, message: String) -> Error {
    Error::conflict(message).hint(format!(
        "`galley task rm {id} --force` removes it all the same"
    ))
}

fn check_unneeded(id: &TaskId, tasks: &[Summary]) -> Result {
    let dependents = unfinished(tasks, id).filter(|task| task.depends_on.contains(id));
    let dependents: Vec<&TaskId> = dependents.map(|task| &task.id).collect();
    if dependents.is_empty() {
        return Ok(());
    }
    let message = format!("{id} is a dependency of {}", some_of(dependents, 8));
    Err(refusal(id, message))
}

/// Fails if the task has work that is not on its branch, or that is still under way on a forge.
fn check_no_work(services: &Services, claimed: &ClaimedTask) -> Result {
    let ClaimedTask { id, task, .. } = claimed;
    if task.forge.open_pull().is_some() {
        return Err(refusal(id, format!("the pull request of {id} is open")));
    }
    let Some(remains) = Remains::of(services, claimed)? else {
        return Ok(());
    };
    if remains.has_edits()? || has_saved_work(claimed, &remains)? {
        return Err(
            refusal(id, format!("{id} has work that was never accepted")).hint(format!(
                "`galley task diff {id} --live` shows it, and `galley task archive {id}` keeps it"
            )),
        );
    }
    Ok(())
}

/// Whether the refs of a task that stopped short hold files that its branch lacks.
fn has_saved_work(claimed: &ClaimedTask, remains: &Remains) -> Result<bool> {
    let ClaimedTask { id, task, .. } = claimed;
    let Some(head) = task.work.head() else {
        return Ok(false);
    };
    if task.is_accepted() || task.is_pruned {
        return Ok(false);
    }
    let committed = remains.repo.objects()?.tree_of(head)?;
    let saved = format!("refs/galley/{id}/saved/");
    let pins = remains.repo.pins(id)?;
    Ok(task
        .work
        .tree
        .as_ref()
        .is_some_and(|tree| *tree != committed)
        || pins.iter().any(|pin| pin.starts_with(&saved)))
}

/// Deals with what archiving could not put into git.
fn clear_unsaved(services: &Services, claimed: &mut ClaimedTask, force: bool) -> Result {
    let id = &claimed.id;
    let summary = claimed.summary();
    let rescued = claimed.dir.rescued();
    if !force {
        let has_rescued = !galley_store::names_in(&rescued)?.is_empty();
        let Some(folder) = summary.worktree.or(has_rescued.then_some(rescued)) else {
            return Ok(());
        };
        let folder = folder.display();
        let message = format!("{id} is archived, but {folder} holds files that git does not");
        return Err(refusal(id, message));
    }
    let Some(worktree) = summary.worktree else {
        return Ok(());
    };
    if summary.repo.is_some_and(|repo| repo.exists()) {
        return driver::outside_run(services, claimed, steps::discard);
    }
    // With no repository to ask, only a folder in the root is known to be Galley's.
    let checkouts = [Some(worktree), steps::clean_checkout_path(id, &claimed.dir)];
    for folder in checkouts.iter().flatten() {
        if folder.starts_with(services.root.worktrees()) {
            galley_vcs::remove_all(folder)?;
        }
    }
    Ok(())
}

/// Deletes the task's refs, and its branch unless there is a reason to keep that.
fn clear_repository(
    services: &Services,
    claimed: &ClaimedTask,
    tasks: &[Summary],
    force: bool,
) -> Result<Removal> {
    let mut removal = Removal {
        id: claimed.id.clone(),
        branch: None,
        commit: None,
        branch_kept_because: None,
    };
    let Some(remains) = Remains::of(services, claimed)? else {
        return Ok(removal);
    };
    if let Some((name, tip)) = &remains.branch {
        let mut reason = remains.other_use_of_branch(services, tasks);
        if reason.is_none() && !force && !remains.is_held_elsewhere()? {
            reason = Some("no other branch has its commit".to_owned());
        }
        if reason.is_none() {
            remains.delete_branch()?;
        }
        removal.branch = Some(name.clone());
        removal.commit = Some(tip.clone());
        removal.branch_kept_because = reason;
    }
    remains.delete_refs()?;
    Ok(removal)
}
