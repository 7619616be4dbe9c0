//! The folder that a sandbox keeps for itself.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use fs_err as fs;
use galley_contract::OrLog;

/// A new private folder, which is removed when this is dropped.
pub(crate) struct RunFolder(PathBuf);

impl RunFolder {
    pub fn create(scratch: &Path) -> io::Result<Self> {
        fs::create_dir_all(scratch)?;
        let made = tempfile::Builder::new()
            .prefix("")
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(fs::canonicalize(scratch)?)?;
        let folder = Self(made.keep());
        fs::create_dir(folder.home())?;
        fs::create_dir(folder.tmp())?;
        Ok(folder)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn home(&self) -> PathBuf {
        self.0.join("home")
    }

    pub fn tmp(&self) -> PathBuf {
        self.0.join("tmp")
    }

    pub fn git(&self) -> PathBuf {
        self.0.join("git")
    }
}

impl Drop for RunFolder {
    fn drop(&mut self) {
        remove_folder(&self.0).or_log("remove a sandbox's folder");
    }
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
