//! One task's folder under `runs/`, and the claim on it.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crate::{At, Result, disk};

#[derive(Debug, Clone)]
pub struct RunDir(PathBuf);

/// The sole right to run and change a task, until it is dropped or its owner dies.
#[derive(Debug)]
pub struct Claim {
    path: PathBuf,
    file: File,
}

impl RunDir {
    pub(crate) fn new(path: PathBuf) -> Self {
        Self(path)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn journal(&self) -> PathBuf {
        self.0.join("events.jsonl")
    }

    /// Zero for a task with no history.
    pub fn journal_length(&self) -> u64 {
        fs::metadata(self.journal()).map_or(0, |journal| journal.len())
    }

    pub fn attempt(&self, number: u32) -> PathBuf {
        self.0.join(format!("attempt-{number}"))
    }

    pub fn try_claim(&self) -> Result<Option<Claim>> {
        let path = self.0.join("claim");
        Ok(disk::try_lock(&path)?.map(|file| Claim { path, file }))
    }

    pub fn is_claimed(&self) -> bool {
        disk::is_locked(&self.0.join("claim"))
    }

    /// Asks whoever holds the claim, now or next, to cancel the task.
    pub fn request_cancel(&self) -> Result<()> {
        fs::write(self.cancel_file(), "").at(&self.cancel_file())
    }

    pub fn cancel_requested(&self) -> bool {
        self.cancel_file().exists()
    }

    pub fn forget_cancel(&self) -> Result<()> {
        disk::remove_if_present(&self.cancel_file())
    }

    fn cancel_file(&self) -> PathBuf {
        self.0.join("cancel")
    }
}

impl Claim {
    /// The mark on the processes of a holder that died without ending them.
    pub fn abandoned_mark(&self) -> Option<String> {
        fs::read_to_string(&self.path)
            .ok()
            .filter(|mark| !mark.is_empty())
    }

    /// Records the mark before any process gets it; an empty one says that none is left. No process survives a power
    /// cut, so it is not synced.
    pub fn set_mark(&self, mark: &str) -> Result<()> {
        self.file
            .set_len(0)
            .and_then(|()| self.file.write_all_at(mark.as_bytes(), 0))
            .at(&self.path)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        // Closing is not enough: a child that another thread is starting shares the lock until it execs.
        let _ = self.file.unlock();
    }
}
