//! Choosing which task runs next, and running each on a thread of its own.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use galley_config::peek_task;
use galley_contract::{Folder, Status, TaskId};
use galley_process::KeepAwake;
use galley_store::Place;
use jiff::Timestamp;

use super::arrivals::Arrivals;
use super::control::{DaemonControl, Wake};
use crate::claimed::Claimed;
use crate::intake::Arrival;
use crate::{Engine, Result, Summary};

/// How long `--once` waits for a file whose task another process is holding.
const BUSY_PATIENCE: Duration = Duration::from_millis(600);

/// How long a task rests after its journal could not be written, as on a full disk.
const STALL: Duration = Duration::from_secs(5);

/// How long a task rests after a limit, however short that was.
const AFTER_LIMIT: Duration = Duration::from_secs(1);

/// Higher priority first, then the oldest.
type Rank = (Reverse<i64>, Timestamp, String);

pub(super) struct Scheduler {
    control: DaemonControl,
    /// With `--once`: the tasks that met a limit, and are left queued.
    limited: Option<HashSet<TaskId>>,
    /// The main checkout of each repository that a task names, which may be a linked worktree.
    main_checkouts: HashMap<PathBuf, PathBuf>,
    queue: BTreeMap<Rank, Summary>,
    /// By file name: its place in the queue, and when the file was last written.
    ranks: HashMap<String, (Rank, Option<SystemTime>)>,
    /// Queued files whose id another process holds, and since when.
    busy: HashMap<String, Instant>,
    /// Files in `tasks/running` that are not ours: another daemon's, or a dead one's to resume; and since when.
    foreign: HashMap<String, (TaskId, Instant)>,
    /// Each running task's repository.
    running: HashMap<TaskId, Option<PathBuf>>,
    /// Trouble that has been reported once, and is tried again at each scan.
    reported: HashSet<String>,
    /// Tasks that are not to be tried again at once, and until when.
    resting: HashMap<TaskId, Instant>,
    failures: usize,
    awake: Option<KeepAwake>,
}

impl Scheduler {
    pub fn new(control: DaemonControl, once: bool) -> Self {
        Self {
            control,
            limited: once.then(HashSet::new),
            main_checkouts: HashMap::new(),
            queue: BTreeMap::new(),
            ranks: HashMap::new(),
            busy: HashMap::new(),
            foreign: HashMap::new(),
            running: HashMap::new(),
            reported: HashSet::new(),
            resting: HashMap::new(),
            failures: 0,
            awake: None,
        }
    }

    pub fn is_running(&self) -> bool {
        !self.running.is_empty()
    }

    pub fn is_waiting(&self) -> bool {
        !(self.queue.is_empty() && self.busy.is_empty() && self.foreign.is_empty())
    }

    /// Nothing runs, and whatever is left in the queue cannot run now.
    pub fn is_drained(&self) -> bool {
        let mut held = self
            .busy
            .values()
            .chain(self.foreign.values().map(|(_, since)| since));
        !self.is_running() && held.all(|since| since.elapsed() >= BUSY_PATIENCE)
    }

    /// Whether this queued file has been read as it is now.
    pub fn knows(&self, engine: &Engine, place: &Place) -> bool {
        self.busy.contains_key(&place.name)
            || self
                .ranks
                .get(&place.name)
                .is_some_and(|(_, read)| *read == modified(engine, place))
    }

    /// How many tasks have failed, or could not go on.
    pub fn failures(&self) -> usize {
        self.failures
    }

    /// Takes note of a settled file in `tasks/queued`.
    pub fn receive(&mut self, engine: &Engine, place: Place) {
        if let Some(task) = self.claim_queued(engine, &place) {
            self.enqueue(engine, task.summary());
        }
    }

    pub fn adopt(&mut self, engine: &Engine, running: impl IntoIterator<Item = Place>) {
        for place in running {
            let path = engine.root.file(&place);
            let id = peek_task(&path).id;
            if path.exists() && !self.running.contains_key(&id) {
                let since = self
                    .foreign
                    .get(&place.name)
                    .map_or_else(Instant::now, |&(_, since)| since);
                self.foreign.insert(place.name, (id, since));
            }
        }
    }

    pub fn fill_slots(&mut self, engine: &Engine, arrivals: &Arrivals) {
        for name in self
            .busy
            .keys()
            .filter(|name| !arrivals.is_unsettled(name))
            .cloned()
            .collect::<Vec<_>>()
        {
            self.receive(
                engine,
                Place {
                    folder: Folder::Queued,
                    name,
                },
            );
        }
        for (name, (id, _)) in self.foreign.clone() {
            let place = Place {
                folder: Folder::Running,
                name,
            };
            if let Err(error) = self.recover(engine, &place, &id) {
                self.foreign.remove(&place.name);
                self.report(engine, &place.name, &error.to_string());
            }
        }
        if !self.queue.is_empty() && engine.root.is_full() {
            self.report(engine, "The queue is held", &engine.full_disk());
        }
        while self.running.len() < engine.config.max_concurrent_tasks()
            && !engine.root.is_paused()
            && !self.control.is_stopping()
        {
            let can_start = |task: &&Summary| {
                !arrivals.is_unsettled(&task.file) && self.can_start(engine, task)
            };
            let Some(name) = self
                .queue
                .values()
                .find(can_start)
                .map(|task| task.file.clone())
            else {
                break;
            };
            // The file is read once more under the claim, so what starts is what it says now.
            match self.claim_queued(
                engine,
                &Place {
                    folder: Folder::Queued,
                    name,
                },
            ) {
                Some(task) if self.can_start(engine, &task.summary()) => self.start(engine, task),
                Some(task) => self.enqueue(engine, task.summary()),
                None => {}
            }
        }
        if !self.is_running() {
            self.awake = None;
        }
    }

