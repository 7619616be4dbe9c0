//! Which files some process still has open for writing, where the system can tell.

use std::collections::HashSet;
use std::fs::{self, DirEntry};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// The files in `folder` that are open for writing. Without `/proc`, as on macOS, none seem to be.
pub(super) fn open_for_writing(folder: &Path) -> HashSet<PathBuf> {
    let is_process = |entry: &DirEntry| entry.file_name().to_string_lossy().parse::<u32>().is_ok();
    let processes = entries(Path::new("/proc")).filter(is_process);
    let descriptors = processes.flat_map(|process| entries(&process.path().join("fd")));
    descriptors
        .filter_map(|descriptor| written_file(&descriptor, folder))
        .collect()
}

/// What can be listed of a folder. Processes end meanwhile, and other users' are closed to us.
fn entries(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

fn written_file(descriptor: &DirEntry, folder: &Path) -> Option<PathBuf> {
    let file = fs::read_link(descriptor.path()).ok()?;
    // The link's own mode is the mode in which the file was opened.
    let is_written = || {
        descriptor
            .metadata()
            .is_ok_and(|link| link.permissions().mode() & 0o200 != 0)
    };
    (file.parent() == Some(folder) && is_written()).then_some(file)
}
