//! The soak's loop, in which tasks and faults keep pace with the work.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::thread::sleep;
use std::time::{Duration, Instant};

use fastrand::Rng;
use galley_testkit::forge::PullState;
use rustix::process::Signal;
use serde_json::Value;

use crate::disk::Disk;
use crate::faults::{self, Fault};
use crate::machine::{DAEMONS, Machine};
use crate::options::Options;
use crate::repository::Repository;
use crate::run_log::{self, RunLog};
use crate::services::Services;
use crate::tasks::{self, Task};

/// The unfinished tasks at which the faults wait, so that a slow machine is hit in every step too.
const BACKLOG: usize = 8;
/// How long it may take for one more task to end.
const PATIENCE: Duration = Duration::from_secs(60);
/// How long all work may wait out a back-off before a daemon is restarted, which ends that.
const BACK_OFF: Duration = Duration::from_secs(2);

/// One run of the soak.
pub struct Soak {
    pub machine: Machine,
    pub services: Services,
    pub rng: Rng,
    /// The tasks that have been queued come first.
    pub tasks: Vec<Task>,
    pub queued: usize,
    /// The commit that each task had when it was first seen in `done/`.
    pub commits: BTreeMap<String, String>,
    /// How often the user has committed in each repository, after making it.
    pub users_commits: [usize; 3],
    pub violations: Vec<String>,
    /// Whether a disk is full.
    pub is_short: bool,
    options: Options,
    began: Instant,
    struck: Vec<Fault>,
    /// How many faults came while a task was running.
    struck_at_work: usize,
    restarts: usize,
    merged: BTreeSet<String>,
}

impl Soak {
    pub fn new(options: Options, machine: Machine, services: Services) -> Self {
        for repository in Repository::ALL {
            repository.create(&machine, &services);
        }
        machine.disks.iter().for_each(Disk::sync);
        run_log::append(&machine, "begun");
        let mut rng = Rng::with_seed(options.seed);
        Self {
            tasks: tasks::generate(options.tasks, services.has_claude, &mut rng),
            queued: 0,
            commits: BTreeMap::new(),
            users_commits: [0; 3],
            violations: Vec::new(),
            is_short: false,
            began: Instant::now(),
            struck: Vec::new(),
            struck_at_work: 0,
            restarts: 0,
            merged: BTreeSet::new(),
            options,
            machine,
            services,
            rng,
        }
    }

    /// Runs until every task has ended or none does any more, and stops the daemons.
    pub fn run(&mut self) {
        self.machine.start_daemons();
        if self.strike_all() {
            self.end_shortages();
            self.queue_up_to(self.tasks.len());
            if self.wait_for_all_but(0) {
                self.wait_for_merges();
            }
        }
        for number in 0..DAEMONS {
            self.machine.end_daemon(number, Signal::TERM);
        }
    }

    /// Whether the work went on to the last fault.
    fn strike_all(&mut self) -> bool {
        let count = self.options.faults;
        for fault in faults::schedule(&self.options.kinds, count, &mut self.rng) {
            let number = self.struck.len() + 1;
            // One shortage in four is still there at the next fault.
            if self.rng.u8(..4) > 0 || !self.is_short {
                self.end_shortages();
                if !self.wait_for_all_but(BACKLOG) {
                    return false;
                }
                // The tasks are a little ahead, so that the first faults meet work and the last
                // drops meet connections.
                let due = (number * self.tasks.len()).div_ceil(count) + 3;
                self.queue_up_to(due.min(self.tasks.len()));
            }
            sleep(Duration::from_millis(self.rng.u64(..500)));
            self.watch();
            let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
            let line = format!("fault {number} {} at {now:.3}", fault.name());
            run_log::append(&self.machine, &line);
            self.struck_at_work += usize::from(!self.machine.tasks_in("running").is_empty());
            self.struck.push(fault);
            self.strike(fault);
            if number.is_multiple_of(100) {
                let seconds = self.began.elapsed().as_secs();
                println!(
                    "{number} faults, {} tasks done, {seconds} s",
                    self.commits.len()
                );
            }
        }
        true
    }

    pub fn violation(&mut self, text: String) {
        let last = self.struck.last().map_or("none", |fault| fault.name());
        eprintln!(
            "VIOLATION after fault {} ({last}): {text}",
            self.struck.len()
        );
        self.violations.push(text);
    }

    /// Has the user work in each repository, and syncs that work, which is not Galley's to keep.
    pub fn use_repositories(&mut self) {
        for repository in Repository::ALL {
            match repository.use_as_the_user(&self.machine, &self.services) {
                Ok(()) => self.users_commits[repository as usize] += 1,
                Err(said) => self.violation(format!("git fails in {repository:?}: {said}")),
            }
        }
        self.machine.disks.iter().for_each(Disk::sync);
    }

    fn queue_up_to(&mut self, count: usize) {
        while self.queued < count {
            let task = &self.tasks[self.queued];
            if let Err(said) = task.queue(&self.machine) {
                self.violation(format!("{} cannot be queued: {said}", task.id));
            }
            self.queued += 1;
        }
    }

