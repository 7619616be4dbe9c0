//! The daemon: one thread that sleeps until something happens, and one more for each running task.

mod arrivals;
mod control;
mod following;
mod open_files;
mod scheduler;
mod status;
mod watch;

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant, SystemTime};

pub use control::DaemonControl;
use control::Wake;
use galley_config::DaemonOverrides;
use galley_contract::Folder;
use galley_store::{DaemonInfo, Place, Presence};
use jiff::Timestamp;
pub use status::DaemonStatus;

use self::arrivals::Arrivals;
use self::following::Following;
use self::scheduler::Scheduler;
use self::watch::Watch;
use crate::{Activity, ActivityKind, Engine, Result};

/// How often a queue that has waiting tasks is looked at again: a pause may have run out, or another daemon died.
const TICK: Duration = Duration::from_millis(250);

/// How often `--once`, which watches nothing, looks for new files.
const UNWATCHED_SCAN: Duration = Duration::from_secs(1);

/// An editor may empty or remove daemon.yaml on the way to saving it, and that must not pass for new settings.
const CONFIG_SETTLES: Duration = Duration::from_millis(100);

/// The variables that decide which programs a daemon finds and which account they use.
pub const RECORDED_VARIABLES: [&str; 6] = [
    "PATH",
    "HOME",
    "SSH_AUTH_SOCK",
    "GH_CONFIG_DIR",
    "CODEX_HOME",
    "CLAUDE_CONFIG_DIR",
];

#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct DaemonOptions {
    /// Run what can run, or becomes ready meanwhile, and then return.
    pub once: bool,
    pub overrides: DaemonOverrides,
}

impl Engine {
    /// Runs until `control` says stop, and returns how many tasks ended as `failed`.
    pub fn run_daemon(&self, options: &DaemonOptions, control: &DaemonControl) -> Result<usize> {
        let config_seen = config_stamp(self);
        let engine = self.created()?.configured(&options.overrides)?;
        let mut daemon = Daemon {
            config_seen,
            // Watching starts before the first scan, so that no file falls between the two.
            watch: (!options.once).then(|| Watch::start(&engine, control)),
            presence: engine.root.announce_daemon(this_daemon(&engine))?,
            arrivals: Arrivals::new(options.once),
            scheduler: Scheduler::new(control.clone(), options.once),
            following: Following::new(&engine, control),
            next_scan: Instant::now(),
            engine,
        };
        if options.once {
            // A comment may put a task back in the queue.
            daemon.following.look_when_due(&daemon.engine);
            daemon.following.wait();
        } else {
            daemon.engine.announce_news(&format!(
                "Watching {}",
                daemon.engine.root.folder(Folder::Queued).display()
            ));
        }
        daemon.serve(options, control);
        daemon.shut_down(control);
        daemon.following.stop();
        daemon.engine.notifications.wait();
        Ok(daemon.scheduler.failures())
    }

    pub(crate) fn announce_news(&self, text: &str) {
        self.tell(None, &Activity::new(ActivityKind::Note, text));
    }

    pub(crate) fn announce_trouble(&self, text: &str) {
        self.tell(None, &Activity::new(ActivityKind::Warning, text));
    }
}

struct Daemon {
    engine: Engine,
    presence: Presence,
    watch: Option<Watch>,
    arrivals: Arrivals,
    scheduler: Scheduler,
    following: Following,
    config_seen: Option<(SystemTime, u64)>,
    next_scan: Instant,
}

impl Daemon {
    fn serve(&mut self, options: &DaemonOptions, control: &DaemonControl) {
        while !control.is_stopping() {
            self.reload_config(&options.overrides);
            let scanned = Instant::now() >= self.next_scan;
            if scanned {
                self.scan();
            }
            for file in self
                .arrivals
                .take_settled(&self.engine.root)
                .into_iter()
                .take_while(|_| !control.is_stopping())
            {
                self.scheduler.receive(&self.engine, file);
            }
            self.scheduler.fill_slots(&self.engine, &self.arrivals);
            if options.once && self.scheduler.is_drained() {
                // One last look, for whatever was dropped while the others ran.
                if scanned {
                    return;
                }
                self.next_scan = Instant::now();
                continue;
            }
            let tick = self.scheduler.is_waiting().then(|| Instant::now() + TICK);
            let look = (!options.once).then(|| self.following.look_when_due(&self.engine));
            let until = [self.arrivals.next_deadline(), tick, look]
                .into_iter()
                .flatten()
                .fold(self.next_scan, Instant::min);
            for wake in control.wait(until) {
                match wake {
                    Wake::File(name, change) => self.arrivals.notice(name, change),
                    Wake::Running(name) => self.scheduler.adopt(
                        &self.engine,
                        [Place {
                            folder: Folder::Running,
                            name,
                        }],
                    ),
                    Wake::Rescan => self.next_scan = Instant::now(),
                    Wake::Ended(id, outcome) => self.scheduler.ended(&self.engine, &id, outcome),
                    Wake::Look => {}
                }
            }
        }
    }

