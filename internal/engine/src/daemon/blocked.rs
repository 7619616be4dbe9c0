//! Remembering which tasks wait for others, so that an idle daemon does not keep asking.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use galley_contract::{Folder, TaskId};

use crate::services::Services;
use crate::{Stamp, Summary, waiting};

/// A task whose file was deleted is accepted with no change to `tasks/done`. If another process ran
/// it, that is noticed after at most this long.
const MAX_AGE: Duration = Duration::from_secs(30);

/// The queued tasks that lacked a dependency when `tasks/done` was last as it is now.
#[derive(Default)]
pub(super) struct BlockedTasks {
    ids: HashSet<TaskId>,
    /// The stamp of `tasks/done`, and when it was taken.
    known_since: Option<(Stamp, Instant)>,
}

impl BlockedTasks {
    /// Forgets them all if a task may have been accepted meanwhile.
    pub fn update(&mut self, services: &Services) {
        let done = Stamp::default().with_file(&services.root.folder(Folder::Done));
        let holds = |(stamp, at): (Stamp, Instant)| stamp == done && at.elapsed() < MAX_AGE;
        if !self.known_since.is_some_and(holds) {
            self.ids.clear();
            self.known_since = Some((done, Instant::now()));
        }
    }

    pub fn is_blocked(&mut self, services: &Services, task: &Summary) -> bool {
        if self.ids.contains(&task.id) {
            return true;
        }
        waiting::lacks_dependency(services, task) && self.ids.insert(task.id.clone())
    }

    /// How many queued tasks are known to be blocked.
    pub fn count(&self) -> usize {
        self.ids.len()
    }

    pub fn forget(&mut self, id: &TaskId) {
        self.ids.remove(id);
    }

    pub fn forget_all(&mut self) {
        self.ids.clear();
    }
}
