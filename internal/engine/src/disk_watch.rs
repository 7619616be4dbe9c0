//! Noticing a disk that is full for only part of a step.
//!
//! A build that fills a disk often deletes its files as it fails, so there is room again by the
//! time that another task's program is seen to have failed with it.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use galley_contract::OrLog;
use galley_store::Root;

use crate::{Summary, waiting};

const INTERVAL: Duration = Duration::from_millis(50);

/// A step that has been put off this often may be what fills the disk, so its next failure counts.
pub(crate) const MAX_RETRIES: u32 = 5;

/// Remembers the first of a task's disks that was seen to be full.
#[derive(Debug, Clone, Default)]
pub(crate) struct DiskWatch(Arc<OnceLock<String>>);

impl DiskWatch {
    /// Looks at the task's disks for as long as `work` runs.
    pub fn during<T>(&self, root: &Root, task: &Summary, work: impl FnOnce() -> T) -> T {
        let (working, ended) = channel::<()>();
        let watch = move || {
            while ended.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                if let Some(folder) = waiting::full_folder(root, task) {
                    let folder = folder.display();
                    self.0
                        .get_or_init(|| format!("the disk that holds {folder} was full"));
                    return;
                }
            }
        };
        std::thread::scope(|threads| {
            let _working = working;
            std::thread::Builder::new()
                .spawn_scoped(threads, watch)
                .or_log("watch the disks");
            work()
        })
    }

    /// Says which of the task's disks is full, or has been while it was watched.
    pub fn shortage(&self, root: &Root, task: &Summary) -> Option<String> {
        waiting::full_disk(root, task).or_else(|| self.0.get().cloned())
    }
}
