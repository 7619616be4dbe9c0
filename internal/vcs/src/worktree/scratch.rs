//! A checkout in which nobody works, and which is moved from tree to tree to be checked.

use std::collections::BTreeSet;
use std::path::Path;

use galley_contract::{RepoPath, TreeId};

use super::{Start, Tool, Worktree};
use crate::{Result, files};

impl Worktree {
    /// Makes a scratch checkout hold `start`, writing only the files in which the two trees differ.
    ///
    /// Nothing is saved. What set-up wrote stays, and so does whatever git ignores, but the other
    /// files that checks left go.
    pub fn move_to(&mut self, start: &Start) -> Result<()> {
        self.tidy()?;
        let changed = BTreeSet::from_iter(self.repo.changed_paths(&self.state.tree, &start.tree)?);
        for (path, output) in std::mem::take(&mut self.state.notes.tool_output) {
            if output.author == Tool::Setup && !changed.contains(&path) {
                self.state.notes.tool_output.insert(path, output);
            } else if files::is_stageable(&self.site.path, &path) {
                files::remove_with_empty_folders(&self.site.path, &path)?;
            }
        }
        let state = &self.state;
        if (&state.base, &state.head, &state.tree) == (&start.base, &start.head, &start.tree) {
            self.save_state()?;
        } else {
            let index = self.draft_index(&self.submission_index())?;
            let trees = [self.state.tree.as_str(), start.tree.as_str()];
            if self.is_sparse() {
                self.write_files(&index, start)?;
            } else {
                self.git(&index)
                    .args(["read-tree", "--reset", "-u"])
                    .args(trees)
                    .execute()?;
            }
            if self.state.base == start.base && !self.is_sparse() {
                self.go_on_from(&index, start, true)?;
            } else {
                self.start_from(&index, start, true)?;
            }
        }
        // A check may have edited an input, or a file of the new tree may have replaced one.
        self.restore_context(|_| true)?;
        self.last_folder_change = self.survey()?.last_folder_change;
        Ok(())
    }

    /// What git ignores here, but for the inputs. A folder stands for all that is in it.
    pub fn ignored_entries(&self) -> Result<Vec<RepoPath>> {
        let mut entries = self.list_ignored()?;
        entries.retain(|entry| {
            !self
                .state
                .notes
                .placed
                .keys()
                .any(|input| input.is_within(entry))
        });
        // Git also names a folder that holds nothing but ignored entries, and then those. Such a
        // folder is one entry only if it ignores itself, as a virtual environment does.
        let all = BTreeSet::from_iter(entries.clone());
        let rules = all
            .iter()
            .filter(|entry| entry.file_name() == b".gitignore");
        let self_ignoring: BTreeSet<RepoPath> = rules
            .filter_map(|file| file.folders().max())
            .filter(|folder| all.contains(folder))
            .collect();
        let parents: BTreeSet<RepoPath> = all.iter().flat_map(RepoPath::folders).collect();
        entries.retain(|entry| {
            let is_inner = entry
                .folders()
                .any(|folder| self_ignoring.contains(&folder));
            !is_inner && (self_ignoring.contains(entry) || !parents.contains(entry))
        });
        Ok(entries)
    }

    /// Whether git would ignore a folder at the top that has one of these names.
    pub fn ignores_any_folder(&self, names: &[&str]) -> Result<bool> {
        let folders: String = names.iter().map(|name| format!("{name}/\0")).collect();
        let check = self
            .git(&self.submission_index())
            .args(["check-ignore", "-z", "--stdin"]);
        Ok(check.input(folders).try_run()?.is_some())
    }

    /// The tree of the base, with `paths` as `tree` has them.
    pub fn base_with(&self, tree: &TreeId, paths: &[RepoPath]) -> Result<TreeId> {
        if paths.is_empty() {
            return self.repo.objects()?.tree_of(&self.state.base);
        }
        self.tree_with(&self.base_index(), tree, paths)
    }

    /// The tree of the last submission, with `paths` as `tree` has them.
    pub fn submission_with(&self, tree: &TreeId, paths: &[RepoPath]) -> Result<TreeId> {
        self.tree_with(&self.submission_index(), tree, paths)
    }

    fn tree_with(&self, index: &Path, tree: &TreeId, paths: &[RepoPath]) -> Result<TreeId> {
        let objects = self.repo.objects()?;
        let mut entries = Vec::new();
        for path in paths {
            let entry = match objects.entry(tree, path)? {
                Some((mode, id)) if !mode.is_tree() => format!("{:o} {id}\t", mode.value()),
                _ => format!("0 {}\t", "0".repeat(tree.as_str().len())),
            };
            entries.extend([entry.as_bytes(), path.as_bytes(), b"\0"].concat());
        }
        let index = self.draft_index(index)?;
        self.git(&index)
            .args(["update-index", "-z", "--index-info"])
            .input(entries)
            .run()?;
        self.git(&index).arg("write-tree").parse()
    }
}
