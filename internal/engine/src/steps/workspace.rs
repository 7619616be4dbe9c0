//! A task's repository and worktree, opened on first use and kept from step to step.

use galley_contract::{Error, TaskId, TreeId};
use galley_process::ProcessScope;
use galley_store::{Lock, RunDir};
use galley_task::{AdmittedTask, Task};
use galley_vcs::{Repo, Site, Start, Worktree};

use super::env::Expected;
use crate::Result;
use crate::error::required;

/// Handles on a task's repository and worktree. All that they know is also on disk.
pub(crate) struct Workspace {
    scope: ProcessScope,
    repo: Option<Repo>,
    pub(super) worktree: Option<Worktree>,
    /// The lock that keeps other tasks from landing on a branch, and its name.
    pub(super) landing_turn: Option<(String, Lock)>,
}

impl Workspace {
    /// Every program that is started through it belongs to `scope`.
    pub fn new(scope: &ProcessScope) -> Self {
        Self {
            scope: scope.clone(),
            repo: None,
            worktree: None,
            landing_turn: None,
        }
    }

    pub fn scope(&self) -> &ProcessScope {
        &self.scope
    }

    pub(super) fn repo(&mut self, task: &Task) -> Result<Repo> {
        if let Some(repo) = &self.repo {
            return Ok(repo.clone());
        }
        let admitted = task.admission()?;
        if let Some(gone) = missing_repository(admitted) {
            return Err(gone);
        }
        let folder = &admitted.repo;
        Ok(self
            .repo
            .insert(Repo::discover(folder, &self.scope)?)
            .clone())
    }

    /// `None` if the task has no worktree, or it has been deleted.
    pub(super) fn open_worktree(
        &mut self,
        id: &TaskId,
        dir: &RunDir,
        task: &Task,
    ) -> Result<Option<&mut Worktree>> {
        if self.worktree.is_none() && task.has_worktree() {
            self.worktree = Worktree::open(&self.repo(task)?, site(id, dir, task)?)?;
        }
        Ok(self.worktree.as_mut())
    }
}

/// The error for a task whose repository is no longer where it was.
pub(crate) fn missing_repository(admitted: &AdmittedTask) -> Option<Error> {
    let folder = &admitted.repo;
    (!folder.is_dir()).then(|| {
        Error::not_found(format!("the repository {} is gone", folder.display()))
            .hint("Put it back, or correct `scope.cwd` if it was moved, and requeue the task")
    })
}

/// Where the task's worktree is, or will be.
pub(super) fn site(id: &TaskId, dir: &RunDir, task: &Task) -> Result<Site> {
    let plan = &task.planned()?.plan;
    Ok(Site {
        task: id.clone(),
        path: plan.path.clone(),
        branch: Some(plan.branch.clone()),
        private: dir.path().join("git"),
    })
}

/// The tree of the files in the task's worktree just now, if it has one. This needs no claim.
pub(crate) fn live_tree(
    repo: &Repo,
    id: &TaskId,
    dir: &RunDir,
    task: &Task,
) -> Result<Option<TreeId>> {
    if !task.has_worktree() {
        return Ok(None);
    }
    Ok(Worktree::live_tree(repo, site(id, dir, task)?)?)
}

/// What the journal says that the worktree should hold.
pub(super) fn start(task: &Task, repo: &Repo) -> Result<Start> {
    let head = required(task.work.head(), "base")?.clone();
    let tree = match &task.work.tree {
        Some(tree) => tree.clone(),
        None => repo.objects()?.tree_of(&head)?,
    };
    let conflicts = task
        .work
        .position()
        .map(|at| at.conflicts.clone())
        .unwrap_or_default();
    Ok(Start {
        base: task.base()?.clone(),
        head,
        tree,
        conflicts,
    })
}
