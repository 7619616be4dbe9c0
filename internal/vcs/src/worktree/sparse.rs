//! Worktrees that hold only some folders.
//!
//! Every index lists the whole tree, and marks the files that are left out with git's
//! skip-worktree bit. So staging keeps them as the base has them, and never needs their content. A
//! file that is written outside the folders all the same loses the bit, and is part of the change.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use fs_err as fs;
use galley_contract::RepoPath;

use super::{Worktree, admin};
use crate::{Result, files, git};

impl Worktree {
    pub(super) fn is_sparse(&self) -> bool {
        !self.state.notes.sparse.is_empty()
    }

    /// A git folder whose patterns take in the worktree's folders and the files in `changed`.
    ///
    /// The worktree's real git folder has no patterns, so any that are found there are an agent's.
    pub(super) fn git_folder_with_patterns(&self, changed: &[RepoPath]) -> Result<PathBuf> {
        let folder = self.state.admin.join("galley-sparse");
        files::remove(&folder)?;
        fs::create_dir_all(folder.join("info"))?;
        fs::write(folder.join("HEAD"), admin::NO_HEAD)?;
        fs::write(folder.join("commondir"), "../../..\n")?;
        let settings = self.state.admin.join("config.worktree");
        files::if_present(fs::copy(settings, folder.join("config.worktree")))?;
        admin::share_keys(&self.repo, &folder)?;
        let patterns = cone_patterns(&self.state.notes.sparse, changed);
        fs::write(folder.join("info/sparse-checkout"), patterns)?;
        Ok(folder)
    }

    /// Marks the files that are left out in an index that was made from a tree alone.
    pub(super) fn mark_left_out(&self, index: &Path) -> Result<()> {
        if !self.is_sparse() {
            return Ok(());
        }
        let folders = &self.state.notes.sparse;
        let above: BTreeSet<RepoPath> = folders.iter().flat_map(RepoPath::folders).collect();
        let is_checked_out = |path: &RepoPath| {
            folders.iter().any(|folder| path.is_within(folder))
                || path.folders().all(|folder| above.contains(&folder))
                || self.state.changed.contains(path)
        };
        let mut left_out = git::paths(&self.git(index).args(["ls-files", "-z"]).run()?)?;
        left_out.retain(|path| !is_checked_out(path));
        self.git(index)
            .args(["update-index", "--skip-worktree", "-z", "--stdin"])
            .paths(&left_out)
            .execute()
    }
}

/// Git's cone patterns for all that is in `folders`, and for the files directly in each folder
/// above those or above one of `files`.
fn cone_patterns(folders: &[RepoPath], files: &[RepoPath]) -> Vec<u8> {
    let above = folders.iter().chain(files).flat_map(RepoPath::folders);
    let named: BTreeSet<RepoPath> = above.chain(folders.iter().cloned()).collect();
    let mut patterns = b"/*\n!/*/\n".to_vec();
    for folder in named {
        if folder.folders().any(|outer| folders.contains(&outer)) {
            continue;
        }
        let mut name = Vec::new();
        for &byte in folder.as_bytes() {
            if b"*?[\\".contains(&byte) {
                name.push(b'\\');
            }
            name.push(byte);
        }
        patterns.extend([b"/", &name[..], b"/\n"].concat());
        if !folders.contains(&folder) {
            patterns.extend([b"!/", &name[..], b"/*/\n"].concat());
        }
    }
    patterns
}
