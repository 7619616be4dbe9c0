//! Turning the files on disk into a submission.

mod ignored;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fs_err::{self as fs, File};
use galley_contract::{ChangedLine, Exclusion, OrLog, RepoPath, TreeId};

use super::Worktree;
use super::scan::Scan;
use crate::path_set::PathSet;
use crate::{Patch, Result, disk, files, threads};

/// The tree that checks and reviewers judge. Only staging can make one.
#[derive(Debug)]
#[non_exhaustive]
pub struct Submission {
    pub tree: TreeId,
    /// The patch from the base.
    pub patch: Arc<Patch>,
    pub paths: Vec<RepoPath>,
    pub excluded: Vec<Exclusion>,
    /// The ignored files that the executor wrote, outside dependency and build folders. A folder
    /// with many of them stands for them all.
    pub ignored: Vec<RepoPath>,
    /// A git operation that was left half done, such as `merge`. HEAD and the index are then as the
    /// executor left them.
    pub unfinished: Option<&'static str>,
    /// Files that a merge has had in conflict at any time, and that should be searched for markers.
    pub conflicted: BTreeSet<RepoPath>,
    /// What git found on disk before anything was left out, each with `changed`, `untracked` or
    /// `deleted`.
    pub status: Vec<(String, &'static str)>,
}

/// The files on disk, staged in a draft index.
struct Staged {
    tree: TreeId,
    index: PathBuf,
    set: PathSet,
    scan: Scan,
}

impl Worktree {
    /// Hands the worktree to the executor: whatever changes from now on is its work.
    pub fn begin_attempt(&mut self) -> Result<()> {
        self.tidy()?;
        self.is_unchanged = false;
        self.mark_in_use();
        self.note_run_begun()
    }

    /// Stages the reviewable paths, pins the tree as `refs/galley/<task>/<name>` and writes its
    /// patch to `patch`.
    ///
    /// Afterwards the real index holds the submission and HEAD is back on the task's branch.
    pub fn submit(
        &mut self,
        name: &str,
        patch: &Path,
        inspect: &mut dyn FnMut(ChangedLine),
    ) -> Result<Submission> {
        self.tidy()?;
        self.reenter()?;
        let mut unfinished = self.unfinished_operation()?;
        if unfinished.is_some() || !files::same_index(&self.real_index(), &self.submission_index())
        {
            let unmerged = self.unmerged_paths()?;
            if unfinished.is_none() && !unmerged.is_empty() {
                unfinished = Some("merge");
            }
            self.state.notes.conflicted.extend(unmerged);
        }
        let Staged {
            tree,
            index,
            mut set,
            scan,
        } = self.stage()?;
        let mut marked = BTreeSet::new();
        let inspect = &mut |line: ChangedLine| {
            if line.added
                && (line.text.starts_with(b"<<<<<<< ") || line.text.starts_with(b">>>>>>> "))
            {
                marked.insert(line.path.clone());
            }
            inspect(line);
        };
        let patch = Arc::new(self.pin_and_diff(name, &tree, patch, inspect)?);
        let paths = patch.changed_paths();
        let by_git = self.once_in_conflict(marked)?;
        self.state.notes.conflicted.extend(by_git);
        self.state.notes.committing = false;

        self.add_exclusions(&mut set, &tree, &paths)?;
        if unfinished.is_none() {
            self.hand_index_to_git(&index, || self.put_head_back())?;
        }
        self.adopt(&index, tree.clone(), paths.iter().cloned().collect())?;
        self.restore_context(|path| files::metadata(&self.on_disk(path)).is_none())?;
        self.is_unchanged = unfinished.is_none();
        self.last_folder_change = scan.survey.last_folder_change;
        self.patch = Some(patch.clone());
        let conflicted = self.state.notes.conflicted.clone();
        let ignored = self.in_short(self.new_ignored(&scan.survey.written)?)?;
        Ok(Submission {
            tree,
            patch,
            paths,
            excluded: set.exclusions(),
            ignored,
            unfinished,
            conflicted,
            status: scan.status(),
        })
    }

    /// Pins `tree` as `name` while its patch from the base is written to `patch`.
    fn pin_and_diff(
        &self,
        name: &str,
        tree: &TreeId,
        patch: &Path,
        inspect: &mut dyn FnMut(ChangedLine),
    ) -> Result<Patch> {
        let base = self.repo.objects()?.tree_of(&self.state.base)?;
        let (patch, pinned) = threads::both(
            || self.repo.inspect_diff(&base, tree, Some(patch), inspect),
            || self.pin_tree(name, tree),
        );
        pinned?;
        patch
    }

