//! Waking the daemon, and telling it to stop.

use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use galley_contract::{OrLog, TaskId};

use crate::driver::StopSignal;
use crate::folders::FolderEvent;
use crate::{Result, Summary};

/// Why the daemon wakes up.
pub(super) enum Wake {
    Folder(FolderEvent),
    /// A task's thread is done: with the task as it was left, or with why it could not go on.
    Ended(TaskId, Result<Box<Summary>>),
    Stop,
}

/// A handle on a daemon or a foreground run, for use from a signal handler's thread.
#[derive(Clone)]
pub struct DaemonControl {
    signal: Arc<StopSignal>,
    sender: Sender<Wake>,
    receiver: Arc<Mutex<Receiver<Wake>>>,
}

impl Default for DaemonControl {
    fn default() -> Self {
        let (sender, receiver) = mpsc::channel();
        Self {
            signal: Arc::default(),
            sender,
            receiver: Arc::new(Mutex::new(receiver)),
        }
    }
}

impl DaemonControl {
    /// Starts nothing more. Running steps may finish, unless it is to be `at_once`. Their tasks are
    /// left to resume.
    pub fn stop(&self, at_once: bool) {
        self.signal.raise(at_once);
        self.wake(Wake::Stop);
    }

    /// Whether a stop has been asked for.
    pub fn is_stopping(&self) -> bool {
        self.signal.is_raised()
    }

    pub(crate) fn signal(&self) -> Arc<StopSignal> {
        self.signal.clone()
    }

    pub(super) fn wake(&self, reason: Wake) {
        self.sender.send(reason).or_log("wake the daemon");
    }

    /// Sleeps until something happens or `deadline` passes, and gives all that has happened.
    pub(super) fn wait(&self, deadline: Instant) -> Vec<Wake> {
        let receiver = self.receiver.lock().unwrap_or_else(PoisonError::into_inner);
        let first = receiver.recv_timeout(deadline.saturating_duration_since(Instant::now()));
        first.into_iter().chain(receiver.try_iter()).collect()
    }
}
