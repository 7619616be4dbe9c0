//! Questions about revisions, branches and ancestry.

use std::iter::successors;

use bstr::ByteSlice;
use galley_contract::{CommitId, OrLog};
use galley_process::Ending;

use crate::git::{self, message};
use crate::{Error, Repo, Result, files};

/// How many commits are read in the search for a near ancestor, before git is asked.
const NEAR_COMMITS: usize = 32;

impl Repo {
    /// The commit that a branch, tag or other revision names. A damaged ref is an error.
    pub fn resolve(&self, revision: &str) -> Result<Option<CommitId>> {
        if let Some((_, tip)) = self.loose_head(revision) {
            return Ok(Some(tip));
        }
        if let Some(commit) = self.verify(&[], &format!("{revision}^{{commit}}"))? {
            return git::parse(&commit).map(Some);
        }
        // Git says the same "no" for a ref whose object has been lost.
        if let Some(name) = self.ref_named(revision)?
            && !self.git().args(["cat-file", "-e", &name]).test()?
        {
            return Err(damaged(&format!(
                "{name} points to an object that is missing"
            )));
        }
        Ok(None)
    }

    /// The commit that a local branch is at, if there is such a branch.
    pub fn branch_tip(&self, branch: &str) -> Result<Option<CommitId>> {
        if let Some(tip) = self.loose_tip(branch) {
            return Ok(Some(tip));
        }
        match self.ref_named(&format!("refs/heads/{branch}"))? {
            Some(name) => self.resolve(&name),
            None => Ok(None),
        }
    }

    /// The commit that a branch's own file names. See [`Self::loose_ref`].
    pub(crate) fn loose_tip(&self, branch: &str) -> Option<CommitId> {
        self.loose_ref(&format!("refs/heads/{branch}"))
    }

    /// The commit in the file of the ref `name`, which wins over a packed ref. In every other case
    /// this is `None`, and git has to be asked.
    pub(crate) fn loose_ref(&self, name: &str) -> Option<CommitId> {
        if !is_plain_name(name) {
            return None;
        }
        let text = files::read(&self.common.join(name))?;
        let tip = git::parse(&text).or_log("read a ref's file")?;
        let objects = self.objects().or_log("open the objects")?;
        objects.tree_of(&tip).or_log("read a ref's commit")?;
        Some(tip)
    }

    /// The full name and the commit of the checkout's branch, if `revision` is `HEAD` and
    /// [`Self::loose_ref`] knows that branch.
    fn loose_head(&self, revision: &str) -> Option<(String, CommitId)> {
        if revision != "HEAD" {
            return None;
        }
        let head = files::read(&self.own_git_folder.join("HEAD"))?;
        let branch = head.strip_prefix(b"ref: refs/heads/")?.trim_end();
        let name = format!("refs/heads/{}", branch.to_str_lossy());
        let tip = self.loose_ref(&name)?;
        Some((name, tip))
    }

    /// The branch that a revision such as `HEAD`, `main` or `origin/main` names, as a full ref.
    pub fn branch_named(&self, revision: &str) -> Result<Option<String>> {
        let name = self.ref_named(revision)?;
        Ok(
            name.filter(|name| {
                name.starts_with("refs/heads/") || name.starts_with("refs/remotes/")
            }),
        )
    }

    /// Whether git would take `name` for a new branch.
    pub fn is_branch_name(&self, name: &str) -> Result<bool> {
        if name == "HEAD" || name.starts_with('-') || name.contains('\0') {
            return Ok(false);
        }
        if is_plain_name(name) {
            return Ok(true);
        }
        self.git()
            .args(["check-ref-format", &format!("refs/heads/{name}")])
            .test()
    }

