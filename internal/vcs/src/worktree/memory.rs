//! What Galley knows about a worktree that git does not.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use galley_contract::{CommitId, RepoPath, TreeId};
use serde::{Deserialize, Serialize};

use super::Tool;
use crate::error::At;
use crate::{Error, Result};

pub(super) const VERSION: u32 = 1;
pub(super) const FILE: &str = "worktree.json";

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Memory {
    pub version: u32,
    /// Git's own folder for this worktree.
    pub admin: PathBuf,
    /// What the file system can do, as git's config had it before any agent ran.
    pub file_mode: bool,
    pub symlinks: bool,
    pub ignore_case: bool,
    pub base: CommitId,
    /// Where the branch belongs: the base, or the last commit that was accepted.
    pub head: CommitId,
    /// The last submission, and the paths in which it differs from the base.
    pub tree: TreeId,
    pub changed: BTreeSet<RepoPath>,
    #[serde(flatten)]
    pub notes: Notes,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Notes {
    pub checkout: Option<super::spare::Checkout>,
    /// Files that are there to be read and never submitted, each with the reason.
    pub context: BTreeMap<RepoPath, String>,
    /// What was copied in, whether or not it is submitted.
    pub placed: BTreeMap<RepoPath, Placed>,
    /// The context files that had been edited before the last reviewer came.
    pub edited_context: BTreeSet<RepoPath>,
    pub litter: BTreeMap<RepoPath, Litter>,
    /// When each guest had the worktree.
    pub visits: Vec<Visit>,
    /// Edits that were taken back since the executor last ran.
    pub undone: BTreeMap<RepoPath, Tool>,
    /// Ignored files that are submitted all the same.
    pub forced: BTreeSet<RepoPath>,
    /// Files that were submitted once and are not now, though the executor may not have meant that.
    pub dropped: BTreeSet<RepoPath>,
    pub nested: BTreeSet<RepoPath>,
    /// Files that a merge once left in conflict.
    pub conflicted: BTreeSet<RepoPath>,
    /// Who has the worktree, until it has been tidied after them. It outlives a crash, so that the tidying does too.
    pub guest: Option<Tool>,
    /// `git commit` has been started, so a new commit on the branch may be Galley's own.
    pub committing: bool,
    /// Digests of the repository's shared config and hooks when the attempt began.
    pub shared: BTreeMap<String, String>,
}

/// A file as someone other than the executor left it.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Litter {
    pub author: Tool,
    pub fingerprint: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Placed {
    /// Absent if its name is not UTF-8, which JSON cannot hold.
    pub source: Option<String>,
    pub fingerprint: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Visit {
    pub guest: Tool,
    pub from: SystemTime,
    pub until: Option<SystemTime>,
}

impl Memory {
    pub fn load(folder: &Path) -> Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }

        let path = folder.join(FILE);
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            read => read.at(&path)?,
        };
        if serde_json::from_slice::<Header>(&bytes).is_ok_and(|header| header.version > VERSION) {
            return Err(Error::needs_user(format!(
                "{} was written by a newer Galley. Upgrade to go on",
                path.display()
            )));
        }
        serde_json::from_slice(&bytes)
            .map_err(std::io::Error::from)
            .at(&path)
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        let path = folder.join(FILE);
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(&serde_json::to_vec(self)?)?;
            file.as_file().sync_data()?;
            file.persist(&path)?;
            Ok(())
        };
        write().at(&path)
    }
}
