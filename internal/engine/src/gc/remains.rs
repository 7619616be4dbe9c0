//! What a task leaves in its repository, and who may still need that.

use std::path::Path;

use galley_contract::{CommitId, OrLog, Status, TaskId};
use galley_vcs::Repo;

use crate::claim::ClaimedTask;
use crate::services::Services;
use crate::{Result, Summary, steps};

/// A task's branch and refs, as they are now.
pub(crate) struct Remains<'a> {
    claimed: &'a ClaimedTask,
    pub repo: Repo,
    /// The branch's name and tip, if it exists.
    pub branch: Option<(String, CommitId)>,
}

impl<'a> Remains<'a> {
    /// `None` if the task was never admitted, or its repository is gone.
    pub fn of(services: &Services, claimed: &'a ClaimedTask) -> Result<Option<Self>> {
        let task = &claimed.task;
        let Some(admitted) = task.admitted.as_ref().filter(|it| it.repo.exists()) else {
            return Ok(None);
        };
        let repo = services.repo_at(&admitted.repo)?;
        let repo = steps::confined(&services.root, repo, &claimed.task)?;
        let mut branch = None;
        if let (Some(checkout), false) = (&task.checkout, task.is_pruned) {
            let name = &checkout.plan.branch;
            branch = repo.branch_tip(name)?.map(|tip| (name.clone(), tip));
        }
        Ok(Some(Self {
            claimed,
            repo,
            branch,
        }))
    }

    /// Why the branch is no longer the task's alone, if it is not. `tasks` are all of the root's.
    pub fn other_use_of_branch(&self, services: &Services, tasks: &[Summary]) -> Option<String> {
        let (name, tip) = self.branch.as_ref()?;
        let task = &self.claimed.task;
        if task.work.head() != Some(tip) {
            return Some(format!("someone else has moved the branch {name}"));
        }
        let plan = task.checkout.as_ref().filter(|it| it.owns_folder());
        let own = plan.map_or(Path::new(""), |checkout| &checkout.plan.path);
        if let Err(error) = self.repo.check_not_checked_out(name, own) {
            return Some(galley_contract::Error::from(error).message().to_owned());
        }
        let repo = &task.admitted.as_ref()?.repo;
        let full_name = format!("refs/heads/{name}");
        let starts_from_it = |other: &Summary| {
            let history = services.tasks.load(&other.id).or_log("read a task");
            let admitted = history.flatten().and_then(|history| history.admitted);
            admitted.is_some_and(|it| it.base_branch.as_ref() == Some(&full_name))
        };
        let mut others = unfinished(tasks, &self.claimed.id);
        let user = others.find(|other| {
            other.repo.as_ref() == Some(repo)
                && (other.branch.as_ref() == Some(name) || starts_from_it(other))
        })?;
        Some(format!("the task {} uses the branch {name}", user.id))
    }

    /// Whether the task's change, if it made one, would outlive its branch.
    pub fn is_held_elsewhere(&self) -> Result<bool> {
        let task = &self.claimed.task;
        let (Some(checkout), Some(commit)) = (&task.checkout, &task.work.tip) else {
            return Ok(true);
        };
        if task.forge.finished_status() == Status::Merged {
            return Ok(true);
        }
        let landed = task.landing.landed.as_ref();
        let commit = landed.map_or(commit, |landed| &landed.commit);
        Ok(self
            .repo
            .is_on_another_branch(commit, &checkout.plan.branch)?)
    }

    /// Whether the worktree's files differ from those of the task's last commit, or of its base.
    pub fn has_edits(&self) -> Result<bool> {
        let ClaimedTask { id, dir, task, .. } = self.claimed;
        let Some(live) = steps::live_tree(&self.repo, id, dir, task)? else {
            return Ok(false);
        };
        let Some(head) = task.work.head() else {
            return Ok(true);
        };
        Ok(live != self.repo.objects()?.tree_of(head)?)
    }

    pub fn delete_branch(&self) -> Result {
        match &self.branch {
            Some((name, tip)) => Ok(self.repo.delete_branch(name, tip)?),
            None => Ok(()),
        }
    }

    pub fn delete_refs(&self) -> Result {
        Ok(self.repo.unpin(&self.repo.pins(&self.claimed.id)?)?)
    }
}

/// The tasks other than `id` that may yet run or land.
pub(crate) fn unfinished<'a>(
    tasks: &'a [Summary],
    id: &'a TaskId,
) -> impl Iterator<Item = &'a Summary> {
    tasks.iter().filter(move |task| {
        task.id != *id
            && !matches!(
                task.status,
                Status::Merged | Status::Closed | Status::Archived
            )
    })
}
