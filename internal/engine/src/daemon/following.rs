//! Polling pull requests on a thread of its own, since a forge may be slow to answer.

use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use galley_contract::OrLog;
use galley_process::ProcessScope;

use super::DaemonControl;
use crate::notifications::notify;
use crate::pulls::Follower;
use crate::services::Services;

/// How long a stop waits for a poll that is under way. The next daemon makes it again.
const PATIENCE: Duration = Duration::from_secs(1);

/// The daemon's polls of open pull requests, one at a time.
pub(super) struct Following {
    scope: ProcessScope,
    poll: Option<JoinHandle<Follower>>,
    due: Instant,
}

impl Following {
    pub fn new(services: &Services, control: &DaemonControl) -> Self {
        let signal = control.signal();
        let scope = services.new_scope().stop_when(move || signal.is_raised());
        Self {
            scope,
            poll: None,
            due: Instant::now(),
        }
    }

    /// Starts a poll if one is due and the last has ended. Gives the time at which to ask again.
    pub fn poll_when_due(&mut self, services: &Services) -> Instant {
        if Instant::now() < self.due {
            return self.due;
        }
        self.due = super::after(services.config.poll_interval());
        if !self.is_polling() {
            let mut follower = self
                .poll
                .take()
                .and_then(|poll| poll.join().ok())
                .unwrap_or_default();
            let services = services.clone();
            let scope = self.scope.clone();
            let poll = move || {
                for ended in follower.poll(&services, &scope) {
                    notify(&services, &ended);
                }
                follower
            };
            let thread = std::thread::Builder::new().name("pull-requests".into());
            self.poll = thread.spawn(poll).or_log("start a poll of pull requests");
        }
        self.due
    }

    /// Returns when the poll that is under way has ended, or a stop is asked for.
    pub fn wait(&self) {
        while self.is_polling() && !self.scope.should_stop() {
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    pub fn stop(self) {
        let deadline = Instant::now() + PATIENCE;
        while self.is_polling() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(10));
        }
        self.scope.end_all();
    }

    fn is_polling(&self) -> bool {
        self.poll.as_ref().is_some_and(|poll| !poll.is_finished())
    }
}
