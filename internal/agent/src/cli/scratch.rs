//! A private temporary folder for one run.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use galley_contract::digest;

use super::Call;
use crate::evidence::about;

/// Outside the evidence, because it may hold a key and because a socket's path has to be short.
pub(crate) struct Scratch(PathBuf);

impl Scratch {
    pub(super) fn new(call: &Call) -> io::Result<Self> {
        let path = call.clear_scratch();
        // Fails if someone else holds the name.
        DirBuilder::new()
            .mode(0o700)
            .create(&path)
            .map_err(about(&path))?;
        Ok(Self(path))
    }

    pub(super) fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        drop(fs::remove_dir_all(&self.0));
    }
}

impl Call<'_> {
    /// Removes what a killed Galley left, which can be found because the name follows from the evidence folder.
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
        drop(fs::remove_dir_all(&path));
        path
    }
}
