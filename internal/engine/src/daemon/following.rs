//! Looking at pull requests on a thread of its own, since a forge may be slow to answer.

use std::sync::atomic::Ordering;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use galley_process::ProcessScope;

use super::DaemonControl;
use crate::Engine;
use crate::pulls::Follower;

/// How long a stop waits for a look that is under way. The next daemon takes it again.
const PATIENCE: Duration = Duration::from_secs(1);

pub(super) struct Following {
    scope: ProcessScope,
    looking: Option<JoinHandle<Follower>>,
    due: Instant,
}

impl Following {
    pub fn new(engine: &Engine, control: &DaemonControl) -> Self {
        let brake = control.brake();
        let scope = engine
            .new_scope()
            .stop_when(move || brake.after_this_step.load(Ordering::Relaxed));
        Self {
            scope,
            looking: None,
            due: Instant::now(),
        }
    }

    /// Starts a look if one is due and the last has ended. Gives the time at which to ask again.
    pub fn look_when_due(&mut self, engine: &Engine) -> Instant {
        if Instant::now() < self.due {
            return self.due;
        }
        self.due = super::after(engine.config.poll_interval());
        if !self.is_looking() {
            let mut follower = self
                .looking
                .take()
                .and_then(|look| look.join().ok())
                .unwrap_or_default();
            let (engine, scope) = (engine.clone(), self.scope.clone());
            let look = move || {
                follower
                    .poll(&engine, &scope)
                    .iter()
                    .for_each(|task| engine.notify(task));
                follower
            };
            self.looking = std::thread::Builder::new()
                .name("pull-requests".into())
                .spawn(look)
                .ok();
        }
        self.due
    }

    /// Returns when the look that is under way has ended, or a stop is asked for.
    pub fn wait(&self) {
        while self.is_looking() && !self.scope.should_stop() {
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    pub fn stop(self) {
        let deadline = Instant::now() + PATIENCE;
        while self.is_looking() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(10));
        }
        self.scope.end_all();
    }

    fn is_looking(&self) -> bool {
        self.looking
            .as_ref()
            .is_some_and(|look| !look.is_finished())
    }
}
