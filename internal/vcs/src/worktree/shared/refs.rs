//! The branches and the stash, and who moved them.
//!
//! Galley signs its own moves in a branch's reflog. While a task's programs run, a file in git's
//! folder for its worktree names its branch: what they commit there, that task will take off.

use std::collections::{BTreeMap, BTreeSet};

use bstr::ByteSlice;
use fs_err as fs;
use galley_contract::{OrLog, printable};
use serde::{Deserialize, Serialize};

use crate::worktree::Worktree;
use crate::worktree::head::is_own_reflog_entry;
use crate::{Repo, Result, files};

const IN_USE: &str = "galley-in-use";
const BRANCHES: &str = "refs/heads/";
const STASH: &str = "refs/stash";

/// The commit of each branch, by its full name, and of each entry of the stash.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Refs {
    branches: BTreeMap<String, String>,
    stash: BTreeSet<String>,
}

/// One move of a ref.
struct Move {
    name: String,
    is_latest: bool,
    commit: String,
    is_galleys: bool,
}

impl Repo {
    pub(super) fn refs(&self) -> Result<Refs> {
        let listing = self
            .git()
            .args(["for-each-ref", "--format=%(refname) %(objectname)"])
            .args([BRANCHES, STASH])
            .run()?;
        let mut refs = Refs::default();
        for line in listing.to_str_lossy().lines() {
            if let Some((name, commit)) = line.split_once(' ') {
                refs.branches.insert(name.to_owned(), commit.to_owned());
            }
        }
        if let Some(top) = refs.branches.remove(STASH) {
            let entries = self.moves([STASH])?.into_iter();
            refs.stash = entries.map(|entry| entry.commit).chain([top]).collect();
        }
        Ok(refs)
    }

    /// What the reflogs of `names` hold.
    fn moves<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Result<Vec<Move>> {
        let input: String = names.into_iter().flat_map(|name| [name, "\n"]).collect();
        let log = self
            .git()
            .args(["log", "--walk-reflogs", "--no-show-signature"])
            .args(["--format=%gD %H %gs", "--ignore-missing", "--stdin", "--"])
            .input(input)
            .try_run()?
            .unwrap_or_default();
        let parse = |line: &str| {
            let (selector, rest) = line.split_once(' ')?;
            let (name, position) = selector.rsplit_once("@{")?;
            let (commit, note) = rest.split_once(' ')?;
            Some(Move {
                name: name.to_owned(),
                is_latest: position == "0}",
                commit: commit.to_owned(),
                is_galleys: is_own_reflog_entry(note),
            })
        };
        Ok(log.to_str_lossy().lines().filter_map(parse).collect())
    }

    /// Each branch whose task is running a program, with the name of that worktree's HEAD.
    fn branches_in_use(&self) -> BTreeMap<String, String> {
        let mut in_use = BTreeMap::new();
        for admin in files::entries(&self.common.join("worktrees")) {
            if let Some((branch, name)) = files::read(&admin.join(IN_USE)).zip(admin.file_name()) {
                let branch = format!("{BRANCHES}{}", branch.to_str_lossy());
                in_use.insert(branch, format!("worktrees/{}/HEAD", name.display()));
            }
        }
        in_use
    }
}

impl Worktree {
    /// Tells other tasks that commits made here will be taken off the branch again.
    pub(in crate::worktree) fn mark_in_use(&self) {
        if let Some(branch) = &self.site.branch {
            fs::write(self.state.admin.join(IN_USE), branch).or_log("mark a branch as in use");
        }
    }

    /// Whether a program has run here since the branch was last seen to be where it belongs.
    pub(in crate::worktree) fn is_in_use(&self) -> bool {
        self.state.admin.join(IN_USE).exists()
    }

    /// Tells other tasks that the branch is where it belongs.
    pub(in crate::worktree) fn mark_at_rest(&self) {
        files::remove(&self.state.admin.join(IN_USE)).or_log("mark a branch as at rest");
    }

    /// A sentence for each branch and entry of the stash that someone but Galley has changed.
    pub(super) fn ref_changes(&self, before: &Refs, now: &Refs) -> Result<Vec<String>> {
        let mut sentences = Vec::new();
        for name in self.moved_by_others(before, now)? {
            let change = match (before.branches.get(name), now.branches.get(name)) {
                (Some(old), Some(new)) => format!("moved from {old:.12} to {new:.12}"),
                (Some(old), None) => format!("was deleted; it was at {old:.12}"),
                (None, Some(new)) => format!("was created at {new:.12}"),
                (None, None) => continue,
            };
            let branch = printable(name.strip_prefix(BRANCHES).unwrap_or(name));
            sentences.push(format!("The branch {branch} {change}."));
        }
        for old in before.stash.difference(&now.stash) {
            sentences.push(format!("The entry {old:.12} was taken off the stash."));
        }
        for new in now.stash.difference(&before.stash) {
            sentences.push(format!("The entry {new:.12} was added to the stash."));
        }
        Ok(sentences)
    }

    fn moved_by_others<'a>(&self, before: &'a Refs, now: &'a Refs) -> Result<BTreeSet<&'a str>> {
        let names = before.branches.keys().chain(now.branches.keys());
        let mut moved: BTreeSet<&str> = names
            .map(String::as_str)
            .filter(|name| before.branches.get(*name) != now.branches.get(*name))
            .collect();
        if let Some(own) = &self.site.branch {
            moved.remove(format!("{BRANCHES}{own}").as_str());
        }
        if moved.is_empty() {
            return Ok(moved);
        }
        // The marks are read before the reflogs, since a task signs its reset before it unmarks.
        let in_use = self.repo.branches_in_use();
        let heads = moved.iter().filter_map(|name| in_use.get(*name));
        let logs = moved.iter().copied().chain(heads.map(String::as_str));
        let moves = self.repo.moves(logs)?;
        moved.retain(|name| {
            let tip = now.branches.get(*name);
            let head = in_use.get(*name);
            let by_galley = |it: &Move| it.name == *name && it.is_latest && it.is_galleys;
            let by_its_task = |it: &Move| Some(&it.name) == head && Some(&it.commit) == tip;
            !moves.iter().any(|it| by_galley(it) || by_its_task(it))
        });
        Ok(moved)
    }
}