    /// Whether `newer` is `older` or descends from it.
    pub fn is_ancestor(&self, older: &CommitId, newer: &CommitId) -> Result<bool> {
        if let Some(fork) = self.near_fork_point(older, newer) {
            return Ok(fork == *older);
        }
        let answer = self
            .git()
            .args([
                "merge-base",
                "--is-ancestor",
                older.as_str(),
                newer.as_str(),
            ])
            .test();
        // A commit that git has collected, or never had, is no part of a history that is whole.
        if let Err(Error::Git {
            ending: Ending::Exited(_),
            ..
        }) = answer
            && self.resolve(older.as_str())?.is_none()
        {
            self.git()
                .args(["rev-list", "--quiet", newer.as_str(), "--"])
                .run()?;
            return Ok(false);
        }
        answer
    }

    /// The last commit that both descend from, or `None` if they share no history.
    pub fn fork_point(&self, one: &CommitId, other: &CommitId) -> Result<Option<CommitId>> {
        if let Some(fork) = self.near_fork_point(one, other) {
            return Ok(Some(fork));
        }
        self.git()
            .args(["merge-base", one.as_str(), other.as_str()])
            .ask()
    }

    /// The last commit that both descend from, if a few commits with no merge among them lead from
    /// each to it. That takes no git to tell.
    fn near_fork_point(&self, one: &CommitId, other: &CommitId) -> Option<CommitId> {
        let objects = self.objects().or_log("open the objects")?;
        let only_parent = |commit: &CommitId| {
            let parents = objects.local_parents(commit)?;
            <[CommitId; 1]>::try_from(parents).ok().map(|[it]| it)
        };
        let line = |tip: &CommitId| successors(Some(tip.clone()), only_parent).take(NEAR_COMMITS);
        let ones = Vec::from_iter(line(one));
        let fork = line(other).find(|commit| ones.contains(commit))?;
        // A shallow clone lacks the parents of its first commits.
        objects.local_parents(&fork).map(|_| fork)
    }

    /// The full name of the ref that `revision` is, if it is one.
    fn ref_named(&self, revision: &str) -> Result<Option<String>> {
        if let Some((name, _)) = self.loose_head(revision) {
            return Ok(Some(name));
        }
        let output = self.verify(&["--symbolic-full-name"], revision)?;
        let name: String = git::parse(&output.unwrap_or_default())?;
        Ok(Some(name).filter(|name| !name.is_empty()))
    }

    /// What `git rev-parse --verify` prints for `revision`, or `None` if it names nothing.
    fn verify(&self, options: &[&str], revision: &str) -> Result<Option<Vec<u8>>> {
        // A caret in front makes a range, which git would verify too.
        if revision.starts_with('^') || revision.contains('\0') {
            return Ok(None);
        }
        let finished = self
            .git()
            .untranslated()
            .args(["rev-parse", "--quiet", "--verify"])
            .args(options)
            .args(["--end-of-options", revision])
            .finish()?;
        match finished.ending {
            Ending::Exited(0) => Ok(Some(finished.stdout)),
            Ending::Exited(1) if finished.stderr.contains_str("ignoring broken ref") => {
                Err(damaged(&message(&finished.stderr)))
            }
            Ending::Exited(1) => Ok(None),
            // This is git's "no" for an entry beyond the end of a reflog.
            Ending::Exited(128) if revision.contains("@{") && finished.stderr.is_empty() => {
                Ok(None)
            }
            ending => Err(Error::Git {
                command: format!("git rev-parse --verify {revision}"),
                ending,
                stderr: message(&finished.stderr),
            }),
        }
    }
}

/// Whether `name` is made only of what git allows anywhere in a branch's name.
fn is_plain_name(name: &str) -> bool {
    let is_plain = |it: char| it.is_ascii_alphanumeric() || it == '-' || it == '_';
    name.split('/')
        .all(|part| !part.is_empty() && part.chars().all(is_plain))
}

fn damaged(detail: &str) -> Error {
    galley_contract::Error::needs_user(format!("the repository is damaged: {detail}"))
        .hint("Run `git fsck` there, and repair what it names")
        .into()
}
