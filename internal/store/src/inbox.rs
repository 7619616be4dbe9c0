//! Messages for whoever holds a task's claim.
//!
//! Only the holder may write the journal, so anyone else leaves a message in `runs/ID/inbox/`. The
//! holder records each one as an event and then removes it.

use std::path::PathBuf;

use galley_contract::Stored;
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Result, disk, read_versioned, write_versioned};

/// The inbox of one task.
#[derive(Debug, Clone)]
pub struct Inbox(pub(crate) PathBuf);

impl Inbox {
    /// Leaves a message, and returns once it is on disk.
    pub fn post<T: Stored + Serialize>(&self, message: &T) -> Result<()> {
        let id = format!(
            "{:020}-{}",
            Timestamp::now().as_nanosecond(),
            std::process::id()
        );
        write_versioned(&self.file(&id), message)?;
        disk::sync_folder(&self.0)?;
        disk::sync_folder(disk::parent(&self.0))
    }

    /// The ids of the waiting messages, oldest first.
    pub fn ids(&self) -> Result<Vec<String>> {
        let names = disk::names_in(&self.0)?;
        let ids = names.iter().filter_map(|name| name.strip_suffix(".json"));
        let mut ids: Vec<String> = ids.map(str::to_owned).collect();
        ids.sort();
        Ok(ids)
    }

    /// `None` if the message has been removed.
    pub fn read<T: Stored + DeserializeOwned>(&self, id: &str) -> Result<Option<T>> {
        read_versioned(&self.file(id))
    }

    pub fn remove(&self, id: &str) -> Result<()> {
        disk::remove_if_present(&self.file(id))
    }

    fn file(&self, id: &str) -> PathBuf {
        self.0.join(format!("{id}.json"))
    }
}
