//! Giving a worktree up, with nothing lost.

use std::path::{Path, PathBuf};

use fs_err as fs;
use galley_contract::{OrLog, RepoPath};

use super::{Site, Worktree, admin, state};
use crate::{Repo, Result, disk, files};

impl Worktree {
    /// Saves what is here and removes the worktree. If some work cannot be saved, it stays, and the
    /// answer says why.
    ///
    /// With `keep`, its files and those ignored folders are left as a pooled worktree for a
    /// [`crate::Pool`] to take in.
    pub fn release(mut self, keep: Option<&[RepoPath]>) -> Result<Option<String>> {
        if self.site.branch.is_some() {
            self.save()?;
        } else {
            // Nobody works in a scratch checkout, so it is not searched for work.
            self.tidy()?;
        }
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
            self.site.clear_away(&self.site.pooled_folder())?;
        }
        Self::discard(&self.repo, &self.site)?;
        Ok(None)
    }

    /// Removes whatever is at a site that is recorded as the task's own, without saving anything.
    pub fn discard(repo: &Repo, site: &Site) -> Result<()> {
        // The state goes first: without it, nothing will take a half-deleted folder for the
        // executor's work.
        let state = site.private.join(state::FILE);
        if files::if_present(fs::remove_file(&state))?.is_some() {
            disk::sync_parent(&state)?;
        }
        site.clear_away(&site.path)?;
        disk::sync_parent(&site.path)?;
        repo.lock()
            .and_then(|_held| admin::forget(repo, &site.path))?;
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

    /// Moves or copies out the files that the saved tree lacks and that may be someone's work.
    pub(super) fn rescue_unsaved(&mut self) -> Result<()> {
        self.save_ignored()?;
        self.rescue_edited_context()?;
        let nested = &self.state.notes.nested;
        nested.iter().try_for_each(|nested| self.rescue(nested))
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

    pub(super) fn rescued(&self) -> Result<PathBuf> {
        self.site.rescued()
    }
}

impl Site {
    /// The folder for files that were moved out. It lies beside the private folder, so that it
    /// outlives the worktree.
    fn rescued(&self) -> Result<PathBuf> {
        let folder = self.private.with_file_name("rescued");
        fs::create_dir_all(&folder)?;
        Ok(folder)
    }

    /// Moves the files out of a worktree whose state is lost, as nothing says whose they are.
    pub(super) fn rescue_without_state(&self, repo: &Repo) -> Result<()> {
        let mut is_own = false;
        for admin in admin::folders_for(repo, &self.path)? {
            is_own |= self.is_own_folder(&admin)?;
        }
        if !is_own {
            return Err(self.not_own_folder());
        }
        self.rescue_whole(repo)?;
        Worktree::discard(repo, self)
    }

    /// Moves the whole worktree to `rescued/`, with the git folders of its submodules.
    pub(super) fn rescue_whole(&self, repo: &Repo) -> Result<()> {
        let name = format!("worktree-{}", fastrand::u32(..));
        let rescued = self.rescued()?;
        for (number, admin) in admin::folders_for(repo, &self.path)?.iter().enumerate() {
            let modules = admin.join("modules");
            if modules.exists() {
                let name = format!("{name}-submodules-{number}");
                move_folder(&modules, &rescued.join(&name), &repo.common)?;
            }
        }
        let beside = self.path.parent().unwrap_or(&self.path);
        let to = rescued.join(name);
        move_folder(&self.path, &to, beside)?;
        tracing::warn!("moved a damaged worktree to {}", to.display());
        // The link would lead git to the next worktree of the same name.
        if to.join(".git").is_file() {
            files::remove(&to.join(".git"))?;
        }
        Ok(())
    }
}

/// Moves a folder to `to`. If that is on another file system, it goes into `nearby` and `to` is a
/// link to it.
fn move_folder(from: &Path, to: &Path, nearby: &Path) -> Result<()> {
    match fs::rename(from, to) {
        Err(error) if error.kind() == std::io::ErrorKind::CrossesDevices => {
            let name = to.file_name().unwrap_or_default().to_string_lossy();
            let near = nearby.join(format!("galley-rescued-{name}"));
            fs::rename(from, &near)?;
            fs::os::unix::fs::symlink(near, to)?;
        }
        renamed => renamed?,
    }
    Ok(disk::sync_parent(to)?)
}
