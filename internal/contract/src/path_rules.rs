//! Lists of paths and patterns: `allowed_paths`, `forbidden_paths`, `allow_secrets`, a reviewer's `paths`.

use serde::{Deserialize, Serialize};

use crate::RepoPath;

/// Entries that have been made relative to the repository's root.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PathRules(Vec<String>);

impl PathRules {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn covers(&self, path: &RepoPath) -> bool {
        self.0.iter().filter_map(|entry| RepoPath::new(entry).ok()).any(|entry| path.is_within(&entry))
    }

    /// The entries as an agent or a user should read them.
    pub fn describe(&self) -> Vec<String> {
        self.0.clone()
    }
}
