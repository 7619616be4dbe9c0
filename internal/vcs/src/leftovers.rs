//! What Galley could not delete, such as files that a container wrote as another user.
//!
//! A folder that holds them can still be renamed, so it is moved aside and blocks nothing.

use std::path::{Path, PathBuf};

use fs_err as fs;

use crate::{Error, Result, files};

const PREFIX: &str = ".leftover-";

/// What was moved aside into `folder` because it could not be deleted.
pub fn leftovers(folder: &Path) -> Vec<PathBuf> {
    let mut found = files::entries(folder);
    found.retain(|path| is_leftover(path));
    found.sort();
    found
}

/// Tries again to delete one of [`leftovers`]. The error names a file that is still in the way.
pub fn remove_leftover(path: &Path) -> Result<()> {
    if !is_leftover(path) {
        let message = format!("{} is not one of Galley's leftovers", path.display());
        return Err(galley_contract::Error::invalid(message).into());
    }
    match files::remove(path) {
        Err(Error::Io(error)) if error.kind() == std::io::ErrorKind::PermissionDenied => {
            let hint = format!("Delete {} as the user who owns its files", path.display());
            Err(galley_contract::Error::from(error).hint(hint).into())
        }
        removed => removed,
    }
}

/// Deletes `path`. What cannot be deleted is moved into `folder`, and the answer is where.
pub(crate) fn clear_away(path: &Path, folder: &Path) -> Result<Option<PathBuf>> {
    let Err(error) = files::remove(path) else {
        return Ok(None);
    };
    if error.is_shortage() {
        return Err(error);
    }
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let aside = folder.join(format!("{PREFIX}{name:.40}-{}", fastrand::u32(..)));
    tracing::warn!("moving what is left to {}: {error}", aside.display());
    fs::create_dir_all(folder)?;
    fs::rename(path, &aside)?;
    Ok(Some(aside))
}

fn is_leftover(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(PREFIX.as_bytes()))
}
