//! What the dashboard, the commands and the set-up crate need, so that they can do without the
//! store.

use std::fmt;
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::time::Duration;

use galley_contract::{Folder, OrLog, TaskId, Usage};
pub use galley_store::{DaemonInfo, ProviderPause, is_task_file_name};
pub use galley_vcs::Patch;
use galley_vcs::Repo;
use jiff::civil::Date;

use crate::{Engine, Result, Summary};

/// An id that is made from a goal ends with the word that passes this many characters.
const ID_LENGTH: usize = 30;
/// Two changes this close together may get the same modification time.
const CLOCK_GRAIN: Duration = Duration::from_secs(1);

/// A digest that changes when what it was made from does. It costs a few `stat` calls.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Stamp(u64);

impl Stamp {
    /// A stamp that also changes with `value`.
    #[must_use]
    pub fn with(self, value: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        (self.0, value).hash(&mut hasher);
        Self(hasher.finish())
    }

    /// A stamp that also changes with a file. It changes once more when the file has been still for
    /// a moment, which covers a change that kept the modification time.
    fn with_file(self, path: &Path) -> Self {
        let modified = path.metadata().and_then(|file| file.modified()).ok();
        let age = modified.and_then(|time| time.elapsed().ok());
        self.with((modified, age.is_some_and(|age| age < CLOCK_GRAIN)))
    }
}

impl fmt::Display for Stamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:x}", self.0)
    }
}

impl Engine {
    /// Changes when a task file moves, or anything that a queued task can wait for changes.
    pub fn queue_stamp(&self) -> Stamp {
        let root = &self.root;
        let daemons = root.daemons().or_log("list the daemons");
        let mut stamp = Stamp::default()
            .with(daemons.map(|daemons| daemons.len()))
            .with(root.is_paused())
            .with_file(&root.config_file());
        let pauses = root.provider_pauses().or_log("read the providers' pauses");
        for pause in pauses.unwrap_or_default() {
            stamp = stamp.with((pause.provider, pause.until));
        }
        for &folder in Folder::ALL {
            stamp = stamp.with_file(&root.folder(folder));
        }
        stamp
    }

    /// Changes when the task's journal grows.
    pub fn journal_stamp(&self, id: &TaskId) -> Stamp {
        Stamp::default().with(self.root.run(id).journal_length())
    }

    /// Changes when the task's journal grows or its file is edited.
    pub fn task_stamp(&self, task: &Summary) -> Stamp {
        self.journal_stamp(&task.id).with_file(&self.file_of(task))
    }

    /// Changes when the task's journal or its activity grows.
    pub fn activity_stamp(&self, id: &TaskId) -> Stamp {
        // A task that has not run has no folder.
        let entries = self.evidence_folder(id).read_dir().into_iter().flatten();
        let files = entries.flatten().filter_map(|entry| entry.metadata().ok());
        Stamp::default().with(files.map(|file| file.len()).sum::<u64>())
    }

    /// What all agents used on one day.
    pub fn spent_on(&self, day: Date) -> Result<Usage> {
        Ok(self.root.spent_on(day)?)
    }

    /// The folder that holds a task's prompts, logs and verdicts.
    pub fn evidence_folder(&self, id: &TaskId) -> PathBuf {
        self.root.run(id).path().to_owned()
    }

    /// Whether a process is working on the task now.
    pub fn is_claimed(&self, id: &TaskId) -> bool {
        self.root.run(id).is_claimed()
    }

    /// The daemons that are alive, oldest first.
    pub fn daemons(&self) -> Result<Vec<DaemonInfo>> {
        Ok(self.root.daemons()?)
    }

    /// The providers that are refusing work.
    pub fn provider_pauses(&self) -> Result<Vec<ProviderPause>> {
        Ok(self.root.provider_pauses()?)
    }

    /// Waits for the root's lock called `name`, which is held until the file is dropped.
    pub fn lock(&self, name: &str) -> Result<File> {
        Ok(self.root.lock(name)?)
    }

    /// An id of the goal's first words that no task has, and whose branch is free in `repo`.
    pub fn id_for_goal(
        &self,
        goal: &str,
        repo: &Repo,
        is_usable: impl Fn(&TaskId) -> bool,
    ) -> TaskId {
        self.free_id(&first_words(goal), |id| {
            is_usable(id) && repo.check_branch_free(&format!("agent/{id}")).is_ok()
        })
    }
}

fn first_words(goal: &str) -> String {
    let mut id = String::new();
    for word in goal.split(|character: char| !character.is_alphanumeric()) {
        if !word.is_empty() && id.len() <= ID_LENGTH {
            id = format!("{id} {}", word.to_lowercase());
        }
    }
    id
}