    /// Announces in `set` what someone might expect in `tree`, which changes `paths`, and will not
    /// find there.
    fn add_exclusions(
        &mut self,
        set: &mut PathSet,
        tree: &TreeId,
        paths: &[RepoPath],
    ) -> Result<()> {
        for (path, tool) in std::mem::take(&mut self.state.notes.undone) {
            if paths.binary_search(&path).is_err() {
                set.exclude(path, format!("{tool} changed it, which was undone"));
            }
        }
        let dropped = self.dropped_out(tree, paths)?;
        self.state.notes.dropped = dropped.iter().map(|(path, _)| path.clone()).collect();
        for (path, reason) in dropped {
            if !set.nested.iter().any(|nested| path.is_within(nested)) {
                set.exclude(path, reason.into());
            }
        }
        for path in self.edited_submodules()? {
            set.exclude(
                path,
                "a submodule with uncommitted edits inside; only its commit is submitted".into(),
            );
        }
        Ok(())
    }

    /// Pins whatever is on disk that no submission holds yet, and returns the tree that stands for
    /// the files now. What a run committed is taken off the branch.
    pub fn save(&mut self) -> Result<TreeId> {
        self.tidy()?;
        if self.is_unchanged {
            return Ok(self.state.tree.clone());
        }
        self.reenter()?;
        let Staged { tree, index, .. } = self.stage()?;
        if tree != self.state.tree {
            self.pin_tree(&format!("saved/{tree}"), &tree)?;
        }
        let base_tree = self.repo.objects()?.tree_of(&self.state.base)?;
        let changed = self.repo.changed_paths(&base_tree, &tree)?;
        self.pin_commit("HEAD")?;
        // A branch that someone has checked out elsewhere must not keep the work from being saved.
        self.put_branch_back().or_log("put the branch back");
        self.adopt(&index, tree.clone(), changed.into_iter().collect())?;
        Ok(tree)
    }

    /// Stages the files on disk. It starts from the base's index, so that the result depends on the
    /// files alone and not on earlier attempts.
    fn stage(&mut self) -> Result<Staged> {
        self.undo_sparse_checkout()?;
        let mut scan = self.scan(&self.base_index())?;
        self.add_forced_paths(&mut scan)?;
        if !self.state.notes.forced.is_empty() {
            self.drop_unreadable(&mut scan)?;
        }
        let mut set = self.paths_to_stage(&scan)?;
        if !scan.survey.unreadable.is_empty() {
            File::create(self.unreadable_mark())?;
        }
        for (path, reason) in scan.survey.exclusions() {
            set.exclude(path, reason);
        }
        self.state.notes.nested = set.nested.clone();
        let index = self.draft_index(&self.base_index())?;
        Ok(Staged {
            tree: self.write_tree(&index, &set)?,
            index,
            set,
            scan,
        })
    }

    /// Counts the ignored files that were added with force among the differences.
    pub(super) fn add_forced_paths(&mut self, scan: &mut Scan) -> Result<()> {
        self.state.notes.forced = self.forced_paths(&scan.untracked)?;
        let forced = self.state.notes.forced.iter();
        let present = &mut scan.differences.present;
        present.extend(forced.map(|path| path.as_bytes().to_vec()));
        Ok(())
    }

    /// The differences that are the executor's work.
    pub(super) fn paths_to_stage(&mut self, scan: &Scan) -> Result<PathSet> {
        self.update_tool_output(scan)?;
        let set = PathSet::build(&scan.differences, &self.left_out()).map_err(|error| {
            galley_contract::Error::needs_user(format!("{error}, so it cannot be staged"))
                .hint("Rename or delete it")
        })?;
        Ok(set)
    }

    /// The files and folders that may hold the executor's work, and that staging cannot read.
    pub(super) fn unreadable_work(&self) -> Result<Vec<RepoPath>> {
        if !self.unreadable_mark().exists() {
            return Ok(Vec::new());
        }
        let unreadable = self.scan(&self.base_index())?.survey.unreadable.into_keys();
        let work = unreadable.filter(|path| self.tool_at_last_change(path).is_none());
        Ok(work.collect())
    }

