//! One task's folder under `runs/`, and the claim on it.

use std::path::{Path, PathBuf};

use fs_err as fs;
use fs_err::os::unix::fs::FileExt;
use galley_contract::OrLog;

use crate::{Inbox, Lock, Result};

/// The folder that holds a task's journal, inbox and evidence.
#[derive(Debug, Clone)]
pub struct RunDir(PathBuf);

/// The sole right to run and change a task, until it is dropped or its owner dies.
#[derive(Debug)]
pub struct Claim(Lock);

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

    /// The size of the journal in bytes, which is zero for a task with no history.
    pub fn journal_length(&self) -> u64 {
        fs::metadata(self.journal()).map_or(0, |journal| journal.len())
    }

    /// The folder of one attempt's evidence.
    pub fn attempt(&self, number: u32) -> PathBuf {
        self.0.join(format!("attempt-{number}"))
    }

    /// The folder of the files that were moved out of a worktree, since git could not keep them.
    pub fn rescued(&self) -> PathBuf {
        self.0.join("rescued")
    }

    /// `None` if someone else holds the claim.
    pub fn try_claim(&self) -> Result<Option<Claim>> {
        Ok(Lock::try_take(&self.0.join("claim"))?.map(Claim))
    }

    pub fn is_claimed(&self) -> bool {
        Lock::is_held(&self.0.join("claim"))
    }

    pub fn inbox(&self) -> Inbox {
        Inbox(self.0.join("inbox"))
    }

    /// An empty file that asks for a cancellation. Version 0.1.0 writes it in place of a message.
    pub fn cancel_file(&self) -> PathBuf {
        self.0.join("cancel")
    }
}

impl Claim {
    /// The mark on the processes of a holder that died without ending them.
    pub fn abandoned_mark(&self) -> Option<String> {
        let mark = fs::read_to_string(self.0.file().path()).or_log("read a claim");
        mark.filter(|mark| !mark.is_empty())
    }

    /// Records the mark before any process gets it; an empty one says that none is left.
    ///
    /// No process survives a power cut, so it is not synced.
    pub fn set_mark(&self, mark: &str) -> Result<()> {
        let file = self.0.file();
        file.set_len(0)?;
        Ok(file.write_all_at(mark.as_bytes(), 0)?)
    }
}
