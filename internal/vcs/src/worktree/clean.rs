//! Removing from a folder everything that is not still exactly as git checked it out.
//!
//! Any change to a file (its bytes, mode, owner, links or attributes) moves its inode's change
//! time, which no program can set back. So no file has to be read, and what git cannot see, such as
//! a mode of 0600, is caught too.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{Metadata, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use fs_err as fs;
use galley_contract::{RepoPath, TreeId};
use gix_hash::ObjectId;
use gix_object::tree::EntryMode;

use super::pooled::Checkout;
use crate::objects::Listing;
use crate::{Error, Objects, Repo, Result, files, objects, threads};

/// Fewer folders than this are not worth a thread.
const FOLDERS_FOR_A_THREAD: usize = 16;

/// The link count of a folder with no folders in it, where the file system keeps that count.
pub(super) const LINKS_OF_A_LEAF: u64 = 2;

/// How much a cleaning looks at.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Depth {
    /// Enough to remove whatever was added. A file that was edited in place may stay.
    Additions,
    EveryFile,
}

/// Cleans the folder `top`, except for the folders in `keep`.
pub(super) struct Cleaner<'a> {
    pub repo: &'a Repo,
    pub top: &'a Path,
    pub checkout: &'a Checkout,
    pub keep: &'a [RepoPath],
    pub depth: Depth,
}

/// A folder, and the tree that it should hold. One with no tree only leads to a kept folder.
type Folder = (PathBuf, Option<ObjectId>);

/// What the cleaning of some folders found.
#[derive(Default)]
struct Found {
    /// The folders inside them that need cleaning too.
    inner: Vec<Folder>,
    /// Those of them in which no file is left.
    emptied: Vec<PathBuf>,
    /// The tree's files that are not there now.
    missing: Vec<PathBuf>,
}

impl Cleaner<'_> {
    /// Leaves only the untouched files of `tree`, and the folders to keep. The answer is the files
    /// of `tree` that it found missing or removed.
    pub fn run(&self, tree: &TreeId) -> Result<Vec<RepoPath>> {
        fs::set_permissions(self.top, Permissions::from_mode(self.checkout.folder_mode))?;
        let mut level = vec![(self.top.to_owned(), Some(objects::id(tree.as_str())?))];
        let mut emptied = Vec::new();
        let mut missing = Vec::new();
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        while !level.is_empty() {
            let share = level.len().div_ceil(cores).max(FOLDERS_FOR_A_THREAD);
            let cleaned = threads::in_shares(&level, share, |share| self.folders(share));
            level = Vec::new();
            for found in cleaned {
                let found = found?;
                level.extend(found.inner);
                emptied.extend(found.emptied);
                missing.extend(found.missing);
            }
        }
        // Deepest first. One that still holds a folder stays.
        for folder in emptied.iter().rev() {
            if folder != self.top {
                files::remove_if_empty(folder);
            }
        }
        let names = missing.iter().map(|path| self.name_of(path).as_os_str());
        names
            .map(|name| RepoPath::new(name.as_bytes()).map_err(Error::unreadable))
            .collect()
    }

    fn name_of<'p>(&self, path: &'p Path) -> &'p Path {
        path.strip_prefix(self.top).unwrap_or(path)
    }

    fn folders(&self, folders: &[Folder]) -> Result<Found> {
        let objects = self.repo.objects()?;
        let mut found = Found::default();
        for folder in folders {
            self.folder(&objects, folder, &mut found)?;
        }
        Ok(found)
    }

    /// Cleans one folder, but not the folders in it.
    fn folder(&self, objects: &Objects, (folder, tree): &Folder, found: &mut Found) -> Result<()> {
        let mut unseen = tree.map_or(Ok(HashMap::new()), |tree| objects.listing(tree))?;
        let mut has_files = false;
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let on_disk = entry.metadata()?;
            let name = entry.file_name();
            let tracked = unseen.get(name.as_bytes()).copied();
            if tracked.is_some_and(|(mode, _)| self.is_as_checked_out(&on_disk, mode)) {
                has_files = true;
                unseen.remove(name.as_bytes());
                continue;
            }
            let path = entry.path();
            let may_be_kept = on_disk.is_dir() && tracked.is_none();
            let keep = if may_be_kept { self.keep } else { &[] };
            let mut kept = keep.iter().map(RepoPath::as_path);
            if kept.clone().any(|kept| kept == self.name_of(&path)) {
                continue;
            }
            let subtree = tracked
                .filter(|(mode, _)| mode.is_tree())
                .map(|(_, subtree)| subtree);
            if on_disk.mode() == self.checkout.folder_mode
                && (subtree.is_some() || kept.any(|kept| kept.starts_with(self.name_of(&path))))
            {
                unseen.remove(name.as_bytes());
                found.inner.push((path, subtree));
            } else {
                files::remove(&path)?;
            }
        }
        if !has_files {
            found.emptied.push(folder.clone());
        }
        add_files(objects, folder, unseen, &mut found.missing)
    }

    /// Whether something that the tree has with `mode` can stay with no closer look.
    fn is_as_checked_out(&self, on_disk: &Metadata, mode: EntryMode) -> bool {
        let is_untouched =
            files::changed_at(on_disk).is_some_and(|changed| changed < self.checkout.finished);
        let is_enough = if on_disk.is_dir() {
            // Adding to a folder changes it.
            mode.is_tree() && self.depth == Depth::Additions && on_disk.nlink() == LINKS_OF_A_LEAF
        } else {
            mode.is_blob_or_symlink()
        };
        is_untouched && is_enough
    }
}

/// Adds to `paths` each file among and under `entries`, which belong in `folder`.
fn add_files(
    objects: &Objects,
    folder: &Path,
    entries: Listing,
    paths: &mut Vec<PathBuf>,
) -> Result<()> {
    for (name, (mode, id)) in entries {
        let path = folder.join(OsStr::from_bytes(&name));
        if mode.is_tree() {
            add_files(objects, &path, objects.listing(id)?, paths)?;
        } else {
            paths.push(path);
        }
    }
    Ok(())
}
