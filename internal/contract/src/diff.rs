//! The difference between two trees, without its text.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::RepoPath;

/// What happened to one file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileDiff {
    /// The name in the new tree, or the last name of a deleted file.
    pub path: RepoPath,
    /// The name in the old tree, if the file was renamed.
    pub renamed_from: Option<RepoPath>,
    pub change: Change,
    pub binary: bool,
    pub added: u64,
    pub removed: u64,
    /// In file order. Empty for a binary file.
    pub hunks: Vec<Hunk>,
    /// Where this file's section lies in the patch, in bytes.
    pub span: Range<u64>,
}

impl FileDiff {
    /// The name in the old tree.
    pub fn old_path(&self) -> &RepoPath {
        self.renamed_from.as_ref().unwrap_or(&self.path)
    }
}

/// The way in which a file changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Added,
    Deleted,
    /// Its content, mode or type.
    Modified,
    /// Perhaps modified too.
    Renamed,
}

/// One run of changed lines, with no context: the lines `old` became the lines `new`.
///
/// Lines count from 1. An empty range starts at the line that follows the gap.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hunk {
    pub old: Range<u32>,
    pub new: Range<u32>,
}

/// One added or removed line, as it streams past. A very long line comes in overlapping pieces.
#[derive(Debug, Clone, Copy)]
pub struct ChangedLine<'a> {
    pub path: &'a RepoPath,
    /// Added, or else removed.
    pub added: bool,
    /// In the new file if added, else in the old one.
    pub number: u32,
    pub text: &'a [u8],
}
