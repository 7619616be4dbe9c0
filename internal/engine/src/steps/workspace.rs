//! A task's repository and worktree, opened on first use and kept from step to step.

use std::path::Path;

use galley_contract::{Error, Settings, TaskId, TreeId};
use galley_process::ProcessScope;
use galley_store::{Lock, Root, RunDir};
use galley_task::Task;
use galley_vcs::{Repo, Site, Start, Worktree};

use super::env::Expected;
use crate::claim::ClaimedTask;
use crate::disk_watch::DiskWatch;
use crate::error::required;
use crate::{Result, sandboxes};

/// Handles on a task's repository and worktree. All that they know is also on disk.
pub(crate) struct Workspace {
    root: Root,
    scope: ProcessScope,
    /// The repository as the task's claim has found it, which spares asking git again.
    found_repo: Option<Repo>,
    /// The repository, and the settings that it is confined by.
    repo: Option<(Repo, Option<Settings>)>,
    pub(super) worktree: Option<Worktree>,
    /// The lock that keeps other tasks from landing on a branch, and its name.
    pub(super) landing_turn: Option<(String, Lock)>,
    /// What the present step has seen of the disks.
    pub disks: DiskWatch,
    /// What tells the task's run to end, unless the step is taken outside one.
    pub shutdown: Option<std::sync::Arc<crate::driver::StopSignal>>,
}

impl Workspace {
    /// Every program that is started through it belongs to `scope`.
    pub fn new(root: &Root, scope: &ProcessScope) -> Self {
        Self {
            root: root.clone(),
            scope: scope.clone(),
            found_repo: None,
            repo: None,
            worktree: None,
            landing_turn: None,
            disks: DiskWatch::default(),
            shutdown: None,
        }
    }

    /// Like [`Self::new`], with what `claimed` knows already.
    pub fn of(claimed: &ClaimedTask, root: &Root, scope: &ProcessScope) -> Self {
        Self {
            found_repo: claimed.found_repo.clone(),
            ..Self::new(root, scope)
        }
    }

    pub fn scope(&self) -> &ProcessScope {
        &self.scope
    }

    /// Ends what an interrupted step left running, and has the worktree opened again as after a
    /// crash.
    pub fn start_afresh(&mut self) {
        self.scope.end_all();
        self.worktree = None;
    }

    /// The repository, with the task's remotes and the sandboxes that its settings ask for.
    pub(super) fn repo(&mut self, task: &Task) -> Result<Repo> {
        Ok(self
            .confined_repo(task)?
            .with_remotes(task.forge.remotes.clone()))
    }

    fn confined_repo(&mut self, task: &Task) -> Result<Repo> {
        let settings = task.settings().filter(|it| !it.sandbox.is_off());
        let repo = match &self.repo {
            Some((repo, known)) if known.as_ref() == settings => return Ok(repo.clone()),
            Some((repo, _)) => repo.clone(),
            None => self.discover(task)?,
        };
        let repo = confined(&self.root, repo, task)?;
        // An open worktree holds the repository as it was.
        self.worktree = None;
        self.repo = Some((repo.clone(), settings.cloned()));
        Ok(repo)
    }

    /// A sentence for each connection that a sandbox has refused since the last call.
    pub(super) fn take_refusals(&self) -> Vec<String> {
        sandboxes::take_refusals(self.repo.as_ref().and_then(|(repo, _)| repo.sandboxes()))
    }

    fn discover(&self, task: &Task) -> Result<Repo> {
        let admitted = task.admission()?;
        if let Some(gone) = missing_repository(&admitted.repo) {
            return Err(gone);
        }
        let known = self.found_repo.as_ref();
        Ok(Repo::rediscover(known, &admitted.repo, &self.scope)?)
    }

    /// `None` if the task has no worktree, or it has been deleted.
    pub(super) fn open_worktree(
        &mut self,
        id: &TaskId,
        dir: &RunDir,
        task: &Task,
    ) -> Result<Option<&mut Worktree>> {
        if task.has_worktree() {
            let repo = self.repo(task)?;
            if self.worktree.is_none() {
                self.worktree = Worktree::open(&repo, site(id, dir, task)?)?;
            }
        }
        Ok(self.worktree.as_mut())
    }
}

/// The error for a task whose repository is no longer where it was.
pub(crate) fn missing_repository(folder: &Path) -> Option<Error> {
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

/// `repo` with the sandboxes that the task's settings ask for, which any use of its worktree needs.
pub(crate) fn confined(root: &Root, repo: Repo, task: &Task) -> Result<Repo> {
    let sandboxes = task
        .settings()
        .map(|it| sandboxes::of(root, it, Some(&repo)));
    Ok(repo.confined(sandboxes.transpose()?.flatten()))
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
