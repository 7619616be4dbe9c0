//! What can go wrong in the root.

use std::io;
use std::path::PathBuf;

use galley_contract::ErrorKind;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Its message names the file.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The file states a version that this build does not have.
    #[error("{} was written by a newer Galley (format {version})", path.display())]
    Newer { path: PathBuf, version: u32 },
    /// A journal has a whole, well-formed entry whose meaning this build does not know.
    #[error(
        "{}, line {line}, holds an entry that this version does not know, so a newer Galley \
         probably wrote it",
        path.display()
    )]
    UnknownEntry { path: PathBuf, line: usize },
    #[error("{}, line {line}, is damaged: {cause}", path.display())]
    Damaged {
        path: PathBuf,
        line: usize,
        cause: String,
    },
}

impl From<Error> for galley_contract::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Io(error) => error.into(),
            Error::Newer { .. } | Error::UnknownEntry { .. } => {
                Self::from_source(ErrorKind::NeedsUser, error).hint("Upgrade Galley to use it")
            }
            Error::Damaged { .. } => Self::from_source(ErrorKind::NeedsUser, error).hint(
                "Restore it from a backup, or keep a copy and delete that line and those after \
                 it, which Galley then forgets",
            ),
        }
    }
}
