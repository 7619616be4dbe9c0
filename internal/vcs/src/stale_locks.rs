//! The locks that git leaves on a task's refs when the power fails under it.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use galley_contract::TaskId;

use crate::Repo;

/// The user's own `git gc` may lock any ref, but only for a moment.
const MOMENT: Duration = Duration::from_secs(1);

impl Repo {
    /// Unlocks the task's branch and pins, and no other ref. Every process of the task must have ended.
    pub fn clear_stale_locks(&self, task: &TaskId, branch: &str) {
        let mut locks = locks_under(&self.common.join("refs/galley").join(task.as_str()));
        locks.push(self.common.join(format!("refs/heads/{branch}.lock")));
        let written = |lock: &Path| lock.metadata().and_then(|file| file.modified()).ok();
        let found: Vec<_> = locks
            .into_iter()
            .filter_map(|lock| Some((written(&lock)?, lock)))
            .collect();
        if !found.is_empty() {
            std::thread::sleep(MOMENT);
        }
        for (_, lock) in found
            .into_iter()
            .filter(|(then, lock)| written(lock) == Some(*then))
        {
            // If it stays, git's own error names it.
            let _ = fs::remove_file(lock);
        }
    }
}

fn locks_under(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let locks = entries.flat_map(|entry| match entry.path() {
        path if entry.file_type().is_ok_and(|kind| kind.is_dir()) => locks_under(&path),
        path => Vec::from_iter(
            path.extension()
                .is_some_and(|it| it == "lock")
                .then_some(path),
        ),
    });
    locks.collect()
}
