//! Keeping what set-up, checks, hooks and reviewers write from becoming the executor's work.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;

use galley_contract::{RepoPath, TreeId};
use serde::{Deserialize, Serialize};

use super::Worktree;
use crate::path_set::PathSet;
use crate::{Error, Result, files};

/// An edit to an ignore file can hide other edits until it has been undone.
const MAX_PASSES: usize = 4;

/// Any program but the executor that runs in the worktree.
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
    /// Prepares the worktree for `tool` to run on exactly the last submission. Call [`Self::tidy`]
    /// when it has ended.
    pub fn admit(&mut self, tool: Tool) -> Result<()> {
        self.tidy()?;
        self.is_unchanged = false;
        if tool == Tool::Reviewer {
            self.state.notes.edited_context = self.edited_context()?;
            self.copy_tool_output()?;
        }
        self.begin_tool_run(tool)
    }

    /// Whether the files are still those of `tree`. A person may edit them while a task is stopped.
    pub fn holds(&mut self, tree: &TreeId) -> Result<bool> {
        let holds = self.save()? == *tree;
        if holds && !self.is_unchanged {
            self.restore_git_state()?;
        }
        Ok(holds)
    }

    /// Clears up after the last tool, if there was one, and returns the paths in which its edits
    /// were undone.
    ///
    /// A check counts as failed, and loses its new files: the next try must not pass on a file that
    /// no commit will hold.
    pub fn tidy(&mut self) -> Result<Vec<RepoPath>> {
        self.clear_up(self.state.notes.tool == Some(Tool::Check))
    }

    /// Like [`Self::tidy`], for a check that passed. A later check may need what it built.
    pub fn tidy_after_pass(&mut self) -> Result<()> {
        self.clear_up(false)?;
        Ok(())
    }

    fn clear_up(&mut self, check_failed: bool) -> Result<Vec<RepoPath>> {
        let Some(tool) = self.state.notes.tool else {
            return Ok(Vec::new());
        };
        self.reenter()?;
        self.undo_sparse_checkout()?;
        // These files are read before the first scan, and may lie in a folder that was closed.
        if !self.state.notes.tool_output.is_empty() || !self.state.notes.placed.is_empty() {
            self.survey()?;
        }
        let mut undone = BTreeSet::new();
        for path in self.changed_tool_output()? {
            if tool == Tool::Reviewer && self.restore_tool_output(&path)? {
                undone.insert(path);
            } else {
                self.note_tool_output(path, tool)?;
            }
        }
        if tool == Tool::Reviewer {
            let now = self.edited_context()?;
            let before = &self.state.notes.edited_context;
            let is_new_edit = |path: &RepoPath| now.contains(path) && !before.contains(path);
            undone.extend(self.restore_context(is_new_edit)?);
        }
        if !self.is_untouched()? {
            for _ in 0..MAX_PASSES {
                let more = self.tidy_once(tool, check_failed)?;
                if more.is_empty() {
                    break;
                }
                undone.extend(more);
            }
        }
        self.state
            .notes
            .undone
            .extend(undone.iter().map(|path| (path.clone(), tool)));
        if tool != Tool::Hook {
            self.restore_git_state()?;
        }
        self.end_tool_run()?;
        Ok(undone.into_iter().collect())
    }

    fn restore_git_state(&mut self) -> Result<()> {
        self.forget_operations()?;
        self.put_head_back()?;
        self.state.notes.committing = false;
        if !files::same_index(&self.submission_index(), &self.real_index()) {
            files::copy_index(&self.submission_index(), &self.real_index())?;
        }
        self.is_unchanged = true;
        Ok(())
    }

    /// Sorts what `tool` wrote into output that stays and edits that are undone, and gives the
    /// latter.
    fn tidy_once(&mut self, tool: Tool, check_failed: bool) -> Result<Vec<RepoPath>> {
        let scan = self.scan(&self.submission_index())?;
        let mut written =
            PathSet::build(&scan.differences, &self.left_out()).map_err(Error::unreadable)?;
        self.state.notes.nested = written.nested.clone();
        let is_new = |path: &RepoPath| scan.untracked.contains(path.as_bytes());
        let added_by_hook = if tool == Tool::Hook {
            self.added_to_real_index()?
        } else {
            BTreeSet::new()
        };
        // A file cannot be left out where the submission has a say: it would fall back to the
        // base's version.

        let stays = |path: &RepoPath| {
            tool != Tool::Reviewer && !self.is_submitted(path) && !added_by_hook.contains(path)
        };
        let mut tool_output: Vec<RepoPath> = written
            .update
            .extract_if(.., |path| is_new(path) && stays(path))
            .collect();

        let mut undo = PathSet::default();
        if tool != Tool::Hook && !written.is_empty() {
            let tree = self.write_tree(&self.draft_index(&self.submission_index())?, &written)?;
            for path in self.repo.changed_paths(&self.state.tree, &tree)? {
                if tool == Tool::Setup && stays(&path) {
                    tool_output.push(path);
                } else if is_new(&path) {
                    undo.remove.insert(path);
                } else {
                    undo.update.insert(path);
                }
            }
            if !undo.is_empty() {
                self.pin_tree(&format!("undone/{tree}"), &tree)?;
                self.restore_files(&self.submission_index(), &self.state.tree, &undo)?;
            }
        }
        for path in tool_output {
            if check_failed && self.set_aside(&path)? {
                undo.remove.insert(path);
            } else {
                self.note_tool_output(path, tool)?;
            }
        }
        Ok(undo.update.into_iter().chain(undo.remove).collect())
    }

    /// Whether the submission changes `path`, a folder above it or anything in it.
    fn is_submitted(&self, path: &RepoPath) -> bool {
        let changed = &self.state.changed;
        if changed.contains(path) || path.folders().any(|folder| changed.contains(&folder)) {
            return true;
        }
        // No name in the folder sorts before this one.
        let Ok(first) = RepoPath::new([path.as_bytes(), b"/\x01"].concat()) else {
            return false;
        };
        changed
            .range(first..)
            .next()
            .is_some_and(|next| next.is_within(path))
    }

    /// Makes `paths` on disk as `tree` has them.
    pub(super) fn write_paths(&self, tree: &TreeId, paths: Vec<RepoPath>) -> Result<()> {
        let index = self.draft_index(&self.submission_index())?;
        let objects = self.repo.objects()?;
        let mut set = PathSet::default();
        for path in paths {
            let entry = objects.entry(tree, &path)?;
            if entry.is_some_and(|(mode, _)| !mode.is_tree()) {
                set.update.insert(path);
            } else {
                set.remove.insert(path);
            }
        }
        self.git(&index)
            .args(["read-tree", "--reset", tree.as_str()])
            .run()?;
        self.restore_files(&index, tree, &set)
    }

    /// Deletes the set's removals from the disk, and writes its updates as `index`, which holds
    /// `tree`, has them.
    fn restore_files(&self, index: &Path, tree: &TreeId, set: &PathSet) -> Result<()> {
        for path in &set.remove {
            if files::is_stageable(&self.site.path, path) {
                files::remove_with_empty_folders(&self.site.path, path)?;
            }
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
