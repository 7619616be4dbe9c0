//! What can go wrong with git or the files around it.

use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("`{command}` {detail}")]
    Git { command: String, detail: String },
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    /// Names the cause and the remedy.
    #[error("{0}")]
    Refused(String),
    #[error("git gave something that Galley cannot read: {0}")]
    Unreadable(String),
    /// The task was cancelled, or the daemon is shutting down.
    #[error("git was stopped")]
    Stopped,
}

impl Error {
    pub(crate) fn unreadable(cause: impl ToString) -> Self {
        Self::Unreadable(cause.to_string())
    }
}

pub(crate) trait At<T> {
    /// Names the file that an I/O error is about.
    fn at(self, path: &Path) -> Result<T, Error>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T, Error> {
        self.map_err(|source| Error::Io {
            path: path.to_owned(),
            source,
        })
    }
}
