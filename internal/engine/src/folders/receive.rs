//! Turning a file in `tasks/queued` into a request, and one left in `tasks/running` into a resume.

use std::os::unix::fs::MetadataExt;

use galley_config::{Report, peek_task};
use galley_contract::{
    ActivityKind, Error, ErrorKind, Failure, FailureKind, Folder, OrLog, Phase, Status, TaskId,
};
use galley_store::Place;
use galley_task::{Event, Lifecycle};

use super::files::{find_file, is_present, note_file, refile, replace_refused_file};
use super::running_file;
use crate::claim::ClaimedTask;
use crate::services::Services;
use crate::{Result, TaskSource, driver, intake, requests};

/// What a file in `tasks/queued` turned out to be.
pub(crate) enum Arrival {
    Ready(Box<ClaimedTask>),
    /// It has left the queue again: it has faults, or its task only needed to be restored.
    Ended(Box<ClaimedTask>),
    /// Another process has its id just now.
    Busy,
    Gone,
}

/// Claims the task of a file in `tasks/queued`, admitting it first if it is new or has been edited.
pub(crate) fn receive(services: &Services, place: &Place) -> Result<Arrival> {
    let root = &services.root;
    if !is_present(root, place) {
        return Ok(Arrival::Gone);
    }
    let path = root.file(place);
    let id = peek_task(&path).id;
    let Some(mut claimed) = ClaimedTask::try_claim(services, &id)? else {
        if has_other_file(services, &id, place) {
            return refuse_duplicate(services, &id, place);
        }
        return Ok(Arrival::Busy);
    };
    if !is_present(root, place) {
        return Ok(Arrival::Gone);
    }
    // A task that was refused has only held its id for a corrected file.
    let is_taken =
        claimed.task.admitted.is_some() && claimed.place.as_ref().is_some_and(|own| own != place);
    if is_taken || (!claimed.task.exists() && intake::finished_twin(services, &id).is_some()) {
        return refuse_duplicate(services, &id, place);
    }
    // Its daemon died after recording the start, and before the file's move reached the disk.
    if claimed.task.lifecycle == Lifecycle::Running {
        recover(services, &mut claimed, place)?;
    }
    replace_refused_file(root, &mut claimed, place.clone())?;
    let accepted = TaskSource::dropped(&path)
        .and_then(|source| requests::accept_file(services, &mut claimed, &source));
    match accepted {
        Ok(()) if !claimed.task.is_active() => Ok(Arrival::Ended(Box::new(claimed))),
        Ok(()) => {
            note_file(&mut claimed, place.clone())?;
            Ok(Arrival::Ready(Box::new(claimed)))
        }
        // The file may be fine, so it stays where it is and is read again later.
        Err(error) if matches!(error.kind(), ErrorKind::Transient | ErrorKind::Busy) => Err(error),
        Err(error) => refuse(services, claimed, place, &describe_faults(&error, place)),
    }
}

fn describe_faults(error: &Error, place: &Place) -> String {
    let Some(report) = error.find_source::<Report>() else {
        return error.to_string();
    };
    let name = &place.name;
    let lines = report.errors.iter().map(|fault| {
        format!(
            "{name}:{}:{}: {} ({})",
            fault.line, fault.column, fault.message, fault.fix
        )
    });
    lines.collect::<Vec<_>>().join("\n")
}

/// Whether a task that someone else holds has a file other than the one at `place`.
fn has_other_file(services: &Services, id: &TaskId, place: &Place) -> bool {
    // Its holder may be moving its file about meanwhile, and any move changes this.
    let identity = || {
        let file = services.root.file(place).symlink_metadata().ok()?;
        Some((file.ino(), file.ctime(), file.ctime_nsec()))
    };
    let before = identity();
    let task = services.tasks.load(id).or_log("read a task").flatten();
    let admitted = task.filter(|task| task.admitted.is_some());
    let own = admitted.and_then(|task| find_file(&services.root, id, &task));
    own.is_some_and(|own| own != *place) && identity() == before
}

/// Records the fault under an id of its own, so that the other task's history is not touched.
fn refuse_duplicate(services: &Services, id: &TaskId, place: &Place) -> Result<Arrival> {
    let _one_daemon = services.root.lock("duplicates")?;
    if !is_present(&services.root, place) {
        return Ok(Arrival::Gone);
    }
    let message = format!(
        "{}: another task already has the id {id}. Give this one another `id`",
        place.name
    );
    let twin_id = intake::free_id(&services.root, &format!("{id}-duplicate"), |_| true);
    match ClaimedTask::try_claim(services, &twin_id)? {
        Some(twin) => refuse(services, twin, place, &message),
        None => Ok(Arrival::Busy),
    }
}

fn refuse(
    services: &Services,
    mut claimed: ClaimedTask,
    place: &Place,
    message: &str,
) -> Result<Arrival> {
    claimed.record(Event::Refused {
        file: place.name.clone(),
        goal: peek_task(&services.root.file(place)).goal,
        failure: Failure::new(
            Phase::Intake,
            FailureKind::InvalidTask,
            galley_review::redact(message),
        ),
    })?;
    claimed.place = Some(place.clone());
    refile(&services.root, &mut claimed)?;
    driver::report_outcome(services, &claimed);
    Ok(Arrival::Ended(Box::new(claimed)))
}

/// Recovers every task in `tasks/running` that nobody holds, and says how many that was.
pub(crate) fn recover_all(services: &Services) -> Result<usize> {
    let mut recovered = 0;
    for place in services.root.task_files(Folder::Running)? {
        let path = services.root.file(&place);
        // A damaged history is reported where its task is listed.
        let id = running_file::owner(services, &place, peek_task(&path).id);
        let claimed = ClaimedTask::try_claim(services, &id);
        if let Some(mut claimed) = claimed.or_log("claim a running task").flatten()
            && path.exists()
        {
            recover(services, &mut claimed, &place)?;
            recovered += 1;
        }
    }
    Ok(recovered)
}

/// Ends what a dead daemon left running for the task at `place`, and files the task where its
/// journal says that it belongs. It gives the file's new place.
pub(super) fn recover(
    services: &Services,
    claimed: &mut ClaimedTask,
    place: &Place,
) -> Result<Place> {
    claimed.end_abandoned_processes(services);
    if !claimed.task.exists() || claimed.place.as_ref().is_some_and(|own| own != place) {
        return Ok(services.root.file_under(place, Status::Queued)?);
    }
    if claimed.task.lifecycle == Lifecycle::Running {
        let text = "Its daemon died. It goes on from the last finished step";
        services
            .reporter
            .emit(Some(&claimed.id), ActivityKind::Warning, text);
        claimed.clear_stale_locks(services);
        claimed.record(Event::Recovered)?;
    }
    // An instruction may have come just as the task ended.
    if !claimed.task.is_active() {
        claimed.read_inbox()?;
    }
    claimed.place = Some(place.clone());
    refile(&services.root, claimed)?;
    // Its daemon died between ending it and saying so.
    if !claimed.task.is_active() {
        driver::report_outcome(services, claimed);
    }
    Ok(claimed.place.clone().unwrap_or_else(|| place.clone()))
}
