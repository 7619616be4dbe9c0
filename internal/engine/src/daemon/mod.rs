//! The daemon: one thread that sleeps until something happens, and one more for each running task.

mod blocked;
mod control;
mod following;
mod forecast;
mod scheduler;
mod status;

use std::time::{Duration, Instant, SystemTime};

use galley_config::DaemonOverrides;
use galley_contract::{ActivityKind, Folder, OrLog};
use galley_store::{Presence, Root};
use jiff::Timestamp;

pub use self::control::DaemonControl;
use self::control::Wake;
use self::following::Following;
pub(crate) use self::forecast::Forecast;
use self::scheduler::Scheduler;
pub use self::status::{DaemonStatus, RECORDED_VARIABLES};
pub(crate) use self::status::{api_keys, status};
use crate::engine::configure;
use crate::folders::{FolderEvent, QueueFolders, Watch};
use crate::schedules::Timetable;
use crate::services::Services;
use crate::{Result, spending};

/// How often a queue with waiting tasks is looked at: a pause may have run out, or a daemon died.
const TICK: Duration = Duration::from_millis(250);
/// How often `--once`, which watches nothing, looks for new files.
const UNWATCHED_SCAN: Duration = Duration::from_secs(1);
/// How long daemon.yaml must rest. An editor may empty or remove it on the way to saving it, and
/// that must not pass for new settings.
const CONFIG_SETTLES: Duration = Duration::from_millis(100);
/// A daemon.yaml that never rests is read as it is after this many waits.
const MAX_CONFIG_WAITS: usize = 20;

/// How a daemon is to run.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct DaemonOptions {
    /// Whether to run what can run, or becomes ready meanwhile, and then return.
    pub once: bool,
    pub overrides: DaemonOverrides,
}

struct Daemon<'a> {
    services: Services,
    options: &'a DaemonOptions,
    control: &'a DaemonControl,
    presence: Presence,
    watch: Option<Watch>,
    folders: QueueFolders,
    scheduler: Scheduler,
    following: Following,
    timetable: Timetable,
    /// The time and size of daemon.yaml as it was last read.
    config_stamp: Option<(SystemTime, u64)>,
    next_scan: Instant,
}

pub(crate) fn run(
    services: &Services,
    options: &DaemonOptions,
    control: &DaemonControl,
) -> Result<usize> {
    let config_stamp = config_stamp(&services.root);
    let mut services = configure(services, &options.overrides)?;
    services.started_at = Some(Timestamp::now());
    crate::sandboxes::remove_abandoned(&services.root);
    spending::retry_outages(&services.root).or_log("lift the pauses for outages");
    let waker = control.clone();
    let send = move |event| waker.wake(Wake::Folder(event));
    let mut daemon = Daemon {
        // Watching starts before the first scan, so that no file falls between the two.
        watch: (!options.once).then(|| Watch::start(&services, send)),
        presence: services
            .root
            .register_daemon(status::this_daemon(&services.config))?,
        folders: QueueFolders::new(options.once),
        scheduler: Scheduler::new(control.clone(), options.once),
        following: Following::new(&services, control),
        timetable: Timetable::new(options.once),
        next_scan: Instant::now(),
        config_stamp,
        services,
        options,
        control,
    };
    if options.once {
        // A comment may put a task back in the queue.
        daemon.following.poll_when_due(&daemon.services);
        daemon.following.wait();
    } else {
        let queued = daemon.services.root.folder(Folder::Queued);
        daemon.emit(
            ActivityKind::Note,
            &format!("Watching {}", queued.display()),
        );
    }
    daemon.serve();
    daemon.shut_down();
    daemon.following.stop();
    daemon.services.notifier.wait();
    Ok(daemon.scheduler.failures())
}

