//! What a task is doing, in plain words: shown as it happens, and kept for `task logs`.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::PathBuf;

use galley_contract::{TaskId, printable};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Engine;

const VERSION: u32 = 1;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Activity {
    version: u32,
    pub at: Timestamp,
    pub kind: ActivityKind,
    /// Printable, and free of secrets.
    pub text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ActivityKind {
    /// A step begins.
    Step,
    /// What an agent is doing.
    Agent,
    /// What a step found.
    Note,
    /// An attempt was sent back, or something else needs noticing.
    Warning,
    /// The task was accepted, stopped or put back in the queue.
    Outcome,
}

impl Activity {
    pub(crate) fn new(kind: ActivityKind, text: &str) -> Self {
        Self {
            version: VERSION,
            at: Timestamp::now(),
            kind,
            text: printable(&galley_review::redact(text)),
        }
    }
}

/// Follows a task's activity from its start.
#[derive(Debug)]
pub struct ActivityReader {
    path: PathBuf,
    offset: u64,
}

impl ActivityReader {
    /// What has happened since the last call.
    pub fn read_new(&mut self) -> Vec<Activity> {
        let Ok(mut file) = File::open(&self.path).map(BufReader::new) else {
            return Vec::new();
        };
        let (mut found, mut line) = (Vec::new(), Vec::new());
        if file.seek(SeekFrom::Start(self.offset)).is_ok() {
            while file.read_until(b'\n', &mut line).is_ok() && line.ends_with(b"\n") {
                self.offset += line.len() as u64;
                found.extend(
                    serde_json::from_slice(&line)
                        .ok()
                        .filter(|entry: &Activity| entry.version <= VERSION),
                );
                line.clear();
            }
        }
        found
    }
}

impl Engine {
    pub fn activity(&self, task: &TaskId) -> ActivityReader {
        ActivityReader {
            path: self.activity_file(task),
            offset: 0,
        }
    }

    /// The step that a task in `tasks/running` is on.
    pub(crate) fn doing(&self, task: &TaskId) -> Option<String> {
        if !self.root.run(task).is_claimed() {
            return Some(
                "Its daemon has died. `galley daemon start` goes on from the last finished step."
                    .to_owned(),
            );
        }
        self.activity(task)
            .read_new()
            .into_iter()
            .rfind(|it| it.kind == ActivityKind::Step)
            .map(|step| step.text)
    }

    pub(crate) fn say(&self, task: &TaskId, kind: ActivityKind, text: &str) {
        let activity = Activity::new(kind, text);
        // A line of progress is not worth failing a task for.
        if let Ok(line) = serde_json::to_string(&activity) {
            let file = File::options()
                .append(true)
                .create(true)
                .open(self.activity_file(task));
            let _ = file.and_then(|mut file| file.write_all((line + "\n").as_bytes()));
        }
        self.tell(Some(task), &activity);
    }

    fn activity_file(&self, task: &TaskId) -> PathBuf {
        self.root.run(task).path().join("activity.jsonl")
    }
}
