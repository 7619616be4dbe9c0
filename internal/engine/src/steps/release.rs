//! Saving the work, and giving the worktree and the branch up.

use galley_vcs::Worktree;

use super::{Halt, Result, Run, known};
use crate::ActivityKind;
use crate::history::Event;

impl Run<'_> {
    /// The commit is made, so trouble with the worktree is no reason to fail the task.
    pub fn release_finished(&mut self, pull_is_open: bool) -> Result {
        let keep = if known(self.task.state.plan.as_ref(), "worktree")?.user_placed {
            Some("`worktree.path` names it")
        } else if pull_is_open {
            Some("its pull request is open")
        } else {
            (!self.settings()?.cleanup_worktree).then_some("`worktree.cleanup` is off")
        };
        match self.release(keep) {
            Err(Halt::Error(why)) => {
                self.record_release(Some(format!("it could not be removed: {why}")))
            }
            Ok(()) if !self.task.state.released => self.record_release(None),
            other => other,
        }
    }

    /// Frees the branch. The worktree goes too, unless there is a reason to `keep` it or it holds work that cannot be
    /// saved.
    pub fn release(&mut self, keep: Option<&str>) -> Result {
        if !self.task.state.owns_folder {
            return Ok(());
        }
        self.discard_base_checkout()?;
        self.catch_up_with_commit()?;
        let (repo, folders) = (self.repo()?, self.kept_folders());
        let is_own = self
            .task
            .state
            .plan
            .as_ref()
            .is_some_and(|plan| !plan.user_placed);
        let kept = match (self.worktree.take(), keep) {
            (Some(worktree), Some(reason)) => {
                worktree.detach().map(|()| Some(reason.to_owned()))?
            }
            (Some(worktree), None) => worktree.release(is_own.then_some(&folders))?,
            (None, _) => Worktree::discard(&repo, &self.site()?).map(|()| None)?,
        };
        self.record_release(kept)?;
        // Only now: until the journal gives the folder up, no other task may be handed its path.
        if let Err(why) = self.engine.pool().put(&repo, self.task.dir.path()) {
            self.say(
                ActivityKind::Warning,
                &format!("An idle worktree could not be removed: {why}"),
            );
        }
        Ok(())
    }

    /// Pins whatever the worktree holds, even while the task is being stopped. False if it has none.
    pub fn save_work(&mut self) -> Result<bool> {
        self.scope.end_all();
        (self.scope, self.repo, self.worktree) = (self.scope.unstoppable(), None, None);
        self.discard_base_checkout()?;
        Ok(self
            .open_worktree()?
            .map(Worktree::save)
            .transpose()?
            .is_some())
    }

    /// The journal learns of a commit before the worktree does.
    pub(super) fn catch_up_with_commit(&mut self) -> Result {
        let head = self
            .task
            .state
            .head()
            .cloned()
            .filter(|_| !self.task.state.files_lag);
        Ok(self
            .open_worktree()?
            .zip(head)
            .map_or(Ok(()), |(worktree, head)| worktree.advance_to(&head))?)
    }

    fn record_release(&mut self, kept: Option<String>) -> Result {
        if let Some(why) = &kept {
            self.say(
                ActivityKind::Note,
                &format!(
                    "The worktree {} stays, as {why}",
                    self.site()?.path.display()
                ),
            );
        }
        self.record(Event::Released { kept })
    }
}
