//! Putting HEAD and the task's branch back, whatever was done to them.

use std::collections::BTreeSet;

use galley_contract::{CommitId, ErrorKind, RepoPath};

use super::Worktree;
use crate::git::{Git, fields};
use crate::{Error, Result, disk, files};

/// How Galley signs its own entries in a reflog.
pub(crate) const REFLOG_NOTE: &str = "galley";

/// How git's reflog names a commit that ends a conflict.
const RESOLUTIONS: [&str; 3] = [
    "commit (merge)",
    "commit (cherry-pick)",
    "rebase (continue)",
];

/// The file by which git remembers each operation that it has not finished.
const OPERATIONS: &[(&str, &str)] = &[
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase"),
    ("MERGE_HEAD", "merge"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
];

/// Whether an entry of a reflog records one of Galley's own checkouts, resets or commits.
pub(super) fn is_own_reflog_entry(entry: &str) -> bool {
    entry.split(':').next() == Some(REFLOG_NOTE)
}

impl Worktree {
    /// Puts HEAD on the task's branch and the branch where it belongs. Commits made meanwhile stay
    /// reachable.
    pub(super) fn put_head_back(&self) -> Result<()> {
        let wanted = self
            .site
            .branch
            .as_ref()
            .map_or("HEAD".to_owned(), |branch| format!("refs/heads/{branch}"));
        if self.is_head_in_place(&wanted)? {
            self.mark_at_rest();
            return Ok(());
        }
        self.pin_commit("HEAD")?;
        self.pin_commit(&wanted)?;
        if let Some(branch) = &self.site.branch {
            self.repo.check_not_checked_out(branch, &self.site.path)?;
        }
        self.point_branch()
    }

    /// Whether HEAD is the ref called `wanted`, and at the commit where it belongs.
    fn is_head_in_place(&self, wanted: &str) -> Result<bool> {
        let head = files::read(&self.state.admin.join("HEAD"));
        let branch = self.site.branch.as_deref();
        let tip = branch.and_then(|branch| self.repo.loose_tip(branch));
        if head == Some(format!("ref: {wanted}\n").into()) && tip.as_ref() == Some(&self.state.head)
        {
            return Ok(true);
        }
        let found = self
            .git(&self.real_index())
            .args(["rev-parse", "HEAD", "--symbolic-full-name", "HEAD", "--"])
            .try_run()?;
        let expected = format!("{}\n{wanted}\n", self.state.head);
        Ok(found.is_some_and(|found| found.starts_with(expected.as_bytes())))
    }

    /// Keeps the commit that `name` points to, unless it is the one that Galley put there.
    pub(super) fn pin_commit(&self, name: &str) -> Result<()> {
        let tip: Option<CommitId> = self
            .git(&self.real_index())
            .args(["rev-parse", "--quiet", "--verify"])
            .arg(format!("{name}^{{commit}}"))
            .ask()?;
        match tip {
            Some(tip) if tip != self.state.head => {
                self.repo
                    .pin(&self.site.task, &format!("commits/{tip}"), &tip)
            }
            _ => Ok(()),
        }
    }

    /// Moves the task's branch to where it belongs, and HEAD onto it.
    pub(super) fn point_branch(&self) -> Result<()> {
        let Some(branch) = &self.site.branch else {
            return self.detach_head();
        };
        self.move_branch(branch)?;
        self.git_with_reflog()
            .args(["symbolic-ref", "-m", REFLOG_NOTE, "HEAD"])
            .arg(format!("refs/heads/{branch}"))
            .run()?;
        self.mark_at_rest();
        files::remove(&self.handed_over())
    }

    fn move_branch(&self, branch: &str) -> Result<()> {
        self.git_with_reflog()
            .untranslated()
            .args(["update-ref", "--no-deref", "-m", REFLOG_NOTE])
            .args([&format!("refs/heads/{branch}"), self.state.head.as_str()])
            .execute()
            .map_err(explain_name_clash)
    }

    /// Other tasks know Galley's moves by the reflog, so there is one whatever the user's config.
    fn git_with_reflog(&self) -> Git<'_> {
        self.git(&self.real_index())
            .set("core.logAllRefUpdates", "true")
    }

    /// Lets go of the branch, so that it can be checked out elsewhere.
    pub fn detach(&self) -> Result<()> {
        self.pin_commit("HEAD")?;
        self.put_branch_back()?;
        fs_err::write(self.handed_over(), "")?;
        self.detach_head()?;
        Ok(disk::sync(&self.state.admin)?)
    }

    /// Takes what a run committed off the branch, and keeps it under a ref. HEAD and a half-done
    /// merge stay as they are, and so does a commit that a person made while nothing ran.
    pub(super) fn put_branch_back(&self) -> Result<()> {
        let Some(branch) = &self.site.branch else {
            return Ok(());
        };
        if !self.is_in_use() {
            return Ok(());
        }
        let tip = self.repo.branch_tip(branch)?;
        if let Some(tip) = &tip
            && self.state.notes.committing
            && self.repo.objects()?.tree_of(tip)? == self.state.tree
        {
            return Ok(());
        }
        if tip.as_ref() != Some(&self.state.head) {
            self.pin_commit(&format!("refs/heads/{branch}"))?;
            self.repo.check_not_checked_out(branch, &self.site.path)?;
            self.move_branch(branch)?;
        }
        self.mark_at_rest();
        Ok(())
    }

    fn detach_head(&self) -> Result<()> {
        self.git(&self.real_index())
            .args(["update-ref", "--no-deref", "HEAD", self.state.head.as_str()])
            .execute()
    }

    /// The name of the git operation that was left half done, if there is one.
    pub(super) fn unfinished_operation(&self) -> Result<Option<&'static str>> {
        for (file, operation) in OPERATIONS {
            // A reftable repository keeps the last two in its tables, not in files.
            let in_tables = *operation != "rebase" && self.state.admin.join("reftable").is_dir();
            let git = self
                .git(&self.real_index())
                .args(["rev-parse", "--quiet", "--verify", file]);
            if self.state.admin.join(file).exists() || in_tables && git.test()? {
                return Ok(Some(operation));
            }
        }
        Ok(None)
    }

    /// Drops what git remembers of operations that a check or a reviewer began.
    pub(super) fn forget_operations(&self) -> Result<()> {
        OPERATIONS
            .iter()
            .try_for_each(|(file, _)| files::remove(&self.state.admin.join(file)))
    }

    /// The files that the real index has in conflict.
    pub(super) fn unmerged_paths(&self) -> Result<BTreeSet<RepoPath>> {
        self.index_entries("--unmerged")
    }

    /// Those of `marked` whose conflict markers git may have written, in an operation that was then
    /// declared finished.
    pub(super) fn once_in_conflict(
        &self,
        mut marked: BTreeSet<RepoPath>,
    ) -> Result<BTreeSet<RepoPath>> {
        if marked.is_empty() {
            return Ok(marked);
        }
        let log = [
            "log",
            "--walk-reflogs",
            "--no-show-signature",
            "--format=%gs",
            "HEAD",
            "--",
        ];
        // A branch with no commit yet has no reflog, and git refuses to show it.
        let log = self
            .git(&self.real_index())
            .args(log)
            .try_run()?
            .unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let mut recent = log.lines().take_while(|entry| *entry != REFLOG_NOTE);
        let is_resolution = |entry: &str| RESOLUTIONS.iter().any(|name| entry.starts_with(name));
        // The index remembers which files were in conflict, but only until the next checkout.
        if !recent.any(is_resolution) {
            let resolved = self.index_entries("--resolve-undo")?;
            marked.retain(|path| resolved.contains(path));
        }
        Ok(marked)
    }

    /// The paths that `git ls-files <kind>` lists in the real index. A damaged index has none.
    fn index_entries(&self, kind: &str) -> Result<BTreeSet<RepoPath>> {
        let listing = self
            .git(&self.real_index())
            .args(["ls-files", "-z", kind])
            .try_run()?
            .unwrap_or_default();
        let names =
            fields(&listing).filter_map(|entry| entry.splitn(2, |&byte| byte == b'\t').nth(1));
        Ok(names.filter_map(|name| RepoPath::new(name).ok()).collect())
    }
}

/// Adds the remedy when a branch cannot be made, because git cannot have both `a` and `a/b`.
fn explain_name_clash(error: Error) -> Error {
    match &error {
        Error::Git { stderr, .. } if stderr.contains("exists; cannot create") => {
            galley_contract::Error::from_source(ErrorKind::Conflict, error)
                .hint("Name another branch in `worktree.branch`")
                .into()
        }
        _ => error,
    }
}
