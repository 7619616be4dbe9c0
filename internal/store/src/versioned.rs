//! JSON that carries the version of its format, and is refused if that is newer than this build's.

use std::io;
use std::path::Path;

use galley_contract::Stored;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Error, Result, disk};

/// A value with a `version` field in front of its own.
#[derive(Serialize)]
pub(crate) struct Versioned<'a, T> {
    pub version: u32,
    #[serde(flatten)]
    pub content: &'a T,
}

impl<'a, T: Stored> Versioned<'a, T> {
    pub fn new(content: &'a T) -> Self {
        Self {
            version: T::VERSION,
            content,
        }
    }
}

/// Replaces `path` with `value` and its version, durably. A newer file is left as it is.
pub fn write_versioned<T: Stored + Serialize>(path: &Path, value: &T) -> Result<()> {
    let old = disk::read_if_present(path)?.unwrap_or_default();
    check_version(path, &old, T::VERSION)?;
    disk::write_atomic(path, &pretty_json(&Versioned::new(value))?)
}

/// What [`write_versioned`] stored, or `None` if there is no such file.
pub fn read_versioned<T: Stored + DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let Some(bytes) = disk::read_if_present(path)? else {
        return Ok(None);
    };
    check_version(path, &bytes, T::VERSION)?;
    serde_json::from_slice(&bytes)
        .map(Some)
        .map_err(|cause| damaged(path, 0, &cause))
}

pub(crate) fn check_version(path: &Path, bytes: &[u8], newest: u32) -> Result<()> {
    #[derive(Deserialize)]
    struct Header {
        version: u32,
    }
    match serde_json::from_slice(bytes) {
        Ok(Header { version }) if version > newest => Err(Error::Newer {
            path: path.to_owned(),
            version,
        }),
        _ => Ok(()),
    }
}

/// The error for JSON that could not be read, which follows `lines_before` lines of its file.
pub(crate) fn damaged(path: &Path, lines_before: usize, cause: &serde_json::Error) -> Error {
    let position = format!(" at line {} column {}", cause.line(), cause.column());
    Error::Damaged {
        path: path.to_owned(),
        line: lines_before + cause.line().max(1),
        cause: cause.to_string().trim_end_matches(&position).to_owned(),
    }
}

fn pretty_json(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut text = serde_json::to_vec_pretty(value)?;
    text.push(b'\n');
    Ok(text)
}

/// Replaces `path` in one step with `value` as JSON. Nothing resumes from it, so it is not synced.
pub fn write_evidence(path: &Path, value: &impl Serialize) -> Result<()> {
    disk::persist(disk::temporary_file(path, &pretty_json(value)?)?, path)?;
    Ok(())
}
