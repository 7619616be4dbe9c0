//! Keeping what set-up, checks, hooks and reviewers write from becoming the executor's work.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};

use galley_contract::{RepoPath, TreeId};
use serde::{Deserialize, Serialize};

use super::{Worktree, files};
use crate::path_set::PathSet;
use crate::{Error, Result};

/// An edit to an ignore file can hide other edits until it has been undone.
const MAX_PASSES: usize = 4;

/// Anyone but the executor who runs in the worktree.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tool {
    /// What it writes stays, since the task needs it, but is not submitted.
    Setup,
    /// Edits to the submission are undone. New files stay if it passed, and are not submitted.
    Check,
    /// Its edits to the submission count; new files count only if it adds them.
    Hook,
    /// Everything that it writes is undone.
    Reviewer,
}

impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Setup => "set-up",
            Self::Check => "a check",
            Self::Hook => "a commit hook",
            Self::Reviewer => "a reviewer",
        })
    }
}

impl Worktree {
    /// Lets `guest` in, on exactly the last submission. Call [`Self::tidy`] when it has left.
    pub fn admit(&mut self, guest: Tool) -> Result<()> {
        self.tidy()?;
        self.settled = false;
        if guest == Tool::Reviewer {
            self.memory.notes.edited_context = self.edited_context()?;
            self.copy_litter()?;
        }
        self.begin_visit(guest)
    }

    /// Whether the files are still those of `tree`. A person may edit them while a task is stopped.
    pub fn holds(&mut self, tree: &TreeId) -> Result<bool> {
        let holds = self.save()? == *tree;
        if holds && !self.settled {
            self.restore_git_state()?;
        }
        Ok(holds)
    }

    /// Clears up after the last guest, if there was one, and returns the paths in which its edits were undone.
    ///
    /// A check counts as failed, and loses its new files: the next try must not pass on a file that no commit will hold.
    pub fn tidy(&mut self) -> Result<Vec<RepoPath>> {
        self.clear_up(self.memory.notes.guest == Some(Tool::Check))
    }

    /// Like [`Self::tidy`], for a check that passed. A later check may need what it built.
    pub fn tidy_after_pass(&mut self) -> Result<()> {
        self.clear_up(false).map(drop)
    }

    fn clear_up(&mut self, check_failed: bool) -> Result<Vec<RepoPath>> {
        let Some(guest) = self.memory.notes.guest else {
            return Ok(Vec::new());
        };
        self.repair()?;
        self.undo_sparse_checkout()?;
        let mut undone = BTreeSet::new();
        for path in self.changed_litter()? {
            if guest == Tool::Reviewer && self.restore_litter(&path)? {
                undone.insert(path);
            } else {
                self.note_litter(path, guest)?;
            }
        }
        if guest == Tool::Reviewer {
            let (now, before) = (self.edited_context()?, &self.memory.notes.edited_context);
            undone
                .extend(self.restore_context(|path| now.contains(path) && !before.contains(path))?);
        }
        for _ in 0..MAX_PASSES {
            let more = self.tidy_once(guest, check_failed)?;
            if more.is_empty() {
                break;
            }
            undone.extend(more);
        }
        self.memory
            .notes
            .undone
            .extend(undone.iter().map(|path| (path.clone(), guest)));
        if guest != Tool::Hook {
            self.restore_git_state()?;
        }
        self.end_visit()?;
        Ok(undone.into_iter().collect())
    }

    fn restore_git_state(&mut self) -> Result<()> {
        self.forget_operations()?;
        self.put_head_back()?;
        self.memory.notes.committing = false;
        if !files::same_index(&self.submission_index(), &self.real_index()) {
            files::copy_index(&self.submission_index(), &self.real_index())?;
        }
        self.settled = true;
        Ok(())
    }

    fn tidy_once(&mut self, guest: Tool, check_failed: bool) -> Result<Vec<RepoPath>> {
        let scan = self.scan(&self.submission_index())?;
        let mut written =
            PathSet::build(&scan.differences, &self.left_out()).map_err(Error::unreadable)?;
        self.memory.notes.nested = written.nested.clone();
        let is_new = |path: &RepoPath| scan.untracked.contains(path.as_bytes());
        let added_by_hook = if guest == Tool::Hook {
            self.added_to_real_index()?
        } else {
            BTreeSet::new()
        };
        // A file cannot be left out where the submission has a say: it would fall back to the base's version.
        let changed = &self.memory.changed;
        let is_submitted = |path: &RepoPath| {
            let folder = RepoPath::new([path.as_bytes(), b"/\x01"].concat()).ok();
            changed.contains(path)
                || path.folders().any(|folder| changed.contains(&folder))
                || folder
                    .and_then(|start| changed.range(start..).next())
                    .is_some_and(|next| next.is_within(path))
        };
        let stays = |path: &RepoPath| {
            guest != Tool::Reviewer && !is_submitted(path) && !added_by_hook.contains(path)
        };
        let mut litter: Vec<RepoPath> = written
            .update
            .extract_if(.., |path| is_new(path) && stays(path))
            .collect();

        let mut undo = PathSet::default();
        if guest != Tool::Hook && !(written.update.is_empty() && written.remove.is_empty()) {
            let tree = self.write_tree(&self.draft_index(&self.submission_index())?, &written)?;
            for path in self.repo.changed_paths(&self.memory.tree, &tree)? {
                match guest == Tool::Setup && stays(&path) {
                    true => litter.push(path),
                    false => drop(
                        if is_new(&path) {
                            &mut undo.remove
                        } else {
                            &mut undo.update
                        }
                        .insert(path),
                    ),
                }
            }
            if !(undo.update.is_empty() && undo.remove.is_empty()) {
                self.pin_tree(&format!("undone/{tree}"), &tree)?;
                self.restore_files(&self.submission_index(), &self.memory.tree, &undo)?;
            }
        }
        for path in litter {
            if check_failed && self.set_aside(&path)? {
                undo.remove.insert(path);
            } else {
                self.note_litter(path, guest)?;
            }
        }
        Ok(undo.update.into_iter().chain(undo.remove).collect())
    }

    /// Makes `paths` on disk as `tree` has them, and gives an index of that tree.
    pub(super) fn write_paths(&self, tree: &TreeId, paths: &BTreeSet<RepoPath>) -> Result<PathBuf> {
        let (index, objects) = (
            self.draft_index(&self.submission_index())?,
            self.repo.objects()?,
        );
        let mut set = PathSet::default();
        for path in paths {
            let is_there = objects
                .entry(tree, path)?
                .is_some_and(|(mode, _)| !mode.is_tree());
            if is_there {
                &mut set.update
            } else {
                &mut set.remove
            }
            .insert(path.clone());
        }
        self.git(&index)
            .args(["read-tree", "--reset", tree.as_str()])
            .run()?;
        self.restore_files(&index, tree, &set).map(|()| index)
    }

    /// Deletes the set's removals from the disk, and writes its updates as `index`, which holds `tree`, has them.
    fn restore_files(&self, index: &Path, tree: &TreeId, set: &PathSet) -> Result<()> {
        for path in set
            .remove
            .iter()
            .filter(|path| files::is_stageable(&self.site.path, path))
        {
            files::remove_with_empty_folders(&self.site.path, path)?;
        }
        self.git(index)
            .args(["checkout-index", "--force", "-z", "--stdin"])
            .paths(&set.update)
            .run()?;
        set.update
            .iter()
            .try_for_each(|path| self.restore_submodule(tree, path))
    }
}
