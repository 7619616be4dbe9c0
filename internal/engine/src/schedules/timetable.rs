//! Queueing each schedule's runs when they are due.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use galley_contract::{ActivityKind, TaskId};
use galley_task::Actor;
use jiff::ZonedDateTime;

use super::file::{self, Entry};
use super::state::{Pending, State};
use super::{Schedule, TIME_FORMAT};
use crate::folders::modified;
use crate::services::Services;
use crate::{Result, requests, words};

/// The longest sleep while there are schedules. The clock that times a sleep stands still while the
/// machine is suspended, and does not follow a wall clock that is set.
const MAX_SLEEP: Duration = Duration::from_secs(30);
/// How often a run that is overdue looks whether the one before it has finished.
const WHILE_HELD: Duration = Duration::from_secs(1);
/// How long a file must rest, so that half of it does not pass for a schedule.
const FILE_SETTLES: Duration = Duration::from_millis(100);

/// One daemon's view of the schedules. What daemons share is in each schedule's state.
pub(crate) struct Timetable {
    /// With `--once` there is one look, so that the daemon ends however long a run takes.
    once: bool,
    next_look: Option<Instant>,
    /// The files that had no faults, each with when it was written.
    checked: HashMap<PathBuf, (Option<SystemTime>, Schedule)>,
    /// The last thing that was said of each file, which is not said again.
    said: HashMap<PathBuf, String>,
}

/// What came of a look at one schedule.
enum Turn {
    /// Nothing is due before this time, if ever.
    Idle(Option<ZonedDateTime>),
    /// A run is due, and this one is unfinished.
    Held(TaskId),
    Queued(TaskId, ZonedDateTime),
}

impl Timetable {
    pub fn new(once: bool) -> Self {
        Self {
            once,
            next_look: Some(Instant::now()),
            checked: HashMap::new(),
            said: HashMap::new(),
        }
    }

    /// Has the next update look at the schedules, since a file may have changed.
    pub fn notice_change(&mut self) {
        if !self.once {
            self.next_look = Some(Instant::now());
        }
    }

    /// When there may next be something to do.
    pub fn next_deadline(&self) -> Option<Instant> {
        self.next_look
    }

    /// Queues the runs that are due, if it is time to look.
    pub fn update(&mut self, services: &Services) {
        if self.next_look.is_none_or(|time| Instant::now() < time) {
            return;
        }
        let folder = services.root.schedules();
        let sleep = match file::entries(&services.root) {
            Ok(entries) => {
                let is_there = |path: &PathBuf| entries.iter().any(|entry| entry.path == *path);
                self.checked.retain(|path, _| is_there(path));
                self.said.retain(|path, _| is_there(path));
                entries
                    .iter()
                    .map(|entry| self.visit(services, entry))
                    .min()
            }
            Err(error) => {
                let text = format!("The schedules cannot be read: {error}");
                self.say(services, folder, ActivityKind::Warning, text);
                Some(MAX_SLEEP)
            }
        };
        self.next_look = match sleep {
            Some(sleep) if !self.once => Some(Instant::now() + sleep),
            _ => None,
        };
    }

    /// Deals with one file, and says how long it can be left alone.
    fn visit(&mut self, services: &Services, entry: &Entry) -> Duration {
        let written = modified(&entry.path);
        let age = written.and_then(|time| time.elapsed().ok());
        if !self.once && age.is_some_and(|age| age < FILE_SETTLES) {
            return FILE_SETTLES;
        }
        let now = ZonedDateTime::now();
        let name = &entry.name;
        let when = |time: &ZonedDateTime| words::local(time.timestamp(), TIME_FORMAT);
        let (kind, text, sleep) = match self.take_turn(services, entry, written, &now) {
            Ok(Turn::Idle(None)) => return MAX_SLEEP,
            Ok(Turn::Idle(Some(next))) => {
                let left = next.timestamp().duration_since(jiff::Timestamp::now());
                let sleep = Duration::try_from(left).unwrap_or_default();
                let text = format!("The schedule {name} is next due on {}", when(&next));
                (ActivityKind::Note, text, sleep.min(MAX_SLEEP))
            }
            Ok(Turn::Held(last)) => {
                let text = format!("The schedule {name} is due, and waits for {last} to finish");
                (ActivityKind::Note, text, WHILE_HELD)
            }
            Ok(Turn::Queued(id, due)) => {
                let text = format!("The schedule {name} queued {id}, for {}", when(&due));
                (ActivityKind::Note, text, Duration::ZERO)
            }
            Err(error) => {
                let faults = file::describe(&error);
                let text = format!("The schedule {name} cannot run: {faults}");
                (ActivityKind::Warning, text, MAX_SLEEP)
            }
        };
        self.say(services, entry.path.clone(), kind, text);
        sleep
    }

    /// Checking a file starts git, so one that has not changed is not checked again. Its run is
    /// checked as it is queued.
    fn take_turn(
        &mut self,
        services: &Services,
        entry: &Entry,
        written: Option<SystemTime>,
        now: &ZonedDateTime,
    ) -> Result<Turn> {
        let schedule = match self.checked.remove(&entry.path) {
            Some((then, schedule)) if then == written && !entry.has_twin() => schedule,
            _ => entry.read(services)?,
        };
        // Reading it again points the faults at its own lines, and not at those of a run's file.
        let turn = queue_if_due(services, &schedule, now)
            .map_err(|error| entry.read(services).err().unwrap_or(error))?;
        self.checked.insert(entry.path.clone(), (written, schedule));
        Ok(turn)
    }

    fn say(&mut self, services: &Services, about: PathBuf, kind: ActivityKind, text: String) {
        if self.said.get(&about) != Some(&text) {
            services.reporter.emit(None, kind, &text);
            self.said.insert(about, text);
        }
    }
}

fn queue_if_due(services: &Services, schedule: &Schedule, now: &ZonedDateTime) -> Result<Turn> {
    let root = &services.root;
    let name = &schedule.name;
    let _one_daemon = root.lock("schedules")?;
    let stored = State::read(root, name)?;
    let mut state = State::current(services, stored.clone(), schedule, now);
    if stored.as_ref() != Some(&state) {
        state.write(root, name)?;
    }
    let Some(due) = schedule.cron.latest(state.since, now) else {
        let from = state.since.max(now.timestamp());
        return Ok(Turn::Idle(schedule.cron.after(from, now)));
    };
    if state.is_held(services)?
        && let Some(last) = state.last_run
    {
        return Ok(Turn::Held(last));
    }
    let id = schedule.id_at(root, &due);
    state.pending = Some(Pending {
        id: id.clone(),
        due: due.timestamp(),
    });
    state.write(root, name)?;
    let reason = format!("the schedule {name} was due");
    requests::admit(services, &schedule.run(&id), Some(reason), Actor::Schedule)?;
    State::current(services, Some(state), schedule, now).write(root, name)?;
    Ok(Turn::Queued(id, due))
}
