//! The slots: taking a job, keeping it while it runs, and answering for it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use galley_contract::{Error, OrLog, digest};
use galley_engine::JobHost;
use galley_remote::{LiveLog, Receipt, decode, encode};

use crate::Result;
use crate::guard::Guard;
use crate::held_job::HeldJob;
use crate::output::report;
use crate::queue::{Delivery, Queue, Standing};
use crate::signals::Shutdown;

/// A job is reported on at the first of these while it has news, and at the second otherwise.
const QUICK_BEAT: Duration = Duration::from_millis(500);
const SLOW_BEAT: Duration = Duration::from_secs(1);
/// The result is on the remote, where the daemon finds it even if Temporal never hears of it.
const ANSWER_TRIES: u32 = 30;
/// How many idle tasks' checkouts are kept for each slot.
const KEPT_FOR_A_SLOT: usize = 4;
const TIDY_INTERVAL: Duration = Duration::from_secs(2);

/// A running worker.
pub struct Worker {
    pub host: JobHost,
    pub queue: Queue,
    pub guard: Guard,
    pub shutdown: Shutdown,
    pub slots: usize,
}

impl Worker {
    /// Ends what the last worker in this root left running, and gives the jobs that it had.
    pub fn recover(&self) -> Result<Vec<HeldJob>> {
        let jobs = HeldJob::all(self.host.root())?;
        self.host.recover(jobs.iter().map(|job| job.mark.as_str()));
        Ok(jobs)
    }

    /// Runs the `unfinished` jobs and then new ones, until it is asked to stop and all are done.
    pub fn serve(&self, unfinished: Vec<HeldJob>) -> Result {
        let unfinished = Mutex::new(unfinished);
        let next_unfinished = || {
            unfinished
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .pop()
        };
        // A worker that restarts takes its own place in Temporal's list.
        let machine = rustix::system::uname();
        let key = digest(format!("{:?} {:?}", machine.nodename(), self.host.root()));
        let fill_slot = || {
            while let Some(job) = next_unfinished() {
                self.take_up(job);
            }
            while let Some(delivery) = self.queue.next_job(&self.shutdown) {
                self.take(delivery);
            }
        };
        std::thread::scope(|threads| {
            threads.spawn(|| self.queue.show_presence(&key, self.slots, &self.shutdown));
            for _ in 0..self.slots {
                threads.spawn(fill_slot);
            }
            while !self.shutdown.is_draining() {
                self.tidy(self.slots * (KEPT_FOR_A_SLOT + 1));
                self.shutdown.pause(TIDY_INTERVAL);
            }
        });
        // The machine may be going away, so no teardown is left owed.
        if !self.shutdown.is_immediate() {
            self.tidy(0);
        }
        Ok(())
    }

    fn tidy(&self, kept: usize) {
        if self.host.has_surplus(kept) {
            let scope = self.host.new_scope();
            let notices = self.guard.during(&scope, || self.host.tidy(kept, &scope));
            notices.iter().for_each(|notice| report(notice));
        }
    }

    fn take(&self, delivery: Delivery) {
        match decode(&delivery.input) {
            Ok(ticket) => self.run(HeldJob {
                ticket,
                token: delivery.token,
                mark: String::new(),
            }),
            Err(error) => {
                report(&format!("Refused a job: {error}"));
                self.answer(&delivery.token, Some(error));
            }
        }
    }

    /// Goes on with a job that the last worker had, unless Temporal has given that up.
    fn take_up(&self, job: HeldJob) {
        let id = &job.ticket.id;
        if self.beat(&job.token, &LiveLog::default()) == Standing::Lost {
            report(&format!("{id} was given up while no worker ran here"));
            job.remove(self.host.root()).or_log("forget a job");
        } else {
            self.run(job);
        }
    }

    fn run(&self, mut job: HeldJob) {
        let id = job.ticket.id.clone();
        report(&format!("Running {id}"));
        let began = Instant::now();
        let is_stopped = Arc::new(AtomicBool::new(false));
        let scope = self.host.new_scope().stop_when({
            let is_stopped = is_stopped.clone();
            let shutdown = self.shutdown.clone();
            move || is_stopped.load(Ordering::Relaxed) || shutdown.is_immediate()
        });
        job.mark = scope.token();
        let log = Arc::new(LiveLog::default());
        let (running, ended) = channel::<()>();
        std::thread::scope(|threads| {
            threads.spawn(|| self.keep(&job, &log, &is_stopped, ended));
            let ran = job.save(self.host.root()).and_then(|()| {
                self.guard
                    .during(&scope, || self.host.run(&job.ticket, &scope, &log))
            });
            match &ran {
                Ok(()) => report(&format!("Finished {id} in {:.1?}", began.elapsed())),
                Err(error) => report(&format!("Could not finish {id}: {error}")),
            }
            drop(running);
            self.answer(&job.token, ran.err());
        });
        job.remove(self.host.root()).or_log("forget a job");
    }

    /// Reports on a job until it has `ended`, and stops it when Temporal says so.
    fn keep(&self, job: &HeldJob, log: &LiveLog, is_stopped: &AtomicBool, ended: Receiver<()>) {
        let id = &job.ticket.id;
        let mut last_beat = Instant::now();
        let mut reported = 0;
        while ended.recv_timeout(QUICK_BEAT) == Err(RecvTimeoutError::Timeout) {
            if log.changes() == reported && last_beat.elapsed() < SLOW_BEAT {
                continue;
            }
            reported = log.changes();
            last_beat = Instant::now();
            let why = match self.beat(&job.token, log) {
                Standing::Own => continue,
                Standing::Cancelled => "it has been cancelled",
                Standing::Lost => "it is no longer this worker's",
            };
            // The job may have ended, and been answered for, during that call.
            let is_running = ended.try_recv() == Err(std::sync::mpsc::TryRecvError::Empty);
            if is_running && !is_stopped.swap(true, Ordering::Relaxed) {
                report(&format!("Ending {id}, as {why}"));
            }
        }
    }

    fn beat(&self, token: &[u8], log: &LiveLog) -> Standing {
        let details = log.heartbeat().or_log("write a heartbeat");
        self.queue
            .beat(token, &details.unwrap_or_default().to_string())
    }

    fn answer(&self, token: &[u8], error: Option<Error>) {
        let fault = error.map(Into::into);
        let receipt = encode(&Receipt { fault }).or_log("write a receipt");
        let receipt = receipt.unwrap_or_default().to_string();
        for _ in 0..ANSWER_TRIES {
            let answered = self.queue.complete(token, &receipt);
            if answered.or_log("answer for a job").is_some() || self.shutdown.is_immediate() {
                return;
            }
            std::thread::sleep(SLOW_BEAT);
        }
    }
}
