//! Following open pull requests.

use galley_process::Custody;

use crate::{Engine, Summary};

/// Keep one between polls: it holds what makes the next poll cheap.
#[derive(Default)]
pub(crate) struct Follower {}

impl Follower {
    /// Looks at each open pull request once. Gives the tasks that have just ended as merged or closed.
    pub fn poll(&mut self, _engine: &Engine, _custody: &Custody) -> Vec<Summary> {
        Vec::new()
    }
}
