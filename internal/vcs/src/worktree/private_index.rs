//! Taking over what a confined executor said through its private index.
//!
//! Staging reads three things from the real index: files that were added by force or taken back,
//! conflicts, and files that a sparse checkout hid. Only their names come out of the sandbox.

use std::collections::BTreeSet;
use std::sync::Arc;

use galley_contract::RepoPath;
use galley_sandbox::Sandbox;

use super::Worktree;
use crate::git::{Git, fields};
use crate::{Result, files};

impl Worktree {
    /// Does to the real index what the executor that ran in `sandbox` did to its own.
    pub fn take_index_changes(&mut self, sandbox: &Arc<Sandbox>) -> Result<()> {
        let (Some(private), true) = (sandbox.private_git(), sandbox.has_changed_index()) else {
            return Ok(());
        };
        let inside = || {
            let git = self.repo.runner.git(self.path()).env("GIT_DIR", private);
            git.runs_project_code(Some(sandbox.clone()))
        };
        let real = || self.git(&self.real_index());
        let changed = |kind: &str| {
            let diff = [
                "diff-index",
                "--cached",
                "-z",
                "--name-only",
                "--no-renames",
            ];
            let git = inside().args(diff).arg(format!("--diff-filter={kind}"));
            names(git.args([self.tree().as_str(), "--"]), |entry| Some(entry))
        };

        let mut added = changed("A")?;
        added.retain(|path| files::is_stageable(self.path(), path));
        let updates = [
            (["--add", "--replace"], added),
            (["--force-remove", "-q"], changed("D")?),
        ];
        for (flags, paths) in updates {
            if !paths.is_empty() {
                let git = real()
                    .arg("update-index")
                    .args(flags)
                    .args(["-z", "--stdin"]);
                git.paths(&paths).execute()?;
            }
        }

        let skipped = |git: Git| {
            names(git.args(["ls-files", "-z", "-t"]), |it| {
                it.strip_prefix(b"S ")
            })
        };
        let mut hidden = skipped(inside())?;
        hidden.retain(|path| files::metadata(&self.on_disk(path)).is_none());
        if !hidden.is_empty() {
            hidden = &hidden - &skipped(real())?;
            // This passes over a file that the real index lacks.
            let restore = real().args(["checkout-index", "--quiet", "-z", "--stdin"]);
            restore.paths(&hidden).try_run()?;
        }

        let conflicts = inside().args(["ls-files", "-z", "--unmerged", "--resolve-undo"]);
        let conflicted = names(conflicts, |it| it.splitn(2, |&byte| byte == b'\t').nth(1))?;
        self.state.notes.conflicted.extend(conflicted);
        self.save_state()
    }
}

/// The path in each entry that `git` lists. A damaged index has none.
fn names(git: Git, path_in: fn(&[u8]) -> Option<&[u8]>) -> Result<BTreeSet<RepoPath>> {
    let listing = git.try_run()?.unwrap_or_default();
    let paths = fields(&listing).filter_map(path_in);
    Ok(paths.filter_map(|path| RepoPath::new(path).ok()).collect())
}
