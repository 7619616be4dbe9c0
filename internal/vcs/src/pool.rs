//! Released worktrees that wait for the next task. The pool is a cache: deleting it loses only
//! time.

use std::path::{Path, PathBuf};

use fs_err as fs;
use galley_contract::{OrLog, RepoPath, digest};

use crate::worktree::pooled::PooledWorktree;
use crate::{Repo, Result, files, leftovers};

const MAX_FOR_A_REPOSITORY: usize = 4;
const MAX_IN_ALL: usize = 12;

/// A folder of released worktrees.
///
/// One changes hands by being renamed, so it has one owner at a time and needs no lock.
#[derive(Debug, Clone)]
pub struct Pool(PathBuf);

impl Pool {
    /// The pool in `folder`, which need not exist yet.
    pub fn at(folder: PathBuf) -> Self {
        Self(folder)
    }

    /// What could not be deleted of earlier entries. See [`crate::remove_leftover`].
    pub fn leftovers(&self) -> Vec<PathBuf> {
        leftovers::leftovers(&self.0)
    }

    /// Each idle worktree, the newest first. Damaged ones are among them.
    pub fn entries(&self) -> Vec<PathBuf> {
        let mut entries: Vec<_> = files::entries(&self.0)
            .into_iter()
            .filter(|entry| has_entry_name(entry))
            .filter_map(|entry| Some((PooledWorktree::released_at(&entry)?, entry)))
            .collect();
        entries.sort();
        entries.into_iter().rev().map(|(_, entry)| entry).collect()
    }

    /// Gives the task whose evidence is in `run` a pooled worktree for its next worktree, if there
    /// is one, with only the folders in `keep` left from before. The answer is where that worktree
    /// was, which its kept folders may depend on.
    pub fn take(&self, repo: &Repo, run: &Path, keep: &[RepoPath]) -> Result<Option<PathBuf>> {
        let own = PooledWorktree::folder_in(run);
        leftovers::clear_away(&own, &self.0)?;
        for entry in self.entries_of(repo) {
            let taken = fs::rename(entry, &own).or_log("take a pooled worktree");
            if taken.is_none() {
                continue;
            }
            if let Some(mut pooled) = PooledWorktree::load(&own)
                && pooled
                    .keep_only(&own, keep)
                    .or_log("drop a kept folder")
                    .is_some()
            {
                return Ok(pooled.former_path.map(PathBuf::from));
            }
            leftovers::clear_away(&own, &self.0)?;
        }
        Ok(None)
    }

    /// Takes in the pooled worktree that a release left in `run`, and drops the oldest ones beyond
    /// the pool's bounds.
    pub fn put(&self, repo: &Repo, run: &Path) -> Result<()> {
        let own = PooledWorktree::folder_in(run);
        let entry = self
            .0
            .join(format!("{}{}", prefix(repo), fastrand::u64(..)));
        if !own.exists() {
            return Ok(());
        }
        let moved = fs::create_dir_all(&self.0).and_then(|()| fs::rename(&own, entry));
        if moved.or_log("put a worktree in the pool").is_none() {
            leftovers::clear_away(&own, &self.0)?;
            return Ok(());
        }
        self.entries_of(repo)
            .skip(MAX_FOR_A_REPOSITORY)
            .try_for_each(|entry| self.remove(&entry))?;
        self.entries()
            .iter()
            .skip(MAX_IN_ALL)
            .try_for_each(|entry| self.remove(entry))
    }

    /// Deletes one of [`Self::entries`], unless a task has just taken it.
    ///
    /// What cannot be deleted becomes one of [`Self::leftovers`], and the error names it.
    pub fn remove(&self, entry: &Path) -> Result<()> {
        // Under this name no task will take it, and what a crash leaves of it is still an entry.
        let removed = self.0.join(format!("removed-{}", fastrand::u64(..)));
        if files::if_present(fs::rename(entry, &removed))?.is_none() {
            return Ok(());
        }
        match leftovers::clear_away(&removed, &self.0)? {
            Some(leftover) => leftovers::remove_leftover(&leftover),
            None => Ok(()),
        }
    }

    fn entries_of(&self, repo: &Repo) -> impl Iterator<Item = PathBuf> {
        let prefix = prefix(repo);
        self.entries().into_iter().filter(move |entry| {
            entry
                .file_name()
                .is_some_and(|name| name.to_string_lossy().starts_with(&prefix))
        })
    }
}

/// Whether Galley named `entry`. Anything else in the pool's folder is not its to remove.
fn has_entry_name(entry: &Path) -> bool {
    let name = entry.file_name().unwrap_or_default().to_string_lossy();
    name.split_once('-').is_some_and(|(owner, number)| {
        let is_digest = owner.len() == 12 && owner.bytes().all(|byte| byte.is_ascii_hexdigit());
        (is_digest || owner == "removed") && number.parse::<u64>().is_ok()
    })
}

/// What the names of a repository's entries start with.
fn prefix(repo: &Repo) -> String {
    let digest = digest(repo.common.as_os_str().as_encoded_bytes());
    format!("{digest:.12}-")
}
