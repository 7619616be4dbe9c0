//! The link between a worktree and its repository: the `.git` file, and git's folder that it points
//! to.

use std::path::{Component, Path, PathBuf};

use fs_err as fs;

use super::admin::{self, is_marked, line, points_to, serves};
use super::{Site, Worktree};
use crate::{Error, Result, disk, files, stale_locks};

impl Site {
    /// A file that exists from when the user is given the worktree until a task takes it back.
    pub(super) fn handed_over(&self) -> PathBuf {
        self.private.join("handed-over")
    }

    /// Whether the folder is still Galley's, where `admin` was git's folder for it. The user may
    /// have removed the worktree and put something of their own in its place.
    pub(super) fn is_own_folder(&self, admin: &Path) -> Result<bool> {
        let path = &self.path;
        let link = path.join(".git");
        if disk::is_blank(&link)? {
            return Ok(true);
        }
        if let Some(to) = points_to(&link)?
            && (is_marked(&to, path)? || to == admin && !serves(admin, path)?)
        {
            return Ok(true);
        }
        let lost_its_mark = disk::is_blank(&admin.join(admin::MARK))? && serves(admin, path)?;
        Ok(lost_its_mark || is_marked(admin, path)? && !self.handed_over().exists())
    }

    /// The error for a folder that is no longer Galley's.
    pub(super) fn not_own_folder(&self) -> Error {
        let task = &self.task;
        let hint = format!("Move it away; the task's work is saved under refs/galley/{task}/");
        let message = format!(
            "{} is no longer the worktree that Galley made, so it was left alone",
            self.path.display()
        );
        galley_contract::Error::conflict(message).hint(hint).into()
    }
}

impl Worktree {
    pub(super) fn handed_over(&self) -> PathBuf {
        self.site.handed_over()
    }

    /// Fails unless the folder is there and is still Galley's.
    pub(super) fn check_own_folder(&self) -> Result<()> {
        let path = &self.site.path;
        if !files::is_folder(path) {
            let message = format!("the worktree {} was deleted or replaced", path.display());
            return Err(galley_contract::Error::conflict(message).into());
        }
        if !self.site.is_own_folder(&self.state.admin)? {
            return Err(self.site.not_own_folder());
        }
        Ok(())
    }

    /// Mends a link that was cut or redirected, so that git can never mistake a parent repository
    /// for this one, and any index that is empty.
    pub(super) fn repair(&mut self) -> Result<()> {
        self.check_own_folder()?;
        self.repair_link()?;
        self.repair_indexes()
    }

    pub(super) fn repair_link(&mut self) -> Result<()> {
        let path = &self.site.path;
        let link = path.join(".git");
        if files::is_folder(&link) {
            // `git init` was run here. Its commits are someone's work, so they are kept.
            let aside = tempfile::Builder::new()
                .prefix("replaced-git-")
                .tempdir_in(self.rescued()?)?
                .keep();
            fs::rename(&link, aside)?;
        }
        let admin = &self.state.admin;
        admin::mend(admin)?;
        if disk::is_blank(&admin.join("gitdir"))? {
            disk::write(&admin.join("gitdir"), &line("", &link))?;
        }
        if !(serves(admin, path)?
            && admin.join("HEAD").is_file()
            && admin.join("commondir").is_file())
        {
            self.state.admin = admin::attach(&self.repo, path, self.state.head.as_str())?;
            return self.save_state();
        }
        if !is_marked(admin, path)? {
            disk::write(&admin.join(admin::MARK), &line("", path))?;
        }
        if points_to(&link)?.as_ref() != Some(admin) {
            files::remove(&link)?;
            disk::write_new(&link, &line("gitdir: ", admin))?;
        }
        let locks = ["index.lock", "HEAD.lock"].map(|lock| admin.join(lock));
        stale_locks::remove_stale(locks.into(), path);
        Ok(())
    }

    /// Points the links at the repository's new place, if it was renamed.
    pub(super) fn follow_repository(&mut self) -> Result<()> {
        let old = self.state.admin.clone();
        let name = old.file_name().unwrap_or_default();
        let new = self.repo.common.join("worktrees").join(name);
        if new == old || !is_marked(&new, &self.site.path)? {
            return Ok(());
        }
        let link = self.site.path.join(".git");
        if points_to(&link)?.as_ref() == Some(&old) {
            disk::write(&link, &line("gitdir: ", &new))?;
        }
        admin::share_keys(&self.repo, &new)?;
        self.follow_submodules(&old.join("modules"), &new.join("modules"))?;
        self.state.admin = new;
        self.state.save(&self.site.private)
    }

    /// Links each submodule whose git folder has moved from under `old` to under `new`.
    fn follow_submodules(&self, old: &Path, new: &Path) -> Result<()> {
        let settings = new.join("config");
        if !settings.is_file() {
            for inner in files::entries(new) {
                let name = inner.file_name().unwrap_or_default();
                if files::is_folder(&inner) {
                    self.follow_submodules(&old.join(name), &inner)?;
                }
            }
            return Ok(());
        }
        let config = || self.repo.git().args(["config", "--file"]).arg(&settings);
        if let Some(folder) = config().arg("core.worktree").ask::<PathBuf>()? {
            let folder = without_dots(&old.join(folder));
            if folder.starts_with(&self.site.path) && folder.join(".git").is_file() {
                disk::write(&folder.join(".git"), &line("gitdir: ", new))?;
                config().arg("core.worktree").arg(&folder).execute()?;
            }
        }
        self.follow_submodules(&old.join("modules"), &new.join("modules"))
    }
}

/// `path` with each `..` worked out from the names alone, since its folders may be gone.
fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(part);
        }
    }
    plain
}
