//! Giving a worktree up, with nothing lost.

use std::path::{Path, PathBuf};

use fs_err as fs;
use galley_contract::{OrLog, RepoPath};

use super::{Site, Worktree, link, state};
use crate::{Repo, Result, files};

impl Worktree {
    /// Saves what is here and removes the worktree. If some work cannot be saved, it stays, and the
    /// answer says why.
    ///
    /// With `keep`, its files and those ignored folders are left as a pooled worktree for a
    /// [`crate::Pool`] to take in.
    pub fn release(mut self, keep: Option<&[RepoPath]>) -> Result<Option<String>> {
        self.save()?;
        if let Some(why) = self.irreplaceable_work()? {
            self.detach()?;
            return Ok(Some(why));
        }
        self.rescue_edited_context()?;
        // A ref cannot hold another repository, so each is moved out whole.
        for nested in &self.state.notes.nested {
            if self
                .rescue(nested)
                .or_log("move a nested repository out")
                .is_none()
            {
                self.detach()?;
                return Ok(Some(format!("it holds the nested repository {nested}")));
            }
        }
        // A pooled worktree is only a saving of time, so one that cannot be made is no error.
        if let Some(keep) = keep
            && self
                .keep_for_pool(keep)
                .or_log("keep the worktree for the pool")
                .is_none()
        {
            files::remove(&self.site.pooled_folder())?;
        }
        Self::discard(&self.repo, &self.site)?;
        Ok(None)
    }

    /// Removes whatever is at a site that is recorded as the task's own, without saving anything.
    pub fn discard(repo: &Repo, site: &Site) -> Result<()> {
        // The state goes first: without it, nothing will take a half-deleted folder for the
        // executor's work.
        files::remove(&site.private.join(state::FILE))?;
        files::remove(&site.path)?;
        repo.lock()
            .and_then(|_held| link::forget(repo, &site.path))?;
        files::remove(&site.private)
    }

    /// Fails unless a task that has no worktree just now may make one in `folder`.
    pub fn check_vacant(folder: &Path) -> Result<()> {
        if files::metadata(folder).is_none()
            || folder.is_dir() && fs::read_dir(folder)?.next().is_none()
        {
            return Ok(());
        }
        let message = format!("{} already exists and is not this task's", folder.display());
        Err(galley_contract::Error::conflict(message)
            .hint("Name another folder in `worktree.path`, or move it away")
            .into())
    }

    fn rescue(&self, nested: &RepoPath) -> Result<()> {
        let from = self.on_disk(nested);
        let to = self.rescued()?.join(nested.as_path());
        if files::metadata(&from).is_none() {
            return Ok(());
        }
        files::create_parent(&to)?;
        Ok(fs::rename(&from, &to)?)
    }

    /// The folder for files that were moved out. It lies beside the private folder, so that it
    /// outlives the worktree.
    pub(super) fn rescued(&self) -> Result<PathBuf> {
        let folder = self.site.private.with_file_name("rescued");
        fs::create_dir_all(&folder)?;
        Ok(folder)
    }
}
