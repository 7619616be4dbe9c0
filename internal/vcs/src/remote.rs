//! Talking to remotes, through the user's own git so that its credentials and rewrites apply.

mod failure;
mod names;

use std::path::{Path, PathBuf};
use std::time::Duration;

use galley_contract::{CommitId, ErrorKind};
use galley_process::Ending;

pub(crate) use self::failure::failure_kind;
use self::failure::{is_hooks_refusal, is_outage, refusal_kind};
use crate::git::{Git, message};
use crate::{Error, Repo, Result, disk, files};

/// The folder of the refs that each hold a fetched commit until it has been read.
pub(crate) const FETCHED: &str = "refs/galley/_fetched";

/// How a push ended, short of an error.
#[derive(Debug, PartialEq, Eq)]
pub enum Pushed {
    /// The remote's branch is now at the commit.
    Done,
    /// The remote's branch holds commits that the pushed one lacks. Nothing was changed.
    Behind,
    /// The `pre-push` hook refused, and printed this.
    RefusedByHook(String),
    /// The remote refused what was sent, and said this.
    Refused(String),
}

impl Repo {
    /// Whether git's settings add a header to its requests, which is a way to keep a token.
    pub fn sends_extra_header(&self) -> Result<bool> {
        let settings = self.config()?.starting_with(&["http."]);
        Ok(settings
            .iter()
            .any(|(key, _)| key.ends_with(".extraheader")))
    }

    /// Brings the commit of a full ref name, such as `refs/heads/main`; `None` if the base remote
    /// has no such ref.
    ///
    /// No branch, tag, remote-tracking ref or `FETCH_HEAD` changes, and any number of calls may run
    /// at once. Pin a commit that has to outlive git's grace period for unreachable objects.
    pub fn fetch(&self, remote_ref: &str) -> Result<Option<CommitId>> {
        self.fetch_from(&self.remotes.base, remote_ref)
    }

    /// Like [`Self::fetch`], for a task's branch on the remote that it is pushed to.
    pub fn fetch_pushed(&self, branch: &str) -> Result<Option<CommitId>> {
        self.fetch_from(&self.remotes.push, &format!("refs/heads/{branch}"))
    }

    /// Like [`Self::fetch`], from the remote of this name or URL.
    pub fn fetch_from(&self, remote: &str, remote_ref: &str) -> Result<Option<CommitId>> {
        // Git would read these as a pattern or as a second half, and not as part of a name.
        if !remote_ref.starts_with("refs/") || remote_ref.contains([':', '*']) {
            let message = format!("{remote_ref:?} is not the name of a ref");
            return Err(galley_contract::Error::invalid(message).into());
        }
        let temporary = format!("{FETCHED}/{}", fastrand::u64(..));
        let quietly = [
            "--quiet",
            "--no-tags",
            "--no-prune",
            "--no-write-fetch-head",
            "--recurse-submodules=no",
        ];
        let git = self
            .git()
            .untranslated()
            .set("fetch.writeCommitGraph", "false")
            .set("core.logAllRefUpdates", "false")
            .arg("fetch")
            .args(quietly);
        // A shallow clone has one file of boundaries, which two fetches cannot both hold.
        let is_shallow = self.common.join("shallow").exists();
        let _lock = if is_shallow { Some(self.lock()?) } else { None };
        let fetched = git
            .args(["--refmap=", remote, &format!("+{remote_ref}:{temporary}")])
            .finish()?;
        if !fetched.success() {
            let said = message(&fetched.stderr);
            if fetched.ending == Ending::Exited(128) && said.contains("couldn't find remote ref") {
                return Ok(None);
            }
            let ending = fetched.ending;
            let message =
                format!("{remote_ref} could not be fetched from {remote}: git {ending}: {said}");
            return Err(galley_contract::Error::new(failure_kind(&said), message).into());
        }
        let commit = self.resolve(&temporary)?;
        self.delete_fetched(&temporary)?;
        Ok(commit)
    }

    /// Git would lock `packed-refs` for this, and a lock left there breaks the user's `git gc`. So
    /// it is asked only if the ref is no file of its own.
    fn delete_fetched(&self, name: &str) -> Result<()> {
        let file = self.common.join(name);
        if file.is_file() {
            files::remove(&file)?;
            return Ok(disk::sync_parent(&file)?);
        }
        self.git()
            .set("core.packedRefsTimeout", "10000")
            .args(["update-ref", "-d", name])
            .execute()
    }

    /// Where git keeps what it last saw of a `branch` that was pushed, unless its refs are packed.
    pub(crate) fn tracking_file(&self, branch: &str) -> PathBuf {
        let remote = &self.remotes.push;
        self.common.join(format!("refs/remotes/{remote}/{branch}"))
    }

