//! The queue folders, as one way into the engine.
//!
//! Users drop, edit and move files under `tasks/`. This module turns that into requests, tells the
//! scheduler about tasks by id, and keeps each file in the folder of its task's status.

mod arrivals;
mod files;
mod open_files;
mod receive;
mod running_file;
mod watch;

use std::collections::HashMap;
use std::time::{Duration, Instant, SystemTime};

use galley_config::peek_task;
use galley_contract::{Error, Folder, TaskId};
use galley_store::{Place, Root};

use self::arrivals::Arrivals;
pub(crate) use self::arrivals::FileChange;
pub(crate) use self::files::{
    files_in, find_file, find_or_restore_file, modified, refile, replace_refused_file,
};
pub(crate) use self::receive::{Arrival, receive, recover_all};
pub(crate) use self::running_file::{forget_file, remember_file, undo_edits};
pub(crate) use self::watch::{FolderEvent, Watch};
use crate::claim::ClaimedTask;
use crate::services::Services;
use crate::{Result, Summary};

/// How long `--once` waits for a file whose task another process is holding.
const BUSY_PATIENCE: Duration = Duration::from_millis(600);

/// What the folders have to tell the scheduler.
pub(crate) enum QueueChange {
    /// The task is in the queue, as it stands now.
    Queued(Box<Summary>),
    /// Its file has left the queue, or is being read again.
    Withdrawn(TaskId),
    /// It has ended without running here: its file was refused, or its daemon died at the very end.
    Ended(Box<Summary>),
    /// A file could not be dealt with, and will be tried again at the next scan.
    Trouble { file: String, error: Error },
}

/// What one daemon knows of `tasks/queued` and `tasks/running`. Each map goes by file name.
pub(crate) struct QueueFolders {
    arrivals: Arrivals,
    /// The files that have been read: their task, and when they were last written.
    read: HashMap<String, (TaskId, Option<SystemTime>)>,
    /// The queued files whose id another process holds, and since when.
    busy: HashMap<String, Instant>,
    /// The running files that are another daemon's, or a dead one's to resume, and since when.
    foreign: HashMap<String, (TaskId, Instant)>,
    changes: Vec<QueueChange>,
}

impl QueueFolders {
    /// With `impatient`, as for `--once`, files are taken as they are.
    pub fn new(impatient: bool) -> Self {
        Self {
            arrivals: Arrivals::new(impatient),
            read: HashMap::new(),
            busy: HashMap::new(),
            foreign: HashMap::new(),
            changes: Vec::new(),
        }
    }

    /// What has changed since the last call, in order.
    pub fn take_changes(&mut self) -> Vec<QueueChange> {
        std::mem::take(&mut self.changes)
    }

    pub fn notice_queued(&mut self, name: String, change: FileChange) {
        self.arrivals.notice(name, change);
    }

    pub fn notice_running(&mut self, root: &Root, name: String) {
        let path = root.file(&Place {
            folder: Folder::Running,
            name: name.clone(),
        });
        if path.exists() {
            let since = self
                .foreign
                .get(&name)
                .map_or_else(Instant::now, |&(_, since)| since);
            self.foreign.insert(name, (peek_task(&path).id, since));
        }
    }

    /// Finds the files of which no event has told.
    pub fn scan(&mut self, root: &Root) -> Result {
        for place in root.task_files(Folder::Running)? {
            self.notice_running(root, place.name);
        }
        let mut queued = root.task_files(Folder::Queued)?;
        queued.retain(|place| !self.has_read(root, place));
        self.arrivals.found(root, queued);
        Ok(())
    }

    /// Reads the files that have settled, and recovers the tasks of dead daemons.
    ///
    /// `is_ours` says whether this daemon is running a task. It gives up once `is_stopping`.
    pub fn update(
        &mut self,
        services: &Services,
        is_ours: impl Fn(&TaskId) -> bool,
        is_stopping: impl Fn() -> bool,
    ) {
        let mut places = self.arrivals.take_settled(&services.root);
        let busy = self
            .busy
            .keys()
            .filter(|name| !self.arrivals.is_unsettled(name));
        places.extend(busy.map(|name| Place {
            folder: Folder::Queued,
            name: name.clone(),
        }));
        for place in places.iter().take_while(|_| !is_stopping()) {
            self.read_file(services, place);
        }
        for (name, (id, since)) in std::mem::take(&mut self.foreign) {
            if is_ours(&id) {
                continue;
            }
            let place = Place {
                folder: Folder::Running,
                name: name.clone(),
            };
            let id = running_file::owner(services, &place, id);
            match self.try_recover(services, &place, &id) {
                Ok(true) => {}
                Ok(false) => {
                    self.foreign.insert(name, (id, since));
                }
                Err(error) => self
                    .changes
                    .push(QueueChange::Trouble { file: name, error }),
            }
        }
    }

