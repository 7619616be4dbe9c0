//! Writes that are whole or absent, and reads that refuse a newer format.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::{At, Error, Result, VERSION};

#[derive(Serialize)]
pub(crate) struct Versioned<'a, T> {
    pub version: u32,
    #[serde(flatten)]
    pub content: &'a T,
}

/// Replaces `path` in one step, with content that is on disk first.
pub fn write_atomic(path: &Path, content: &[u8]) -> Result<()> {
    let file = draft(path, content)?;
    file.as_file()
        .sync_data()
        .and_then(|()| Ok(file.persist(path)?))
        .map(drop)
        .at(path)
}

/// Replaces `path` in one step with `value` as JSON. Nothing resumes from evidence, so it is not synced.
pub fn write_evidence(path: &Path, value: &impl Serialize) -> Result<()> {
    draft(path, &json(path, value)?)?
        .persist(path)
        .map(drop)
        .map_err(io::Error::from)
        .at(path)
}

/// Stores `value`, which must be a struct, beside the format's version. A newer file is left as it is.
pub fn write_versioned(path: &Path, value: &impl Serialize) -> Result<()> {
    check_version(path, &read_if_present(path)?.unwrap_or_default())?;
    write_atomic(
        path,
        &json(
            path,
            &Versioned {
                version: VERSION,
                content: value,
            },
        )?,
    )
}

pub fn read_versioned<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    read_if_present(path)?
        .map(|bytes| parse_versioned(path, 0, &bytes))
        .transpose()
}

/// `lines_before` is how many lines of the file precede `bytes`.
pub(crate) fn parse_versioned<T: DeserializeOwned>(
    path: &Path,
    lines_before: usize,
    bytes: &[u8],
) -> Result<T> {
    check_version(path, bytes)?;
    serde_json::from_slice(bytes).map_err(|cause| Error::Damaged {
        path: path.to_owned(),
        line: lines_before + cause.line().max(1),
        cause: cause
            .to_string()
            .split(" at line ")
            .next()
            .unwrap_or_default()
            .to_owned(),
    })
}

fn check_version(path: &Path, bytes: &[u8]) -> Result<()> {
    #[derive(Deserialize)]
    struct Header {
        version: u32,
    }

    match serde_json::from_slice(bytes) {
        Ok(Header { version }) if version > VERSION => Err(Error::Newer {
            path: path.to_owned(),
            version,
        }),
        _ => Ok(()),
    }
}

pub(crate) fn read_if_present(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        read => read.map(Some).at(path),
    }
}

pub(crate) fn remove_if_present(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.at(path),
    }
}

/// The names in a folder, in no order. A folder that is not there is empty.
pub(crate) fn names_in(folder: &Path) -> Result<Vec<String>> {
    match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        entries => Ok(entries
            .at(folder)?
            .flatten()
            .filter_map(|entry| entry.file_name().into_string().ok())
            .collect()),
    }
}

/// A dotfile beside `path`, which the queue does not take for a task.
pub(crate) fn draft(path: &Path, content: &[u8]) -> Result<NamedTempFile> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let mut file = fs::create_dir_all(folder)
        .and_then(|()| NamedTempFile::with_prefix_in(".galley-", folder))
        .at(folder)?;
    file.write_all(content).at(path)?;
    Ok(file)
}

/// Makes a new name in `folder` survive a power cut.
pub(crate) fn sync_folder(folder: &Path) -> Result<()> {
    File::open(folder)
        .and_then(|opened| opened.sync_all())
        .at(folder)
}

/// The file at `path`, locked, unless another holder has it.
pub(crate) fn try_lock(path: &Path) -> Result<Option<File>> {
    let file = open_lock(path)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(cause)) => Err(cause).at(path),
    }
}

pub(crate) fn open_lock(path: &Path) -> Result<File> {
    path.parent().map_or(Ok(()), fs::create_dir_all).at(path)?;
    File::options()
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .open(path)
        .at(path)
}

pub(crate) fn is_locked(path: &Path) -> bool {
    File::open(path)
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

fn json(path: &Path, value: &impl Serialize) -> Result<Vec<u8>> {
    let mut text = serde_json::to_vec_pretty(value)
        .map_err(io::Error::from)
        .at(path)?;
    text.push(b'\n');
    Ok(text)
}
