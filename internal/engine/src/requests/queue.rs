//! Letting a task into the queue, whether a command brought its file or someone dropped it there.

use galley_contract::{ActivityKind, Error, Folder, TaskId};
use galley_store::{Place, Root, is_task_file_name};
use galley_task::{Action, Actor, AdmittedTask, Event, availability};

use crate::claim::ClaimedTask;
use crate::intake::{self, ValidatedTask};
use crate::services::Services;
use crate::{Result, TaskSource, folders, profiles};

pub(super) fn queue(
    services: &Services,
    source: &TaskSource,
    reason: Option<String>,
    take: bool,
    actor: Actor,
) -> Result<TaskId> {
    let claimed = admit(services, source, reason, actor)?;
    if take && claimed.place != services.root.place_of(&source.path) {
        galley_store::remove_if_present(&source.path)?;
    }
    Ok(claimed.id.clone())
}

/// Queues a new task, and keeps its claim.
pub(crate) fn admit(
    services: &Services,
    source: &TaskSource,
    reason: Option<String>,
    actor: Actor,
) -> Result<ClaimedTask> {
    let validated = intake::validate(services, source, None)?;
    admit_validated(services, source, validated, reason, actor)
}

/// Like [`admit`], for a file that has been checked already.
pub(crate) fn admit_validated(
    services: &Services,
    source: &TaskSource,
    validated: ValidatedTask,
    reason: Option<String>,
    actor: Actor,
) -> Result<ClaimedTask> {
    let (mut claimed, admitted) = reserve(services, source, validated)?;
    let place = put_in_queue(&services.root, source, &claimed.id)?;
    record_queued(&mut claimed, admitted, &place, reason, actor)?;
    settle_file(&services.root, &mut claimed, place)?;
    Ok(claimed)
}

/// Claims a new task's id and copies its inputs. Nobody else can see the task yet.
pub(super) fn reserve(
    services: &Services,
    source: &TaskSource,
    validated: ValidatedTask,
) -> Result<(ClaimedTask, AdmittedTask)> {
    let id = validated.id.clone();
    let duplicate = |message: String| {
        Error::conflict(message).hint(format!(
            "Give this one another `id`, or go on with that one: `galley task requeue {id}`"
        ))
    };
    if let Some(message) = intake::id_in_use(services, &id, &source.path)? {
        return Err(duplicate(message));
    }
    let mut claimed = ClaimedTask::claim(services, &id)?;
    claimed.found_repo = Some(validated.repo.clone());
    let is_alive = claimed.task.checkout.is_some() || claimed.place.is_some();
    if claimed.task.admitted.is_some() && is_alive {
        return Err(duplicate(format!(
            "a task with the id {id} has already been queued"
        )));
    }
    let admitted = intake::copy_inputs(validated, &claimed.dir, None, false)?;
    Ok((claimed, admitted))
}

/// Copies a task's file to `tasks/queued`, unless it lies there already.
pub(super) fn put_in_queue(root: &Root, source: &TaskSource, id: &TaskId) -> Result<Place> {
    if let Some(place) = root.place_of(&source.path)
        && place.folder == Folder::Queued
    {
        return Ok(place);
    }
    let mut name = source.file_name();
    if !is_task_file_name(&name) {
        name = format!("{id}.yaml");
    }
    Ok(root.add_task_file(Folder::Queued, &name, &source.content)?)
}

pub(super) fn record_queued(
    claimed: &mut ClaimedTask,
    admitted: AdmittedTask,
    place: &Place,
    reason: Option<String>,
    actor: Actor,
) -> Result {
    // This drops any cancellation that was meant for an earlier run.
    claimed.read_inbox()?;
    claimed.record(Event::Queued {
        file: place.name.clone(),
        admitted: Box::new(admitted),
        reason,
        actor: Some(actor),
    })
}

/// Takes the file at `place` as a newly queued task's own.
pub(super) fn settle_file(root: &Root, claimed: &mut ClaimedTask, place: Place) -> Result {
    folders::replace_refused_file(root, claimed, place)?;
    folders::refile(root, claimed)
}

/// Takes a file in `tasks/queued` as a request: to queue its task, to change it, or to requeue it.
///
/// A file that says what it said before asks for nothing.
pub(crate) fn accept_file(
    services: &Services,
    claimed: &mut ClaimedTask,
    source: &TaskSource,
) -> Result {
    let earlier = claimed.task.admitted.clone();
    let document = source.parse();
    let is_waiting = claimed.task.is_active();
    let is_unchanged = document.report.is_valid()
        && earlier
            .as_ref()
            .is_some_and(|earlier| document.value.as_ref() == Some(&earlier.spec));
    if is_waiting && is_unchanged {
        return Ok(());
    }
    let (validated, report) = intake::inspect(services, source, document, earlier.as_deref())?;
    for warning in &report.warnings {
        services.reporter.emit(
            Some(&claimed.id),
            ActivityKind::Warning,
            &warning.to_string(),
        );
    }
    let admitted = Box::new(admit_again(
        services,
        claimed,
        validated.ok_or(report)?,
        is_waiting,
    )?);
    if claimed.task.only_needs_restoring(&admitted) {
        return super::restore(services, claimed, Actor::QueueFolder);
    }
    let actor = Some(Actor::QueueFolder);
    if claimed.task.checkout.is_none() {
        let file = source.file_name();
        return claimed.record(Event::Queued {
            file,
            admitted,
            reason: None,
            actor,
        });
    }
    let reason = if is_waiting {
        "its file was edited"
    } else {
        "its file was moved back to the queue"
    };
    let reason = Some(reason.to_owned());
    claimed.record(Event::Requeued {
        admitted,
        reason,
        request: None,
        update: false,
        actor,
    })
}

/// A new reading of a task's file, as the journal will hold it. A task that has started belongs to
/// its repository for good, though that may be renamed.
pub(super) fn admit_again(
    services: &Services,
    claimed: &ClaimedTask,
    validated: ValidatedTask,
    keep_inputs: bool,
) -> Result<AdmittedTask> {
    let ClaimedTask { id, task, dir, .. } = claimed;
    availability(id, task, task.status(), Action::Requeue).into_result()?;
    if let Some(earlier) = &task.admitted {
        let is_elsewhere = earlier.repo != validated.admitted.repo;
        if is_elsewhere && intake::has_moved_to(earlier, &validated.repo)? {
            profiles::follow_repository(&services.root, &earlier.repo, &validated.admitted.repo)?;
        } else if is_elsewhere && task.checkout.is_some() {
            return Err(
                Error::conflict(format!("{id} has started in another repository"))
                    .hint("Put `scope.cwd` back, or give the file a new `id`"),
            );
        }
        if task.work.tree.is_some() && earlier.spec.worktree != validated.admitted.spec.worktree {
            let text = "It has started, so it keeps its branch and its folder, and only `task \
                        requeue --update` takes in another `worktree.base`. To start afresh, give \
                        the file a new `id`";
            services
                .reporter
                .emit(Some(id), ActivityKind::Warning, text);
        }
    }
    intake::copy_inputs(validated, dir, task.admitted.as_deref(), keep_inputs)
}
