//! What history says of a task's commits: where they fork, what they say, and whether they are in.

use galley_contract::{CommitId, Error, RepoPath, TaskId, count, one_line};
use galley_task::{Landed, Task};
use galley_vcs::{Change, LoggedCommit, Repo};

use crate::Result;
use crate::steps::TRAILER;

/// How many incoming commits of each kind the executor is told of.
const MAX_INCOMING: usize = 20;

/// The commits on a task's branch that land as one, oldest first.
pub(crate) struct OwnCommits(Vec<LoggedCommit>);

impl OwnCommits {
    pub fn read(repo: &Repo, id: &TaskId, fork: &CommitId, head: &CommitId) -> Result<Self> {
        let mut commits = repo.own_commits_since(fork, head)?;
        // What comes before is a dependency's, or a base that has been rewritten since.
        let first = commits.iter().position(|commit| mentions(commit, id) > 0);
        commits.drain(..first.unwrap_or(0));
        Ok(Self(commits))
    }

    /// The first commit's author.
    pub fn author(&self) -> Option<String> {
        self.0.first().map(|commit| commit.author.clone())
    }

    /// The first commit's message, with the subjects of the later ones above its trailers.
    pub fn message(&self) -> Option<String> {
        let (first, later) = self.0.split_first()?;
        let mut subjects: Vec<&str> = later.iter().map(LoggedCommit::subject).collect();
        subjects.retain(|subject| *subject != first.subject());
        subjects.dedup();
        if subjects.is_empty() {
            return Some(first.message.clone());
        }
        let (text, trailers) = match first.message.rsplit_once("\n\n") {
            Some((text, last)) if last.contains(TRAILER) => (text, last),
            _ => (first.message.as_str(), ""),
        };
        Some(format!(
            "{text}\n\nAlso:\n- {}\n\n{trailers}",
            subjects.join("\n- ")
        ))
    }
}

/// The last commit up to `tip` that carries one of the messages of the task's commits up to `head`,
/// if together they carry them all.
///
/// This finds a cherry-pick, rebase or squash whose conflicts a person resolved.
fn copy_by_message(
    repo: &Repo,
    id: &TaskId,
    fork: &CommitId,
    head: &CommitId,
    tip: &CommitId,
) -> Result<Option<CommitId>> {
    let mut copies = repo.commits_since(fork, tip)?;
    copies.retain(|commit| mentions(commit, id) > 0);
    if copies.is_empty() {
        return Ok(None);
    }
    let OwnCommits(own) = OwnCommits::read(repo, id, fork, head)?;
    let mentioned: usize = copies.iter().map(|copy| mentions(copy, id)).sum();
    let is_copied = |own: &LoggedCommit| {
        copies
            .iter()
            .any(|copy| copy.message.contains(own.subject()))
    };
    if own.is_empty() || mentioned < own.len() || !own.iter().all(is_copied) {
        return Ok(None);
    }
    Ok(copies.pop().map(|copy| copy.id))
}

/// How often a message has the trailer of `id`. That of a squash quotes each message, indented.
fn mentions(commit: &LoggedCommit, id: &TaskId) -> usize {
    let is_own = |line: &str| line.trim().strip_prefix(TRAILER).map(str::trim) == Some(id.as_str());
    let trailers = || {
        commit
            .message
            .lines()
            .filter(|line| line.starts_with(TRAILER))
    };
    // The message of another task's commit is a model's words.
    if trailers().count() > 0 && !trailers().any(is_own) {
        return 0;
    }
    commit.message.lines().filter(|line| is_own(line)).count()
}

/// The commit from which the change at `head` is measured when it goes onto `tip`.
///
/// That is its `base`, so that nothing under it lands too, unless the two have met since.
pub(crate) fn fork_point(
    repo: &Repo,
    base: &CommitId,
    head: &CommitId,
    tip: &CommitId,
) -> Result<CommitId> {
    let met = repo.fork_point(head, tip)?.ok_or_else(|| {
        Error::conflict("the branch shares no history with the task")
            .hint("Name another with --into")
    })?;
    if met == *base || repo.is_ancestor(base, &met)? || !repo.is_ancestor(base, head)? {
        return Ok(met);
    }
    Ok(base.clone())
}

/// Where `branch`, which is at `tip`, got the task's last commit or a copy of it, if it has.
pub(crate) fn find_merged(
    repo: &Repo,
    id: &TaskId,
    task: &Task,
    branch: &str,
    tip: &CommitId,
) -> Result<Option<Landed>> {
    let Some(accepted) = &task.landing.acceptance else {
        return Ok(None);
    };
    let fork = fork_point(repo, &accepted.base, &accepted.commit, tip)?;
    let holder = if fork == accepted.commit {
        Some(fork)
    } else {
        let change = Change {
            base: &fork,
            tree: &accepted.tree,
        };
        match copy_by_message(repo, id, &fork, &accepted.commit, tip)? {
            Some(copy) => Some(copy),
            None => repo.first_commit_holding(change, tip)?,
        }
    };
    let Some(commit) = holder else {
        return Ok(None);
    };
    let moving = task.landing.moving.as_ref();
    Ok(Some(Landed {
        branch: branch.to_owned(),
        tree: repo.objects()?.tree_of(&commit)?,
        by_hand: moving.is_none_or(|moving| moving.to != commit),
        commit,
    }))
}

/// A line for each commit from `fork` to `tip`. Of many, it keeps the latest, and the latest that
/// touch `paths`.
pub(crate) fn incoming(
    repo: &Repo,
    fork: &CommitId,
    tip: &CommitId,
    paths: &[RepoPath],
) -> Result<Vec<String>> {
    let mut commits = repo.commits_since(fork, tip)?;
    let total = commits.len();
    if total > MAX_INCOMING {
        let touching = repo.commits_touching(fork, tip, paths)?;
        let latest = |commits: &[LoggedCommit]| -> Vec<CommitId> {
            commits
                .iter()
                .rev()
                .take(MAX_INCOMING)
                .map(|it| it.id.clone())
                .collect()
        };
        let kept = [latest(&commits), latest(&touching)].concat();
        commits.retain(|commit| kept.contains(&commit.id));
    }
    let line = |commit: &LoggedCommit| {
        let subject = one_line(&galley_review::redact(commit.subject()), 200);
        format!("{} {subject}", commit.id.short())
    };
    let mut lines: Vec<String> = commits.iter().map(line).collect();
    if total > lines.len() {
        let more = count(total - lines.len(), "more commit");
        lines.push(format!(
            "and {more}; see `git log {}..{}`",
            fork.short(),
            tip.short()
        ));
    }
    Ok(lines)
}
