//! The folder that a sandbox keeps for itself.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use fs_err as fs;
use galley_contract::OrLog;

/// A folder is locked just after it is made, so a younger one may be in use with no lock.
const TIME_TO_LOCK: Duration = Duration::from_secs(10);

/// A new private folder, which is removed when this is dropped.
pub(crate) struct RunFolder {
    path: PathBuf,
    /// It tells the folder from one that a killed Galley left.
    _lock: fs::File,
}

impl RunFolder {
    pub fn create(scratch: &Path) -> io::Result<Self> {
        fs::create_dir_all(scratch)?;
        let made = tempfile::Builder::new()
            .prefix("")
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(fs::canonicalize(scratch)?)?;
        let lock = fs::File::open(made.path())?;
        lock.file().lock()?;
        let folder = Self {
            path: made.keep(),
            _lock: lock,
        };
        for inner in [folder.home(), folder.tmp(), folder.inbox()] {
            fs::create_dir(inner)?;
        }
        Ok(folder)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn inbox(&self) -> PathBuf {
        self.path.join("inbox")
    }

    pub fn home(&self) -> PathBuf {
        self.path.join("home")
    }

    pub fn tmp(&self) -> PathBuf {
        self.path.join("tmp")
    }

    pub fn git(&self) -> PathBuf {
        self.path.join("git")
    }
}

impl Drop for RunFolder {
    fn drop(&mut self) {
        remove_folder(&self.path).or_log("remove a sandbox's folder");
    }
}

/// The folders in `scratch` whose sandboxes ended with a Galley that was killed.
pub fn abandoned_folders(scratch: &Path) -> Vec<PathBuf> {
    let is_abandoned = |path: &Path| -> io::Result<bool> {
        let folder = fs::File::open(path)?;
        let age = folder.metadata()?.modified()?.elapsed().unwrap_or_default();
        Ok(age > TIME_TO_LOCK && folder.file().try_lock().is_ok())
    };
    // There is no such folder until a sandbox has been used.
    let entries = std::fs::read_dir(scratch).into_iter().flatten().flatten();
    let mut folders: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    folders.retain(|path| is_abandoned(path).or_log("look at a sandbox's folder") == Some(true));
    folders
}

/// Removes a folder that confined programs have written, such as the caches, if it is there.
///
/// Such programs leave read-only folders, as Go does, which a plain removal cannot empty.
pub fn remove_folder(folder: &Path) -> io::Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            make_writable(folder)?;
            fs::remove_dir_all(folder)
        }
        result => result,
    }
}

fn make_writable(top: &Path) -> io::Result<()> {
    let mut pending = vec![top.to_owned()];
    while let Some(folder) = pending.pop() {
        fs::set_permissions(&folder, Permissions::from_mode(0o700))?;
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                pending.push(entry.path());
            }
        }
    }
    Ok(())
}

/// Writes a file, and makes the folders that lead to it.
pub(crate) fn write_with_parents(file: &Path, content: impl AsRef<[u8]>) -> io::Result<()> {
    if let Some(parent) = file.parent() {
        fs::create_dir_all(parent)?;
    }
    fs::write(file, content)
}