    pub fn ended(&mut self, engine: &Engine, id: &TaskId, outcome: Result<Box<Summary>, String>) {
        self.running.remove(id);
        match outcome {
            Ok(task) if task.status == Status::Queued => {
                if task.hold.is_some() {
                    self.resting
                        .insert(id.clone(), Instant::now() + AFTER_LIMIT);
                    self.limited
                        .iter_mut()
                        .for_each(|limited| limited.extend([id.clone()]));
                }
                self.enqueue(engine, *task);
            }
            Ok(task) => self.count_ending(&task),
            Err(why) => {
                self.failures += 1;
                self.resting.insert(id.clone(), Instant::now() + STALL);
                self.report(
                    engine,
                    id.as_str(),
                    &format!("it cannot go on just now, and is left to resume: {why}"),
                );
            }
        }
    }

    fn can_start(&self, engine: &Engine, task: &Summary) -> bool {
        let own = self.main_checkout(&task.repo);
        let same_repo = self
            .running
            .values()
            .filter(|repo| self.main_checkout(repo) == own);
        let limit = engine.config.max_concurrent_per_repo();
        self.resting
            .get(&task.id)
            .is_none_or(|until| *until <= Instant::now())
            && !self
                .limited
                .as_ref()
                .is_some_and(|limited| limited.contains(&task.id))
            && !self.running.contains_key(&task.id)
            && (limit == 0 || same_repo.count() < limit)
            && engine.obstacle(task).is_none()
    }

    fn main_checkout<'a>(&'a self, repo: &'a Option<PathBuf>) -> Option<&'a PathBuf> {
        repo.as_ref()
            .map(|repo| self.main_checkouts.get(repo).unwrap_or(repo))
    }

    fn claim_queued(&mut self, engine: &Engine, place: &Place) -> Option<Claimed> {
        if let Some((rank, _)) = self.ranks.remove(&place.name) {
            self.queue.remove(&rank);
        }
        let busy_since = self.busy.remove(&place.name);
        match engine.receive(place) {
            Ok(Arrival::Ready(task)) => return Some(*task),
            Ok(Arrival::Refused(task)) => self.count_ending(&task.summary()),
            Ok(Arrival::Busy) => drop(
                self.busy
                    .insert(place.name.clone(), busy_since.unwrap_or_else(Instant::now)),
            ),
            Ok(Arrival::Gone) => {}
            Err(error) => self.report(engine, &place.name, &error.to_string()),
        }
        None
    }

    fn enqueue(&mut self, engine: &Engine, task: Summary) {
        if let Some(repo) = task
            .repo
            .as_ref()
            .filter(|repo| !self.main_checkouts.contains_key(*repo))
        {
            self.main_checkouts.extend(
                engine
                    .repo_at(repo)
                    .map(|found| (repo.clone(), found.main_root().to_owned())),
            );
        }
        let rank = (Reverse(task.priority), task.queued_at, task.file.clone());
        let read = modified(
            engine,
            &Place {
                folder: Folder::Queued,
                name: task.file.clone(),
            },
        );
        if let Some((old, _)) = self.ranks.insert(task.file.clone(), (rank.clone(), read)) {
            self.queue.remove(&old);
        }
        self.queue.insert(rank, task);
    }

    /// A task in `tasks/running` that nobody holds has lost its daemon. Its processes are ended at once, and it goes
    /// back to the queue in its old place.
    fn recover(&mut self, engine: &Engine, place: &Place, id: &TaskId) -> Result<()> {
        if engine.root.file(place).exists() && !self.running.contains_key(id) {
            let Some(mut task) = engine.try_claim(id)? else {
                return Ok(());
            };
            if engine.root.file(place).exists() {
                match engine.put_back(&mut task, place)? {
                    queued if queued.folder == Folder::Queued => {
                        drop(task);
                        self.receive(engine, queued);
                    }
                    _ => self.count_ending(&task.summary()),
                }
            }
        }
        self.foreign.remove(&place.name);
        Ok(())
    }

    fn start(&mut self, engine: &Engine, mut task: Claimed) {
        let (id, worker, control) = (task.id.clone(), engine.clone(), self.control.clone());
        self.running.insert(id.clone(), task.summary().repo);
        self.awake.get_or_insert_with(KeepAwake::start);
        let spawned = std::thread::Builder::new()
            .name(id.to_string())
            .spawn(move || {
                // A bug that one task meets must not take the night's other tasks with it.
                let driven = catch_unwind(AssertUnwindSafe(|| {
                    worker
                        .drive(&mut task, &control.brake())
                        .map_err(|error| error.to_string())
                }));
                let outcome = driven
                    .unwrap_or_else(|_| Err("Galley met a bug of its own".into()))
                    .map(|()| Box::new(task.summary()));
                let id = task.id.clone();
                drop(task);
                control.wake(Wake::Ended(id, outcome));
            });
        if let Err(error) = spawned {
            self.ended(engine, &id, Err(error.to_string()));
        }
    }

    fn count_ending(&mut self, task: &Summary) {
        self.failures += usize::from(task.status == Status::Failed);
    }

    fn report(&mut self, engine: &Engine, about: &str, trouble: &str) {
        let text = format!("{about}: {trouble}");
        if self.reported.insert(text.clone()) {
            engine.announce_trouble(&text);
        }
    }
}

fn modified(engine: &Engine, place: &Place) -> Option<SystemTime> {
    engine
        .root
        .file(place)
        .metadata()
        .and_then(|file| file.modified())
        .ok()
}
