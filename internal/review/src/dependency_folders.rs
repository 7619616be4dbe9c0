//! Installed packages that a change would commit.

use std::collections::BTreeSet;

use galley_contract::{Change, FileDiff, OrLog, PathRules, RepoPath};

/// Folders such as `vendor` are not among these, because many projects commit them on purpose.
const NAMES: [&[u8]; 3] = [b"node_modules", b".venv", b"venv"];
/// The file at the top of every Python virtual environment.
const VENV_FILE: &[u8] = b"pyvenv.cfg";

/// The outermost `node_modules` and virtual environments to which `diff` adds, or links or files of
/// those names. One in which it also changes or deletes a file is not new, and is left out.
pub(crate) fn added_by(diff: &[FileDiff]) -> Vec<RepoPath> {
    let mut folders = BTreeSet::new();
    let mut tracked = BTreeSet::new();
    for file in diff {
        if file.change != Change::Added {
            tracked.extend(named_folder(file.old_path()));
        }
        if !matches!(file.change, Change::Added | Change::Renamed) {
            continue;
        }
        if let Some(folder) = named_folder(&file.path) {
            folders.insert(folder);
        } else if file.change == Change::Added && file.path.file_name() == VENV_FILE {
            // An environment at the repository's root has no folder of its own.
            let folder = file.path.folders().last();
            folders.insert(folder.unwrap_or_else(|| file.path.clone()));
        }
    }
    folders.difference(&tracked).cloned().collect()
}

fn named_folder(path: &RepoPath) -> Option<RepoPath> {
    // Most paths have no such part, and this spares them a copy of each folder.
    let mut parts = path.as_bytes().split(|byte| *byte == b'/');
    let depth = parts.position(|part| NAMES.contains(&part))?;
    path.folders().chain([path.clone()]).nth(depth)
}

/// Whether entries of `allowed` that spell out the name of `folder` cover all that changed in it.
pub(crate) fn is_named(folder: &RepoPath, changed: &[RepoPath], allowed: &PathRules) -> bool {
    let mut naming = PathRules::default();
    for entry in allowed.describe() {
        let mut parts = entry.split('/');
        if parts.any(|part| part.as_bytes() == folder.file_name()) {
            naming.allow(&entry, None).or_log("read an allowed path");
        }
    }
    let mut inside = changed.iter().filter(|path| path.is_within(folder));
    inside.all(|path| naming.covers(path))
}
