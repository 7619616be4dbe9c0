//! Reading tasks, with no claim on them.

mod finished_files;

use std::path::PathBuf;
use std::sync::Arc;

use galley_contract::{Error, Folder, OrLog, Status, TaskId};
use galley_store::{Journal, Place, Root, RunDir};
use galley_task::Task;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use self::finished_files::FinishedFiles;
use crate::{Result, Summary};

/// The version of `summary.json`. A cache of any other is not read; the journal is.
const CACHE_VERSION: u32 = 1;

/// The tasks of a root. A task that has no history reads as `None`.
#[derive(Clone)]
pub(crate) struct Tasks {
    root: Root,
    finished_files: Arc<FinishedFiles>,
}

/// The content of `summary.json`, which spares a listing the replay of each journal.
#[derive(Serialize, Deserialize)]
struct Cached<T> {
    version: u32,
    journal_length: u64,
    summary: T,
}

/// What a task's `summary.json` turned out to be.
enum Cache {
    Current(Box<Summary>),
    /// An earlier Galley wrote it, before a summary had all its fields.
    Incomplete,
    /// It is missing, damaged, of another version, or behind the journal.
    Unusable,
}

impl Tasks {
    pub fn new(root: Root) -> Self {
        Self {
            root,
            finished_files: Arc::default(),
        }
    }

    pub fn load(&self, id: &TaskId) -> Result<Option<Task>> {
        let (_, task) = open_journal(&self.root.run(id))?;
        Ok(Some(task).filter(Task::exists))
    }

    /// The task in brief, without `waiting`.
    pub fn summary(&self, id: &TaskId) -> Result<Option<Summary>> {
        let dir = self.root.run(id);
        let lacks_fields = match cached_summary(&dir) {
            Cache::Current(summary) => return Ok(Some(*summary)),
            Cache::Incomplete => true,
            Cache::Unusable => false,
        };
        let (journal, task) = open_journal(&dir)?;
        if !task.exists() {
            return Ok(None);
        }
        // Nobody claims a finished task again, so every later list would replay it too.
        if lacks_fields {
            cache_summary(&dir, &Summary::of(id, &task), journal.length());
        }
        Ok(Some(self.summarize(id, &task)))
    }

    /// Like [`Self::summary`], for a caller to whom an unreadable history is as good as none.
    pub fn summary_if_readable(&self, id: &TaskId) -> Option<Summary> {
        self.summary(id).or_log("read a task")?
    }

    /// A task counts as running until its file has been put away, so that a script which waits for
    /// the one finds the other.
    pub fn summarize(&self, id: &TaskId, task: &Task) -> Summary {
        let mut summary = Summary::of(id, task);
        let running = self.root.file(&Place {
            folder: Folder::Running,
            name: task.file.clone(),
        });
        if summary.status != Status::Running && running.exists() && self.root.run(id).is_claimed() {
            summary.status = Status::Running;
        }
        summary
    }

    /// The task that another depends on. A finished file is enough, as after a switch from the Go
    /// program, though such a task has no commit to start from.
    pub fn dependency(&self, id: &TaskId) -> Result<Option<Summary>> {
        if let Some(summary) = self.summary(id)? {
            return Ok(Some(summary));
        }
        Ok(self.finished_file(id).map(|place| Summary {
            accepted: place.folder == Folder::Done,
            ..Summary::of_file(&self.root, &place)
        }))
    }

    /// The file of a finished task that has no history here.
    pub fn finished_file(&self, id: &TaskId) -> Option<Place> {
        self.finished_files.find(&self.root, id)
    }
}

pub(crate) fn open_journal(dir: &RunDir) -> Result<(Journal, Task)> {
    let (journal, entries) = Journal::open(&dir.journal())?;
    let mut task = Task::default();
    for entry in entries {
        task.apply(entry.at, entry.event);
    }
    Ok((journal, task))
}

/// The cache can always be rebuilt, so it is neither synced nor worth an error.
pub(crate) fn cache_summary(dir: &RunDir, summary: &Summary, journal_length: u64) {
    let write = || {
        let cached = Cached {
            version: CACHE_VERSION,
            journal_length,
            summary,
        };
        fs_err::write(cache_file(dir), serde_json::to_vec(&cached)?)
    };
    write().or_log("cache a task's summary");
}

fn cached_summary(dir: &RunDir) -> Cache {
    let json = match fs_err::read(cache_file(dir)) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Cache::Unusable,
        read => read.or_log("read a task's summary").unwrap_or_default(),
    };
    let is_current = |version, length| version == CACHE_VERSION && length == dir.journal_length();
    match serde_json::from_slice::<Cached<Box<Summary>>>(&json).or_log("parse a task's summary") {
        Some(cached) if is_current(cached.version, cached.journal_length) => {
            Cache::Current(cached.summary)
        }
        Some(_) => Cache::Unusable,
        None => match serde_json::from_slice::<Cached<IgnoredAny>>(&json) {
            Ok(cached) if cached.version == CACHE_VERSION => Cache::Incomplete,
            _ => Cache::Unusable,
        },
    }
}

fn cache_file(dir: &RunDir) -> PathBuf {
    dir.path().join("summary.json")
}

/// The error for an id that has no history.
pub(crate) fn never_queued(id: &TaskId) -> Error {
    Error::not_found(format!(
        "{id} has no history: it has never been queued here"
    ))
}
