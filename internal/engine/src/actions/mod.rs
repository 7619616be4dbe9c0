//! What a person can do to a task. The commands and the dashboard both come here.

mod gc;
mod requeue;
mod rulings;
mod stop;

pub use gc::Reclaimed;
pub use requeue::Requeue;

use crate::claimed::Claimed;
use crate::steps::Run;
use crate::{Engine, Result};

impl Engine {
    /// Does some work on a claimed task's worktree outside a run, after ending whatever a dead daemon left in it.
    pub(crate) fn attend<T>(
        &self,
        task: &mut Claimed,
        work: impl FnOnce(&mut Run) -> Result<T>,
    ) -> Result<T> {
        let scope = self.new_scope();
        task.take_custody(&scope, self.spared())?;
        let outcome = work(&mut Run::new(self, task, &scope));
        task.end_custody(&scope);
        outcome
    }

    /// Who is acting, for the record.
    fn person(&self, task: &Claimed) -> String {
        let by_git = task
            .state
            .order
            .as_ref()
            .and_then(|order| self.repo_at(&order.repo).ok()?.user().ok()?);
        by_git
            .or_else(|| std::env::var("USER").ok())
            .unwrap_or_else(|| "a person".to_owned())
    }
}