    /// Claims a queued task. Its file is read once more under the claim, so that what starts is
    /// what the file says now.
    pub fn claim(&mut self, services: &Services, task: &Summary) -> Option<ClaimedTask> {
        self.claim_at(services, &task.place())
    }

    /// Notes that a task is in the queue, and that its file has been read as it is now.
    pub fn enqueue(&mut self, root: &Root, task: Summary) {
        let written = modified(&root.file(&task.place()));
        self.read
            .insert(task.file.clone(), (task.id.clone(), written));
        self.changes.push(QueueChange::Queued(Box::new(task)));
    }

    /// Whether someone may still be writing the task's file.
    pub fn is_being_edited(&self, task: &Summary) -> bool {
        self.arrivals.is_unsettled(&task.file)
    }

    /// When a file will next have settled.
    pub fn next_deadline(&self) -> Option<Instant> {
        self.arrivals.next_deadline()
    }

    /// Whether there are files whose tasks other processes hold.
    pub fn has_held_files(&self) -> bool {
        !self.busy.is_empty() || !self.foreign.is_empty()
    }

    /// Whether all such files have been held for so long that `--once` leaves them.
    pub fn has_waited_enough(&self) -> bool {
        let foreign = self.foreign.values().map(|(_, since)| since);
        self.busy
            .values()
            .chain(foreign)
            .all(|since| since.elapsed() >= BUSY_PATIENCE)
    }

    fn has_read(&self, root: &Root, place: &Place) -> bool {
        let is_current = |(_, written): &(_, _)| *written == modified(&root.file(place));
        self.busy.contains_key(&place.name) || self.read.get(&place.name).is_some_and(is_current)
    }

    fn read_file(&mut self, services: &Services, place: &Place) {
        if let Some(claimed) = self.claim_at(services, place) {
            self.enqueue(&services.root, claimed.summary());
        }
    }

    fn claim_at(&mut self, services: &Services, place: &Place) -> Option<ClaimedTask> {
        if let Some((id, _)) = self.read.remove(&place.name) {
            // The task may have been found under another name already.
            self.read.retain(|_, (other, _)| *other != id);
            self.changes.push(QueueChange::Withdrawn(id));
        }
        let busy_since = self.busy.remove(&place.name);
        match receive(services, place) {
            Ok(Arrival::Ready(claimed)) => return Some(*claimed),
            Ok(Arrival::Ended(claimed)) => {
                self.changes
                    .push(QueueChange::Ended(Box::new(claimed.summary())));
            }
            Ok(Arrival::Busy) => {
                self.busy
                    .insert(place.name.clone(), busy_since.unwrap_or_else(Instant::now));
            }
            Ok(Arrival::Gone) => {}
            Err(error) => self.changes.push(QueueChange::Trouble {
                file: place.name.clone(),
                error,
            }),
        }
        None
    }

    /// False while another process holds the task. One that nobody holds has lost its daemon, and
    /// goes back to the queue in its old place.
    fn try_recover(&mut self, services: &Services, place: &Place, id: &TaskId) -> Result<bool> {
        let path = services.root.file(place);
        if !path.exists() {
            return Ok(true);
        }
        let Some(mut claimed) = ClaimedTask::try_claim(services, id)? else {
            return Ok(false);
        };
        if path.exists() {
            let place = receive::recover(services, &mut claimed, place)?;
            if place.folder == Folder::Queued {
                drop(claimed);
                self.read_file(services, &place);
            } else {
                self.changes
                    .push(QueueChange::Ended(Box::new(claimed.summary())));
            }
        }
        Ok(true)
    }
}
