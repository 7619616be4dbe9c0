//! What a task is doing, in plain words: shown as it happens, and kept for `task logs`.

use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::Arc;

use galley_contract::{ActivityKind, OrLog, TaskId, printable};
use galley_store::{Root, RunDir};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The version of the lines in `activity.jsonl`.
const VERSION: u32 = 1;

/// One line of progress.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Activity {
    version: u32,
    pub at: Timestamp,
    pub kind: ActivityKind,
    /// Printable, and free of secrets.
    pub text: String,
}

type Observer = dyn Fn(Option<&TaskId>, &Activity) + Send + Sync;

/// Sends progress to a task's log, and to whoever is watching.
#[derive(Clone)]
pub(crate) struct Reporter {
    root: Root,
    observer: Arc<Observer>,
}

impl Reporter {
    pub fn new(root: Root) -> Self {
        Self {
            root,
            observer: Arc::new(|_, _| {}),
        }
    }

    pub fn in_root(&self, root: Root) -> Self {
        Self {
            root,
            observer: self.observer.clone(),
        }
    }

    /// A reporter that shows nothing.
    pub fn muted(&self) -> Self {
        Self::new(self.root.clone())
    }

    pub fn observe(
        &mut self,
        observer: impl Fn(Option<&TaskId>, &Activity) + Send + Sync + 'static,
    ) {
        self.observer = Arc::new(observer);
    }

    /// Reports one line. One with no task, such as the daemon's own news, is not kept.
    pub fn emit(&self, task: Option<&TaskId>, kind: ActivityKind, text: &str) {
        let text = printable(&galley_review::redact(text));
        let activity = Activity {
            version: VERSION,
            at: Timestamp::now(),
            kind,
            text,
        };
        if let Some(id) = task {
            // A line of progress is not worth failing a task for.
            append(&self.root.run(id), &activity).or_log("keep a line of activity");
        }
        (self.observer)(task, &activity);
    }
}

fn append(dir: &RunDir, activity: &Activity) -> io::Result<()> {
    let line = serde_json::to_string(activity)? + "\n";
    let mut file = fs_err::OpenOptions::new()
        .append(true)
        .create(true)
        .open(log_file(dir))?;
    file.write_all(line.as_bytes())
}

fn log_file(dir: &RunDir) -> PathBuf {
    dir.path().join("activity.jsonl")
}

/// Follows a task's activity from its start.
#[derive(Debug)]
pub struct ActivityReader {
    path: PathBuf,
    offset: u64,
}

impl ActivityReader {
    pub(crate) fn new(dir: &RunDir) -> Self {
        Self {
            path: log_file(dir),
            offset: 0,
        }
    }

    /// The size of the whole log in bytes.
    pub(crate) fn length(&self) -> u64 {
        self.path.metadata().map_or(0, |file| file.len())
    }

    /// What has happened since the last call.
    pub fn read_new(&mut self) -> Vec<Activity> {
        let mut found = Vec::new();
        if self.length() > self.offset {
            self.read_into(&mut found).or_log("read a task's activity");
        }
        found
    }

    fn read_into(&mut self, found: &mut Vec<Activity>) -> io::Result<()> {
        let mut file = BufReader::new(fs_err::File::open(&self.path)?);
        file.seek(SeekFrom::Start(self.offset))?;
        let mut line = Vec::new();
        while file.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            self.offset += line.len() as u64;
            let activity =
                serde_json::from_slice::<Activity>(&line).or_log("read a line of activity");
            found.extend(activity.filter(|activity| activity.version <= VERSION));
            line.clear();
        }
        Ok(())
    }
}

/// The progress of one task, or of something that is no task's.
#[derive(Clone, Copy)]
pub(crate) struct Progress<'a> {
    pub reporter: &'a Reporter,
    pub task: Option<&'a TaskId>,
}

impl Progress<'_> {
    pub fn emit(&self, kind: ActivityKind, text: &str) {
        self.reporter.emit(self.task, kind, text);
    }
}

/// For the jobs that have no reviewers.
impl galley_work::JobIo for Progress<'_> {
    fn emit(&self, kind: ActivityKind, text: &str) {
        Progress::emit(self, kind, text);
    }

    fn reviewer_finished(
        &self,
        _: &galley_work::AgentCall,
        _: galley_agent::Run<galley_work::Reply>,
    ) -> crate::Result {
        Err(crate::error::wrong_outcome())
    }
}
