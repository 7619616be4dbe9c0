//! Giving a worktree up, with nothing lost.

use std::fs;
use std::path::{Path, PathBuf};

use galley_contract::RepoPath;

use super::{Site, Worktree, files, link, memory};
use crate::error::At;
use crate::preflight::check_vacant;
use crate::{Repo, Result};

impl Worktree {
    /// Saves what is here and removes the worktree. If some work cannot be saved, it stays, and the answer says why.
    ///
    /// With `keep`, its files and those ignored folders are left as a spare for a [`crate::Pool`] to take in.
    pub fn release(mut self, keep: Option<&[RepoPath]>) -> Result<Option<String>> {
        self.save()?;
        if let Some(why) = self.irreplaceable_work()? {
            self.detach()?;
            return Ok(Some(why));
        }
        self.rescue_edited_context()?;
        // A ref cannot hold another repository, so each is moved out whole.
        for nested in &self.memory.notes.nested {
            if self.rescue(nested).is_err() {
                self.detach()?;
                return Ok(Some(format!("it holds the nested repository {nested}")));
            }
        }
        // A spare is only a saving of time, so one that cannot be made is no error.
        if keep.is_some_and(|keep| self.retire(keep).is_err()) {
            files::remove(&self.site.spare())?;
        }
        Self::discard(&self.repo, &self.site).map(|()| None)
    }

    /// Removes whatever is at a site that is recorded as the task's own, without saving anything.
    pub fn discard(repo: &Repo, site: &Site) -> Result<()> {
        // The memory goes first: without it, nothing will take a half-deleted folder for the executor's work.
        files::remove(&site.private.join(memory::FILE))?;
        files::remove(&site.path)?;
        repo.lock()
            .and_then(|_held| link::forget(repo, &site.path))?;
        files::remove(&site.private)
    }

    /// Whether a task that has no worktree just now may make one in `folder`.
    pub fn check_vacant(folder: &Path) -> Result<()> {
        check_vacant(folder)
    }

    fn rescue(&self, nested: &RepoPath) -> Result<()> {
        let (from, to) = (self.on_disk(nested), self.rescued()?.join(nested.as_path()));
        if from.symlink_metadata().is_err() {
            return Ok(());
        }
        to.parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::rename(&from, &to))
            .at(&from)
    }

    /// Beside the private folder, so that it outlives the worktree.
    pub(super) fn rescued(&self) -> Result<PathBuf> {
        let folder = self.site.private.with_file_name("rescued");
        fs::create_dir_all(&folder).at(&folder)?;
        Ok(folder)
    }
}
