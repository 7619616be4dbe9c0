//! The review that a server is running, which may outlast the call that started it.
//!
//! Clients give up on a call after a minute or a few, and a review can take longer. So a call only
//! waits for a while, and a later one with the same arguments goes on waiting.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use galley_contract::{ActivityKind, Error, one_line};
use galley_engine::{DaemonControl, Engine, ReviewOptions};
use serde_json::{Value, json};

use crate::Result;
use crate::session::Caller;

/// How often a waiting call looks whether it has been cancelled.
const POLL: Duration = Duration::from_millis(50);
/// The longest silence towards a client that asked for progress.
const HEARTBEAT: Duration = Duration::from_secs(10);

/// What is to be reviewed. Two calls with the same subject are about the same review.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Subject {
    pub repo: PathBuf,
    pub options: ReviewOptions,
}

/// How far a review had come when a call stopped waiting.
pub(crate) enum Waited {
    /// It is still on this step.
    Running(String),
    /// It has this result. `is_earlier` says whether an earlier call started it.
    Finished { result: Value, is_earlier: bool },
}

/// A server's latest review. It runs one at a time.
#[derive(Default)]
pub(crate) struct Reviews {
    latest: Mutex<Option<Arc<Review>>>,
    is_closed: AtomicBool,
}

struct Review {
    subject: Subject,
    control: DaemonControl,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    step: String,
    warnings: Vec<String>,
    /// `None` until its programs have ended and its checkout is gone.
    outcome: Option<Result<Value, Arc<Error>>>,
    /// Whether a call has been given the outcome.
    is_delivered: bool,
}

impl Reviews {
    /// Starts a review of `subject` unless one is under way, and waits for it for `patience`.
    pub fn wait_for(
        &self,
        engine: Engine,
        subject: Subject,
        patience: Duration,
        caller: &dyn Caller,
    ) -> Result<Waited> {
        let (review, is_earlier) = self.join_or_start(engine, subject)?;
        let began = Instant::now();
        let mut reported = (String::new(), began);
        let mut state = lock(&review.state);
        loop {
            if caller.has_cancelled() {
                review.control.stop(true);
            }
            if review.control.is_stopping() {
                return Err(Error::transient("the review was cancelled"));
            }
            if let Some(outcome) = state.outcome.clone() {
                state.is_delivered = true;
                let result = outcome.map_err(|error| Error::from_source(error.kind(), error))?;
                return Ok(Waited::Finished { result, is_earlier });
            }
            if began.elapsed() >= patience {
                return Ok(Waited::Running(state.step.clone()));
            }
            if state.step != reported.0 || reported.1.elapsed() >= HEARTBEAT {
                caller.report(&state.step);
                reported = (state.step.clone(), Instant::now());
            }
            let woken = review.changed.wait_timeout(state, POLL);
            state = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    /// The result of the latest review, if that came to one.
    pub fn last_result(&self) -> Option<Value> {
        let review = lock(&self.latest).clone()?;
        lock(&review.state).outcome.clone()?.ok()
    }

    /// Ends the running review, waits until its programs are gone, and says whether there was one.
    pub fn cancel(&self) -> bool {
        let Some(review) = lock(&self.latest).clone() else {
            return false;
        };
        let was_running = review.is_running();
        review.control.stop(true);
        review.wait_for_end();
        was_running
    }

    /// Tells the running review to end, and lets no other start.
    pub fn stop_for_good(&self) {
        self.is_closed.store(true, Ordering::SeqCst);
        if let Some(review) = &*lock(&self.latest) {
            review.control.stop(true);
        }
    }

    /// The review of `subject`, and whether an earlier call started it.
    fn join_or_start(&self, engine: Engine, subject: Subject) -> Result<(Arc<Review>, bool)> {
        let mut latest = lock(&self.latest);
        if let Some(review) = &*latest {
            if review.control.is_stopping() {
                review.wait_for_end();
            } else if review.subject == subject && !lock(&review.state).is_delivered {
                return Ok((review.clone(), true));
            } else if review.is_running() {
                return Err(
                    Error::busy("a review with other arguments is still running")
                        .hint("Repeat that call to wait for it, or end it with `cancel`: true"),
                );
            }
        }
        if self.is_closed.load(Ordering::SeqCst) {
            return Err(Error::transient("the server is stopping"));
        }
        let review = Review::start(engine, subject)?;
        *latest = Some(review.clone());
        Ok((review, false))
    }
}

impl Review {
    fn start(engine: Engine, subject: Subject) -> Result<Arc<Self>> {
        let review = Arc::new(Self {
            subject,
            control: DaemonControl::default(),
            state: Mutex::new(State {
                step: "Starting".to_owned(),
                ..State::default()
            }),
            changed: Condvar::new(),
        });
        let running = review.clone();
        std::thread::Builder::new().spawn(move || {
            // Whoever waits for the end has to hear of it, however it comes.
            let outcome = catch_unwind(AssertUnwindSafe(|| running.run(engine)))
                .unwrap_or_else(|_| Err(Error::internal("the review ended unexpectedly")));
            lock(&running.state).outcome = Some(outcome.map_err(Arc::new));
            running.changed.notify_all();
        })?;
        Ok(review)
    }

    fn run(self: &Arc<Self>, engine: Engine) -> Result<Value> {
        let observed = self.clone();
        let engine = engine.observed(move |_, activity| {
            let text = one_line(&activity.text, 500);
            match activity.kind {
                ActivityKind::Step => lock(&observed.state).step = text,
                ActivityKind::Warning => lock(&observed.state).warnings.push(text),
                _ => {}
            }
        });
        let Subject { repo, options } = &self.subject;
        let mut result = json!(engine.review(repo, options, &self.control)?);
        result["repo"] = repo.to_string_lossy().into();
        result["warnings"] = json!(lock(&self.state).warnings);
        Ok(result)
    }

    fn is_running(&self) -> bool {
        lock(&self.state).outcome.is_none()
    }

    fn wait_for_end(&self) {
        let is_running = |state: &mut State| state.outcome.is_none();
        drop(self.changed.wait_while(lock(&self.state), is_running));
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
