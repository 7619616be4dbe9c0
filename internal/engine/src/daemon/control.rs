//! Waking the daemon, and telling it to stop.

use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use galley_contract::TaskId;

use super::arrivals::FileChange;
use crate::Summary;
use crate::drive::Brake;

pub(super) enum Wake {
    File(String, FileChange),
    /// A file came to `tasks/running`, perhaps by another daemon's hand.
    Running(String),
    Rescan,
    /// A task's thread is done: with the task as it was left, or with why it could not go on.
    Ended(TaskId, Result<Box<Summary>, String>),
    /// A setting or a pause may have changed.
    Look,
}

/// A handle on a daemon or a foreground run, for use from a signal handler's thread.
#[derive(Clone)]
pub struct DaemonControl {
    brake: Arc<Brake>,
    sender: Sender<Wake>,
    receiver: Arc<Mutex<Receiver<Wake>>>,
}

impl Default for DaemonControl {
    fn default() -> Self {
        let (sender, receiver) = mpsc::channel();
        Self {
            brake: Arc::default(),
            sender,
            receiver: Arc::new(Mutex::new(receiver)),
        }
    }
}

impl DaemonControl {
    /// Starts nothing more. Running steps may finish, unless it is to be `at_once`. Their tasks are left to resume.
    pub fn stop(&self, at_once: bool) {
        self.brake.after_this_step.store(true, Ordering::Relaxed);
        self.brake.now.fetch_or(at_once, Ordering::Relaxed);
        self.wake(Wake::Look);
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.brake.after_this_step.load(Ordering::Relaxed)
    }

    pub(crate) fn brake(&self) -> Arc<Brake> {
        self.brake.clone()
    }

    pub(super) fn wake(&self, why: Wake) {
        // This handle keeps the receiver alive, so sending cannot fail.
        let _ = self.sender.send(why);
    }

    /// Sleeps until something happens or `deadline` passes, and gives all that has happened.
    pub(super) fn wait(&self, deadline: Instant) -> Vec<Wake> {
        let receiver = self.receiver.lock().unwrap_or_else(PoisonError::into_inner);
        let first = receiver.recv_timeout(deadline.saturating_duration_since(Instant::now()));
        first.into_iter().chain(receiver.try_iter()).collect()
    }
}
