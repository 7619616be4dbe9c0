//! Deleting a task's branch, and telling whether that would lose a commit.

use std::path::Path;

use galley_contract::CommitId;

use crate::{Repo, Result};

impl Repo {
    /// Whether a local or remote-tracking branch other than `except` holds `commit`.
    pub fn is_on_another_branch(&self, commit: &CommitId, except: &str) -> Result<bool> {
        if self.resolve(commit.as_str())?.is_none() {
            return Ok(false);
        }
        let holders = self
            .git()
            .args(["for-each-ref", "--count=2", "--format=%(refname)"])
            .args([
                "--contains",
                commit.as_str(),
                "refs/heads/",
                "refs/remotes/",
            ])
            .run()?;
        let own = format!("refs/heads/{except}");
        let holders = String::from_utf8_lossy(&holders);
        Ok(holders.lines().any(|holder| holder != own))
    }

    /// Deletes `branch`, if it is still at `tip` and no checkout is on it.
    pub fn delete_branch(&self, branch: &str, tip: &CommitId) -> Result<()> {
        self.check_not_checked_out(branch, Path::new(""))?;
        self.git()
            .set("core.packedRefsTimeout", "10000")
            .args(["update-ref", "--no-deref", "-d"])
            .args([&format!("refs/heads/{branch}"), tip.as_str()])
            .execute()?;
        // A later branch of this name must not inherit an upstream. Git fails if there is none.
        let _lock = self.lock()?;
        self.git()
            .args(["config", "--remove-section", &format!("branch.{branch}")])
            .try_run()?;
        Ok(())
    }
}
