//! Removing from a folder everything that is not still exactly as git checked it out.
//!
//! Any change to a file (its bytes, mode, owner, links or attributes) moves its inode's change time, which no program
//! can set back. So no file has to be read, and what git cannot see, such as a mode of 0600, is caught too.

use std::collections::HashMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use galley_contract::{RepoPath, TreeId};
use gix_hash::ObjectId;

use super::files;
use super::spare::Checkout;
use crate::error::At;
use crate::{Objects, Result, objects};

pub(super) struct Scrub<'a> {
    objects: &'a Objects<'a>,
    checkout: &'a Checkout,
    keep: &'a [RepoPath],
    kept: Vec<RepoPath>,
}

impl<'a> Scrub<'a> {
    pub fn new(objects: &'a Objects, checkout: &'a Checkout, keep: &'a [RepoPath]) -> Self {
        Self { objects, checkout, keep, kept: Vec::new() }
    }

    /// Gives those of the folders to keep that were there.
    pub fn run(mut self, top: &Path, tree: &TreeId) -> Result<Vec<RepoPath>> {
        fs::set_permissions(top, Permissions::from_mode(self.checkout.folder_mode)).at(top)?;
        self.folder(top, top, Some(objects::id(tree.as_str())?))?;
        Ok(self.kept)
    }

    /// Says whether anything is left in `folder`, which should hold `tree`.
    fn folder(&mut self, top: &Path, folder: &Path, tree: Option<ObjectId>) -> Result<bool> {
        let tracked = tree.map_or(Ok(HashMap::new()), |tree| self.objects.listing(tree))?;
        let mut is_used = false;
        for entry in fs::read_dir(folder).at(folder)? {
            let entry = entry.at(folder)?;
            let (found, tracked) = (entry.metadata().at(folder)?, tracked.get(entry.file_name().as_encoded_bytes()));
            let stays = if !found.is_dir() {
                let is_untouched = files::changed_at(&found).is_some_and(|changed| changed < self.checkout.finished);
                is_untouched && tracked.is_some_and(|(mode, _)| mode.is_blob_or_symlink())
            } else {
                let path = entry.path();
                let name = path.strip_prefix(top).unwrap_or(&path);
                let subtree = tracked.filter(|(mode, _)| mode.is_tree()).map(|&(_, subtree)| subtree);
                match self.keep.iter().find(|kept| kept.as_path() == name).filter(|_| tracked.is_none()) {
                    Some(kept) => {
                        self.kept.push(kept.clone());
                        true
                    }
                    None => {
                        let leads_to_kept =
                            tracked.is_none() && self.keep.iter().any(|kept| kept.as_path().starts_with(name));
                        let is_wanted =
                            found.mode() == self.checkout.folder_mode && (subtree.is_some() || leads_to_kept);
                        is_wanted && self.folder(top, &path, subtree)?
                    }
                }
            };
            if !stays {
                files::remove(&entry.path())?;
            }
            is_used |= stays;
        }
        Ok(is_used)
    }
}
