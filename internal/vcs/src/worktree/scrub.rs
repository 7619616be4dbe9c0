//! Removing from a folder everything that is not still exactly as git checked it out.
//!
//! Any change to a file (its bytes, mode, owner, links or attributes) moves its inode's change time, which no program
//! can set back. So no file has to be read, and what git cannot see, such as a mode of 0600, is caught too.

use std::collections::HashMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use galley_contract::{RepoPath, TreeId};
use gix_hash::ObjectId;

use super::files;
use super::spare::Checkout;
use crate::error::At;
use crate::{Objects, Repo, Result, objects};

/// Fewer are not worth a thread.
const FOLDERS_FOR_A_THREAD: usize = 16;

pub(super) struct Scrub<'a> {
    pub repo: &'a Repo,
    pub top: &'a Path,
    pub checkout: &'a Checkout,
    pub keep: &'a [RepoPath],
}

/// A folder, and the tree that it should hold. One with no tree only leads to a kept folder.
type Folder = (PathBuf, Option<ObjectId>);

impl Scrub<'_> {
    /// Gives those of the folders to keep that are there.
    pub fn run(&self, tree: &TreeId) -> Result<Vec<RepoPath>> {
        fs::set_permissions(self.top, Permissions::from_mode(self.checkout.folder_mode))
            .at(self.top)?;
        let (mut level, mut emptied) = (
            vec![(self.top.to_owned(), Some(objects::id(tree.as_str())?))],
            Vec::new(),
        );
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        while !level.is_empty() {
            let shares = level.chunks(level.len().div_ceil(threads).max(FOLDERS_FOR_A_THREAD));
            let scrubbed: Vec<_> = std::thread::scope(|scope| {
                let working: Vec<_> = shares
                    .map(|share| scope.spawn(|| self.folders(share)))
                    .collect();
                working
                    .into_iter()
                    .map(|it| {
                        it.join()
                            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                    })
                    .collect()
            });
            level = Vec::new();
            for share in scrubbed {
                let (inner, without_files) = share?;
                level.extend(inner);
                emptied.extend(without_files);
            }
        }
        // Deepest first. One that still holds a folder stays.
        emptied
            .iter()
            .rev()
            .filter(|folder| *folder != self.top)
            .for_each(|folder| drop(fs::remove_dir(folder)));
        let is_there = |kept: &&RepoPath| {
            self.top
                .join(kept.as_path())
                .symlink_metadata()
                .is_ok_and(|it| it.is_dir())
        };
        let is_reached = |kept: &&RepoPath| kept.folders().all(|folder| is_there(&&folder));
        Ok(self
            .keep
            .iter()
            .filter(is_there)
            .filter(is_reached)
            .cloned()
            .collect())
    }

    /// Gives the folders inside these that need scrubbing too, and those of these in which no file is left.
    fn folders(&self, folders: &[Folder]) -> Result<(Vec<Folder>, Vec<PathBuf>)> {
        let (objects, mut inner, mut without_files) =
            (self.repo.objects()?, Vec::new(), Vec::new());
        for folder in folders {
            if !self.folder(&objects, folder, &mut inner)? {
                without_files.push(folder.0.clone());
            }
        }
        Ok((inner, without_files))
    }

    fn folder(
        &self,
        objects: &Objects,
        (folder, tree): &Folder,
        inner: &mut Vec<Folder>,
    ) -> Result<bool> {
        let tracked = tree.map_or(Ok(HashMap::new()), |tree| objects.listing(tree))?;
        let mut has_files = false;
        for entry in fs::read_dir(folder).at(folder)? {
            let entry = entry.at(folder)?;
            let (found, tracked) = (
                entry.metadata().at(folder)?,
                tracked.get(entry.file_name().as_encoded_bytes()),
            );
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
            let mut kept = self
                .keep
                .iter()
                .map(RepoPath::as_path)
                .filter(|_| found.is_dir() && tracked.is_none());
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
