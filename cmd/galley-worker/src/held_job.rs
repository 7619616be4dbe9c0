//! The record of each job that the worker has taken, from which the next one takes it up.

use std::path::{Path, PathBuf};

use galley_contract::Stored;
use galley_remote::Ticket;
use galley_store::{names_in, read_versioned, remove_if_present, write_versioned};
use serde::{Deserialize, Serialize};

use crate::Result;

/// A job that has been taken and not answered. It is stored under `jobs/` in the worker's root.
#[derive(Debug, Serialize, Deserialize)]
pub struct HeldJob {
    pub ticket: Ticket,
    /// What proves to Temporal that the job is this worker's.
    pub token: Vec<u8>,
    /// The mark of its programs.
    pub mark: String,
}

impl Stored for HeldJob {
    const VERSION: u32 = 1;
}

impl HeldJob {
    /// The jobs that a worker in `root` left unfinished. Temporal times a damaged one out.
    pub fn all(root: &Path) -> Result<Vec<Self>> {
        let folder = root.join("jobs");
        let mut jobs = Vec::new();
        for name in names_in(&folder)? {
            let file = folder.join(name);
            match read_versioned(&file) {
                Err(galley_store::Error::Damaged { .. }) => remove_if_present(&file)?,
                read => jobs.extend(read?),
            }
        }
        Ok(jobs)
    }

    pub fn save(&self, root: &Path) -> Result {
        Ok(write_versioned(&self.file(root), self)?)
    }

    pub fn remove(&self, root: &Path) -> Result {
        Ok(remove_if_present(&self.file(root))?)
    }

    fn file(&self, root: &Path) -> PathBuf {
        root.join(format!("jobs/{}.json", self.ticket.id))
    }
}