    /// A file that exists once staging has met something unreadable. It saves the other worktrees a
    /// scan when they are released.
    fn unreadable_mark(&self) -> PathBuf {
        self.site.private.join("met-unreadable")
    }

    /// The files of earlier submissions that `tree` lacks, each with the reason, but for plain
    /// deletions.
    fn dropped_out(
        &self,
        tree: &TreeId,
        paths: &[RepoPath],
    ) -> Result<Vec<(RepoPath, &'static str)>> {
        let objects = self.repo.objects()?;
        let mut dropped = Vec::new();
        let earlier = self.state.changed.union(&self.state.notes.dropped);
        for path in earlier.filter(|path| paths.binary_search(path).is_err()) {
            let reason = if files::is_stageable(&self.site.path, path) {
                "it was submitted before, and git ignores it now"
            } else if self.state.notes.placed.contains_key(path) {
                "an input to commit, which was moved or deleted"
            } else {
                continue;
            };
            if objects.entry(tree, path)?.is_none() {
                dropped.push((path.clone(), reason));
            }
        }
        Ok(dropped)
    }

    /// Ignored files that the executor added with force. A file that an earlier attempt submitted
    /// and that has become ignored since is in the real index too, but only because Galley put it
    /// there: it counts only if the executor took others like it out, and so chose.
    fn forced_paths(&self, untracked: &BTreeSet<Vec<u8>>) -> Result<BTreeSet<RepoPath>> {
        let state = &self.state;
        let is_hidden = |path: &RepoPath| {
            !untracked.contains(path.as_bytes()) && files::is_stageable(self.path(), path)
        };
        let mut forced = state.notes.forced.clone();
        if !files::same_index(&self.real_index(), &self.submission_index()) {
            let added = self.added_to_real_index()?;
            // `git rm --cached` takes a forced file back, but not an input that the task wants
            // committed.
            forced.retain(|path| added.contains(path) || state.notes.placed.contains_key(path));
            let objects = self.repo.objects()?;
            let mut has_chosen = false;
            let base = objects.tree_of(&state.base)?;
            for taken_out in state
                .changed
                .difference(&added)
                .filter(|path| is_hidden(path))
            {
                has_chosen = has_chosen || objects.entry(&base, taken_out)?.is_none();
            }
            forced.extend(
                added
                    .into_iter()
                    .filter(|path| has_chosen || !state.changed.contains(path)),
            );
        }
        forced.retain(is_hidden);
        Ok(forced)
    }

    /// What lies in the worktree now that is not the executor's work.
    pub fn exclusions(&self) -> Vec<Exclusion> {
        PathSet::excluding(self.left_out()).exclusions()
    }

    /// The full name of a ref that holds the files as they were last saved.
    pub fn saved_ref(&self) -> Result<String> {
        let tree = &self.state.tree;
        let name = format!("saved/{tree}");
        self.pin_tree(&name, tree)?;
        Ok(format!("refs/galley/{}/{name}", self.site.task))
    }

    /// Keeps `tree` from git's garbage collection, as `refs/galley/<task>/<name>`.
    pub(super) fn pin_tree(&self, name: &str, tree: &TreeId) -> Result<()> {
        let task = &self.site.task;
        let subject = format!("{task}: {name}");
        let commit = self.repo.record(tree, &self.state.head, &subject)?;
        self.repo.pin(task, name, &commit)
    }

    /// Makes the real index a copy of `index`, while `move_head` runs, and puts both on disk.
    pub(super) fn hand_index_to_git(
        &self,
        index: &Path,
        move_head: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let copy = || files::copy_index(index, &self.real_index());
        let (moved, (copied, synced)) =
            threads::both(move_head, || threads::both(copy, || disk::sync(index)));
        moved?;
        copied?;
        Ok(synced?)
    }

    /// Makes `index`, which holds `tree`, the last submission.
    pub(super) fn adopt(
        &mut self,
        index: &Path,
        tree: TreeId,
        changed: BTreeSet<RepoPath>,
    ) -> Result<()> {
        let old = self.submission_index();
        let new = self.index_of(&tree);
        File::open(index)?.sync_data()?;
        fs::rename(index, &new)?;
        self.state.tree = tree;
        self.state.changed = changed;
        self.patch = None;
        self.last_folder_change = None;
        self.save_state()?;
        if old == new {
            Ok(())
        } else {
            files::remove(&old)
        }
    }
}
