//! Which daemons are running on a root.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::disk::{self, Versioned};
use crate::{At, Result, Root, VERSION};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct DaemonInfo {
    pub pid: u32,
    pub started: Timestamp,
    /// The parts of its environment that decide what it finds. A variable that may hold a key is there, but empty.
    pub environment: BTreeMap<String, String>,
    /// The agents that bill an API key when it runs them, each with the name of the variable or setting that holds it.
    #[serde(default)]
    pub api_keys: BTreeMap<String, String>,
}

/// A daemon's entry. The lock on it proves that the pid is still that daemon's.
#[derive(Debug)]
pub struct Presence {
    path: PathBuf,
    info: DaemonInfo,
    _lock: File,
}

impl Root {
    pub fn announce_daemon(&self, info: DaemonInfo) -> Result<Presence> {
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
        let (folder, mut daemons) = (self.path().join("daemons"), Vec::<DaemonInfo>::new());
        for name in disk::names_in(&folder)?
            .iter()
            .filter(|name| name.ends_with(".json"))
        {
            let path = folder.join(name);
            if disk::is_locked(&path) {
                daemons.extend(disk::read_versioned(&path)?);
            } else {
                let _ = fs::remove_file(path);
            }
        }
        daemons.sort_by_key(|daemon| daemon.started);
        Ok(daemons)
    }
}

impl Presence {
    /// Puts the entry back if someone has removed it, so that the daemon can still be found and stopped.
    pub fn renew(&mut self) -> Result<()> {
        if !self.path.exists() {
            self._lock = write_locked(&self.path, &self.info)?;
        }
        Ok(())
    }
}

fn write_locked(path: &Path, info: &DaemonInfo) -> Result<File> {
    let content = serde_json::to_vec(&Versioned {
        version: VERSION,
        content: info,
    })
    .map_err(io::Error::from);
    let draft = disk::draft(path, &content.at(path)?)?;
    // Locked before it has its name, or a reader would take it for a dead daemon's.
    draft
        .as_file()
        .lock()
        .and_then(|()| Ok(draft.persist(path)?))
        .at(path)
}

impl Drop for Presence {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
