//! Waiting for a job to end, and cancelling one.

use std::time::{Duration, Instant};

use galley_contract::{ActivityKind, Error, ErrorKind, one_line};
use galley_remote::{JobRef, JobState, JobStatus, Temporal, Ticket};
use galley_task::{JobEvent, RemoteJob};

use super::presence::obstacle;
use super::progress::JobProgress;
use super::watch::Watch;
use super::{Dispatcher, LeftRunning};
use crate::Result;
use crate::inbox::{self, Urgency};

/// How often a stop is looked for.
const TICK: Duration = Duration::from_millis(50);
/// How long a job is in the queue before anyone asks why, and how often they ask again.
const FIRST_LOOK: Duration = Duration::from_secs(3);
const NEXT_LOOK: Duration = Duration::from_secs(10);
/// How long a cancellation waits for a server that may only be restarting.
const CANCEL_TRIES_FOR: Duration = Duration::from_secs(10);
/// The time for a worker to hear of a cancellation, end its programs and push their work.
const CANCEL_LIMIT: Duration = Duration::from_secs(60);

/// Why the wait for a job is over. Only its ref says whether there is a result.
pub(super) enum Ending {
    Done,
    /// Its worker could not take it on, or could not push its result.
    Refused(Error),
    Cancelled,
}

impl Dispatcher<'_> {
    /// Sends the job, unless that has been done, and reports on it until it ends.
    pub(super) fn follow(&self, job: &RemoteJob, progress: &mut JobProgress) -> Result<Ending> {
        let queued = &job.queued;
        let workers = &queued.workers;
        if job.worker.is_none() {
            let repo = self.repo.with_scope(&self.scope);
            JobRef::new(&repo, &workers.remote, &queued.id).swap(None, Some(&queued.commit))?;
        }
        let ticket = Ticket {
            id: queued
                .id
                .parse()
                .map_err(|_| Error::internal("a job has a bad id"))?,
            remote: workers.remote.clone(),
            commit: queued.commit.clone(),
        };
        let watch = Watch::start(workers, &queued.id, Some(ticket))?;
        let mut is_queued = false;
        let mut next_look = Instant::now() + FIRST_LOOK;
        loop {
            if self.is_shutting_down() {
                let text = "The job goes on without the daemon, and the next one takes it up";
                self.progress().emit(ActivityKind::Note, text);
                return Err(Error::from_source(ErrorKind::Transient, LeftRunning));
            }
            if self.scope.should_stop() {
                drop(watch);
                self.cancel(job, progress)?;
                return Ok(Ending::Cancelled);
            }
            match watch.next(TICK) {
                Some(Ok(status)) => {
                    is_queued = matches!(status.state, JobState::Queued);
                    if let Some(ending) = self.take_in(status, progress)? {
                        return Ok(ending);
                    }
                }
                Some(Err(error)) => {
                    is_queued = false;
                    self.note_wait(Some(error.to_string()))?;
                }
                None if is_queued && Instant::now() >= next_look => {
                    let busy = || "no worker has a free slot".to_owned();
                    self.note_wait(Some(obstacle(workers).unwrap_or_else(busy)))?;
                    next_look = Instant::now() + NEXT_LOOK;
                }
                None => {}
            }
        }
    }

    /// Has the job's worker stop, and waits for it to push what it has.
    pub(super) fn cancel(&self, job: &RemoteJob, progress: &mut JobProgress) -> Result {
        let queued = &job.queued;
        let ask = || Temporal::new(&queued.workers.temporal)?.cancel(&queued.id);
        let began = Instant::now();
        let mut asked = ask();
        while asked.is_err() && began.elapsed() < CANCEL_TRIES_FOR {
            std::thread::sleep(TICK * 10);
            asked = ask();
        }
        if let Err(error) = asked {
            let text = format!(
                "The job's worker could not be told to stop, and what it does is thrown away: {}",
                error.message()
            );
            self.progress().emit(ActivityKind::Warning, &text);
            return Ok(());
        }
        let watch = Watch::start(&queued.workers, &queued.id, None)?;
        let deadline = Instant::now() + CANCEL_LIMIT;
        while Instant::now() < deadline {
            if let Some(Ok(status)) = watch.next(TICK)
                && self.take_in(status, progress)?.is_some()
            {
                return Ok(());
            }
        }
        let text = "The job's worker has not stopped in time, and what it does is thrown away";
        self.progress().emit(ActivityKind::Warning, text);
        Ok(())
    }

    /// `None` unless the job has ended.
    fn take_in(&self, status: JobStatus, progress: &mut JobProgress) -> Result<Option<Ending>> {
        if let Some(worker) = &status.worker {
            self.note_worker(worker)?;
            self.note_wait(None)?;
        }
        progress.hear(status.heartbeat)?;
        Ok(match status.state {
            JobState::Queued | JobState::Running => None,
            JobState::Gone => Some(Ending::Done),
            JobState::Completed(receipt) => Some(match receipt.fault {
                Some(fault) => Ending::Refused(fault.into()),
                None => Ending::Done,
            }),
        })
    }

    /// Says what holds the job up, if that is news.
    fn note_wait(&self, cause: Option<String>) -> Result {
        let cause = cause.map(|cause| one_line(&cause, 500));
        if self.job().is_none_or(|job| job.waiting == cause) {
            return Ok(());
        }
        if let Some(cause) = &cause {
            let text = format!("Waiting: {cause}");
            self.progress().emit(ActivityKind::Note, &text);
        }
        self.record(JobEvent::Waiting { cause })
    }

    fn is_shutting_down(&self) -> bool {
        self.shutdown.is_some_and(|signal| signal.is_raised())
            && inbox::urgency(self.dir) == Urgency::Later
    }
}
