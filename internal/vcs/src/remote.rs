//! Talking to `origin`, through the user's own git so that its credentials and rewrites apply.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use galley_contract::CommitId;

use crate::git::message;
use crate::{Error, Repo, Result};

const REMOTE: &str = "origin";

/// How a push ended, short of an error.
#[derive(Debug, PartialEq, Eq)]
pub enum Pushed {
    Done,
    /// The remote's branch holds commits that the pushed one lacks. Nothing was changed.
    Behind,
}

impl Repo {
    /// `origin`'s URL as it is configured, before any `insteadOf`.
    pub fn remote_url(&self) -> Result<Option<String>> {
        self.git()
            .args(["config", "--get", &format!("remote.{REMOTE}.url")])
            .ask()
    }

    /// Brings the commit of a full ref name, such as `refs/heads/main`; `None` if `origin` has no such ref.
    ///
    /// No branch, tag, remote-tracking ref or `FETCH_HEAD` changes, and any number of calls may run at once. Pin a
    /// commit that has to outlive git's grace period for unreachable objects.
    pub fn fetch(&self, remote_ref: &str) -> Result<Option<CommitId>> {
        static FETCHES: AtomicU64 = AtomicU64::new(0);
        // Git would read these as a pattern or as a second half, and not as part of a name.
        if !remote_ref.starts_with("refs/") || remote_ref.contains([':', '*']) {
            return Err(Error::needs_user(format!(
                "{remote_ref:?} is not the name of a ref"
            )));
        }
        let landing = format!(
            "refs/galley/_fetched/{}-{}",
            std::process::id(),
            FETCHES.fetch_add(1, Ordering::Relaxed)
        );
        let quietly = [
            "--quiet",
            "--no-tags",
            "--no-prune",
            "--no-write-fetch-head",
            "--recurse-submodules=no",
        ];
        let git = self
            .git()
            .env("LC_ALL", "C")
            .set("fetch.writeCommitGraph", "false")
            .arg("fetch")
            .args(quietly);
        // A shallow clone has one file of boundaries, which two fetches cannot both hold.
        let _alone = self
            .common
            .join("shallow")
            .exists()
            .then(|| self.lock())
            .transpose()?;
        let fetched = git
            .args(["--refmap=", REMOTE, &format!("+{remote_ref}:{landing}")])
            .finish()?;
        if !fetched.success() {
            let said = message(&fetched.stderr);
            return match said.contains("couldn't find remote ref") {
                true => Ok(None),
                false => Err(Error::needs_user(format!(
                    "{remote_ref} could not be fetched from {REMOTE}: {said}"
                ))),
            };
        }
        let commit = self.resolve(&landing)?;
        self.git()
            .set("core.packedRefsTimeout", "10000")
            .args(["update-ref", "-d", &landing])
            .run()?;
        Ok(commit)
    }

    /// Moves `origin`'s `branch` forward to `commit`, and nothing else, whatever the user's push settings. Never forces.
    ///
    /// The `pre-push` hook runs in `checkout`, which should hold the commit's files.
    pub fn push(
        &self,
        checkout: &Path,
        commit: &CommitId,
        branch: &str,
        limit: Duration,
        log: &Path,
    ) -> Result<Pushed> {
        let git = self
            .runner
            .with_hooks(checkout)
            .set(&format!("remote.{REMOTE}.mirror"), "false");
        let alone = [
            "push",
            "--porcelain",
            "--no-follow-tags",
            "--recurse-submodules=no",
            REMOTE,
        ];
        let ran = git
            .args(alone)
            .arg(format!("{commit}:refs/heads/{branch}"))
            .time_limit(limit)
            .finish_logged(log)?;
        let said = message(&ran.stdout);
        match ran.success() {
            true => Ok(Pushed::Done),
            false
                if said
                    .lines()
                    .any(|line| line.starts_with('!') && line.contains("[rejected]")) =>
            {
                Ok(Pushed::Behind)
            }
            false => Err(Error::needs_user(format!(
                "`git push` of {branch} {}:\n{said}",
                ran.ending
            ))),
        }
    }

    /// The last commit that both descend from; `None` if they share no history.
    pub fn fork_point(&self, one: &CommitId, other: &CommitId) -> Result<Option<CommitId>> {
        self.git()
            .args(["merge-base", one.as_str(), other.as_str()])
            .ask()
    }

    /// The branch that a revision such as `HEAD`, `main` or `origin/main` names, as a full ref.
    pub fn branch_named(&self, revision: &str) -> Result<Option<String>> {
        let asked = [
            "rev-parse",
            "--quiet",
            "--verify",
            "--symbolic-full-name",
            "--end-of-options",
            revision,
        ];
        let name: Option<String> = self.git().args(asked).ask()?;
        Ok(
            name.filter(|name| {
                name.starts_with("refs/heads/") || name.starts_with("refs/remotes/")
            }),
        )
    }

    /// The branch that `origin`'s HEAD points to.
    pub fn remote_default_branch(&self) -> Result<Option<String>> {
        let listing = self
            .git()
            .args(["ls-remote", "--symref", REMOTE, "HEAD"])
            .run()?;
        let named = |line: &str| {
            Some(
                line.strip_prefix("ref: refs/heads/")?
                    .strip_suffix("\tHEAD")?
                    .to_owned(),
            )
        };
        Ok(String::from_utf8_lossy(&listing).lines().find_map(named))
    }
}
