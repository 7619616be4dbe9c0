//! Task files in the root's `schedules/`, each of which is queued again and again.
//!
//! A `file` holds a task and its `cron` times. Its `state` says which of those times have been
//! dealt with, and which task was its last run. A daemon's [`Timetable`] queues the runs.

mod cron;
mod file;
mod state;
mod timetable;

use std::path::PathBuf;

use galley_contract::{OrLog, TaskId};
use jiff::{Timestamp, ZonedDateTime};
use serde::Serialize;

use self::file::Schedule;
pub(crate) use self::file::{files, inspect, is_schedule, refuse_schedule_key, sample_run};
use self::state::State;
pub(crate) use self::timetable::Timetable;
use crate::services::Services;
use crate::{Result, words};

/// How a time at which a schedule is due is shown.
const TIME_FORMAT: &str = "%a %F %H:%M";

/// How one schedule stands.
#[derive(Debug, Clone, Serialize)]
pub struct ScheduleView {
    /// What the id of each run starts with.
    pub name: TaskId,
    pub file: PathBuf,
    /// The cron expression, if the file has no faults.
    pub schedule: Option<String>,
    /// The time of the next run. It lies in the past while that run is overdue.
    pub next: Option<Timestamp>,
    pub last_run: Option<TaskId>,
    /// Whether the last run is unfinished, so that no other can be queued.
    pub held: bool,
    /// Why nothing will be queued until a person acts.
    pub error: Option<String>,
}

impl ScheduleView {
    /// When it runs, as the end of a sentence about a schedule that has no error.
    pub fn standing(&self) -> String {
        let Some(next) = self.next else {
            return "is never due again".to_owned();
        };
        let time = words::local(next, TIME_FORMAT);
        let when = if next <= Timestamp::now() {
            format!("has been due since {time}")
        } else {
            format!("is next due on {time}")
        };
        match &self.last_run {
            Some(last) if self.held => format!("{when}; its last run, {last}, has to finish first"),
            Some(last) => format!("{when}; its last run was {last}"),
            None => when,
        }
    }
}

/// Every schedule, in the order of the files' names.
pub(crate) fn list(services: &Services) -> Result<Vec<ScheduleView>> {
    let now = ZonedDateTime::now();
    let mut views = Vec::new();
    for entry in file::entries(&services.root)? {
        let mut view = ScheduleView {
            name: entry.name.clone(),
            file: entry.path.clone(),
            schedule: None,
            next: None,
            last_run: None,
            held: false,
            error: None,
        };
        let filled = entry
            .read(services)
            .and_then(|schedule| fill_in(services, &schedule, &now, &mut view));
        if let Err(error) = filled {
            view.error = Some(file::describe(&error));
            let state = State::read(&services.root, &entry.name).or_log("read a schedule's state");
            view.last_run = state.flatten().and_then(|state| state.last_run);
        }
        views.push(view);
    }
    Ok(views)
}

fn fill_in(
    services: &Services,
    schedule: &Schedule,
    now: &ZonedDateTime,
    view: &mut ScheduleView,
) -> Result {
    let stored = State::read(&services.root, &schedule.name)?;
    let state = State::current(services, stored, schedule, now);
    let due = schedule.cron.latest(state.since, now);
    let next = due.or_else(|| schedule.cron.after(state.since.max(now.timestamp()), now));
    view.schedule = Some(schedule.cron.text().to_owned());
    view.next = next.map(|time| time.timestamp());
    view.held = state.is_held(services)?;
    view.last_run = state.last_run;
    Ok(())
}
