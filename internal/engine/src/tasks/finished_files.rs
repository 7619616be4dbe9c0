//! Finding a finished task that has a file and no history, as the Go program leaves them.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use galley_config::peek_task;
use galley_contract::{Folder, TaskId};
use galley_store::{Place, Root};

use crate::folders::{files_in, modified};

const FINISHED: [Folder; 2] = [Folder::Failed, Folder::Done];
/// A folder that changed this lately may change again within the same tick of its clock.
const CLOCK_TICK: Duration = Duration::from_millis(50);

/// The ids of the finished files. A waiting task asks several times a second, so each file is read
/// only once.
#[derive(Default)]
pub(super) struct FinishedFiles(Mutex<Index>);

#[derive(Default)]
struct Index {
    /// When each of the folders had last changed at the last reading, if that can be trusted.
    read_at: Option<[Option<SystemTime>; 2]>,
    /// `None` for a file that is named after a task with a history.
    ids: HashMap<Place, Option<TaskId>>,
}

impl FinishedFiles {
    pub fn find(&self, root: &Root, id: &TaskId) -> Option<Place> {
        let mut index = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        index.refresh(root);
        let matching = index
            .ids
            .iter()
            .filter(|(_, found)| found.as_ref() == Some(id));
        let places = matching.map(|(place, _)| place);
        places
            .max_by_key(|place| (place.folder == Folder::Done, &place.name))
            .cloned()
    }
}

impl Index {
    fn refresh(&mut self, root: &Root) {
        let stamps = FINISHED.map(|folder| modified(&root.folder(folder)));
        if self.read_at == Some(stamps) {
            return;
        }
        let is_fresh = |time: &SystemTime| time.elapsed().is_ok_and(|age| age < CLOCK_TICK);
        self.read_at = if stamps.iter().flatten().any(is_fresh) {
            None
        } else {
            Some(stamps)
        };
        let mut known = std::mem::take(&mut self.ids);
        for place in files_in(root, &FINISHED) {
            let id = known
                .remove(&place)
                .unwrap_or_else(|| read_id(root, &place));
            self.ids.insert(place, id);
        }
    }
}

fn read_id(root: &Root, place: &Place) -> Option<TaskId> {
    let has_history = root
        .run(&TaskId::from_file_name(&place.name))
        .journal_length()
        > 0;
    (!has_history).then(|| peek_task(&root.file(place)).id)
}
