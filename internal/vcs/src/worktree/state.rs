//! What Galley knows about a worktree that git does not.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use fs_err as fs;
use galley_contract::{CommitId, OrLog, RepoPath, TreeId};
use serde::{Deserialize, Serialize};

use super::Tool;
use super::trust::Distrust;
use crate::{Result, disk, files};

pub(super) const VERSION: u32 = 2;
pub(super) const FILE: &str = "worktree.json";

/// A worktree's state, stored as `worktree.json` in its private folder.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct WorktreeState {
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

/// The part of the state that starts empty, and that an older file may lack.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Notes {
    pub checkout: Option<super::pooled::Checkout>,
    /// The folders that are checked out. If there is none, all are.
    pub sparse: Vec<RepoPath>,
    /// The mounting of the file system under which the files were last written.
    pub mounting: Option<String>,
    pub distrust: Option<Distrust>,
    /// When the executor was last handed the worktree, by the file system's clock.
    pub run_began: Option<SystemTime>,
    /// Files that are there to be read and never submitted, each with the reason.
    pub context: BTreeMap<RepoPath, String>,
    /// What was copied in, whether or not it is submitted.
    pub placed: BTreeMap<RepoPath, Placed>,
    /// The context files that had been edited before the last reviewer ran.
    pub edited_context: BTreeSet<RepoPath>,
    /// The files that tools wrote, which are not submitted.
    #[serde(rename = "litter")]
    pub tool_output: BTreeMap<RepoPath, ToolOutput>,
    /// When each tool ran.
    #[serde(rename = "visits")]
    pub tool_runs: Vec<ToolRun>,
    /// Edits that were taken back since the executor last ran.
    pub undone: BTreeMap<RepoPath, Tool>,
    /// Ignored files that are submitted all the same.
    pub forced: BTreeSet<RepoPath>,
    /// Files that were submitted once and are not now, though the executor may not have meant that.
    pub dropped: BTreeSet<RepoPath>,
    /// Git repositories that lie inside the worktree and are not submodules.
    pub nested: BTreeSet<RepoPath>,
    /// Files that a merge once left in conflict.
    pub conflicted: BTreeSet<RepoPath>,
    /// The tool that is running, or that has yet to be tidied after. It outlives a crash, so that
    /// the tidying does too.
    #[serde(rename = "guest")]
    pub tool: Option<Tool>,
    /// `git commit` has been started, so a new commit on the branch may be Galley's own.
    pub committing: bool,
}

/// A file as someone other than the executor left it.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct ToolOutput {
    pub author: Tool,
    pub fingerprint: String,
}

/// A file as it was copied in.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Placed {
    /// Where it came from. This is absent if its name is not UTF-8, which JSON cannot hold.
    pub source: Option<String>,
    pub fingerprint: String,
}

/// When a tool ran, by the file system's clock.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct ToolRun {
    #[serde(rename = "guest")]
    pub tool: Tool,
    pub from: SystemTime,
    pub until: Option<SystemTime>,
}

/// What a private folder holds.
pub(super) enum Stored {
    Nothing,
    Damaged,
    State(Box<WorktreeState>),
}

impl WorktreeState {
    pub fn load(folder: &Path) -> Result<Stored> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }

        let path = folder.join(FILE);
        let Some(bytes) = files::if_present(fs::read(&path))? else {
            return Ok(Stored::Nothing);
        };
        if serde_json::from_slice::<Header>(&bytes).is_ok_and(|header| header.version > VERSION) {
            let message = format!("{} was written by a newer Galley", path.display());
            return Err(galley_contract::Error::needs_user(message)
                .hint("Upgrade to go on")
                .into());
        }
        let state = serde_json::from_slice::<Box<Self>>(&bytes);
        let Some(mut state) = state.or_log("read a worktree's state") else {
            return Ok(Stored::Damaged);
        };
        state.version = VERSION;
        Ok(Stored::State(state))
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        let json = serde_json::to_vec(self).map_err(std::io::Error::from)?;
        Ok(disk::write(&folder.join(FILE), &json)?)
    }
}
