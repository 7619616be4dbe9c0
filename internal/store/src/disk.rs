//! Writes that are whole or absent, and file locks.

use std::fs::TryLockError;
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use fs_err::{self as fs, File};
use tempfile::NamedTempFile;

use crate::Result;

/// An exclusive lock on a file, held until it is dropped or its process dies.
#[derive(Debug)]
pub struct Lock(File);

impl Lock {
    /// Waits for the lock, and makes the file if it is missing.
    pub(crate) fn wait(path: &Path) -> Result<Self> {
        let file = open_for_locking(path)?;
        file.lock()?;
        Ok(Self(file))
    }

    /// `None` if someone else holds it.
    pub(crate) fn try_take(path: &Path) -> Result<Option<Self>> {
        let file = open_for_locking(path)?;
        match file.file().try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(about(path, &cause).into()),
        }
    }

    pub(crate) fn is_held(path: &Path) -> bool {
        let is_blocked =
            |file: File| matches!(file.file().try_lock_shared(), Err(TryLockError::WouldBlock));
        File::open(path).is_ok_and(is_blocked)
    }

    pub(crate) fn file(&self) -> &File {
        &self.0
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough: a child that another thread is starting shares the lock until it
        // executes its program.
        galley_contract::OrLog::or_log(self.0.unlock(), "release a lock");
    }
}

fn open_for_locking(path: &Path) -> io::Result<File> {
    fs::create_dir_all(parent(path))?;
    fs::OpenOptions::new()
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .open(path)
}

/// Replaces `path` in one step, with content that is on disk first.
pub fn write_atomic(path: &Path, content: &[u8]) -> Result<()> {
    let file = temporary_file(path, content)?;
    file.as_file()
        .sync_data()
        .map_err(|cause| about(path, &cause))?;
    persist(file, path)?;
    Ok(())
}

/// A dotfile beside `path`, which the queue does not take for a task.
pub(crate) fn temporary_file(path: &Path, content: &[u8]) -> io::Result<NamedTempFile> {
    fs::create_dir_all(parent(path))?;
    let mut file = NamedTempFile::with_prefix_in(".galley-", parent(path))?;
    file.write_all(content)?;
    Ok(file)
}

pub(crate) fn persist(file: NamedTempFile, path: &Path) -> io::Result<std::fs::File> {
    file.persist(path)
        .map_err(|failed| about(path, &failed.error))
}

/// Names `path` in the error of a call that `fs_err` does not cover.
pub(crate) fn about(path: &Path, cause: &io::Error) -> io::Error {
    io::Error::new(cause.kind(), format!("{}: {cause}", path.display()))
}

pub(crate) fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new("."))
}

pub(crate) fn read_if_present(path: &Path) -> io::Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        read => read.map(Some),
    }
}

/// Deletes a file. One that is not there is no error.
pub fn remove_if_present(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => Ok(removed?),
    }
}

/// The names in a folder, in no order. A folder that is not there is empty.
pub fn names_in(folder: &Path) -> Result<Vec<String>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let mut names = Vec::new();
    for entry in entries {
        names.extend(entry?.file_name().into_string());
    }
    Ok(names)
}

/// Makes a new name in `folder` survive a power cut.
pub fn sync_folder(folder: &Path) -> Result<()> {
    Ok(File::open(folder)?.sync_all()?)
}
