//! What can go wrong in the root.

use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {cause}{}", path.display(), remedy(cause))]
    Io { path: PathBuf, cause: io::Error },
    #[error("{} was written by a newer Galley (format {version}). Upgrade Galley to use it", path.display())]
    Newer { path: PathBuf, version: u32 },
    #[error("{}, line {line}, is damaged: {cause}. Restore it from a backup, or keep a copy and delete that line and those after it, which Galley then forgets", path.display())]
    Damaged {
        path: PathBuf,
        line: usize,
        cause: String,
    },
}

fn remedy(cause: &io::Error) -> &'static str {
    match cause.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
            ". Free some space; `galley gc` may help"
        }
        _ => "",
    }
}

pub trait At<T> {
    /// Names the file that an I/O error is about.
    fn at(self, path: &Path) -> Result<T, Error>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T, Error> {
        self.map_err(|cause| Error::Io {
            path: path.to_owned(),
            cause,
        })
    }
}
