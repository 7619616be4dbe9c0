//! Choosing which task runs next, and running each on a thread of its own. Tasks go by id here.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use galley_config::DaemonConfig;
use galley_contract::{ActivityKind, Error, OrLog, Status, TaskId};
use galley_process::KeepAwake;
use galley_store::Slots;
use jiff::Timestamp;
use rustix::process::{Resource, getrlimit};

use super::blocked::BlockedTasks;
use super::control::{DaemonControl, Wake};
use crate::claim::ClaimedTask;
use crate::folders::{QueueChange, QueueFolders};
use crate::services::Services;
use crate::{Result, Summary, driver, waiting};

/// How long a task rests after its journal could not be written, as on a full disk.
const AFTER_STALL: Duration = Duration::from_secs(5);
/// How long a task rests after a limit, however short that was.
const AFTER_LIMIT: Duration = Duration::from_secs(1);

/// About how many files a running task has open at most.
const FILES_PER_TASK: u64 = 32;

/// A task's place in the queue: higher priority first, then the oldest.
type Rank = (Reverse<i64>, Timestamp, TaskId);

/// The queue of one daemon, and the tasks that it is running.
pub(super) struct Scheduler {
    control: DaemonControl,
    queue: BTreeMap<Rank, Summary>,
    ranks: HashMap<TaskId, Rank>,
    blocked: BlockedTasks,
    /// Each running task's repository.
    running: HashMap<TaskId, Option<PathBuf>>,
    /// The tasks that are not to be tried again at once, and until when.
    resting: HashMap<TaskId, Instant>,
    /// With `--once`, the tasks that met a limit and are left queued.
    limited: Option<HashSet<TaskId>>,
    /// The main checkout of each repository that a task names, which may be a linked worktree.
    main_checkouts: HashMap<PathBuf, PathBuf>,
    /// Trouble that has been reported once, and is tried again at each scan.
    reported: HashSet<String>,
    failures: usize,
    awake: Option<KeepAwake>,
}

impl Scheduler {
    pub fn new(control: DaemonControl, once: bool) -> Self {
        Self {
            control,
            queue: BTreeMap::new(),
            ranks: HashMap::new(),
            blocked: BlockedTasks::default(),
            running: HashMap::new(),
            resting: HashMap::new(),
            limited: once.then(HashSet::new),
            main_checkouts: HashMap::new(),
            reported: HashSet::new(),
            failures: 0,
            awake: None,
        }
    }

    pub fn is_running(&self, id: &TaskId) -> bool {
        self.running.contains_key(id)
    }

    pub fn is_idle(&self) -> bool {
        self.running.is_empty()
    }

    pub fn has_queued_tasks(&self) -> bool {
        !self.queue.is_empty()
    }

    /// How many tasks have failed, or could not go on.
    pub fn failures(&self) -> usize {
        self.failures
    }

    /// Starts as many tasks as there is room for.
    pub fn fill_slots(&mut self, services: &Services, folders: &mut QueueFolders) {
        self.take_changes(services, folders);
        let first = self.queue.values().next();
        if let Some(full) = first.and_then(|task| waiting::full_disk(&services.root, task)) {
            self.report(services, "The queue is held", &full);
        }
        let slots = slots(&services.config).in_all;
        self.blocked.update(services);
        while self.running.len() < slots
            && !services.root.is_paused()
            && !self.control.is_stopping()
        {
            let Some(task) = self.first_ready(services, folders) else {
                break;
            };
            self.withdraw(&task.id);
            match folders.claim(services, &task) {
                Some(claimed) if self.can_start(services, &claimed.summary()) => {
                    self.start(services, claimed);
                }
                Some(claimed) => folders.enqueue(&services.root, claimed.summary()),
                None => {}
            }
            self.take_changes(services, folders);
        }
        if self.is_idle() {
            self.awake = None;
        }
    }

    /// Takes note that a task's thread is done.
    pub fn ended(
        &mut self,
        services: &Services,
        folders: &mut QueueFolders,
        id: &TaskId,
        outcome: Result<Box<Summary>>,
    ) {
        self.running.remove(id);
        self.blocked.forget_all();
        match outcome {
            Ok(task) if task.status == Status::Queued => {
                if task.hold.is_some() {
                    self.resting
                        .insert(id.clone(), Instant::now() + AFTER_LIMIT);
                    if let Some(limited) = &mut self.limited {
                        limited.insert(id.clone());
                    }
                }
                folders.enqueue(&services.root, *task);
            }
            Ok(task) => self.count_ending(&task),
            Err(error) => self.stall(services, id, &error),
        }
    }

    fn take_changes(&mut self, services: &Services, folders: &mut QueueFolders) {
        for change in folders.take_changes() {
            match change {
                QueueChange::Queued(task) => self.enqueue(services, *task),
                QueueChange::Withdrawn(id) => self.withdraw(&id),
                QueueChange::Ended(task) => self.count_ending(&task),
                QueueChange::Trouble { file, error } => self.report(services, &file, &error),
            }
        }
    }

