//! What Galley remembers of a schedule, so that each of its times is queued at most once.

use std::path::PathBuf;

use galley_contract::{Error, Folder, Status, Stored, TaskId};
use galley_store::{Root, read_versioned, write_versioned};
use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use serde::{Deserialize, Serialize};

use super::Schedule;
use crate::Result;
use crate::services::Services;

/// A state that is further ahead of the clock than this was written while the clock was wrong.
const MAX_AHEAD: SignedDuration = SignedDuration::from_hours(24);

/// The content of `schedule-state/NAME.json`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct State {
    /// The cron expression that `since` is about.
    pub schedule: String,
    /// No time up to and including this one is owed a run.
    pub since: Timestamp,
    pub last_run: Option<TaskId>,
    /// The run that was about to be queued. After a crash, only the queue can say whether it was.
    pub pending: Option<Pending>,
}

/// A run and the time that it is for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Pending {
    pub id: TaskId,
    pub due: Timestamp,
}

impl Stored for State {
    const VERSION: u32 = 1;
}

impl State {
    /// `None` for a schedule that no daemon has seen.
    pub fn read(root: &Root, name: &TaskId) -> Result<Option<Self>> {
        read_versioned(&file(root, name)).map_err(|error| match error {
            galley_store::Error::Damaged { path, cause, .. } => {
                Error::needs_user(format!("{} is damaged: {cause}", path.display()))
                    .hint("Delete it once the schedule's last run has finished")
            }
            error => error.into(),
        })
    }

    pub fn write(&self, root: &Root, name: &TaskId) -> Result {
        let file = file(root, name);
        write_versioned(&file, self)?;
        Ok(galley_store::sync_folder(
            file.parent().unwrap_or(root.path()),
        )?)
    }

    /// The stored state, brought up to date with the queue, the schedule's file and the clock.
    pub fn current(
        services: &Services,
        stored: Option<Self>,
        schedule: &Schedule,
        now: &ZonedDateTime,
    ) -> Self {
        let written = schedule.written.min(now.timestamp());
        let start = before_its_minute(&written.to_zoned_datetime(now.time_zone().clone()));
        let mut state = stored.unwrap_or_else(|| Self {
            schedule: schedule.cron.text().to_owned(),
            since: start,
            last_run: None,
            pending: None,
        });
        if let Some(pending) = state.pending.take()
            && was_queued(&services.root, &pending.id)
        {
            state.since = pending.due;
            state.last_run = Some(pending.id);
        }
        // New times are not owed for the days before they were written.
        if state.schedule != schedule.cron.text() {
            schedule.cron.text().clone_into(&mut state.schedule);
            state.since = state.since.max(start);
        }
        if state.since.duration_since(now.timestamp()) > MAX_AHEAD {
            state.since = now.timestamp();
        }
        state
    }

    /// Whether the last run is unfinished: queued, running, or waiting for a person's decision.
    pub fn is_held(&self, services: &Services) -> Result<bool> {
        let Some(id) = &self.last_run else {
            return Ok(false);
        };
        let root = &services.root;
        let Some(run) = services.tasks.summary(id)? else {
            return Ok(has_queued_file(root, id));
        };
        Ok(match run.status {
            // Taking a file out of the queue before it starts withdraws the task.
            Status::Queued if run.branch.is_none() => {
                root.run(id).is_claimed() || root.file(&run.place()).exists()
            }
            Status::Queued | Status::Running | Status::NeedsSupervisorReview => true,
            _ => false,
        })
    }
}

fn file(root: &Root, name: &TaskId) -> PathBuf {
    let folder = root.path().join("schedule-state");
    folder.join(format!("{name}.json"))
}

/// The last second before the minute that `time` lies in, so that this minute still counts.
fn before_its_minute(time: &ZonedDateTime) -> Timestamp {
    let second = time.timestamp().as_second() - i64::from(time.second()) - 1;
    Timestamp::from_second(second).unwrap_or(time.timestamp())
}

/// The file comes first and the journal second, so they are looked for in that order.
fn was_queued(root: &Root, id: &TaskId) -> bool {
    has_queued_file(root, id) || root.run(id).journal_length() > 0
}

fn has_queued_file(root: &Root, id: &TaskId) -> bool {
    let queued = root.folder(Folder::Queued);
    queued.join(format!("{id}.yaml")).exists()
}
