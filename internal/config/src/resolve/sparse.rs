//! The folders of a sparse checkout.

use galley_contract::{RepoPath, one_line};

use super::Profiles;
use super::inputs::local_path;
use crate::{Diagnostic, Task};

/// The task's folders, or else those of the strongest profile that lists any.
pub(super) fn folders(
    task: &Task,
    folder: Option<&RepoPath>,
    profiles: &Profiles,
    problems: &mut Vec<Diagnostic>,
) -> Vec<RepoPath> {
    let mut folders = match task.worktree.sparse.as_deref() {
        Some(entries) => list(Some(entries), folder, problems),
        None => {
            let entries = profiles.environment(|layer| layer.worktree.sparse.as_deref());
            // A faulty entry has been reported with the profile that holds it.
            list(entries, None, &mut Vec::new())
        }
    };
    // The task could not start in a folder that is not there.
    if let Some(own) = folder {
        let overlaps = |listed: &RepoPath| own.is_within(listed) || listed.is_within(own);
        if !folders.is_empty() && !folders.iter().any(overlaps) {
            folders.push(own.clone());
        }
    }
    folders
}

/// The folders that `entries` name, which start at `folder`.
pub(super) fn list(
    entries: Option<&[String]>,
    folder: Option<&RepoPath>,
    problems: &mut Vec<Diagnostic>,
) -> Vec<RepoPath> {
    let mut folders = Vec::new();
    for (index, entry) in entries.into_iter().flatten().enumerate() {
        match named_folder(entry, folder) {
            Ok(named) if folders.contains(&named) => {}
            Ok(named) => folders.push(named),
            Err(cause) => problems.push(Diagnostic::new(
                format!("worktree.sparse[{index}]"),
                format!("`{}` {cause}", one_line(entry, 80)),
                "name a folder such as `apps/shop`, or write `sparse: []` for all of them",
            )),
        }
    }
    folders
}

fn named_folder(entry: &str, folder: Option<&RepoPath>) -> Result<RepoPath, &'static str> {
    if entry.contains(['*', '?']) || entry.starts_with('!') {
        return Err("is a pattern, and a sparse checkout takes whole folders");
    }
    match (entry, folder) {
        ("." | "./", Some(folder)) => Ok(folder.clone()),
        _ if entry.starts_with('/') => local_path(entry.trim_start_matches('/'), None),
        _ => local_path(entry, folder),
    }
}
