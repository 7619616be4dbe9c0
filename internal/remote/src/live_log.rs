//! A running job's progress, as a worker keeps it for its heartbeats and its result.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use galley_agent::Run;
use galley_contract::{ActivityKind, head_and_tail};
use galley_review::redact;
use galley_work::{AgentCall, JobIo, Reply};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use crate::wire::redact_texts;
use crate::{FinishedRun, Heartbeat, Line, Result, encode};

const MAX_LINES: usize = 10_000;
const MAX_LINE_BYTES: usize = 4 << 10;

/// The parts of a heartbeat. Temporal fails a job whose heartbeat is over 2 MiB.
const MAX_LIVE_LINE_BYTES: usize = 32 << 10;
const MAX_LIVE_RUN_BYTES: usize = 128 << 10;

/// What a job has reported so far.
#[derive(Debug, Default)]
pub struct LiveLog(Mutex<Reported>);

#[derive(Debug, Default)]
struct Reported {
    lines: VecDeque<Line>,
    runs: Vec<FinishedRun>,
    changes: usize,
}

impl LiveLog {
    /// The latest news as a [`Heartbeat`], of a bounded size and with its secrets masked.
    pub fn heartbeat(&self) -> Result<Value> {
        let reported = self.reported();
        let mut lines = first_within(reported.lines.iter().rev(), MAX_LIVE_LINE_BYTES);
        lines.reverse();
        let runs = first_within(reported.runs.iter(), MAX_LIVE_RUN_BYTES);
        let mut value = encode(&Heartbeat { lines, runs })?;
        redact_texts(&mut value["runs"]);
        Ok(value)
    }

    /// A number that grows whenever there is news.
    pub fn changes(&self) -> usize {
        self.reported().changes
    }

    pub fn lines(&self) -> Vec<Line> {
        self.reported().lines.iter().cloned().collect()
    }

    pub fn runs(&self) -> Vec<FinishedRun> {
        self.reported().runs.clone()
    }

    fn reported(&self) -> MutexGuard<'_, Reported> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl JobIo for LiveLog {
    fn emit(&self, kind: ActivityKind, text: &str) {
        let text = head_and_tail(&redact(text), MAX_LINE_BYTES);
        let mut reported = self.reported();
        reported.changes += 1;
        let lines = &mut reported.lines;
        // By the clock, so that the numbers go on rising when a restarted worker takes a job up.
        let next = lines.back().map_or(0, |last| last.number + 1);
        let number = next.max(Timestamp::now().as_microsecond());
        if lines.len() == MAX_LINES {
            lines.pop_front();
        }
        lines.push_back(Line { number, kind, text });
    }

    fn reviewer_finished(&self, call: &AgentCall, run: Run<Reply>) -> Result {
        let name = call.name.clone();
        let mut reported = self.reported();
        reported.changes += 1;
        reported.runs.push(FinishedRun { name, run });
        Ok(())
    }
}

/// As many of `items`, from the first, as have no more than `bytes` of JSON.
fn first_within<'a, T: Serialize + Clone + 'a>(
    items: impl Iterator<Item = &'a T>,
    bytes: usize,
) -> Vec<T> {
    let mut used = 0;
    let fits = |item: &&T| {
        used += serde_json::to_vec(item).map_or(bytes, |json| json.len());
        used < bytes
    };
    items.take_while(fits).cloned().collect()
}
