//! Keeping each id to one task.

use std::path::Path;

use galley_config::peek_task;
use galley_contract::{Folder, OrLog, Status, TaskId};
use galley_store::{Place, Root};
use galley_vcs::Repo;

use super::source::read_start;
use crate::services::Services;
use crate::{Result, folders};

/// An id that is made from a goal ends with the word that passes this many characters.
const ID_LENGTH: usize = 30;

/// Says which other task has `id`, if one has. `file` is the one that wants it.
pub(crate) fn id_in_use(services: &Services, id: &TaskId, file: &Path) -> Result<Option<String>> {
    let root = &services.root;
    let own = root.place_of(file);
    if let Some(other) = services.tasks.summary_if_readable(id) {
        let was_refused = other.repo.is_none();
        // Taking a file out of the queue before it starts withdraws the task.
        let was_withdrawn = other.status == Status::Queued
            && other.branch.is_none()
            && services
                .tasks
                .load(id)?
                .is_none_or(|task| folders::find_file(root, id, &task).is_none());
        let is_taken = own != Some(other.place()) && !was_refused && !was_withdrawn;
        let message = format!("a task with the id {id} already exists ({})", other.label());
        return Ok(is_taken.then_some(message));
    }
    let mut twins = root.task_files(Folder::Queued)?;
    twins.retain(|place| has_id(root, place, id));
    twins.extend(finished_twin(services, id));
    let twin = twins.into_iter().find(|place| Some(place) != own.as_ref());
    Ok(twin.map(|Place { folder, name }| {
        format!("a task with the id {id} already exists in tasks/{folder}/{name}")
    }))
}

fn has_id(root: &Root, place: &Place, id: &TaskId) -> bool {
    let path = root.file(place);
    // Reading is much cheaper than parsing, and rules nearly every file out.
    let may_mention_it = || {
        let is_possible = |text: &str| text.contains(id.as_str());
        read_start(&path).is_ok_and(|bytes| str::from_utf8(&bytes).ok().is_none_or(is_possible))
    };
    (TaskId::from_file_name(&place.name) == *id || may_mention_it()) && peek_task(&path).id == *id
}

/// A finished task from before this root had histories, as after a switch from the Go program.
pub(crate) fn finished_twin(services: &Services, id: &TaskId) -> Option<Place> {
    let mut places = Vec::new();
    for folder in [Folder::Done, Folder::Failed] {
        places.extend(["yaml", "yml"].map(|ending| Place {
            folder,
            name: format!("{id}.{ending}"),
        }));
    }
    places.extend(services.tasks.finished_file(id));
    places.into_iter().find(|place| {
        let path = services.root.file(place);
        path.is_file() && peek_task(&path).id == *id
    })
}

/// An id like `wanted` that no task has.
pub(crate) fn free_id(root: &Root, wanted: &str, is_usable: impl Fn(&TaskId) -> bool) -> TaskId {
    let first = TaskId::from_text(wanted);
    let numbered = (2..10_000).flat_map(|number| format!("{first}-{number}").parse());
    let mut ids = [first.clone()].into_iter().chain(numbered);
    ids.find(|id| root.run(id).journal_length() == 0 && is_usable(id))
        .unwrap_or(first.clone())
}

/// An id of the goal's first words that no task has, and whose branch is free in `repo`.
pub(crate) fn id_for_goal(
    root: &Root,
    goal: &str,
    repo: &Repo,
    is_usable: impl Fn(&TaskId) -> bool,
) -> TaskId {
    let pr = crate::profiles::at_head(root, repo).or_log("read the profiles");
    let pr = pr.map(|profiles| profiles.pr()).unwrap_or_default();
    free_id(root, &first_words(goal), |id| {
        is_usable(id) && repo.check_branch_free(&pr.branch_for(id)).is_ok()
    })
}

/// The words of a goal that its id is made of.
pub(super) fn first_words(goal: &str) -> String {
    let mut words = String::new();
    for word in goal.split(|character: char| !character.is_alphanumeric()) {
        if !word.is_empty() && words.len() <= ID_LENGTH {
            words = format!("{words} {}", word.to_lowercase());
        }
    }
    words
}
