//! Hearing from Temporal of each change in a job, without being held up by its long polls.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::Duration;

use galley_contract::{Error, WorkersSettings};
use galley_remote::{JobState, JobStatus, Temporal, Ticket};

use crate::Result;

const RETRY: Duration = Duration::from_secs(1);

/// A thread that follows one job. It ends with the job, or one poll after this is dropped.
pub(super) struct Watch {
    news: Receiver<Result<JobStatus>>,
    _is_wanted: Arc<()>,
}

impl Watch {
    /// With a `ticket`, the job is first started, if it never has been.
    pub fn start(workers: &WorkersSettings, id: &str, mut ticket: Option<Ticket>) -> Result<Self> {
        let (sender, news) = channel();
        let is_wanted = Arc::new(());
        let owner = Arc::downgrade(&is_wanted);
        let workers = workers.clone();
        let id = id.to_owned();
        std::thread::Builder::new().spawn(move || {
            while owner.strong_count() > 0
                && let Err(error) = follow(&workers, &id, &mut ticket, &sender)
                && sender.send(Err(error)).is_ok()
            {
                std::thread::sleep(RETRY);
            }
        })?;
        Ok(Self {
            news,
            _is_wanted: is_wanted,
        })
    }

    /// The next status, or the reason why none can be had. `None` if nothing comes within `limit`.
    pub fn next(&self, limit: Duration) -> Option<Result<JobStatus>> {
        match self.news.recv_timeout(limit) {
            Err(RecvTimeoutError::Disconnected) => {
                std::thread::sleep(limit);
                Some(Err(Error::internal("Temporal is no longer being asked")))
            }
            news => news.ok(),
        }
    }
}

/// The keys are read anew at each call, so that one which has been replaced ends the wait.
fn follow(
    workers: &WorkersSettings,
    id: &str,
    ticket: &mut Option<Ticket>,
    sender: &Sender<Result<JobStatus>>,
) -> Result {
    let temporal = Temporal::new(&workers.temporal)?;
    if let Some(unsent) = ticket {
        temporal.start(unsent, workers.lost_after_ms)?;
        *ticket = None;
    }
    let mut last = None;
    loop {
        let status = temporal.status(id, last.as_ref())?;
        let goes_on = matches!(status.state, JobState::Queued | JobState::Running);
        if sender.send(Ok(status.clone())).is_err() || !goes_on {
            return Ok(());
        }
        last = Some(status);
    }
}