    /// Covers lost events, a replaced folder, and tasks whose daemon has died.
    fn scan(&mut self) {
        let interval = self.engine.config.poll_interval();
        self.next_scan = after(if self.watch.is_some() {
            interval
        } else {
            interval.min(UNWATCHED_SCAN)
        });
        let root = &self.engine.root;
        let found = root.create().and_then(|_| {
            self.presence.renew()?;
            self.watch
                .iter_mut()
                .for_each(|watch| watch.renew(&self.engine));
            Ok((
                root.task_files(Folder::Queued)?,
                root.task_files(Folder::Running)?,
            ))
        });
        match found {
            Ok((queued, running)) => {
                self.scheduler.adopt(&self.engine, running);
                let unknown = queued
                    .into_iter()
                    .filter(|place| !self.scheduler.knows(&self.engine, place));
                self.arrivals.found(root, unknown.collect());
            }
            Err(error) => self.engine.announce_trouble(&error.to_string()),
        }
    }

    fn reload_config(&mut self, overrides: &DaemonOverrides) {
        let mut has_changed = false;
        // A file that never rests is read as it is, after a while.
        for _ in 0..20 {
            let stamp = config_stamp(&self.engine);
            if std::mem::replace(&mut self.config_seen, stamp) == stamp {
                break;
            }
            has_changed = true;
            std::thread::sleep(CONFIG_SETTLES);
        }
        if !has_changed {
            return;
        }
        match self.engine.configured(overrides) {
            Ok(engine) => {
                self.engine = engine;
                self.next_scan = Instant::now();
                self.engine.announce_news("Read daemon.yaml again");
            }
            Err(faults) => self
                .engine
                .announce_trouble(&format!("Keeping the last good settings. {faults}")),
        }
    }

    /// Lets each running step finish, for as long as `shutdown_timeout` allows.
    fn shut_down(&mut self, control: &DaemonControl) {
        let patience = self.engine.config.shutdown_timeout();
        let deadline = after(patience);
        if self.scheduler.is_running() && !control.brake().now.load(Ordering::Relaxed) {
            self.engine.announce_news(&format!(
                "Stopping once the running steps have finished, or in {patience:?}"
            ));
        }
        while self.scheduler.is_running() {
            if Instant::now() >= deadline {
                control.brake().now.store(true, Ordering::Relaxed);
            }
            for wake in control.wait(Instant::now() + TICK) {
                if let Wake::Ended(id, outcome) = wake {
                    self.scheduler.ended(&self.engine, &id, outcome);
                }
            }
        }
    }
}

/// A day at most, since the clock cannot count to every length of time.
fn after(wait: Duration) -> Instant {
    Instant::now() + wait.min(Duration::from_secs(86_400))
}

fn config_stamp(engine: &Engine) -> Option<(SystemTime, u64)> {
    let file = engine.root.config_file().metadata().ok()?;
    Some((file.modified().ok()?, file.len()))
}

fn this_daemon(engine: &Engine) -> DaemonInfo {
    let recorded = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        let name = name.into_string().ok().filter(|_| !value.is_empty())?;
        let may_be_key = ["_KEY", "_TOKEN", "_PAT", "ACCESSTOKEN"]
            .iter()
            .any(|ending| name.ends_with(ending));
        let value = RECORDED_VARIABLES
            .contains(&name.as_str())
            .then(|| value.to_string_lossy().into_owned());
        Some((name, value.or(may_be_key.then(String::new))?))
    };
    let environment: BTreeMap<String, String> = std::env::vars_os().filter_map(recorded).collect();
    DaemonInfo {
        pid: std::process::id(),
        started: Timestamp::now(),
        environment,
        api_keys: engine.api_keys(),
    }
}
