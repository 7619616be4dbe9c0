//! Removing from a folder everything that is not still exactly as git checked it out.
//!
//! Any change to a file (its bytes, mode, owner, links or attributes) moves its inode's change
//! time, which no program can set back. So no file has to be read, and what git cannot see, such as
//! a mode of 0600, is caught too.

use std::collections::HashMap;
use std::fs::Permissions;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use fs_err as fs;
use galley_contract::{RepoPath, TreeId};
use gix_hash::ObjectId;

use super::pooled::Checkout;
use crate::{Error, Objects, Repo, Result, files, objects, threads};

/// Fewer folders than this are not worth a thread.
const FOLDERS_FOR_A_THREAD: usize = 16;

/// Cleans the folder `top`, except for the folders in `keep`.
pub(super) struct Cleaner<'a> {
    pub repo: &'a Repo,
    pub top: &'a Path,
    pub checkout: &'a Checkout,
    pub keep: &'a [RepoPath],
}

/// The folders that a cleaning left.
pub(super) struct Cleaned {
    /// Those of the folders to keep that are there.
    pub kept: Vec<RepoPath>,
    /// The folders below the top that were cleaned.
    pub folders: Vec<RepoPath>,
}

/// A folder, and the tree that it should hold. One with no tree only leads to a kept folder.
type Folder = (PathBuf, Option<ObjectId>);

impl Cleaner<'_> {
    /// Leaves only the untouched files of `tree`, and the folders to keep.
    pub fn run(&self, tree: &TreeId) -> Result<Cleaned> {
        fs::set_permissions(self.top, Permissions::from_mode(self.checkout.folder_mode))?;
        let mut level = vec![(self.top.to_owned(), Some(objects::id(tree.as_str())?))];
        let mut emptied = Vec::new();
        let mut folders = Vec::new();
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        while !level.is_empty() {
            let share = level.len().div_ceil(cores).max(FOLDERS_FOR_A_THREAD);
            let cleaned = threads::in_shares(&level, share, |share| self.folders(share));
            level = Vec::new();
            for share in cleaned {
                let (inner, without_files) = share?;
                level.extend(inner);
                emptied.extend(without_files);
            }
            for (folder, _) in &level {
                let name = folder.strip_prefix(self.top).unwrap_or(folder);
                let name = RepoPath::new(name.as_os_str().as_encoded_bytes());
                folders.push(name.map_err(Error::unreadable)?);
            }
        }
        // Deepest first. One that still holds a folder stays.
        for folder in emptied.iter().rev() {
            if folder != self.top {
                files::remove_if_empty(folder);
            }
        }
        let is_folder = |path: &RepoPath| files::is_folder(&self.top.join(path.as_path()));
        let mut kept = self.keep.to_vec();
        kept.retain(|path| is_folder(path) && path.folders().all(|folder| is_folder(&folder)));
        Ok(Cleaned { kept, folders })
    }

    /// Gives the folders inside these that need cleaning too, and those of these in which no file
    /// is left.
    fn folders(&self, folders: &[Folder]) -> Result<(Vec<Folder>, Vec<PathBuf>)> {
        let objects = self.repo.objects()?;
        let mut inner = Vec::new();
        let mut without_files = Vec::new();
        for folder in folders {
            if !self.folder(&objects, folder, &mut inner)? {
                without_files.push(folder.0.clone());
            }
        }
        Ok((inner, without_files))
    }

    /// Cleans one folder, adds the folders in it to `inner`, and says whether any file is left.
    fn folder(
        &self,
        objects: &Objects,
        (folder, tree): &Folder,
        inner: &mut Vec<Folder>,
    ) -> Result<bool> {
        let tracked = tree.map_or(Ok(HashMap::new()), |tree| objects.listing(tree))?;
        let mut has_files = false;
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let found = entry.metadata()?;
            let tracked = tracked.get(entry.file_name().as_encoded_bytes());
            let is_untouched =
                files::changed_at(&found).is_some_and(|changed| changed < self.checkout.finished);
            if !found.is_dir()
                && is_untouched
                && tracked.is_some_and(|(mode, _)| mode.is_blob_or_symlink())
            {
                has_files = true;
                continue;
            }
            let path = entry.path();
            let name = path.strip_prefix(self.top).unwrap_or(&path);
            let may_be_kept = found.is_dir() && tracked.is_none();
            let keep = if may_be_kept { self.keep } else { &[] };
            let mut kept = keep.iter().map(RepoPath::as_path);
            if kept.clone().any(|kept| kept == name) {
                continue;
            }
            let subtree = tracked
                .filter(|(mode, _)| mode.is_tree())
                .map(|&(_, subtree)| subtree);
            if found.mode() == self.checkout.folder_mode
                && (subtree.is_some() || kept.any(|kept| kept.starts_with(name)))
            {
                inner.push((path, subtree));
            } else {
                files::remove(&path)?;
            }
        }
        Ok(has_files)
    }
}
