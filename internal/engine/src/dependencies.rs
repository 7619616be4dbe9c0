//! Finding the task that another depends on, even one that the Go program finished and that has no history here.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use galley_contract::{Folder, TaskId, peek_task};
use galley_store::{Place, Root};

use crate::{Engine, Error, Result, Summary};

const FINISHED: [Folder; 2] = [Folder::Failed, Folder::Done];

/// A folder that changed this lately may change again within the same tick of its clock.
const CLOCK_TICK: Duration = Duration::from_millis(50);

/// When each of the folders last changed.
type Stamps = [Option<SystemTime>; 2];

/// The finished files by id. A waiting task asks several times a second, so they are read only when a folder changes.
#[derive(Default)]
pub(crate) struct FinishedFiles(Mutex<(Option<Stamps>, HashMap<TaskId, Place>)>);

impl FinishedFiles {
    fn find(&self, root: &Root, id: &TaskId) -> Option<Place> {
        let stamps = FINISHED.map(|folder| root.folder(folder).metadata().and_then(|it| it.modified()).ok());
        let (read_at, files) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if *read_at != Some(stamps) {
            let is_fresh = stamps.iter().flatten().any(|time| time.elapsed().is_ok_and(|age| age < CLOCK_TICK));
            *read_at = (!is_fresh).then_some(stamps);
            let places = FINISHED.into_iter().flat_map(|folder| root.task_files(folder).unwrap_or_default());
            let others = places.filter(|place| root.run(&TaskId::from_file_name(&place.name)).journal_length() == 0);
            *files = others.map(|place| (peek_task(&root.file(&place)).id, place)).collect();
        }
        files.get(id).cloned()
    }
}

impl Engine {
    /// Like [`Self::summary`], but a finished file is enough. Such a task has no commit to start from.
    pub(crate) fn dependency(&self, id: &TaskId) -> Result<Summary> {
        match self.summary(id) {
            Err(unknown @ Error::Refused(_)) => {
                let place = self.finished_files.find(&self.root, id).ok_or(unknown)?;
                Ok(Summary { accepted: place.folder == Folder::Done, ..self.summary_of_file(&place) })
            }
            known => known,
        }
    }
}