    fn enqueue(&mut self, services: &Services, task: Summary) {
        if let Some(folder) = &task.repo
            && !self.main_checkouts.contains_key(folder)
            && let Some(repo) = services
                .repo_at(folder)
                .or_log("open a queued task's repository")
        {
            self.main_checkouts
                .insert(folder.clone(), repo.main_root().to_owned());
        }
        self.withdraw(&task.id);
        let rank = (Reverse(task.priority), task.queued_at, task.id.clone());
        self.ranks.insert(task.id.clone(), rank.clone());
        self.queue.insert(rank, task);
    }

    fn withdraw(&mut self, id: &TaskId) {
        self.blocked.forget(id);
        if let Some(rank) = self.ranks.remove(id) {
            self.queue.remove(&rank);
        }
    }

    /// The first task in the queue that can start now.
    fn first_ready(&mut self, services: &Services, folders: &QueueFolders) -> Option<Summary> {
        if self.blocked.count() == self.queue.len() {
            return None;
        }
        for task in self.queue.values() {
            if self.has_room_for(services, task)
                && !folders.is_being_edited(task)
                && !self.blocked.is_blocked(services, task)
                && self.can_start(services, task)
            {
                return Some(task.clone());
            }
        }
        None
    }

    fn has_room_for(&self, services: &Services, task: &Summary) -> bool {
        let limit = services.config.max_concurrent_per_repo();
        if limit == 0 || self.running.len() < limit {
            return true;
        }
        let own = self.main_checkout(&task.repo);
        let same_repo = self
            .running
            .values()
            .filter(|repo| self.main_checkout(repo) == own);
        same_repo.count() < limit
    }

    fn can_start(&self, services: &Services, task: &Summary) -> bool {
        self.resting
            .get(&task.id)
            .is_none_or(|until| *until <= Instant::now())
            && !self
                .limited
                .as_ref()
                .is_some_and(|limited| limited.contains(&task.id))
            && !self.is_running(&task.id)
            && self.has_room_for(services, task)
            && waiting::explain(services, task).is_none()
    }

    fn main_checkout<'a>(&'a self, repo: &'a Option<PathBuf>) -> Option<&'a PathBuf> {
        repo.as_ref()
            .map(|repo| self.main_checkouts.get(repo).unwrap_or(repo))
    }

    fn start(&mut self, services: &Services, claimed: ClaimedTask) {
        let id = claimed.id.clone();
        let repo = claimed.summary().repo;
        self.awake.get_or_insert_with(KeepAwake::start);
        let thread = std::thread::Builder::new().name(id.to_string());
        let own_services = services.clone();
        let control = self.control.clone();
        match thread.spawn(move || run_task(&own_services, claimed, &control)) {
            Ok(_) => {
                self.running.insert(id, repo);
            }
            Err(error) => self.stall(services, &id, &error.into()),
        }
    }

    fn stall(&mut self, services: &Services, id: &TaskId, error: &Error) {
        self.failures += 1;
        self.resting
            .insert(id.clone(), Instant::now() + AFTER_STALL);
        let trouble = format!("it cannot go on just now, and is left to resume: {error}");
        self.report(services, id.as_str(), &trouble);
    }

    fn count_ending(&mut self, task: &Summary) {
        self.failures += usize::from(task.status == Status::Failed);
    }

    fn report(&mut self, services: &Services, about: &str, trouble: &dyn std::fmt::Display) {
        let text = format!("{about}: {trouble}");
        if self.reported.insert(text.clone()) {
            services.reporter.emit(None, ActivityKind::Warning, &text);
        }
    }
}

/// How many tasks a daemon with these settings runs at once.
pub(super) fn slots(config: &DaemonConfig) -> Slots {
    let in_all = config.max_concurrent_tasks().min(slots_for_open_files());
    let per_repo = match config.max_concurrent_per_repo() {
        0 => in_all,
        limit => limit,
    };
    Slots { in_all, per_repo }
}

/// How many tasks the limit on open files has room for.
fn slots_for_open_files() -> usize {
    let limit = getrlimit(Resource::Nofile).current;
    limit.map_or(usize::MAX, |files| (files / FILES_PER_TASK).max(1) as usize)
}

fn run_task(services: &Services, mut claimed: ClaimedTask, control: &DaemonControl) {
    // A bug that one task meets must not take the night's other tasks with it.
    let drive = AssertUnwindSafe(|| driver::drive(services, &mut claimed, &control.signal()));
    let driven =
        catch_unwind(drive).unwrap_or_else(|_| Err(Error::internal("Galley met a bug of its own")));
    let outcome = driven.map(|()| Box::new(claimed.summary()));
    let id = claimed.id.clone();
    drop(claimed);
    control.wake(Wake::Ended(id, outcome));
}