    /// Notes the tasks that are done, merges their pull requests, and looks after the daemons.
    fn watch(&mut self) {
        for exit in self.machine.take_exits() {
            self.violation(format!("a daemon ended by itself, with {exit}"));
        }
        self.machine.start_daemons();
        for id in self.machine.tasks_in("done") {
            if self.commits.contains_key(&id) {
                continue;
            }
            let events = self.machine.events(&id);
            let accepted = events.iter().find(|event| event["event"] == "accepted");
            let commit = accepted.and_then(|event| event["commit"].as_str());
            self.commits
                .insert(id.clone(), commit.unwrap_or("none").to_owned());
            self.merge(id);
        }
    }

    fn merge(&mut self, id: String) {
        let is_published = |task: &Task| task.id == id && task.repository == Repository::Published;
        if !self.tasks.iter().any(is_published) {
            return;
        }
        for pull in self.services.forge.pulls() {
            if pull.branch == format!("agent/{id}") && pull.state == PullState::Open {
                self.services.forge.merge(pull.number);
            }
        }
        self.merged.insert(id);
    }

    /// Waits until no more than `count` of the queued tasks are unfinished, if they go on ending.
    fn wait_for_all_but(&mut self, count: usize) -> bool {
        let mut fewest = usize::MAX;
        let mut last_end = Instant::now();
        let mut last_work = Instant::now();
        loop {
            self.watch();
            let unfinished = self.unfinished();
            if unfinished.len() <= count {
                return true;
            }
            if unfinished.len() < fewest {
                fewest = unfinished.len();
                last_end = Instant::now();
            }
            if last_end.elapsed() > PATIENCE {
                self.violation(format!("none of {unfinished:?} ended in {PATIENCE:?}"));
                return false;
            }
            if !self.machine.tasks_in("running").is_empty() {
                last_work = Instant::now();
            }
            if last_work.elapsed() > BACK_OFF && unfinished.iter().any(|id| self.is_held(id)) {
                self.machine
                    .end_daemon(self.restarts % DAEMONS, Signal::TERM);
                self.restarts += 1;
                last_work = Instant::now();
            }
            sleep(Duration::from_millis(100));
        }
    }

    /// The queued tasks that may yet end. One whose dependency has failed never does.
    fn unfinished(&self) -> Vec<String> {
        let mut failed = BTreeSet::from_iter(self.machine.tasks_in("failed"));
        let mut unfinished = Vec::new();
        for task in &self.tasks[..self.queued] {
            if task
                .depends_on
                .as_ref()
                .is_some_and(|id| failed.contains(id))
            {
                failed.insert(task.id.clone());
            }
            if !failed.contains(&task.id) && !self.commits.contains_key(&task.id) {
                unfinished.push(task.id.clone());
            }
        }
        unfinished
    }

    fn is_held(&self, id: &str) -> bool {
        let last = self.machine.events(id).pop().unwrap_or_default();
        last["event"] == "parked" && last["hold"] != Value::Null
    }

    /// Gives the daemons time to see the last merges. The audit names any that they missed.
    fn wait_for_merges(&mut self) {
        let began = Instant::now();
        while !self.merged.is_empty() && began.elapsed() < PATIENCE {
            sleep(Duration::from_millis(200));
            self.merged.retain(|id| {
                let events = self.machine.events(id);
                !events.iter().any(|event| event["what"] == "ended")
            });
        }
    }

    /// What was done, in a few lines.
    pub fn figures(&self) -> String {
        let kinds = self.options.kinds.iter().map(|kind| {
            let count = self.struck.iter().filter(|fault| *fault == kind).count();
            format!("{count} {}", kind.name())
        });
        let events = self
            .tasks
            .iter()
            .flat_map(|task| self.machine.events(&task.id));
        let names = Vec::from_iter(events.map(|event| event["event"].clone()));
        let count = |name: &str| names.iter().filter(|event| *event == name).count();
        let runs = RunLog::read(&self.machine);
        let unmet = self.services.model_drops.pending()
            + self.services.git_drops.pending()
            + self.services.forge.pending_faults();
        format!(
            "Seed {}: {} tasks and {} faults in {} s.\n\
             Faults: {}.\n\
             {} came while a task was running, and {unmet} drops met no connection.\n\
             Galley recovered a task {} times, held one {} times, and restored {} worktrees.\n\
             Of {} agent runs, {} repeated one whose unrecorded work a cut or a full disk took.\n\
             A daemon was restarted {} times to end a back-off.",
            self.options.seed,
            self.queued,
            self.struck.len(),
            self.began.elapsed().as_secs(),
            Vec::from_iter(kinds).join(", "),
            self.struck_at_work,
            count("recovered"),
            count("parked"),
            count("worktree_restored"),
            runs.started,
            runs.lost,
            self.restarts,
        )
    }

    /// Whether there were faults, and not one of them came while a task was running.
    pub fn has_tested_nothing(&self) -> bool {
        !self.struck.is_empty() && self.struck_at_work == 0
    }

    /// All that the daemons printed.
    pub fn daemon_logs(&self) -> String {
        let read = |number| fs::read(self.machine.daemon_log(number)).unwrap_or_default();
        String::from_utf8_lossy(&Vec::from_iter((0..DAEMONS).flat_map(read))).into_owned()
    }
}
