//! Released worktrees that wait for the next task. The pool is a cache: deleting it loses only
//! time.

use std::path::{Path, PathBuf};

use fs_err as fs;
use galley_contract::{OrLog, RepoPath, digest};

use crate::worktree::pooled::PooledWorktree;
use crate::{Repo, Result, files};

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

    /// Each idle worktree, the newest first.
    pub fn entries(&self) -> Vec<PathBuf> {
        let mut entries: Vec<_> = files::entries(&self.0)
            .into_iter()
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
        files::remove(&own)?;
        let taken = self.entries_of(repo).any(|entry| {
            fs::rename(entry, &own)
                .or_log("take a pooled worktree")
                .is_some()
        });
        if !taken {
            return Ok(None);
        }
        let Some(mut pooled) = PooledWorktree::load(&own) else {
            return Ok(None);
        };
        pooled.keep_only(&own, keep)?;
        Ok(pooled.former_path.map(PathBuf::from))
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
            return files::remove(&own);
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
    pub fn remove(&self, entry: &Path) -> Result<()> {
        // Under this name no task will take it, and what a crash leaves of it is still an entry.
        let removed = self.0.join(format!("removed-{}", fastrand::u64(..)));
        match files::if_present(fs::rename(entry, &removed)).or_log("remove a pooled worktree") {
            Some(Some(())) => PooledWorktree::delete(&removed),
            _ => Ok(()),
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

/// What the names of a repository's entries start with.
fn prefix(repo: &Repo) -> String {
    let digest = digest(repo.common.as_os_str().as_encoded_bytes());
    format!("{digest:.12}-")
}
