//! The locks that git leaves on a task's refs when the power fails under it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use fs_err as fs;
use galley_contract::{OrLog, TaskId};

use crate::{Repo, files};

/// How long a lock that is in use may last. The user's own `git gc` may lock any ref, but only for
/// a moment.
const LIVE_LOCK_TIME: Duration = Duration::from_secs(1);

impl Repo {
    /// Unlocks the task's branch and pins, and no other ref. Every process of the task must have
    /// ended.
    pub fn clear_stale_locks(&self, task: &TaskId, branch: &str) {
        let mut locks = locks_under(&self.common.join("refs/galley").join(task.as_str()));
        locks.push(self.common.join(format!("refs/heads/{branch}.lock")));
        let written = |lock: &Path| files::metadata(lock)?.modified().or_log("date a lock");
        let found: Vec<_> = locks
            .into_iter()
            .filter_map(|lock| Some((written(&lock)?, lock)))
            .collect();
        if !found.is_empty() {
            std::thread::sleep(LIVE_LOCK_TIME);
        }
        for (then, lock) in found {
            if written(&lock) == Some(then) {
                // If it stays, git's own error names it.
                fs::remove_file(lock).or_log("remove a stale lock");
            }
        }
    }
}

fn locks_under(folder: &Path) -> Vec<PathBuf> {
    let mut locks = Vec::new();
    for path in files::entries(folder) {
        if files::is_folder(&path) {
            locks.extend(locks_under(&path));
        } else if path
            .extension()
            .is_some_and(|extension| extension == "lock")
        {
            locks.push(path);
        }
    }
    locks
}
