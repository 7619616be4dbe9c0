//! Where things are in the root.

use std::fs::{DirBuilder, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use fs_err as fs;
use galley_contract::{Folder, OrLog, TaskId, digest, slug};

use crate::{Lock, Result, RunDir, disk};

/// The folder in which Galley keeps everything, `~/.galley` by default.
#[derive(Debug, Clone)]
pub struct Root(PathBuf);

impl Root {
    /// Touches nothing: a root that is not there reads as empty.
    pub fn at(path: &Path) -> Result<Self> {
        let absolute = fs::canonicalize(path).or_else(|_| std::path::absolute(path));
        Ok(Self(absolute.map_err(|cause| disk::about(path, &cause))?))
    }

    /// Makes the root, private to its owner, and its queue folders.
    pub fn create(&self) -> Result<Self> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.0)
            .map_err(|cause| disk::about(&self.0, &cause))?;
        if fs::metadata(&self.0)?.permissions().mode() & 0o077 != 0 {
            fs::set_permissions(&self.0, Permissions::from_mode(0o700))?;
        }
        for folder in Folder::ALL.iter().map(|&folder| self.folder(folder)) {
            fs::create_dir_all(&folder)?;
        }
        fs::create_dir_all(self.schedules()).or_log("make the folder of schedules");
        Self::at(&self.0)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn folder(&self, folder: Folder) -> PathBuf {
        self.0.join("tasks").join(folder.as_str())
    }

    pub fn config_file(&self) -> PathBuf {
        self.0.join("daemon.yaml")
    }

    /// What a daemon in the background prints.
    pub fn log_file(&self) -> PathBuf {
        self.0.join("daemon.log")
    }

    pub fn profiles(&self, repo: &Path) -> PathBuf {
        self.0.join("profiles").join(repo_key(repo))
    }

    /// The folder of the task files that are queued again and again.
    pub fn schedules(&self) -> PathBuf {
        self.0.join("schedules")
    }

    pub fn worktrees(&self) -> PathBuf {
        self.0.join("worktrees")
    }

    pub fn reviews(&self) -> PathBuf {
        self.0.join("reviews")
    }

    pub fn run(&self, id: &TaskId) -> RunDir {
        RunDir::new(self.0.join("runs").join(id.as_str()))
    }

    /// Every task that has a folder under `runs/`.
    pub fn run_ids(&self) -> Result<Vec<TaskId>> {
        Ok(disk::names_in(&self.0.join("runs"))?
            .into_iter()
            .filter_map(|name| name.try_into().ok())
            .collect())
    }

    /// A lock that every process on this root honours, held until it is dropped.
    pub fn try_lock(&self, name: &str) -> Result<Option<Lock>> {
        Lock::try_take(&self.lock_file(name))
    }

    /// Like [`Self::try_lock`], but waits. For short work only.
    pub fn lock(&self, name: &str) -> Result<Lock> {
        Lock::wait(&self.lock_file(name))
    }

    fn lock_file(&self, name: &str) -> PathBuf {
        self.0.join("locks").join(name)
    }
}

/// A repository's name under `profiles/`. Symlinks in `repo` must already be resolved.
pub fn repo_key(repo: &Path) -> String {
    let name = slug(&repo.file_name().unwrap_or_default().to_string_lossy());
    format!(
        "{}-{}",
        if name.is_empty() { "repo" } else { &name },
        &digest(repo.as_os_str().as_bytes())[..8]
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repo_key_is_the_cleaned_name_and_a_digest_of_the_path() {
        assert_eq!(
            repo_key(Path::new("/code/.my app (2)")),
            "my-app-2-787f59ca"
        );
    }

    #[test]
    fn a_root_that_others_could_read_is_made_private() {
        let folder = tempfile::tempdir().unwrap();
        fs::set_permissions(folder.path(), Permissions::from_mode(0o755)).unwrap();
        Root::at(folder.path()).unwrap().create().unwrap();
        assert_eq!(
            folder.path().metadata().unwrap().permissions().mode() & 0o777,
            0o700
        );
    }
}
