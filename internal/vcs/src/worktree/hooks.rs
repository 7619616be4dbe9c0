//! The ways in which a worktree's hooks run: in a sandbox, or as the user.

use std::time::Duration;

use bstr::ByteSlice;
use galley_contract::CommitId;
use galley_process::Finished;
use galley_sandbox::{Sandboxes, Spec};

use super::Worktree;
use super::head::REFLOG_NOTE;
use crate::Result;
use crate::config::Config;
use crate::confined_hooks::HookSandbox;
use crate::git::{self, Git};

/// What a commit is to have beside its tree.
pub(super) struct Draft<'a> {
    /// The message, before any hook has seen it.
    pub text: &'a str,
    /// As `Name <address>`, if it is not the user.
    pub author: Option<&'a str>,
    /// The parents after the first.
    pub merged: &'a [CommitId],
}

impl Worktree {
    /// What a run in this worktree gets, for the caller to add to.
    pub fn sandbox_spec(&self, sandboxes: &Sandboxes) -> Result<Spec> {
        self.repo
            .sandbox_spec(sandboxes, self.path(), Some(&self.state.admin))
    }

    /// A new sandbox for hooks, with the real index as it is now, unless nothing is confined.
    pub(super) fn hook_sandbox(&self, config: &Config) -> Result<Option<HookSandbox<'_>>> {
        let own = Some(self.state.admin.as_path());
        let start = |sandboxes| HookSandbox::start(&self.repo, sandboxes, config, self.path(), own);
        self.repo.sandboxes().map(|it| start(it)).transpose()
    }

    /// Git with the user's hooks, in `sandbox` if there is one.
    pub(super) fn git_with_hooks<'a>(&'a self, sandbox: Option<&HookSandbox<'a>>) -> Git<'a> {
        match sandbox {
            Some(sandbox) => sandbox.git(),
            None => self
                .repo
                .runner
                .with_hooks(self.path())
                .runs_project_code(None),
        }
    }

    /// Puts what a confined hook staged into the real index, as if it had run on that.
    pub(super) fn take_staged(&self, sandbox: &HookSandbox) -> Result<()> {
        let Some(tree) = sandbox.staged_tree()?.filter(|tree| tree != self.tree()) else {
            return Ok(());
        };
        sandbox.bring_out(&tree)?;
        self.git(&self.real_index())
            .args(["read-tree", "--reset", tree.as_str()])
            .execute()
    }

    /// Commits the last submission with `message`, and signs it if the user's commits are signed.
    ///
    /// No hook runs, and git starts in the user's checkout, so that a signer with a relative path
    /// is not the worktree's.
    pub(super) fn commit_without_hooks(
        &self,
        config: &Config,
        draft: &Draft,
        message: &[u8],
        limit: Duration,
    ) -> Result<Finished> {
        let git = || self.repo.git().env("GIT_DIR", &self.state.admin);
        let message = without_stray_space(message);
        let head = self.state.head.as_str();
        let mut commit = git().args(["commit-tree", self.tree().as_str(), "-p", head]);
        commit = commit.args(
            draft
                .merged
                .iter()
                .flat_map(|parent| ["-p", parent.as_str()]),
        );
        if let Some((name, address)) = draft.author.and_then(|it| it.rsplit_once('<')) {
            commit = commit.env("GIT_AUTHOR_NAME", name.trim_end());
            commit = commit.env("GIT_AUTHOR_EMAIL", address.trim_end_matches('>'));
        }
        if config.flag("commit.gpgsign") == Some(true) {
            commit = commit.arg("--gpg-sign");
        }
        let mut ran = commit.input(message).time_limit(limit).finish()?;
        if ran.success() {
            let made: CommitId = git::parse(&ran.stdout)?;
            ran = git()
                .args(["update-ref", "-m", REFLOG_NOTE, "HEAD", made.as_str(), head])
                .finish()?;
        }
        // The caller reads what was printed as it does for `git commit`, whose streams are joined.
        ran.stdout = std::mem::take(&mut ran.stderr);
        Ok(ran)
    }
}

/// `message` as `git commit --cleanup=whitespace` stores it: with no space at the end of a line, and
/// single blank lines only between paragraphs.
fn without_stray_space(message: &[u8]) -> Vec<u8> {
    let is_space = |it: char| matches!(it, ' ' | '\t' | '\r');
    let lines = Vec::from_iter(message.lines().map(|line| line.trim_end_with(is_space)));
    let paragraphs = lines
        .split(|line| line.is_empty())
        .filter(|paragraph| !paragraph.is_empty())
        .map(|paragraph| [bstr::join("\n", paragraph), vec![b'\n']].concat());
    bstr::join("\n", paragraphs)
}
