//! Merges that touch no checkout.

use bstr::ByteSlice;
use galley_contract::{CommitId, RepoPath, TreeId};
use galley_process::Ending;

use crate::config::Config;
use crate::git::{self, message};
use crate::{Error, Repo, Result, threads};

/// The result of merging two commits.
#[derive(Debug, Clone)]
pub struct Merge {
    /// The merged files, with conflict markers in the files of `conflicts`.
    pub tree: TreeId,
    pub conflicts: Vec<RepoPath>,
}

impl Repo {
    /// Merges two commits into a tree. A conflict is a result, and not an error.
    pub fn merge(&self, ours: &CommitId, theirs: &CommitId) -> Result<Merge> {
        let merged = self
            .git()
            .untranslated()
            .args([
                "merge-tree",
                "--write-tree",
                "-z",
                "--name-only",
                "--no-messages",
            ])
            .args([ours.as_str(), theirs.as_str()])
            .finish()?;
        if let Ending::Exited(0 | 1) = merged.ending
            && let Some((tree, conflicts)) = merged.stdout.split_once_str("\0")
        {
            return Ok(Merge {
                tree: git::parse(tree)?,
                conflicts: git::paths(conflicts)?,
            });
        }
        let stderr = message(&merged.stderr);
        if stderr.contains("unrelated histories") {
            let message = format!("git cannot merge {ours} and {theirs}: {stderr}");
            return Err(galley_contract::Error::conflict(message).into());
        }
        Err(Error::Git {
            command: format!("git merge-tree {ours} {theirs}"),
            ending: merged.ending,
            stderr,
        })
    }

    /// The change from `old_base` to `tree`, made again on `new_base`.
    pub fn replay(&self, tree: &TreeId, old_base: &CommitId, new_base: &CommitId) -> Result<Merge> {
        // Giving both sides the same parent picks the merge base, which git 2.39 has no option for.
        let new_tree = self.objects()?.tree_of(new_base)?;
        let (ours, theirs) = threads::both(
            || self.record(tree, old_base, "The change"),
            || self.record(&new_tree, old_base, "The new base"),
        );
        self.merge(&ours?, &theirs?)
    }

    /// A merge commit that may be pushed, so it is the user's own and signed if theirs are.
    pub fn commit_merge(
        &self,
        tree: &TreeId,
        parents: [&CommitId; 2],
        subject: &str,
    ) -> Result<CommitId> {
        let signs = Config::read(&self.runner, self.root())?.flag("commit.gpgsign") == Some(true);
        let mut git = self.git().args(["commit-tree", "-m", subject]);
        if signs {
            git = git.arg("--gpg-sign");
        }
        git.args(parents.iter().flat_map(|parent| ["-p", parent.as_str()]))
            .arg(tree.as_str())
            .parse()
    }
}
