//! Turning the files on disk into a submission.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;

use galley_contract::{ChangedLine, Exclusion, RepoPath, TreeId};

use super::scan::Scan;
use super::{Worktree, files};
use crate::error::At;
use crate::path_set::PathSet;
use crate::{Error, Patch, Result};

/// The tree that checks and reviewers judge. Only staging can make one.
#[derive(Debug)]
#[non_exhaustive]
pub struct Submission {
    pub tree: TreeId,
    /// From the base.
    pub patch: Arc<Patch>,
    pub paths: Vec<RepoPath>,
    pub excluded: Vec<Exclusion>,
    /// A git operation that was left half done, such as `merge`. HEAD and the index are then as the executor left them.
    pub unfinished: Option<&'static str>,
    /// Files that a merge has had in conflict at any time, and that should be searched for markers.
    pub conflicted: BTreeSet<RepoPath>,
    /// What git found on disk before anything was left out, each with `changed`, `untracked` or `deleted`.
    pub status: Vec<(String, &'static str)>,
}

/// The files on disk, staged in a draft index.
struct Snapshot {
    tree: TreeId,
    index: std::path::PathBuf,
    set: PathSet,
    scan: Scan,
}

impl Worktree {
    /// Hands the worktree to the executor: whatever changes from now on is its work.
    pub fn begin_attempt(&mut self) -> Result<()> {
        self.tidy()?;
        self.settled = false;
        Ok(())
    }

    /// Stages the reviewable paths, pins the tree as `refs/galley/<task>/<name>` and writes its patch to `patch`.
    ///
    /// Afterwards the real index holds the submission and HEAD is back on the task's branch.
    pub fn submit(
        &mut self,
        name: &str,
        patch: &Path,
        inspect: &mut dyn FnMut(ChangedLine),
    ) -> Result<Submission> {
        self.tidy()?;
        self.repair()?;
        let mut unfinished = self.unfinished_operation()?;
        if unfinished.is_some() || !files::same_index(&self.real_index(), &self.submission_index())
        {
            let unmerged = self.unmerged_paths()?;
            unfinished = unfinished.or((!unmerged.is_empty()).then_some("merge"));
            self.memory.notes.conflicted.extend(unmerged);
        }
        let Snapshot {
            tree,
            index,
            mut set,
            scan,
        } = self.snapshot()?;
        let base_tree = self.repo.objects()?.tree_of(&self.memory.base)?;
        let mut marked = BTreeSet::new();
        let inspect = &mut |line: ChangedLine| {
            if line.added
                && (line.text.starts_with(b"<<<<<<< ") || line.text.starts_with(b">>>>>>> "))
            {
                marked.insert(line.path.clone());
            }
            inspect(line);
        };
        let (patch, pinned) = std::thread::scope(|scope| {
            let pinned = scope.spawn(|| self.pin_tree(name, &tree));
            (
                self.repo
                    .inspect_diff(&base_tree, &tree, Some(patch), inspect),
                pinned.join(),
            )
        });
        pinned.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        let patch = Arc::new(patch?);
        let paths = patch.changed_paths();
        let by_git = self.once_in_conflict(marked)?;
        self.memory.notes.conflicted.extend(by_git);
        self.memory.notes.committing = false;

        for (path, guest) in std::mem::take(&mut self.memory.notes.undone) {
            if paths.binary_search(&path).is_err() {
                set.exclude(path, format!("{guest} changed it, which was undone"));
            }
        }
        let dropped = self.dropped_out(&tree, &paths)?;
        self.memory.notes.dropped = dropped.iter().map(|(path, _)| path.clone()).collect();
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
        if unfinished.is_none() {
            self.put_head_back()?;
            files::copy_index(&index, &self.real_index())?;
        }
        self.adopt(&index, tree.clone(), paths.iter().cloned().collect())?;
        self.restore_context(|path| self.on_disk(path).symlink_metadata().is_err())?;
        (self.settled, self.patch) = (unfinished.is_none(), Some(patch.clone()));
        let conflicted = self.memory.notes.conflicted.clone();
        Ok(Submission {
            tree,
            patch,
            paths,
            excluded: set.exclusions(),
            unfinished,
            conflicted,
            status: scan.status(),
        })
    }

    /// Pins whatever is on disk that no submission holds yet, and returns the tree that stands for the files now.
    pub fn save(&mut self) -> Result<TreeId> {
        self.tidy()?;
        if self.settled {
            return Ok(self.memory.tree.clone());
        }
        self.repair()?;
        let Snapshot { tree, index, .. } = self.snapshot()?;
        if tree != self.memory.tree {
            self.pin_tree(&format!("saved/{tree}"), &tree)?;
        }
        let base_tree = self.repo.objects()?.tree_of(&self.memory.base)?;
        let changed = self.repo.changed_paths(&base_tree, &tree)?;
        self.pin_commit("HEAD")?;
        self.adopt(&index, tree.clone(), changed.into_iter().collect())?;
        Ok(tree)
    }

