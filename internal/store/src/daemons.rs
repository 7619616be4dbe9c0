//! Which daemons are running on a root.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use galley_contract::{OrLog, Stored};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::versioned::Versioned;
use crate::{Lock, Result, Root, disk, read_versioned};

/// What a running daemon says of itself.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct DaemonInfo {
    pub pid: u32,
    pub started: Timestamp,
    /// The parts of its environment that decide what it finds. A variable that may hold a key is
    /// there, but empty.
    pub environment: BTreeMap<String, String>,
    /// The agents that bill an API key when it runs them, each with the name of the variable or
    /// setting that holds the key.
    #[serde(default)]
    pub api_keys: BTreeMap<String, String>,
    /// A daemon of an earlier version does not say, and counts as having none free.
    #[serde(default)]
    pub slots: Slots,
}

/// How many tasks a daemon runs at once.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Slots {
    pub in_all: usize,
    pub per_repo: usize,
}

impl Stored for DaemonInfo {
    const VERSION: u32 = 1;
}

/// A daemon's entry in the root. The lock on it proves that the pid is still that daemon's.
#[derive(Debug)]
pub struct Presence {
    path: PathBuf,
    info: DaemonInfo,
    _lock: File,
}

impl Root {
    /// Makes a daemon known until the answer is dropped.
    pub fn register_daemon(&self, info: DaemonInfo) -> Result<Presence> {
        let path = self
            .path()
            .join("daemons")
            .join(format!("{}.json", info.pid));
        Ok(Presence {
            _lock: write_locked(&path, &info)?,
            path,
            info,
        })
    }

    /// The daemons that are alive, oldest first.
    pub fn daemons(&self) -> Result<Vec<DaemonInfo>> {
        let folder = self.path().join("daemons");
        let mut daemons: Vec<DaemonInfo> = Vec::new();
        for name in disk::names_in(&folder)?
            .iter()
            .filter(|name| name.ends_with(".json"))
        {
            let path = folder.join(name);
            // The first look may have opened an entry that its daemon was just replacing.
            if Lock::is_held(&path) || Lock::is_held(&path) {
                daemons.extend(read_versioned(&path)?);
            } else {
                disk::remove_if_present(&path).or_log("remove a dead daemon's entry");
            }
        }
        daemons.sort_by_key(|daemon| daemon.started);
        Ok(daemons)
    }
}

impl Presence {
    /// Makes a change of the daemon's limits known.
    pub fn set_slots(&mut self, slots: Slots) -> Result<()> {
        self.info.slots = slots;
        self._lock = write_locked(&self.path, &self.info)?;
        Ok(())
    }

    /// Puts the entry back if someone has removed it, so that the daemon can still be stopped.
    pub fn renew(&mut self) -> Result<()> {
        if !self.path.exists() {
            self._lock = write_locked(&self.path, &self.info)?;
        }
        Ok(())
    }
}

fn write_locked(path: &Path, info: &DaemonInfo) -> io::Result<File> {
    let file = disk::temporary_file(path, &serde_json::to_vec(&Versioned::new(info))?)?;
    // It is locked before it has its name, or a reader would take it for a dead daemon's.
    file.as_file()
        .lock()
        .map_err(|cause| disk::about(path, &cause))?;
    disk::persist(file, path)
}

impl Drop for Presence {
    fn drop(&mut self) {
        disk::remove_if_present(&self.path).or_log("remove the daemon's entry");
    }
}
