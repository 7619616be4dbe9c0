//! Putting a task back in the queue, to go on from its saved work.

use galley_contract::{ActivityKind, Error, Folder, Status, TaskId};
use galley_task::{Actor, AdmittedTask, Event, Task};

use super::Requeue;
use super::queue::{admit, admit_again};
use crate::claim::ClaimedTask;
use crate::services::Services;
use crate::{Result, Summary, TaskSource, agents, folders, intake, landing, pulls};

pub(super) fn requeue(
    services: &Services,
    mut claimed: ClaimedTask,
    summary: &Summary,
    how: Requeue,
    actor: Actor,
) -> Result<TaskId> {
    if claimed.task.admitted.is_none() {
        claimed = queue_as_new(services, claimed, summary, how.reason.clone(), actor)?;
        if how.revision_request.is_none() && !how.update {
            return Ok(claimed.id.clone());
        }
    }
    requeue_claimed(services, &mut claimed, how, actor)?;
    Ok(claimed.id.clone())
}

/// Requeues a task whose claim the caller already holds.
pub(crate) fn requeue_claimed(
    services: &Services,
    claimed: &mut ClaimedTask,
    how: Requeue,
    actor: Actor,
) -> Result {
    let id = claimed.id.clone();
    let admitted = read_file_again(services, claimed)?;
    let request = how
        .revision_request
        .as_deref()
        .map(str::trim)
        .filter(|text| !text.is_empty());
    if !how.update && request.is_none() && claimed.task.only_needs_restoring(&admitted) {
        return restore(services, claimed, actor);
    }
    if how.update && request.is_none() && claimed.summary().is_merged() {
        let message = format!("{id} was merged, so there is nothing to update");
        return Err(Error::conflict(message).hint("Ask for more with --revision-request"));
    }
    let asks_the_same = request.is_none()
        && claimed.task.admitted.as_ref().is_some_and(|earlier| {
            earlier.spec.criteria() == admitted.spec.criteria()
                && earlier.spec.goal == admitted.spec.goal
        });
    let last_named = claimed.task.landing.branch.as_deref();
    let branch = last_named.or(claimed.task.starting_branch());
    if how.update
        && asks_the_same
        && let Some(branch) = branch.map(str::to_owned)
        && landing::settle_if_merged(services, claimed, &branch)?
    {
        return Ok(());
    }
    // This drops any cancellation that was meant for an earlier run.
    claimed.read_inbox()?;
    retry_logins(services, &claimed.task)?;
    // The pull request may have been closed, and be no longer followed.
    if claimed.task.forge.pull.is_some() {
        pulls::follow(&services.root, &id)?;
    }
    claimed.record(Event::Requeued {
        admitted,
        request: request.map(str::to_owned),
        reason: how.reason,
        update: how.update,
        actor: Some(actor),
    })?;
    folders::refile(&services.root, claimed)
}

/// Makes a task accepted again, as it was before it was archived or taken over, or a revision was
/// queued.
pub(crate) fn restore(services: &Services, claimed: &mut ClaimedTask, actor: Actor) -> Result {
    let text = if claimed.task.has_unstarted_revision() {
        "The revision was cancelled before it began. The work that was accepted stands."
    } else if claimed.task.is_taken() {
        "Nothing was changed. The work that was accepted stands."
    } else {
        "Taken out of the archive. The work that was accepted stands."
    };
    claimed.record(Event::Restored { actor })?;
    if claimed.task.forge.open_pull().is_some() {
        pulls::follow(&services.root, &claimed.id)?;
    }
    services
        .reporter
        .emit(Some(&claimed.id), ActivityKind::Outcome, text);
    folders::refile(&services.root, claimed)
}

/// The task as its file says now, for a request that puts it back in the queue.
pub(super) fn read_file_again(
    services: &Services,
    claimed: &mut ClaimedTask,
) -> Result<Box<AdmittedTask>> {
    let id = claimed.id.clone();
    let place = folders::find_or_restore_file(services, claimed)?;
    let source = TaskSource::dropped(&services.root.file(&place))?;
    let validated = intake::validate(services, &source, claimed.task.admitted.as_deref())?;
    if validated.id != id {
        return Err(
            Error::conflict(format!("{id}'s file now has the id {}", validated.id))
                .hint("Put the id back, or queue a copy as a new task"),
        );
    }
    Ok(Box::new(admit_again(services, claimed, validated, false)?))
}

/// Lifts the pauses that wait for a person: whoever requeues a task has had the chance to log in.
pub(super) fn retry_logins(services: &Services, task: &Task) -> Result {
    let agents = task.settings().map(agents::all_agents).unwrap_or_default();
    let mut providers: Vec<String> = agents
        .iter()
        .map(|(_, agent, _)| agent.cli.provider())
        .collect();
    if let Some(galley_task::WaitReason::Provider(provider)) = task.wait_reason() {
        providers.push(provider.clone());
    }
    for provider in providers {
        if services
            .root
            .last_pause(&provider)?
            .is_some_and(|pause| pause.needs_person)
        {
            services.root.resume_provider(&provider)?;
        }
    }
    Ok(())
}

/// Admits a file that was refused or has no history. Nothing has run, so it is like a new one.
fn queue_as_new(
    services: &Services,
    old: ClaimedTask,
    summary: &Summary,
    reason: Option<String>,
    actor: Actor,
) -> Result<ClaimedTask> {
    let place = old.place.clone().unwrap_or_else(|| summary.place());
    let path = services.root.file(&place);
    let source = match summary.status {
        Status::Draft => TaskSource::read(&path)?,
        _ => TaskSource::dropped(&path)?,
    };
    let refusal = old.task.exists().then(|| old.dir.clone());
    drop(old);
    let new = admit(services, &source, reason, actor)?;
    if place.folder != Folder::Queued {
        galley_store::remove_if_present(&path)?;
    }
    if let Some(refusal) = refusal
        && new.id != summary.id
    {
        fs_err::remove_dir_all(refusal.path())?;
    }
    Ok(new)
}
