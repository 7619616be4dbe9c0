//! Where one review at a time works: a scratch checkout, and the evidence of the last run.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use galley_contract::{TaskId, digest};
use galley_process::ProcessScope;
use galley_store::{At, read_versioned, write_versioned};
use galley_vcs::{Repo, Site, Worktree};
use serde::{Deserialize, Serialize};

use super::target::Target;
use crate::steps::Halt;
use crate::{ActivityKind, Engine, Result};

const DESKS: &str = "review-runs";
const IN_USE: &str = "in-use.json";
const EVIDENCE: &str = "evidence";
/// The evidence of a run that is to leave none.
const UNRECORDED: &str = "unrecorded";

/// Written before anything is started or made, so that whoever comes after a crash can clear it all away.
#[derive(Serialize, Deserialize)]
struct InUse {
    repo: PathBuf,
    /// The mark on the review's processes.
    scope: String,
}

/// Cleared when it is dropped. Its place never changes, since a conversation can be resumed only where it began.
pub(super) struct Desk {
    engine: Engine,
    /// Names its lock, its folder and its pins under `refs/galley/`.
    pub id: TaskId,
    lock: File,
}

impl Desk {
    /// Waits for any other review of the same target.
    pub fn take(
        engine: &Engine,
        target: &Target,
        repo: &Repo,
        scope: &ProcessScope,
    ) -> Result<Self, Halt> {
        let id = Self::id_for(engine, &target.history);
        let tell = || {
            engine.mention(
                ActivityKind::Step,
                &format!("Waiting for another review of {}", target.name),
            )
        };
        let lock = engine.wait_for_lock(id.as_str(), scope, tell)?;
        let desk = Self {
            engine: engine.clone(),
            id,
            lock,
        };
        desk.clear()?;
        let in_use = InUse {
            repo: repo.main_root().to_owned(),
            scope: scope.token(),
        };
        write_versioned(&desk.folder().join(IN_USE), &in_use)?;
        Ok(desk)
    }

    /// `None` if a review is at it.
    pub fn try_take(engine: &Engine, id: TaskId) -> Result<Option<Self>> {
        Ok(engine.root.try_lock(id.as_str())?.map(|lock| Self {
            engine: engine.clone(),
            id,
            lock,
        }))
    }

    pub fn id_for(engine: &Engine, history: &Path) -> TaskId {
        let place = history.strip_prefix(engine.root.path()).unwrap_or(history);
        TaskId::from_text(&format!(
            "review-{:.16}",
            digest(place.as_os_str().as_encoded_bytes())
        ))
    }

    fn folder(&self) -> PathBuf {
        self.engine.root.path().join(DESKS).join(self.id.as_str())
    }

    pub fn site(&self) -> Site {
        let folder = self.folder();
        Site {
            task: self.id.clone(),
            path: folder.join("checkout"),
            branch: None,
            private: folder.join("git"),
        }
    }

    /// A new folder for this run's evidence, which goes with the checkout unless it is `kept`. Then it replaces the
    /// last run's.
    pub fn new_evidence(&self, kept: bool) -> Result<PathBuf> {
        if kept {
            self.drop_evidence()?;
        }
        // The name is part of the key under which a run's cost is booked, so it must not come round again.
        let name = jiff::Timestamp::now()
            .strftime("%Y%m%dT%H%M%S%.6fZ")
            .to_string();
        let folder = self
            .folder()
            .join(if kept { EVIDENCE } else { UNRECORDED })
            .join(name);
        fs::create_dir_all(&folder).at(&folder)?;
        Ok(folder)
    }

    pub fn drop_evidence(&self) -> Result<()> {
        remove(&self.folder().join(EVIDENCE))
    }

    fn clear(&self) -> Result<()> {
        let (folder, site) = (self.folder(), self.site());
        if let Some(InUse { repo, scope }) = read_versioned(&folder.join(IN_USE))? {
            ProcessScope::from_token(&scope)
                .map(|scope| scope.sparing(self.engine.spared()).end_all());
            if site.private.exists() || site.path.exists() {
                match self.engine.repo_at(&repo) {
                    Ok(repo) => Worktree::discard(&repo, &site)?,
                    Err(_) => remove(&site.path).and_then(|()| remove(&site.private))?,
                }
            }
            remove(&folder.join(UNRECORDED))?;
            fs::remove_file(folder.join(IN_USE)).at(&folder)?;
        }
        // It stays if it holds evidence.
        let _ = fs::remove_dir(&folder);
        Ok(())
    }
}

impl Drop for Desk {
    fn drop(&mut self) {
        if let Err(why) = self.clear() {
            self.engine.mention(
                ActivityKind::Warning,
                &format!("A review's scratch checkout was left behind: {why}"),
            );
        }
        let _ = self.lock.unlock();
    }
}

impl Engine {
    /// Ends the processes and removes the checkouts that killed reviews left, and says where those were.
    pub(super) fn clear_abandoned_desks(&self) -> Vec<PathBuf> {
        let folders = fs::read_dir(self.root.path().join(DESKS))
            .into_iter()
            .flatten()
            .flatten();
        let in_use = folders.filter(|folder| folder.path().join(IN_USE).exists());
        let ids = in_use.filter_map(|folder| folder.file_name().to_str()?.parse().ok());
        // Each is cleared as it is dropped.
        ids.filter_map(|id| Desk::try_take(self, id).ok()?)
            .map(|desk| desk.site().path)
            .collect()
    }

    /// Calls `tell` once if it has to wait.
    pub(crate) fn wait_for_lock(
        &self,
        name: &str,
        scope: &ProcessScope,
        tell: impl Fn(),
    ) -> Result<File, Halt> {
        let mut told = false;
        while !scope.should_stop() {
            if let Some(lock) = self.root.try_lock(name)? {
                return Ok(lock);
            }
            if !std::mem::replace(&mut told, true) {
                tell();
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Err(Halt::Interrupted)
    }
}

pub(super) fn remove(folder: &Path) -> Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => Ok(removed.at(folder)?),
    }
}
