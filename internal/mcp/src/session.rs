//! What the tools have to work with.

use std::sync::{PoisonError, RwLock};

use galley_config::DaemonOverrides;
use galley_contract::{Error, OrLog, one_line};
use galley_engine::{Engine, Summary};

use crate::reviews::Reviews;
use crate::{Options, Result};

/// The client that is waiting for one call.
pub(crate) trait Caller {
    fn has_cancelled(&self) -> bool;

    /// Tells it what the call is doing, if it asked to be told.
    fn report(&self, doing: &str);
}

/// The state of one server.
pub(crate) struct Session {
    engine: Engine,
    pub options: Options,
    pub reviews: Reviews,
    /// Whether calls are still taken. Each holds this while it runs.
    is_open: RwLock<bool>,
}

impl Session {
    pub fn new(engine: Engine, options: Options) -> Self {
        Self {
            engine,
            options,
            reviews: Reviews::default(),
            is_open: RwLock::new(true),
        }
    }

    /// Runs `call`, and keeps the process from ending in the middle of it.
    pub fn while_open<T>(&self, call: impl FnOnce() -> Result<T>) -> Result<T> {
        let is_open = self.is_open.read().unwrap_or_else(PoisonError::into_inner);
        if !*is_open {
            return Err(Error::transient("the server is stopping"));
        }
        call()
    }

    /// Ends any review, and waits for that and for the calls that are under way.
    pub fn close(&self) {
        self.reviews.stop_for_good();
        *self.is_open.write().unwrap_or_else(PoisonError::into_inner) = false;
        self.reviews.cancel();
    }

    /// An engine with today's daemon.yaml, which has to be valid.
    pub fn configured(&self) -> Result<Engine> {
        self.engine.configured(&DaemonOverrides::default())
    }

    /// An engine for looking at tasks, which works with a broken daemon.yaml too.
    pub fn reader(&self) -> Engine {
        let configured = self.configured().or_log("read daemon.yaml");
        configured.unwrap_or_else(|| self.engine.clone())
    }
}

/// The task that has exactly this id. The start of an id will not do, since a user who approves a
/// call has to see which task it is about.
pub(crate) fn find(engine: &Engine, id: &str) -> Result<Summary> {
    let task = engine.find(&one_line(id, 200))?;
    if task.id.as_str() == id {
        return Ok(task);
    }
    Err(
        Error::not_found(format!("no task has the id {:?}", one_line(id, 200)))
            .hint(format!("Give a whole id, such as {}", task.id)),
    )
}

/// A sentence to pass on, if any of `tasks` needs a daemon and none is running.
pub(crate) fn daemon_note<'a>(
    engine: &Engine,
    tasks: impl IntoIterator<Item = &'a Summary>,
) -> Result<Option<String>> {
    // `galley run` and `galley task land` work on a task with no daemon.
    let is_waiting = |task: &Summary| task.is_active() && !engine.is_claimed(&task.id);
    if !tasks.into_iter().any(is_waiting) || !engine.daemons()?.is_empty() {
        return Ok(None);
    }
    Ok(Some(format!(
        "No daemon is running for {}, so no queued task will start. The user can start one with \
         `galley daemon start`.",
        engine.root().path().display()
    )))
}
