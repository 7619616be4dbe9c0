//! A private temporary folder for one run.

use std::fs::DirBuilder;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use galley_contract::digest;

use super::Call;
use crate::files::if_present;

/// A folder that is removed when it is dropped. It lies outside the evidence, because it may hold a
/// key and because a socket's path has to be short.
pub(crate) struct Scratch(PathBuf);

impl Scratch {
    pub(super) fn new(call: &Call) -> io::Result<Self> {
        let path = call.clear_scratch();
        // This fails if someone else holds the name. fs-err has no way to give a new folder a mode.
        DirBuilder::new()
            .mode(0o700)
            .create(&path)
            .map_err(|error| {
                io::Error::new(error.kind(), format!("{}: {error}", path.display()))
            })?;
        Ok(Self(path))
    }

    pub(super) fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        remove(&self.0);
    }
}

impl Call<'_> {
    /// Removes what a killed Galley left, which can be found because the name follows from the
    /// evidence folder.
    pub fn clear_scratch(&self) -> PathBuf {
        let name = digest(self.evidence.path("").as_os_str().as_encoded_bytes());
        let temp = self
            .environment
            .get("TMPDIR")
            .map(Path::new)
            .filter(|temp| temp.is_absolute());
        let path = temp
            .unwrap_or(Path::new("/tmp"))
            .join(format!("galley-{}", &name[..16]));
        remove(&path);
        path
    }
}

fn remove(folder: &Path) {
    if_present(fs_err::remove_dir_all(folder), "remove a temporary folder");
}
