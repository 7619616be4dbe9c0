//! Keeping each task's file in the folder that its journal says.

use std::collections::HashSet;
use std::path::Path;
use std::time::SystemTime;

use galley_config::peek_task;
use galley_contract::{ActivityKind, Folder, OrLog, TaskId};
use galley_store::{Place, Root};
use galley_task::{Event, Task};

use crate::claim::ClaimedTask;
use crate::error::required;
use crate::services::Services;
use crate::{Result, view};

/// Moves the task's file to the folder of its status.
pub(crate) fn refile(root: &Root, claimed: &mut ClaimedTask) -> Result {
    let Some(place) = claimed.place.take().filter(|place| is_present(root, place)) else {
        return Ok(());
    };
    let place = root.file_under(&place, claimed.task.status())?;
    note_file(claimed, place)
}

/// Takes the file at `place` as the task's own.
pub(super) fn note_file(claimed: &mut ClaimedTask, place: Place) -> Result {
    if place.name != claimed.task.file {
        claimed.record(Event::FileRenamed {
            file: place.name.clone(),
        })?;
    }
    claimed.place = Some(place);
    Ok(())
}

/// Where a task's file is. The journal says where it should be, but a crash or a person may have
/// left it elsewhere.
pub(crate) fn find_file(root: &Root, id: &TaskId, task: &Task) -> Option<Place> {
    if !task.exists() {
        return None;
    }
    let id_at = |place: &Place| is_present(root, place).then(|| peek_task(&root.file(place)).id);
    let is_own = |place: &Place| id_at(place).as_ref() == Some(id);
    let named = |folder| Place {
        folder,
        name: task.file.clone(),
    };
    let expected = named(task.status().folder());
    // A file that was refused, or has been edited since, may not give this id.
    let is_no_other_tasks =
        |found: &TaskId| found == id || task.admitted.is_none() || !has_history(root, found);
    if id_at(&expected).is_some_and(|found| is_no_other_tasks(&found)) {
        return Some(expected);
    }
    let folders = [
        Folder::Running,
        Folder::Queued,
        Folder::Failed,
        Folder::Done,
        Folder::Archived,
    ];
    let under_any_name = || files_in(root, &folders[..2]).into_iter().find(is_own);
    folders
        .map(named)
        .into_iter()
        .find(is_own)
        .or_else(under_any_name)
}

/// The task's file. One that was renamed or moved to the drafts is found, and one that was deleted
/// is written again from the journal.
pub(crate) fn find_or_restore_file(
    services: &Services,
    claimed: &mut ClaimedTask,
) -> Result<Place> {
    if let Some(place) = &claimed.place {
        return Ok(place.clone());
    }
    let root = &services.root;
    let place = match stray_file(services, &claimed.id)? {
        Some(place) => place,
        None => {
            let task = &claimed.task;
            let content = required(task.admitted.as_ref(), "task")?.spec.to_yaml();
            let place =
                root.add_task_file(task.status().folder(), &task.file, content.as_bytes())?;
            let text = "Its file was missing, and has been written again from its history";
            services
                .reporter
                .emit(Some(&claimed.id), ActivityKind::Note, text);
            place
        }
    };
    claimed.place = Some(place.clone());
    Ok(place)
}

/// A file with the task's id that no other task has. The refused file of a twin is not one.
fn stray_file(services: &Services, id: &TaskId) -> Result<Option<Place>> {
    let tasks = view::list(services)?;
    let others = tasks.iter().filter(|task| task.id != *id);
    let taken: HashSet<Place> = others.map(|task| task.place()).collect();
    let mut places = files_in(&services.root, Folder::ALL).into_iter();
    Ok(places
        .find(|place| !taken.contains(place) && peek_task(&services.root.file(place)).id == *id))
}

/// Takes a corrected file as the task's own. The refused one goes to the task's evidence, since in
/// `tasks/failed` it would hold the name and belong to no task.
pub(crate) fn replace_refused_file(
    root: &Root,
    claimed: &mut ClaimedTask,
    corrected: Place,
) -> Result {
    let Some(refused) = claimed.place.replace(corrected) else {
        return Ok(());
    };
    if refused.folder != Folder::Failed {
        return Ok(());
    }
    let file = root.file(&refused);
    let its_id = peek_task(&file).id;
    if its_id == claimed.id || !has_history(root, &its_id) {
        let name = format!("refused-{}.yaml", jiff::Timestamp::now().as_millisecond());
        fs_err::rename(&file, claimed.dir.path().join(name))?;
    }
    Ok(())
}

/// The task files of those folders that can be read.
pub(crate) fn files_in(root: &Root, folders: &[Folder]) -> Vec<Place> {
    let list = |&folder: &Folder| root.task_files(folder).or_log("list a queue folder");
    folders.iter().filter_map(list).flatten().collect()
}

/// When a file or folder was last written, or `None` if it is not there.
pub(crate) fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|file| file.modified()).ok()
}

/// Whether anything is at `place`, even a link that leads nowhere.
pub(super) fn is_present(root: &Root, place: &Place) -> bool {
    root.file(place).symlink_metadata().is_ok()
}

fn has_history(root: &Root, id: &TaskId) -> bool {
    root.run(id).journal_length() > 0
}
