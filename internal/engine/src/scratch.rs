//! Where a command that has no task works, such as a review: its scratch checkouts, and the
//! evidence of its last run.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use fs_err as fs;
use galley_contract::{ActivityKind, OrLog, Stored, TaskId, digest};
use galley_process::ProcessScope;
use galley_store::{Lock, Root, read_versioned, write_versioned};
use galley_vcs::{Repo, Site, Worktree};
use galley_work::CONVERSATIONS;
use serde::{Deserialize, Serialize};

use crate::Reclaimed;
use crate::Result;
use crate::services::Services;

pub(crate) const SCRATCH_DIRS: &str = "review-runs";
const IN_USE: &str = "in-use.json";
const CLEAN: &str = "clean";
const EVIDENCE: &str = "evidence";
/// The folder for the evidence of a run that is to leave none.
const UNRECORDED: &str = "unrecorded";

/// What a review has to clear away. It is written before anything is started or made, so that
/// whoever comes after a crash can do so.
#[derive(Serialize, Deserialize)]
struct InUse {
    repo: PathBuf,
    /// The mark on the review's processes.
    #[serde(rename = "custody")]
    mark: String,
}

impl Stored for InUse {
    const VERSION: u32 = 1;
}

/// A review's folder, which is cleared when this is dropped.
///
/// Its place never changes, since a conversation can be resumed only where it began.
pub(crate) struct ScratchDir {
    services: Services,
    /// The name of its lock, its folder and its pins under `refs/galley/`.
    pub id: TaskId,
    _lock: Lock,
}

impl ScratchDir {
    /// Waits for whoever has the folder called `id`, which is `other` in words.
    pub fn take(
        services: &Services,
        id: TaskId,
        other: &str,
        repo: &Repo,
        scope: &ProcessScope,
    ) -> Result<Self> {
        let text = format!("Waiting for {other}");
        let on_wait = || services.reporter.emit(None, ActivityKind::Step, &text);
        let _lock = services.wait_for_lock(id.as_str(), scope, on_wait)?;
        let scratch = Self {
            services: services.clone(),
            id,
            _lock,
        };
        scratch.clear()?;
        let in_use = InUse {
            repo: repo.main_root().to_owned(),
            mark: scope.token(),
        };
        write_versioned(&scratch.folder().join(IN_USE), &in_use)?;
        Ok(scratch)
    }

    /// `None` if a review is using it.
    pub fn try_take(services: &Services, id: TaskId) -> Result<Option<Self>> {
        let lock = services.root.try_lock(id.as_str())?;
        Ok(lock.map(|_lock| Self {
            services: services.clone(),
            id,
            _lock,
        }))
    }

    /// The id for the record in the folder `history`.
    pub fn id_for(root: &Root, history: &Path) -> TaskId {
        let place = history.strip_prefix(root.path()).unwrap_or(history);
        TaskId::from_text(&format!(
            "review-{:.16}",
            digest(place.as_os_str().as_encoded_bytes())
        ))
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

    /// The place of the clean checkout for the checks.
    pub fn checks_site(&self) -> Site {
        let folder = self.folder().join(CLEAN);
        Site {
            path: folder.join("checkout"),
            private: folder.join("git"),
            ..self.site()
        }
    }

    /// A new folder for this run's evidence. If it is `kept` it replaces the last run's, and
    /// otherwise it goes with the checkout.
    pub fn new_evidence(&self, kept: bool) -> Result<PathBuf> {
        // The name is part of the key under which a run's cost is booked, so it must be unique.
        let name = jiff::Timestamp::now()
            .strftime("%Y%m%dT%H%M%S%.6fZ")
            .to_string();
        let folder = self
            .folder()
            .join(if kept { EVIDENCE } else { UNRECORDED })
            .join(name);
        fs::create_dir_all(&folder)?;
        if kept {
            for entry in fs::read_dir(self.folder().join(EVIDENCE))? {
                let earlier = entry?.path();
                // Confined reviewers keep their conversations among the evidence.
                let conversations = earlier.join(CONVERSATIONS);
                if earlier != folder && conversations.exists() {
                    fs::rename(conversations, folder.join(CONVERSATIONS))
                        .or_log("keep the conversations");
                }
                if earlier != folder {
                    remove_folder(&earlier)?;
                }
            }
        }
        Ok(folder)
    }

    pub fn drop_evidence(&self) -> Result {
        remove_folder(&self.folder().join(EVIDENCE))
    }

    fn folder(&self) -> PathBuf {
        self.services
            .root
            .path()
            .join(SCRATCH_DIRS)
            .join(self.id.as_str())
    }

    fn clear(&self) -> Result {
        let folder = self.folder();
        if let Some(InUse { repo, mark }) = read_versioned(&folder.join(IN_USE))? {
            self.services.end_marked_processes(&mark);
            self.discard_checkout(&repo, &self.site())?;
            self.discard_checkout(&repo, &self.checks_site())?;
            remove_folder(&folder.join(CLEAN))?;
            remove_folder(&folder.join(UNRECORDED))?;
            fs::remove_file(folder.join(IN_USE))?;
        }
        if folder.exists() && !folder.join(EVIDENCE).exists() {
            fs::remove_dir(&folder).or_log("remove a review's empty folder");
        }
        Ok(())
    }

    fn discard_checkout(&self, repo: &Path, site: &Site) -> Result {
        if !site.private.exists() && !site.path.exists() {
            return Ok(());
        }
        match self
            .services
            .repo_at(repo)
            .or_log("open a review's repository")
        {
            Some(repo) => Ok(Worktree::discard(&repo, site)?),
            None => remove_folder(&site.path).and_then(|()| remove_folder(&site.private)),
        }
    }
}

impl Drop for ScratchDir {
    fn drop(&mut self) {
        if let Err(error) = self.clear() {
            let text = format!("A review's scratch checkout was left behind: {error}");
            self.services
                .reporter
                .emit(None, ActivityKind::Warning, &text);
        }
    }
}

/// Ends the processes and removes the checkouts that killed reviews left, and says where those were.
pub(crate) fn clear_abandoned(services: &Services) -> Vec<Reclaimed> {
    let parent = services.root.path().join(SCRATCH_DIRS);
    let names = galley_store::names_in(&parent)
        .or_log("list the reviews")
        .unwrap_or_default();
    let in_use = names
        .iter()
        .filter(|name| parent.join(name).join(IN_USE).exists());
    let mut cleared = Vec::new();
    for id in in_use.flat_map(|name| name.parse()) {
        // It is cleared as it is dropped.
        let scratch = ScratchDir::try_take(services, id)
            .or_log("take a review's folder")
            .flatten();
        let what = "a killed review's checkout";
        cleared.extend(scratch.map(|scratch| Reclaimed::new(scratch.site().path, what)));
    }
    cleared
}

/// Deletes a folder with all that is in it. One that is not there is no error.
pub(crate) fn remove_folder(folder: &Path) -> Result {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => Ok(removed?),
    }
}
