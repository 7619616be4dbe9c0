//! Keeping a running task's file as it was.
//!
//! An agent can reach that file, and it holds the task's gates. Nothing says who made an edit, so
//! none is ever adopted: the edited file goes to the evidence, and the user is told.

use std::path::{Path, PathBuf};

use fs_err as fs;
use galley_config::{Document, Task};
use galley_contract::{ActivityKind, OrLog, Status, TaskId};
use galley_store::{Place, Root, remove_if_present, write_atomic};
use galley_task::Event;

use super::files::{find_file, is_present};
use crate::claim::ClaimedTask;
use crate::services::Services;
use crate::{Result, TaskSource, view};

/// Keeps a copy of the file of a task that is about to run.
pub(crate) fn remember_file(root: &Root, claimed: &ClaimedTask) {
    // Without the copy, an edited file is written again from the journal, and loses its comments.
    let source = claimed
        .place
        .as_ref()
        .map(|place| TaskSource::dropped(&root.file(place)));
    if let Some(source) = source.and_then(|source| source.or_log("read a task's file")) {
        fs::write(copy_of(claimed), source.content).or_log("copy a task's file");
    }
}

/// Drops that copy, once the run has ended.
pub(crate) fn forget_file(claimed: &ClaimedTask) {
    remove_if_present(&copy_of(claimed)).or_log("remove the copy of a task's file");
}

/// Puts the task's file back as it was when the run began, if it says anything else now.
pub(crate) fn undo_edits(services: &Services, claimed: &mut ClaimedTask) -> Result {
    let root = &services.root;
    if !claimed
        .place
        .as_ref()
        .is_some_and(|place| is_present(root, place))
    {
        claimed.place = find_file(root, &claimed.id, &claimed.task);
    }
    let (Some(place), Some(admitted)) = (&claimed.place, &claimed.task.admitted) else {
        return Ok(());
    };
    let file = root.file(place);
    let copy = TaskSource::dropped(&copy_of(claimed)).ok();
    let original = match copy.filter(|copy| !copy.content.is_empty()) {
        Some(copy) => copy.content,
        None => admitted.spec.to_yaml().into_bytes(),
    };
    let current = TaskSource::dropped(&file).map_or_else(|_| Vec::new(), |source| source.content);
    let means = |content: &[u8]| meaning(&claimed.id, &file, content);
    if current == original || (means(&current).is_some() && means(&current) == means(&original)) {
        return Ok(());
    }
    let name = format!("edited-{}.yaml", jiff::Timestamp::now().as_millisecond());
    let edited = claimed.dir.path().join(name);
    write_atomic(&edited, &current)?;
    write_atomic(&file, &original)?;
    let notice = format!(
        "The task's file was edited while it ran. That has no effect, and the file has been put \
         back; the edited one is {}. To give the executor new instructions, use `galley task tell \
         {} TEXT`. To change anything else, cancel the task, edit its file and requeue it.",
        edited.display(),
        claimed.id
    );
    services
        .reporter
        .emit(Some(&claimed.id), ActivityKind::Warning, &notice);
    claimed.record(Event::TaskNoticed { notice })
}

/// The running task whose file is at `place`, even if that was edited to give the id `named`.
pub(super) fn owner(services: &Services, place: &Place, named: TaskId) -> TaskId {
    let own = services.tasks.summary_if_readable(&named);
    if own.is_some_and(|task| task.file == place.name) {
        return named;
    }
    let tasks = view::list(services)
        .or_log("list the tasks")
        .unwrap_or_default();
    let mut running = tasks
        .into_iter()
        .filter(|task| task.status == Status::Running);
    let found = running.find(|task| task.file == place.name && task.id != named);
    found.map_or(named, |task| task.id)
}

/// What a file says, if it is valid.
fn meaning(id: &TaskId, file: &Path, content: &[u8]) -> Option<Task> {
    let mut task = Document::<Task>::parse(file, content).finish().ok()?;
    task.id.get_or_insert_with(|| id.clone());
    Some(task)
}

fn copy_of(claimed: &ClaimedTask) -> PathBuf {
    claimed.dir.path().join("running.yaml")
}