    /// Always from the base's index, so that the result depends on the files alone and not on earlier attempts.
    fn snapshot(&mut self) -> Result<Snapshot> {
        self.undo_sparse_checkout()?;
        let mut scan = self.scan(&self.base_index())?;
        self.memory.notes.forced = self.forced_paths(&scan.untracked)?;
        scan.differences.present.extend(
            self.memory
                .notes
                .forced
                .iter()
                .map(|path| path.as_bytes().to_vec()),
        );
        self.sort_litter(&scan)?;
        let set = PathSet::build(&scan.differences, &self.left_out()).map_err(|error| {
            Error::needs_user(format!(
                "{error}, so it cannot be staged. Rename or delete it"
            ))
        })?;
        self.memory.notes.nested = set.nested.clone();
        let index = self.draft_index(&self.base_index())?;
        Ok(Snapshot {
            tree: self.write_tree(&index, &set)?,
            index,
            set,
            scan,
        })
    }

    /// The files of earlier submissions that `tree` lacks, each with the reason, but for plain deletions.
    fn dropped_out(
        &self,
        tree: &TreeId,
        paths: &[RepoPath],
    ) -> Result<Vec<(RepoPath, &'static str)>> {
        let (objects, mut dropped) = (self.repo.objects()?, Vec::new());
        let earlier = self.memory.changed.union(&self.memory.notes.dropped);
        for path in earlier.filter(|path| paths.binary_search(path).is_err()) {
            let reason = match files::is_stageable(&self.site.path, path) {
                true => "it was submitted before, and git ignores it now",
                false if self.memory.notes.placed.contains_key(path) => {
                    "an input to commit, which was moved or deleted"
                }
                false => continue,
            };
            if objects.entry(tree, path)?.is_none() {
                dropped.push((path.clone(), reason));
            }
        }
        Ok(dropped)
    }

    /// Ignored files that the executor added with force. A file that an earlier attempt submitted and that has
    /// become ignored since is in the real index too, but only because Galley put it there: it counts only if the
    /// executor took others like it out, and so chose.
    fn forced_paths(&self, untracked: &BTreeSet<Vec<u8>>) -> Result<BTreeSet<RepoPath>> {
        let memory = &self.memory;
        let is_hidden = |path: &RepoPath| {
            !untracked.contains(path.as_bytes()) && files::is_stageable(self.path(), path)
        };
        let mut forced = memory.notes.forced.clone();
        if !files::same_index(&self.real_index(), &self.submission_index()) {
            let added = self.added_to_real_index()?;
            // `git rm --cached` takes a forced file back, but not an input that the task wants committed.
            forced.retain(|path| added.contains(path) || memory.notes.placed.contains_key(path));
            let (objects, mut has_chosen) = (self.repo.objects()?, false);
            let base = objects.tree_of(&memory.base)?;
            for taken_out in memory
                .changed
                .difference(&added)
                .filter(|path| is_hidden(path))
            {
                has_chosen = has_chosen || objects.entry(&base, taken_out)?.is_none();
            }
            forced.extend(
                added
                    .into_iter()
                    .filter(|path| has_chosen || !memory.changed.contains(path)),
            );
        }
        forced.retain(is_hidden);
        Ok(forced)
    }

    /// What lies in the worktree now that is not the executor's work.
    pub fn exclusions(&self) -> Vec<Exclusion> {
        PathSet::build(&Default::default(), &self.left_out())
            .map(|set| set.exclusions())
            .unwrap_or_default()
    }

    pub(super) fn pin_tree(&self, name: &str, tree: &TreeId) -> Result<()> {
        let task = &self.site.task;
        self.repo.pin(
            task,
            name,
            &self
                .repo
                .record(tree, &self.memory.head, &format!("{task}: {name}"))?,
        )
    }

    /// Makes `index`, which holds `tree`, the last submission.
    pub(super) fn adopt(
        &mut self,
        index: &Path,
        tree: TreeId,
        changed: BTreeSet<RepoPath>,
    ) -> Result<()> {
        let (old, new) = (self.submission_index(), self.index_of(&tree));
        File::open(index)
            .and_then(|file| file.sync_data())
            .and_then(|()| fs::rename(index, &new))
            .at(index)?;
        (self.memory.tree, self.memory.changed, self.patch) = (tree, changed, None);
        self.remember()?;
        if old == new {
            Ok(())
        } else {
            files::remove(&old)
        }
    }
}
