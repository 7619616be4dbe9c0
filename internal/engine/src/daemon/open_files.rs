//! Which files some process still has open for writing, where the system can tell.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// The names in `folder` that are open for writing. Without `/proc`, as on macOS, there seem to be none.
pub(super) fn open_for_writing(folder: &Path) -> HashSet<PathBuf> {
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
    let processes = processes.filter(|entry| {
        entry
            .file_name()
            .to_str()
            .is_some_and(|name| name.parse::<u32>().is_ok())
    });
    let descriptors = processes.flat_map(|process| {
        fs::read_dir(process.path().join("fd"))
            .into_iter()
            .flatten()
            .flatten()
    });
    let written = descriptors.filter_map(|descriptor| {
        let file = fs::read_link(descriptor.path())
            .ok()
            .filter(|file| file.parent() == Some(folder))?;
        // The link's own mode is the mode in which the file was opened.
        (descriptor.metadata().ok()?.permissions().mode() & 0o200 != 0).then_some(file)
    });
    written.collect()
}
