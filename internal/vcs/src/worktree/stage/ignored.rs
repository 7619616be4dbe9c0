//! The ignored files that the executor wrote, which no commit will hold.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use fs_err as fs;
use galley_contract::RepoPath;

use crate::worktree::Worktree;
use crate::{Result, disk, files};

/// A new folder with more ignored files than this is named as a whole.
const MAX_NAMED_IN_A_FOLDER: usize = 20;

impl Worktree {
    /// Copies the executor's new ignored files to a new folder among the evidence, and gives that
    /// folder. They may hold secrets, so they go in no ref.
    pub fn save_ignored(&mut self) -> Result<Option<PathBuf>> {
        self.save()?;
        let ignored = self.new_ignored(&self.survey()?.written)?;
        if ignored.is_empty() {
            return Ok(None);
        }
        let rescued = self.rescued()?;
        // A copy that fills the disk is deleted with this folder, and can be made again.
        let draft = tempfile::tempdir_in(&self.site.private)?;
        for path in &ignored {
            let copied = self
                .make_file_readable(path)
                .and_then(|_| copy(&self.on_disk(path), &draft.path().join(path.as_path())));
            match copied {
                // What another user owns cannot be deleted either, so it stays where it is.
                Err(error) if is_out_of_reach(&error) => tracing::warn!("not saved: {error}"),
                copied => copied?,
            }
        }
        let mut folder = rescued.join("ignored");
        let mut number = 1;
        while files::metadata(&folder).is_some() {
            number += 1;
            folder = rescued.join(format!("ignored-{number}"));
        }
        fs::rename(draft.keep(), &folder)?;
        disk::sync_parent(&folder)?;
        Ok(Some(folder))
    }

    /// Those of the `written` files that are the executor's, and that the last submission lacks
    /// because git ignores them.
    pub(super) fn new_ignored(&self, written: &[RepoPath]) -> Result<BTreeSet<RepoPath>> {
        let objects = self.repo.objects()?;
        let mut candidates = Vec::new();
        for path in written {
            let is_known =
                self.state.changed.contains(path) || self.state.notes.placed.contains_key(path);
            if !is_known && self.executor_wrote(path) && objects.entry(self.tree(), path)?.is_none()
            {
                candidates.push(path);
            }
        }
        self.ignored_among(candidates)
    }

    /// `ignored`, with each crowded folder that holds nothing tracked in the place of its files.
    pub(super) fn in_short(&self, ignored: BTreeSet<RepoPath>) -> Result<Vec<RepoPath>> {
        let objects = self.repo.objects()?;
        let mut groups: BTreeMap<RepoPath, Vec<RepoPath>> = BTreeMap::new();
        for path in ignored {
            let mut group = path.clone();
            for folder in path.folders() {
                if groups.contains_key(&folder) || objects.entry(self.tree(), &folder)?.is_none() {
                    group = folder;
                    break;
                }
            }
            groups.entry(group).or_default().push(path);
        }
        let mut named = Vec::new();
        for (folder, paths) in groups {
            if paths.len() > MAX_NAMED_IN_A_FOLDER {
                named.push(folder);
            } else {
                named.extend(paths);
            }
        }
        Ok(named)
    }
}

fn is_out_of_reach(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::PermissionDenied | ErrorKind::InvalidFilename
    )
}

/// Copies a file, a link or a whole folder. A pipe, socket or device holds nothing to copy.
fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let found = fs::symlink_metadata(from)?;
    files::create_parent(to)?;
    if found.is_symlink() {
        fs::os::unix::fs::symlink(fs::read_link(from)?, to)?;
    } else if found.is_file() {
        fs::copy(from, to)?;
        disk::sync(to)?;
    } else if found.is_dir() {
        fs::create_dir_all(to)?;
        for entry in fs::read_dir(from)? {
            let entry = entry?;
            copy(&entry.path(), &to.join(entry.file_name()))?;
        }
    }
    Ok(())
}
