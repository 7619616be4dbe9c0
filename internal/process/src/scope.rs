//! Ownership of the processes that one task starts.

use std::fmt;
use std::sync::Arc;

use crate::mark::Mark;
use crate::platform::Moment;
use crate::sweep::Sweep;

/// Everything started for one claim of one task. Clones stand for the same processes.
#[derive(Clone)]
pub struct ProcessScope {
    pub(crate) mark: Mark,
    /// No process of this scope is older. Unknown for one that was read from a token.
    pub(crate) since: Option<Moment>,
    pub(crate) spare: Arc<[String]>,
    stop: Option<Arc<dyn Fn() -> bool + Send + Sync>>,
}

impl ProcessScope {
    /// A scope that no process belongs to yet.
    pub fn new() -> Self {
        Self {
            mark: Mark::random(),
            since: Some(Moment::now()),
            spare: Arc::default(),
            stop: None,
        }
    }

    /// The scope that gave out `token`, perhaps in a Galley that has since died. The token does
    /// not hold the names to spare. `None` if it is damaged or of a newer version.
    pub fn from_token(token: &str) -> Option<Self> {
        Some(Self {
            mark: Mark::from_token(token)?,
            since: None,
            spare: Arc::default(),
            stop: None,
        })
    }

    /// One word to store before anything starts, for [`ProcessScope::from_token`].
    pub fn token(&self) -> String {
        self.mark.token()
    }

    /// Leaves programs and scripts of these names running, with their descendants.
    #[must_use]
    pub fn sparing(self, names: Vec<String>) -> Self {
        Self {
            spare: names.into(),
            ..self
        }
    }

    /// Once `test` holds, running programs are ended and new ones do not start; both report
    /// `Ending::Stopped`. It is asked before each program and twenty times a second during one.
    #[must_use]
    pub fn stop_when(self, test: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self {
            stop: Some(Arc::new(test)),
            ..self
        }
    }

    /// The same scope without its stop test, for work that must be done after a stop.
    #[must_use]
    pub fn unstoppable(&self) -> Self {
        Self {
            stop: None,
            ..self.clone()
        }
    }

    /// Whether the test that was given to [`Self::stop_when`] holds now.
    pub fn should_stop(&self) -> bool {
        self.stop.as_ref().is_some_and(|test| test())
    }

    /// Ends every process in this scope that is not spared, and says how many there were. Each
    /// gets SIGTERM, then SIGKILL if it is still there three seconds later.
    pub fn end_all(&self) -> usize {
        let sweep = Sweep::new(self.mark, self.since, &self.spare, None);
        sweep.end(std::thread::sleep).len()
    }
}

impl Default for ProcessScope {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for ProcessScope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProcessScope")
            .field("token", &self.token())
            .field("spare", &self.spare)
            .finish_non_exhaustive()
    }
}
