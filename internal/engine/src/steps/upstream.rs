//! What a task builds on: its base branch, and the work of the tasks that it depends on.

use galley_contract::{CommitId, Failure, FailureKind, Phase, PrSettings, TaskId, some_of};
use galley_vcs::Repo;

use super::{Halt, Result, Run};
use crate::history::{Order, Target};
use crate::{ActivityKind, Summary};

pub(super) struct Upstream {
    /// The base is a merge of these, each with its name. There is at least one.
    pub parts: Vec<(String, CommitId)>,
    /// Only with `pr.enabled`.
    pub target: Option<Target>,
}

#[derive(Default)]
struct Dependencies {
    /// Those in this repository whose commits the base branch is not known to hold.
    unmerged: Vec<(Summary, CommitId)>,
    any_merged: bool,
}

impl Run<'_> {
    /// For a task that has not started, or with `is_update` for one that is to take in what has happened since.
    pub(super) fn upstream(
        &self,
        order: &Order,
        repo: &Repo,
        pr: &PrSettings,
        is_update: bool,
    ) -> Result<Upstream> {
        let is_named = order.task.worktree.base.is_some();
        let dependencies = if is_named {
            Dependencies::default()
        } else {
            self.dependencies(order, repo)?
        };
        let (mut parts, mut stack) = (Vec::new(), Vec::new());
        for (task, commit) in dependencies.unmerged {
            let pushed = task
                .branch
                .as_ref()
                .filter(|_| pr.enabled && task.pr.as_ref().is_some_and(|pr| pr.is_open()));
            let tip = pushed
                .map(|branch| repo.fetch(&format!("refs/heads/{branch}")))
                .transpose()?
                .flatten();
            stack.extend(
                pushed
                    .cloned()
                    .zip(tip.clone())
                    .map(|(branch, tip)| (task.id.clone(), branch, tip)),
            );
            parts.push((task.id.to_string(), tip.unwrap_or(commit)));
        }
        let trunk = pr.enabled.then(|| self.trunk(repo, pr)).transpose()?;
        if parts.is_empty() || dependencies.any_merged || is_update && stack.is_empty() {
            let tip = match trunk.as_ref().filter(|_| is_update || !is_named) {
                Some(trunk) => (trunk.clone(), fetch_base(repo, trunk)?),
                None => local_base(order, repo, is_update)?,
            };
            parts.insert(0, tip);
        }
        // A pull request has one base: the dependency that holds the others, if one does.
        let mut top = stack.first();
        for other in stack.iter().skip(1) {
            if top
                .map(|(.., tip)| repo.is_ancestor(tip, &other.2))
                .transpose()?
                == Some(true)
            {
                top = Some(other);
            }
        }
        let target = trunk.map(|trunk| Target {
            branch: top.map_or(trunk, |(_, branch, _)| branch.clone()),
            stacked_on: stack.iter().map(|(id, ..)| id.clone()).collect(),
        });
        Ok(Upstream { parts, target })
    }

    /// The branch that a pull request goes to unless it is stacked.
    pub(super) fn trunk(&self, repo: &Repo, pr: &PrSettings) -> Result<String> {
        if repo.remote_url()?.is_none() {
            return Err(Halt::Error(format!(
                "`pr.enabled` is on, but {} has no remote called origin. Add one, or turn `pr.enabled` off",
                repo.root().display()
            )));
        }
        let named = pr
            .base
            .clone()
            .map_or_else(|| repo.remote_default_branch(), |base| Ok(Some(base)))?;
        named.ok_or_else(|| {
            Halt::Error("origin has no default branch. Set `pr.base` in the profile".into())
        })
    }

    fn dependencies(&self, order: &Order, repo: &Repo) -> Result<Dependencies> {
        let (mut found, mut ids) = (Dependencies::default(), order.task.depends_on.clone());
        let mut next = 0;
        while let Some(id) = ids.get(next).cloned() {
            next += 1;
            let task = self.engine.dependency(&id)?;
            let elsewhere = |other: &std::path::PathBuf| {
                *other != order.repo
                    && !self
                        .engine
                        .repo_at(other)
                        .is_ok_and(|it| it.main_root() == repo.main_root())
            };
            let below = match task
                .commit
                .clone()
                .filter(|_| !task.repo.as_ref().is_some_and(elsewhere))
            {
                // A report, or work in another repository, may itself have waited for work in this one.
                None => task.depends_on,
                Some(commit) if !task.is_merged() => {
                    found.unmerged.push((task, commit));
                    continue;
                }
                // It went into the pull request that it was stacked on, if that is still open.
                Some(_) => {
                    let below = self
                        .engine
                        .state(&id)?
                        .forged
                        .target
                        .map(|it| it.stacked_on)
                        .unwrap_or_default();
                    found.any_merged |= below.is_empty();
                    below
                }
            };
            let further: Vec<TaskId> = below.into_iter().filter(|id| !ids.contains(id)).collect();
            ids.extend(further);
        }
        Ok(found)
    }

    /// One commit that holds all of `parts`, pinned.
    pub(super) fn join(&self, repo: &Repo, parts: &[(String, CommitId)]) -> Result<CommitId> {
        let mut joined: Option<CommitId> = None;
        for (index, (name, commit)) in parts.iter().enumerate() {
            let earlier = some_of(parts.iter().take(index).map(|(name, _)| name), 10);
            joined = Some(match joined {
                None => commit.clone(),
                Some(so_far) => self.join_two(repo, (&earlier, so_far), (name, commit.clone()))?,
            });
        }
        let joined = super::known(joined, "base")?;
        repo.pin(&self.task.id, "base", &joined)?;
        Ok(joined)
    }

    fn join_two(
        &self,
        repo: &Repo,
        (our_name, ours): (&str, CommitId),
        (their_name, theirs): (&str, CommitId),
    ) -> Result<CommitId> {
        if repo.is_ancestor(&theirs, &ours)? {
            return Ok(ours);
        }
        if repo.is_ancestor(&ours, &theirs)? {
            return Ok(theirs);
        }
        let merge = repo.merge(&ours, &theirs)?;
        if !merge.conflicts.is_empty() {
            let message = format!(
                "{their_name} clashes with {our_name}, in {}. Merge them on a branch yourself, and \
                 name that branch in `worktree.base`.",
                some_of(&merge.conflicts, 10)
            );
            return Err(Halt::Stop(Failure::new(
                Phase::Workspace,
                FailureKind::MergeConflict,
                message,
            )));
        }
        self.say(
            ActivityKind::Note,
            &format!("Merging {their_name} into the base"),
        );
        Ok(repo.commit_merge(
            &merge.tree,
            [&ours, &theirs],
            &format!("Merge {their_name} for {}", self.task.id),
        )?)
    }
}

/// A base that cannot be fetched is an error: an older one would be built on without anyone knowing.
fn fetch_base(repo: &Repo, branch: &str) -> Result<CommitId> {
    let tip = repo.fetch(&format!("refs/heads/{branch}"))?;
    tip.ok_or_else(|| {
        Halt::Error(format!(
            "origin has no branch {branch}. Push it, or correct `pr.base`"
        ))
    })
}

fn local_base(order: &Order, repo: &Repo, is_update: bool) -> Result<(String, CommitId)> {
    let Some(branch) = order.base_branch.as_deref().filter(|_| is_update) else {
        return Ok(("the base".to_owned(), recorded_base(order)?));
    };
    let name = branch.splitn(3, '/').last().unwrap_or(branch);
    let gone = || {
        Halt::Error(format!(
            "the base branch {name} is gone. Name another in `worktree.base`"
        ))
    };
    Ok((name.to_owned(), repo.resolve(branch)?.ok_or_else(gone)?))
}

pub(super) fn recorded_base(order: &Order) -> Result<CommitId> {
    order.base.clone().ok_or_else(|| {
        Halt::Error(format!(
            "{} has no commits to start from. Make a first commit there",
            order.repo.display()
        ))
    })
}
