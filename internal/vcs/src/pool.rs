//! Released worktrees that wait for the next task. The pool is a cache: deleting it loses only time.

use std::fs;
use std::path::{Path, PathBuf};

use galley_contract::{RepoPath, digest};

use crate::worktree::files;
use crate::worktree::spare::Spare;
use crate::{Repo, Result};

const MAX_FOR_A_REPOSITORY: usize = 4;
const MAX_IN_ALL: usize = 12;

/// A spare changes hands by being renamed, so it has one owner at a time and needs no lock.
#[derive(Debug, Clone)]
pub struct Pool(PathBuf);

impl Pool {
    pub fn at(folder: PathBuf) -> Self {
        Self(folder)
    }

    /// Each idle worktree, the newest first.
    pub fn entries(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(&self.0)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        let mut entries: Vec<_> = entries
            .filter_map(|entry| Some((Spare::released_at(&entry)?, entry)))
            .collect();
        entries.sort();
        entries.into_iter().rev().map(|(_, entry)| entry).collect()
    }

    /// Gives the task whose evidence is in `run` a spare for its next worktree, if there is one, with only the folders
    /// in `keep` left from before. The answer is where that worktree was, which its kept folders may depend on.
    pub fn take(&self, repo: &Repo, run: &Path, keep: &[RepoPath]) -> Result<Option<PathBuf>> {
        let own = Spare::folder_in(run);
        files::remove(&own)?;
        let taken = self
            .entries_of(repo)
            .any(|entry| fs::rename(entry, &own).is_ok());
        let Some(mut spare) = taken.then(|| Spare::load(&own)).flatten() else {
            return Ok(None);
        };
        spare.keep_only(&own, keep)?;
        Ok(spare.former_path.map(PathBuf::from))
    }

    /// Takes in the spare that a release left in `run`, and drops the oldest ones beyond the pool's bounds.
    pub fn put(&self, repo: &Repo, run: &Path) -> Result<()> {
        let own = Spare::folder_in(run);
        let entry = self
            .0
            .join(format!("{}{}", prefix(repo), fastrand::u64(..)));
        if !own.exists()
            || fs::create_dir_all(&self.0)
                .and_then(|()| fs::rename(&own, entry))
                .is_err()
        {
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
        let doomed = self.0.join(format!("removed-{}", fastrand::u64(..)));
        if fs::rename(entry, &doomed).is_ok() {
            Spare::delete(&doomed)
        } else {
            Ok(())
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

fn prefix(repo: &Repo) -> String {
    format!(
        "{:.12}-",
        digest(repo.common.as_os_str().as_encoded_bytes())
    )
}
