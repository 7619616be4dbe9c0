//! Names that other crates have yet to stop using.

use galley_contract::{OrLog, TreeId};

use crate::Objects;

/// `galley_process::Policy::project_code` withholds these.
pub const FORGE_TOKENS: [&str; 2] = ["AZURE_DEVOPS_EXT_PAT", "SYSTEM_ACCESSTOKEN"];

impl Objects<'_> {
    /// [`Self::contains_tree`], with a failure of git read as "no".
    pub fn has_tree(&self, tree: &TreeId) -> bool {
        self.contains_tree(tree).or_log("look for a tree") == Some(true)
    }
}
