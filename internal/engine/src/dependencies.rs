//! Finding the task that another depends on, even one that the Go program finished and that has no history here.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use galley_config::peek_task;
use galley_contract::{Folder, TaskId};
use galley_store::{Place, Root};

use crate::{Engine, Error, Result, Summary};

const FINISHED: [Folder; 2] = [Folder::Failed, Folder::Done];

/// A folder that changed this lately may change again within the same tick of its clock.
const CLOCK_TICK: Duration = Duration::from_millis(50);

/// When each of the folders last changed.
type Stamps = [Option<SystemTime>; 2];

/// The ids of the finished files. A waiting task asks several times a second, so each file is read once.
#[derive(Default)]
pub(crate) struct FinishedFiles(Mutex<(Option<Stamps>, Ids)>);

/// `None` for a file that is named after a task with a history.
type Ids = HashMap<Place, Option<TaskId>>;

impl FinishedFiles {
    pub fn find(&self, root: &Root, id: &TaskId) -> Option<Place> {
        let stamps = FINISHED.map(|folder| {
            root.folder(folder)
                .metadata()
                .and_then(|it| it.modified())
                .ok()
        });
        let (read_at, files) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if *read_at != Some(stamps) {
            let is_fresh = stamps
                .iter()
                .flatten()
                .any(|time| time.elapsed().is_ok_and(|age| age < CLOCK_TICK));
            *read_at = (!is_fresh).then_some(stamps);
            let places = FINISHED
                .into_iter()
                .flat_map(|folder| root.task_files(folder).unwrap_or_default());
            let read = |place: &Place| {
                let has_history = root
                    .run(&TaskId::from_file_name(&place.name))
                    .journal_length()
                    > 0;
                (!has_history).then(|| peek_task(&root.file(place)).id)
            };
            let mut known = std::mem::take(files);
            files.extend(places.map(|place| {
                let id = known.remove(&place).unwrap_or_else(|| read(&place));
                (place, id)
            }));
        }
        let places = files
            .iter()
            .filter(|(_, found)| found.as_ref() == Some(id))
            .map(|(place, _)| place);
        places
            .max_by_key(|place| (place.folder == Folder::Done, &place.name))
            .cloned()
    }
}

impl Engine {
    /// Like [`Self::summary`], but a finished file is enough. Such a task has no commit to start from.
    pub(crate) fn dependency(&self, id: &TaskId) -> Result<Summary> {
        match self.summary(id) {
            Err(unknown @ Error::Refused(_)) => {
                let place = self.finished_files.find(&self.root, id).ok_or(unknown)?;
                Ok(Summary {
                    accepted: place.folder == Folder::Done,
                    ..self.summary_of_file(&place)
                })
            }
            known => known,
        }
    }
}
