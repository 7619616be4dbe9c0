//! Reading a stretch of history, and telling whether it holds a change.

use bstr::ByteSlice;
use galley_contract::{CommitId, RepoPath, TreeId};
use sha2::{Digest, Sha256};

use crate::git::{self, MAX_PATHSPECS};
use crate::{Error, Repo, Result, threads};

/// How many commits are tried by a merge in the search for a change.
const MAX_TRIED: usize = 100;

/// One commit of a history.
#[derive(Debug, Clone)]
pub struct LoggedCommit {
    pub id: CommitId,
    /// `Name <address>`.
    pub author: String,
    pub message: String,
}

impl LoggedCommit {
    pub fn subject(&self) -> &str {
        self.message.lines().next().unwrap_or_default()
    }
}

/// A tree, as a change to a commit.
#[derive(Debug, Clone, Copy)]
pub struct Change<'a> {
    pub base: &'a CommitId,
    pub tree: &'a TreeId,
}

impl Repo {
    /// The commits that `tip` has and `since` lacks, oldest first.
    pub fn commits_since(&self, since: &CommitId, tip: &CommitId) -> Result<Vec<LoggedCommit>> {
        self.log(&[], since, tip, &[])
    }

    /// Like [`Self::commits_since`], without merges or what they brought in.
    pub fn own_commits_since(&self, since: &CommitId, tip: &CommitId) -> Result<Vec<LoggedCommit>> {
        self.log(&["--first-parent", "--no-merges"], since, tip, &[])
    }

    /// Like [`Self::commits_since`], for those that touch any of the first hundred `paths`.
    pub fn commits_touching(
        &self,
        since: &CommitId,
        tip: &CommitId,
        paths: &[RepoPath],
    ) -> Result<Vec<LoggedCommit>> {
        self.log(&["--full-history"], since, tip, paths)
    }

    /// The first commit on the way to `tip` that already holds all of `change`, as after a squash.
    pub fn first_commit_holding(&self, change: Change, tip: &CommitId) -> Result<Option<CommitId>> {
        let objects = self.objects()?;
        let base_tree = objects.tree_of(change.base)?;
        let paths = self.changed_paths(&base_tree, change.tree)?;
        let mut candidates = Vec::new();
        for commit in self.commits_touching(change.base, tip, &paths)? {
            // A commit that has any of the paths as the base has it cannot hold the change.
            let tree = objects.tree_of(&commit.id)?;
            let mut differs = true;
            for path in paths.iter().take(MAX_PATHSPECS) {
                differs =
                    differs && objects.entry(&tree, path)? != objects.entry(&base_tree, path)?;
            }
            if differs && candidates.len() < MAX_TRIED {
                candidates.push(commit.id);
            }
        }
        if !candidates.is_empty() && candidates.last() != Some(tip) {
            candidates.push(tip.clone());
        }
        for commit in candidates {
            let merge = self.replay(change.tree, change.base, &commit)?;
            if merge.conflicts.is_empty() && merge.tree == objects.tree_of(&commit)? {
                return Ok(Some(commit));
            }
        }
        Ok(None)
    }

    /// Whether two changes add and remove the same lines of the same files, in the same order.
    ///
    /// A merge with no conflicts does not prove that: it follows renames, and runs merge drivers.
    pub fn is_same_patch(&self, one: Change, other: Change) -> Result<bool> {
        let (one, other) = threads::both(|| self.patch_digest(one), || self.patch_digest(other));
        Ok(one? == other?)
    }

    /// A digest of everything in a patch but its context and line numbers.
    fn patch_digest(&self, change: Change) -> Result<Vec<u8>> {
        let objects = self.objects()?;
        let base_tree = objects.tree_of(change.base)?;
        let mut digest = Sha256::new();
        let mut add = |part: &[u8]| {
            digest.update(part.len().to_le_bytes());
            digest.update(part);
        };
        let patch = self.inspect_diff(&base_tree, change.tree, None, &mut |line| {
            add(line.path.as_bytes());
            add(if line.added { b"+" } else { b"-" });
            add(line.text);
        })?;
        for file in &patch.files {
            let old = objects.entry(&base_tree, file.old_path())?;
            let new = objects.entry(change.tree, &file.path)?;
            let modes = [old, new].map(|entry| entry.map(|(mode, _)| mode));
            add(file.old_path().as_bytes());
            add(file.path.as_bytes());
            if modes[0] != modes[1] {
                add(format!("{modes:?}").as_bytes());
            }
            if file.binary {
                add(format!("{new:?}").as_bytes());
            }
        }
        Ok(digest.finalize().to_vec())
    }

    fn log(
        &self,
        options: &[&str],
        since: &CommitId,
        tip: &CommitId,
        paths: &[RepoPath],
    ) -> Result<Vec<LoggedCommit>> {
        if since == tip {
            return Ok(Vec::new());
        }
        let listing = self
            .git()
            .args([
                "rev-list",
                "--topo-order",
                "--reverse",
                "--no-commit-header",
            ])
            .args(["--encoding=UTF-8", "--format=%x00%H%n%an <%ae>%n%B"])
            .args(options)
            .args([tip.as_str(), &format!("^{since}")])
            .pathspecs(paths.iter().take(MAX_PATHSPECS))
            .run()?;
        git::fields(&listing).map(read_commit).collect()
    }
}

pub(crate) fn read_commit(record: &[u8]) -> Result<LoggedCommit> {
    let mut parts = record.splitn_str(3, "\n");
    let (Some(id), Some(author)) = (parts.next(), parts.next()) else {
        return Err(Error::unreadable("a commit with no author"));
    };
    let message = parts.next().unwrap_or_default();
    Ok(LoggedCommit {
        id: git::parse(id)?,
        author: author.to_str_lossy().into_owned(),
        message: message.trim().to_str_lossy().into_owned(),
    })
}
