//! Listing what git ignores in a worktree, without having git read every folder.

use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use fs_err as fs;
use galley_contract::RepoPath;

use super::Worktree;
use super::clean::LINKS_OF_A_LEAF;
use crate::git::{self, LIST_IGNORED};
use crate::{Result, files, objects};

impl Worktree {
    /// The files and folders that git lists as ignored.
    pub(super) fn list_ignored(&self) -> Result<Vec<RepoPath>> {
        let untracked = self.untracked_entries()?;
        if untracked.is_empty() {
            return Ok(untracked);
        }
        let git = self.git(&self.submission_index()).args(LIST_IGNORED);
        git::paths(&git.narrowed_to(&untracked).run()?)
    }

    /// Whatever lies in a folder of the last submission and is neither a file nor a folder of it.
    ///
    /// A folder that has not changed since the checkout has no such file. So it is read only if it
    /// holds folders, one of which may have come from the pool.
    fn untracked_entries(&self) -> Result<Vec<RepoPath>> {
        let objects = self.repo.objects()?;
        let mut untracked = Vec::new();
        let mut waiting = vec![(PathBuf::new(), objects::id(self.tree().as_str())?)];
        while let Some((folder, tree)) = waiting.pop() {
            let on_disk = self.path().join(&folder);
            let Some(found) = files::metadata(&on_disk) else {
                continue;
            };
            let has_changed = files::changed_at(&found) >= self.checked_out_at();
            if !has_changed && found.nlink() == LINKS_OF_A_LEAF {
                continue;
            }
            let entries = match fs::read_dir(&on_disk).and_then(Iterator::collect) {
                // Git passes over such a folder too.
                Err(error) if error.kind() == ErrorKind::PermissionDenied => Vec::new(),
                entries => entries?,
            };
            let tracked = objects.listing(tree)?;
            for entry in entries {
                let name = entry.file_name();
                let path = folder.join(&name);
                let is_folder = entry.file_type()?.is_dir();
                match tracked.get(name.as_bytes()) {
                    Some((mode, id)) if is_folder && mode.is_tree() => waiting.push((path, *id)),
                    Some((mode, _)) if !is_folder && mode.is_blob_or_symlink() => {}
                    // Only `.git` is refused, which git never lists.
                    _ => untracked.extend(RepoPath::new(path.as_os_str().as_bytes())),
                }
            }
        }
        Ok(untracked)
    }
}
