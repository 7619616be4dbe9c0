//! Reclaiming disk. Only what a task's journal records as Galley's own is ever removed.

use std::path::PathBuf;

use galley_contract::{Status, TaskId};
use serde::Serialize;

use crate::{Engine, Result, Summary};

/// Something that was removed, or would be.
#[derive(Debug, Clone, Serialize)]
pub struct Reclaimed {
    pub path: PathBuf,
    pub what: String,
    pub task: Option<TaskId>,
    /// Why it was left in place after all.
    pub kept_because: Option<String>,
}

impl Engine {
    /// Saves and removes the worktrees of tasks that are over. A stopped task keeps its own until it is archived.
    pub fn gc(&self, dry_run: bool) -> Result<Vec<Reclaimed>> {
        let is_over = |task: &Summary| {
            matches!(
                task.status,
                Status::Accepted | Status::Merged | Status::Closed | Status::Archived
            )
        };
        let mut reclaimed = Vec::new();
        for task in self.list()?.into_iter().filter(is_over) {
            let Some(path) = task.worktree.clone() else {
                continue;
            };
            let Some(mut claimed) = self
                .try_claim(&task.id)?
                .filter(|claimed| is_over(&claimed.summary()))
            else {
                continue;
            };
            let is_users = claimed
                .state
                .plan
                .as_ref()
                .is_some_and(|plan| plan.user_placed)
                && task.status != Status::Archived;
            let kept_because = if is_users {
                Some(format!(
                    "`worktree.path` names it; `galley task archive {}` removes it",
                    task.id
                ))
            } else if dry_run {
                let work = self.attend(&mut claimed, |run| Ok(run.irreplaceable_work()?));
                work.unwrap_or_else(|why| Some(why.to_string()))
            } else {
                let released = self.attend(&mut claimed, |run| Ok(run.release(None)?));
                released
                    .err()
                    .map(|why| why.to_string())
                    .or(claimed.state.kept_because.clone())
            };
            reclaimed.push(Reclaimed {
                path,
                what: format!("the worktree of {}", task.id),
                task: Some(task.id),
                kept_because,
            });
        }
        reclaimed.extend(self.expired_reviews(dry_run)?);
        for path in self.pool().entries() {
            if !dry_run {
                self.pool().remove(&path)?;
            }
            reclaimed.push(Reclaimed {
                path,
                what: "an idle worktree".into(),
                task: None,
                kept_because: None,
            });
        }
        Ok(reclaimed)
    }
}