    /// Moves the push remote's `branch` forward to `commit`, and nothing else, whatever the user's
    /// push settings. Never forces.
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
        let mut git = self.runner.with_hooks(checkout);
        if let Some(sandboxes) = self.sandboxes() {
            let refusal =
                self.prepare_confined_push(sandboxes, checkout, commit, branch, limit, log)?;
            if let Some(ran) = refusal {
                let said = message(&ran.stdout);
                if let Ending::Exited(_) = ran.ending {
                    return Ok(Pushed::RefusedByHook(said));
                }
                let message = format!("the pre-push hook {} for {branch}:\n{said}", ran.ending);
                return Err(galley_contract::Error::needs_user(message).into());
            }
            // In the worktree, a credential helper with a relative path would be the agent's.
            git = self.git();
        }
        // This keeps git's messages in English, and leaves the hook its locale.
        let ran = pushing(git.env("LANGUAGE", "en"), &self.remotes.push)
            .args(self.sandboxes().map(|_| "--no-verify"))
            .arg(format!("{commit}:refs/heads/{branch}"))
            .time_limit(limit)
            .finish_logged(log)?;
        let said = message(&ran.stdout);
        let is_behind = |line: &str| line.starts_with('!') && line.contains("[rejected]");
        let kind = match ran.ending {
            Ending::Exited(0) => {
                // Otherwise a power cut could bring the ref's lock back after the task has ended.
                let tracking = self.tracking_file(branch);
                if tracking.is_file() {
                    disk::sync_parent(&tracking)?;
                }
                return Ok(Pushed::Done);
            }
            Ending::Exited(1) if said.lines().any(is_behind) => return Ok(Pushed::Behind),
            Ending::Exited(1) if refusal_kind(&said) == ErrorKind::Transient => {
                ErrorKind::Transient
            }
            Ending::Exited(1) if is_hooks_refusal(&said) => return Ok(Pushed::RefusedByHook(said)),
            Ending::Exited(1) => return Ok(Pushed::Refused(said)),
            Ending::TimedOut => ErrorKind::Transient,
            _ => failure_kind(&said),
        };
        let message = format!("`git push` of {branch} {}:\n{said}", ran.ending);
        Err(galley_contract::Error::new(kind, message).into())
    }

    /// Asks the push remote whether this user may push at all. Nothing is sent, and no hook runs.
    pub fn check_may_push(&self, commit: &CommitId) -> Result<()> {
        self.check_may_push_to(&self.remotes.push, commit)
    }

    /// Like [`Self::check_may_push`], for the remote of this name or URL.
    pub fn check_may_push_to(&self, remote: &str, commit: &CommitId) -> Result<()> {
        let tried = pushing(self.git().untranslated(), remote)
            .args(["--dry-run", "--no-verify"])
            .arg(format!("{commit}:refs/heads/galley-{}", fastrand::u64(..)))
            .time_limit(Duration::from_secs(60))
            .finish()?;
        let said = message(&tried.stderr);
        let kind = match tried.ending {
            Ending::Exited(0) => return Ok(()),
            Ending::Stopped => return Err(Error::Stopped),
            _ => failure_kind(&said),
        };
        let message = format!("{remote} would refuse a push: {said}");
        Err(galley_contract::Error::new(kind, message).into())
    }

    /// Asks the base remote for a commit that no branch holds any more. A remote is free to refuse, and
    /// that is no error, but an outage is.
    pub fn fetch_by_id(&self, commit: &CommitId) -> Result<()> {
        let fetched = self
            .git()
            .untranslated()
            .args(["fetch", "--quiet", "--no-tags", "--no-write-fetch-head"])
            .args([
                "--recurse-submodules=no",
                &self.remotes.base,
                commit.as_str(),
            ])
            .execute();
        match fetched.map_err(transient_if_outage) {
            Err(
                refusal @ Error::Git {
                    ending: Ending::Exited(_),
                    ..
                },
            ) => {
                tracing::debug!("going on after {refusal}");
                Ok(())
            }
            fetched => fetched,
        }
    }

    /// The branch that the base remote's HEAD points to.
    pub fn remote_default_branch(&self) -> Result<Option<String>> {
        let remote = &self.remotes.base;
        let listed = self
            .git()
            .untranslated()
            .args(["ls-remote", "--symref", remote, "HEAD"])
            .finish()?;
        if !listed.success() {
            let said = message(&listed.stderr);
            let message = format!("`git ls-remote {remote}` {}: {said}", listed.ending);
            return Err(galley_contract::Error::new(failure_kind(&said), message).into());
        }
        let listing = String::from_utf8_lossy(&listed.stdout);
        let branch = listing.lines().find_map(|line| {
            line.strip_prefix("ref: refs/heads/")?
                .strip_suffix("\tHEAD")
        });
        Ok(branch.map(str::to_owned))
    }
}

/// `git` as a push to `remote` of only the refs that are then added.
fn pushing<'a>(git: Git<'a>, remote: &str) -> Git<'a> {
    // Only a name can have settings, and git warns of a path in its place.
    let git = if remote.starts_with('/') {
        git
    } else {
        git.set(&format!("remote.{remote}.mirror"), "false")
    };
    git.args(["push", "--porcelain", "--no-follow-tags"])
        .args(["--recurse-submodules=no", remote])
}

/// Gives the kind `Transient` to the error of a git command that found the network down.
pub(crate) fn transient_if_outage(error: Error) -> Error {
    match &error {
        Error::Git { stderr, .. } if is_outage(stderr) => {
            galley_contract::Error::from_source(ErrorKind::Transient, error).into()
        }
        _ => error,
    }
}
