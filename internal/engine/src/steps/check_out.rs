//! Giving the task a worktree on its branch.

use std::path::{Component, Path, PathBuf};

use galley_config::expand_path;
use galley_contract::{CommitId, Status, digest};
use galley_store::At;
use galley_vcs::{Repo, Start, Worktree};

use super::{Halt, Result, Run, known};
use crate::ActivityKind;
use crate::history::{Event, Plan};

impl Run<'_> {
    pub(super) fn check_out(&mut self) -> Result {
        let repo = self.repo()?;
        if self.task.state.tree.is_none() {
            self.plan_worktree(&repo)?;
        }
        let mut plan = known(self.task.state.plan.clone(), "worktree")?;
        self.say(
            ActivityKind::Step,
            &format!("Checking out {} from {}", plan.branch, self.base()?.short()),
        );
        if !self.task.state.owns_folder {
            if !plan.user_placed {
                plan.path = resolved(&self.choose_folder(&repo)?);
            }
            Worktree::check_vacant(&plan.path)?;
            self.record(Event::WorktreePlanned(plan.clone()))?;
        }
        if self.task.state.tree.is_some() || self.task.state.released {
            repo.check_not_checked_out(&plan.branch, &plan.path)?;
            self.follow_branch(&repo, &plan.branch)?;
        }
        let (site, start) = (self.site()?, self.start(&repo)?);
        match self.open_worktree()? {
            Some(worktree) => worktree.switch(&start)?,
            None => self.worktree = Some(Worktree::create(&repo, site, &start)?),
        }
        self.record(Event::CheckedOut)
    }

    /// What the journal says the worktree should hold.
    pub(super) fn start(&self, repo: &Repo) -> Result<Start> {
        let state = &self.task.state;
        let head = known(state.head().cloned(), "base")?;
        let tree = state
            .tree
            .clone()
            .map_or_else(|| repo.objects()?.tree_of(&head), Ok)?;
        let conflicts = state
            .position
            .iter()
            .flat_map(|position| position.conflicts.clone())
            .collect();
        Ok(Start {
            base: self.base()?,
            head,
            tree,
            conflicts,
        })
    }

    /// A worktree that someone deleted is made again from the last submission.
    pub(super) fn notice_lost_worktree(&mut self) -> Result<bool> {
        if !self.task.state.has_worktree || self.open_worktree()?.is_some() {
            return Ok(false);
        }
        self.record(Event::WorktreeLost)?;
        Ok(true)
    }

    /// Claims a folder and a branch, on the record, before either is touched.
    fn plan_worktree(&mut self, repo: &Repo) -> Result {
        let (order, id) = (self.order()?, self.task.id.clone());
        let wanted = &order.task.worktree;
        let cwd = order.folder.as_ref().map_or(order.repo.clone(), |folder| {
            order.repo.join(folder.as_path())
        });
        let path = wanted
            .path
            .as_deref()
            .map(|path| expand_path(path, Some(&cwd)))
            .transpose()
            .map_err(Halt::Error)?;
        let (path, branch) = (
            path.as_deref().map(resolved),
            wanted
                .branch
                .clone()
                .unwrap_or_else(|| format!("agent/{id}")),
        );
        let earlier = self
            .task
            .state
            .plan
            .clone()
            .filter(|earlier| earlier.branch == branch);
        if earlier
            .as_ref()
            .is_some_and(|earlier| earlier.user_placed.then_some(&earlier.path) == path.as_ref())
        {
            return Ok(());
        }
        self.release(None)?;
        if earlier.is_none() {
            repo.check_branch_free(&branch)?;
        }
        let user_placed = path.is_some();
        let plan = Plan {
            path: resolved(&path.map_or_else(|| self.choose_folder(repo), Ok)?),
            branch,
            user_placed,
        };
        Worktree::check_vacant(&plan.path)?;
        if wanted.path.is_some() {
            self.reserve(&format!("the folder {}", plan.path.display()), |other| {
                other.worktree.as_ref() == Some(&plan.path)
            })?;
        }
        if wanted.branch.is_some() {
            let name = format!(
                "the branch {} of {}",
                plan.branch,
                repo.main_root().display()
            );
            self.reserve(&name, |other| other.branch.as_ref() == Some(&plan.branch))?;
        }
        self.record(Event::WorktreePlanned(plan))
    }

    /// Two tasks that name the same thing may both find it free. Only one gets it.
    fn reserve(&self, what: &str, still_holds: impl Fn(&crate::Summary) -> bool) -> Result {
        let root = &self.engine.root;
        let (_lock, file) = (
            root.lock("reservations")?,
            root.path().join("locks").join(digest(what)),
        );
        let holder = std::fs::read_to_string(&file)
            .ok()
            .and_then(|id| self.engine.summary(&id.parse().ok()?).ok());
        let is_starting =
            |other: &crate::Summary| other.status == Status::Running && other.branch.is_none();
        let is_active = |other: &crate::Summary| {
            other.status != Status::Archived && !other.accepted && still_holds(other)
        };
        match holder
            .filter(|other| other.id != self.task.id && (is_starting(other) || is_active(other)))
        {
            Some(other) => Err(Halt::Error(format!(
                "{what} belongs to the task {}. Name another under `worktree`",
                other.id
            ))),
            None => Ok(std::fs::write(&file, self.task.id.as_str()).at(&file)?),
        }
    }

    /// Commits that the user added to a released branch are kept, and the work goes on from them.
    fn follow_branch(&mut self, repo: &Repo, branch: &str) -> Result {
        let head = known(self.task.state.head().cloned(), "base")?;
        let Some(tip) = repo.branch_tip(branch)?.filter(|tip| *tip != head) else {
            return Ok(());
        };
        if !self.task.state.released {
            return Ok(repo.pin(&self.task.id, &format!("commits/{tip}"), &tip)?);
        }
        if !repo.is_ancestor(&head, &tip)? {
            return Err(Halt::Error(format!(
                "the branch {branch} no longer holds this task's commit {}, and Galley will not overwrite it. Rename \
                 the branch with `git branch -m {branch} NEW-NAME` to go on from the task's own commit",
                head.short()
            )));
        }
        self.take_in(repo, tip)
    }

    /// Makes `tip`, which descends from the branch's last known tip, the new one, with any unaccepted work on top.
    fn take_in(&mut self, repo: &Repo, tip: CommitId) -> Result {
        let mut position = self.position(repo)?;
        let head = std::mem::replace(&mut position.head, tip.clone());
        super::sync::replay(repo, &mut position, &head, &tip)?;
        self.say(
            ActivityKind::Note,
            &format!(
                "Keeping the commits that were added to the branch, up to {}",
                tip.short()
            ),
        );
        self.record(Event::Moved(position))
    }
}

/// `path` without `..` or symlinks, as git will record it, even though its end does not exist yet.
fn resolved(path: &Path) -> PathBuf {
    path.components()
        .fold(PathBuf::new(), |mut so_far, component| {
            match component {
                Component::ParentDir => drop(so_far.pop()),
                other => so_far.push(other),
            }
            so_far.canonicalize().unwrap_or(so_far)
        })
}