impl Daemon<'_> {
    fn serve(&mut self) {
        while !self.control.is_stopping() {
            self.reload_config();
            self.timetable.update(&self.services);
            let is_scan_due = Instant::now() >= self.next_scan;
            if is_scan_due && let Err(error) = self.scan() {
                self.emit(ActivityKind::Warning, &error.to_string());
            }
            let is_ours = |id: &_| self.scheduler.is_running(id);
            self.folders
                .update(&self.services, is_ours, || self.control.is_stopping());
            self.scheduler.fill_slots(&self.services, &mut self.folders);
            if self.options.once && self.scheduler.is_idle() && self.folders.has_waited_enough() {
                if is_scan_due {
                    return;
                }
                // One last look, for whatever was dropped while the others ran.
                self.next_scan = Instant::now();
                continue;
            }
            let deadline = self.next_deadline();
            for wake in self.control.wait(deadline) {
                self.handle(wake);
            }
        }
    }

    /// When to wake up if nothing happens. It also starts a poll of pull requests if one is due.
    fn next_deadline(&mut self) -> Instant {
        let mut deadlines = Vec::from_iter(self.folders.next_deadline());
        deadlines.extend(self.timetable.next_deadline());
        if self.scheduler.has_queued_tasks() || self.folders.has_held_files() {
            deadlines.push(Instant::now() + TICK);
        }
        if !self.options.once {
            deadlines.push(self.following.poll_when_due(&self.services));
        }
        deadlines.into_iter().fold(self.next_scan, Instant::min)
    }

    fn handle(&mut self, wake: Wake) {
        match wake {
            Wake::Folder(FolderEvent::Queued(name, change)) => {
                self.folders.notice_queued(name, change)
            }
            Wake::Folder(FolderEvent::Running(name)) => {
                self.folders.notice_running(&self.services.root, name);
            }
            Wake::Folder(FolderEvent::Rescan) => self.next_scan = Instant::now(),
            Wake::Folder(FolderEvent::Schedules) => self.timetable.notice_change(),
            Wake::Ended(id, outcome) => {
                self.scheduler
                    .ended(&self.services, &mut self.folders, &id, outcome);
            }
            Wake::Folder(FolderEvent::Settings) | Wake::Stop => {}
        }
    }

    /// Makes up for lost events, a replaced folder, and daemons that have died.
    fn scan(&mut self) -> Result {
        let interval = self.services.config.poll_interval();
        self.next_scan = after(match self.watch {
            Some(_) => interval,
            None => interval.min(UNWATCHED_SCAN),
        });
        self.services.root.create()?;
        self.presence.renew()?;
        if let Some(watch) = &mut self.watch {
            watch.renew(&self.services);
        }
        self.timetable.notice_change();
        self.folders.scan(&self.services.root)
    }

    fn reload_config(&mut self) {
        let mut has_changed = false;
        for _ in 0..MAX_CONFIG_WAITS {
            let stamp = config_stamp(&self.services.root);
            if stamp == self.config_stamp {
                break;
            }
            self.config_stamp = stamp;
            has_changed = true;
            std::thread::sleep(CONFIG_SETTLES);
        }
        if !has_changed {
            return;
        }
        match configure(&self.services, &self.options.overrides) {
            Ok(services) => {
                self.services = services;
                let slots = scheduler::slots(&self.services.config);
                self.presence
                    .set_slots(slots)
                    .or_log("record the daemon's slots");
                self.next_scan = Instant::now();
                self.emit(ActivityKind::Note, "Read daemon.yaml again");
            }
            Err(faults) => {
                self.emit(
                    ActivityKind::Warning,
                    &format!("Keeping the last good settings. {faults}"),
                );
            }
        }
    }

    /// Lets each running step finish, for as long as `shutdown_timeout` allows.
    fn shut_down(&mut self) {
        let signal = self.control.signal();
        let patience = self.services.config.shutdown_timeout();
        let deadline = after(patience);
        if !self.scheduler.is_idle() && !signal.is_immediate() {
            let text = format!("Stopping once the running steps have finished, or in {patience:?}");
            self.emit(ActivityKind::Note, &text);
        }
        while !self.scheduler.is_idle() {
            if Instant::now() >= deadline {
                signal.raise(true);
            }
            for wake in self.control.wait(Instant::now() + TICK) {
                self.handle(wake);
            }
        }
    }

    fn emit(&self, kind: ActivityKind, text: &str) {
        self.services.reporter.emit(None, kind, text);
    }
}

/// The moment after `wait`, or after a day, since the clock cannot count to every length of time.
fn after(wait: Duration) -> Instant {
    Instant::now() + wait.min(Duration::from_secs(86_400))
}

fn config_stamp(root: &Root) -> Option<(SystemTime, u64)> {
    let file = root.config_file().metadata().ok()?;
    Some((file.modified().ok()?, file.len()))
}
