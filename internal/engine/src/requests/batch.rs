//! Queueing several tasks, all or none.
//!
//! Every task's claim is held until the last is recorded, so no daemon starts one that may yet be
//! taken back.

use galley_contract::{Folder, OrLog};
use galley_store::{Place, Root, remove_if_present};
use galley_task::Actor;
use galley_vcs::Repo;

use super::queue::{put_in_queue, record_queued, reserve, settle_file};
use crate::claim::ClaimedTask;
use crate::services::Services;
use crate::{Batch, Result, TaskSource};

/// One task on its way into the queue.
struct Entry {
    source: TaskSource,
    claimed: ClaimedTask,
    repo: Repo,
    /// Whether its id had no history before.
    is_new: bool,
    /// Its file in the queue, once it has one.
    place: Option<Place>,
}

pub(super) fn queue(
    services: &Services,
    batch: Batch,
    reason: Option<String>,
    take: bool,
    actor: Actor,
) -> Result {
    let root = &services.root;
    let mut entries = Vec::new();
    if let Err(error) = enter_all(services, batch, &mut entries, reason, actor) {
        for entry in entries {
            take_back(root, entry).or_log("take a task out of the queue again");
        }
        return Err(error);
    }
    // The tasks are queued now, whatever becomes of the files that they came from.
    for entry in entries {
        tidy(root, entry, take).or_log("put a queued task's earlier file away");
    }
    Ok(())
}

/// Takes each step for every task before the next, so that the likeliest failures come before
/// anything is in the queue.
fn enter_all(
    services: &Services,
    batch: Batch,
    entries: &mut Vec<Entry>,
    reason: Option<String>,
    actor: Actor,
) -> Result {
    let mut admissions = Vec::new();
    for (source, validated) in batch.tasks {
        let repo = validated.repo.clone();
        let (claimed, admitted) = reserve(services, &source, validated)?;
        admissions.push(admitted);
        entries.push(Entry {
            source,
            repo,
            is_new: !claimed.task.exists(),
            claimed,
            place: None,
        });
    }
    let mut places = Vec::new();
    for entry in entries.iter_mut() {
        let place = put_in_queue(&services.root, &entry.source, &entry.claimed.id)?;
        places.push(entry.place.insert(place).clone());
    }
    for ((entry, admitted), place) in entries.iter_mut().zip(admissions).zip(places) {
        record_queued(&mut entry.claimed, admitted, &place, reason.clone(), actor)?;
    }
    Ok(())
}

fn take_back(root: &Root, entry: Entry) -> Result {
    if let Some(place) = &entry.place
        && entry.place != root.place_of(&entry.source.path)
    {
        remove_if_present(&root.file(place))?;
    }
    if entry.is_new {
        let mut pins = entry.repo.pins(&entry.claimed.id)?;
        pins.retain(|pin| pin.ends_with("/base"));
        entry.claimed.erase()?;
        entry.repo.unpin(&pins)?;
    }
    Ok(())
}

fn tidy(root: &Root, mut entry: Entry, take: bool) -> Result {
    let origin = root.place_of(&entry.source.path);
    if let Some(place) = entry.place {
        settle_file(root, &mut entry.claimed, place)?;
    }
    let is_draft = origin.as_ref().is_some_and(|it| it.folder == Folder::Draft);
    if (take || is_draft) && entry.claimed.place != origin {
        remove_if_present(&entry.source.path)?;
    }
    Ok(())
}
