//! The files of a submission, for showing a finding among the lines that a diff leaves out.

use galley_contract::RepoPath;

use crate::{Engine, Result, TaskView};

impl Engine {
    /// A file of the last submission, unless it is absent, not a regular file, or too large to hold in memory.
    pub fn submitted_file(&self, task: &TaskView, path: &RepoPath) -> Result<Option<Vec<u8>>> {
        let (Some(repo), Some(tree)) = (&task.summary.repo, &task.tree) else {
            return Ok(None);
        };
        Ok(self.repo_at(repo)?.objects()?.file(tree, path)?)
    }
}
