//! Merges that touch no checkout.

use galley_contract::{CommitId, RepoPath, TreeId};
use galley_process::Ending;

use crate::config::Config;
use crate::git::{self, message};
use crate::{Error, Repo, Result};

#[derive(Debug, Clone)]
pub struct Merge {
    /// With conflict markers in the files of `conflicts`.
    pub tree: TreeId,
    pub conflicts: Vec<RepoPath>,
}

impl Repo {
    pub fn merge(&self, ours: &CommitId, theirs: &CommitId) -> Result<Merge> {
        let options = [
            "merge-tree",
            "--write-tree",
            "-z",
            "--name-only",
            "--no-messages",
        ];
        let merged = self
            .git()
            .args(options)
            .args([ours.as_str(), theirs.as_str()])
            .finish()?;
        let split = merged
            .stdout
            .iter()
            .position(|&byte| byte == 0)
            .map(|end| merged.stdout.split_at(end));
        match (merged.ending, split) {
            (Ending::Exited(0 | 1), Some((tree, rest))) => Ok(Merge {
                tree: git::parse(tree)?,
                conflicts: git::paths(rest)?,
            }),
            _ => Err(Error::needs_user(format!(
                "git cannot merge {ours} and {theirs}: {}",
                message(&merged.stderr)
            ))),
        }
    }

    /// The change from `old_base` to `tree`, made again on `new_base`.
    pub fn replay(&self, tree: &TreeId, old_base: &CommitId, new_base: &CommitId) -> Result<Merge> {
        // Giving both sides the same parent picks the merge base, which git 2.39 has no option for.
        let ours = self.record(tree, old_base, "The change")?;
        let theirs = self.record(
            &self.objects()?.tree_of(new_base)?,
            old_base,
            "The new base",
        )?;
        self.merge(&ours, &theirs)
    }

    /// A merge commit that may be pushed, so it is the user's own and signed if theirs are.
    pub fn commit_merge(
        &self,
        tree: &TreeId,
        parents: [&CommitId; 2],
        subject: &str,
    ) -> Result<CommitId> {
        let signs = Config::read(&self.runner, self.root())?.flag("commit.gpgsign") == Some(true);
        let git = self
            .git()
            .args(["commit-tree", "-m", subject])
            .args(signs.then_some("--gpg-sign"));
        git.args(parents.iter().flat_map(|parent| ["-p", parent.as_str()]))
            .arg(tree.as_str())
            .parse()
    }
}
