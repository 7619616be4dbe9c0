//! What a task builds on: its base branch, and the work of the tasks that it depends on.

use galley_contract::{
    ActivityKind, CommitId, Error, Failure, FailureKind, OrLog, Phase, PrSettings, TaskId, some_of,
};
use galley_task::{AdmittedTask, PullTarget};
use galley_vcs::Repo;

use super::env::StepEnv;
use crate::error::{StepError, StepResult, required};
use crate::services::Services;
use crate::{Result, Summary, tasks};

/// What a task's base is made of, and where its pull request goes.
pub(super) struct Upstream {
    /// The base is a merge of these. There is at least one.
    pub parts: Vec<Part>,
    /// Only with `pr.enabled`.
    pub target: Option<PullTarget>,
}

/// The tip of a branch or of a dependency.
pub(super) struct Part {
    pub name: String,
    pub commit: CommitId,
}

/// A dependency with an open pull request.
struct Stacked {
    id: TaskId,
    branch: String,
    tip: CommitId,
}

#[derive(Default)]
struct Dependencies {
    /// Those in this repository whose commits the base branch is not known to hold.
    unmerged: Vec<(Summary, CommitId)>,
    any_merged: bool,
}

/// The upstream of a task that has not started, or with `is_update` of one that is to take in what
/// has happened since.
pub(super) fn find(
    services: &Services,
    admitted: &AdmittedTask,
    repo: &Repo,
    pr: &PrSettings,
    is_update: bool,
) -> Result<Upstream> {
    let is_named = admitted.spec.worktree.base.is_some();
    let dependencies = if is_named {
        Dependencies::default()
    } else {
        dependencies(services, admitted, repo)?
    };
    let mut parts = Vec::new();
    let mut stack = Vec::new();
    for (task, mut commit) in dependencies.unmerged {
        if pr.enabled
            && task.pr.is_some_and(|pr| pr.is_open())
            && let Some(branch) = task.branch
            && let Some(tip) = repo.fetch_pushed(&branch)?
        {
            commit = tip.clone();
            stack.push(Stacked {
                id: task.id.clone(),
                branch,
                tip,
            });
        }
        parts.push(Part {
            name: task.id.to_string(),
            commit,
        });
    }
    let trunk = if pr.enabled {
        Some(trunk(repo, pr)?)
    } else {
        None
    };
    if parts.is_empty() || dependencies.any_merged || (is_update && stack.is_empty()) {
        let tip = match &trunk {
            Some(trunk) if is_update || !is_named => fetch_base(repo, trunk)?,
            _ => local_base(admitted, repo, is_update)?,
        };
        parts.insert(0, tip);
    }
    let target = trunk.map(|trunk| target(repo, trunk, &stack)).transpose()?;
    Ok(Upstream { parts, target })
}

/// A pull request has one base: the dependency that holds the others, if one does.
fn target(repo: &Repo, trunk: String, stack: &[Stacked]) -> Result<PullTarget> {
    let mut top: Option<&Stacked> = None;
    for other in stack {
        if top.map_or(Ok(true), |top| repo.is_ancestor(&top.tip, &other.tip))? {
            top = Some(other);
        }
    }
    // A branch in a fork cannot be the base of a pull request upstream.
    let top = top.filter(|_| !repo.remotes().differ());
    Ok(PullTarget {
        branch: top.map_or(trunk, |top| top.branch.clone()),
        stacked_on: stack.iter().map(|below| below.id.clone()).collect(),
    })
}

/// The branch that a pull request goes to unless it is stacked.
pub(super) fn trunk(repo: &Repo, pr: &PrSettings) -> Result<String> {
    let remote = &repo.remotes().base;
    crate::pulls::written_url(repo, remote)?;
    if let Some(base) = &pr.base {
        return Ok(base.clone());
    }
    repo.remote_default_branch()?.ok_or_else(|| {
        Error::needs_user(format!("{remote} has no default branch"))
            .hint("Set `pr.base` in the profile")
    })
}

fn dependencies(services: &Services, admitted: &AdmittedTask, repo: &Repo) -> Result<Dependencies> {
    let is_here = |task: &Summary| match &task.repo {
        Some(folder) if *folder != admitted.repo => {
            let other = services
                .repo_at(folder)
                .or_log("open a dependency's repository");
            other.is_some_and(|other| other.main_root() == repo.main_root())
        }
        _ => true,
    };
    let mut found = Dependencies::default();
    let mut ids = admitted.spec.depends_on.clone();
    let mut visited = 0;
    while let Some(id) = ids.get(visited).cloned() {
        visited += 1;
        let task = services
            .tasks
            .dependency(&id)?
            .ok_or_else(|| tasks::never_queued(&id))?;
        let below = match task.commit.clone() {
            Some(_) if is_here(&task) && task.landed().is_some() => {
                let commit = landed_base(&task, admitted, repo)?;
                found.unmerged.push((task, commit));
                continue;
            }
            Some(commit) if is_here(&task) && !task.is_merged() => {
                found.unmerged.push((task, commit));
                continue;
            }
            // It went into the pull request that it was stacked on, if that is still open.
            Some(_) if is_here(&task) => {
                let target = services.tasks.load(&id)?.and_then(|task| task.forge.target);
                let below = target.map(|target| target.stacked_on).unwrap_or_default();
                found.any_merged |= below.is_empty() || repo.remotes().differ();
                below
            }
            // A report, or work in another repository, may itself have waited for work in this one.
            _ => task.depends_on,
        };
        for id in below {
            if !ids.contains(&id) {
                ids.push(id);
            }
        }
    }
    Ok(found)
}

/// What to build on for a dependency that has landed: the tip of the base branch, if it went there.
fn landed_base(dependency: &Summary, admitted: &AdmittedTask, repo: &Repo) -> Result<CommitId> {
    let landing = required(dependency.landed(), "landing")?;
    let branch = landing
        .branch
        .as_ref()
        .map(|name| format!("refs/heads/{name}"));
    if let Some(branch) = &branch
        && admitted.base_branch.as_ref() == Some(branch)
        && let Some(tip) = repo.resolve(branch)?
    {
        return Ok(tip);
    }
    required(landing.landed_commit.clone(), "landed commit")
}

/// One commit that holds all of `parts`, pinned.
pub(super) fn join(env: &StepEnv, repo: &Repo, parts: &[Part]) -> StepResult<CommitId> {
    let mut joined = required(parts.first(), "base")?.commit.clone();
    for (index, Part { name, commit }) in parts.iter().enumerate().skip(1) {
        if repo.is_ancestor(commit, &joined)? {
            continue;
        }
        if repo.is_ancestor(&joined, commit)? {
            joined = commit.clone();
            continue;
        }
        let merge = repo.merge(&joined, commit)?;
        if !merge.conflicts.is_empty() {
            let message = format!(
                "{name} clashes with {}, in {}. Merge them on a branch yourself, and name that \
                 branch in `worktree.base`.",
                some_of(parts[..index].iter().map(|earlier| &earlier.name), 10),
                some_of(&merge.conflicts, 10)
            );
            let failure = Failure::new(Phase::Workspace, FailureKind::MergeConflict, message);
            return Err(StepError::Stop(failure));
        }
        env.emit(ActivityKind::Note, &format!("Merging {name} into the base"));
        let subject = format!("Merge {name} for {}", env.id);
        joined = repo.commit_merge(&merge.tree, [&joined, commit], &subject)?;
    }
    repo.pin(env.id, "base", &joined)?;
    Ok(joined)
}

/// A base that cannot be fetched is an error, or an older one would be built on unnoticed.
pub(super) fn fetch_base(repo: &Repo, branch: &str) -> Result<Part> {
    let commit = repo
        .fetch(&format!("refs/heads/{branch}"))?
        .ok_or_else(|| {
            Error::not_found(format!("{} has no branch {branch}", repo.remotes().base))
                .hint("Push it, or correct `pr.base`")
        })?;
    Ok(Part {
        name: branch.to_owned(),
        commit,
    })
}

fn local_base(admitted: &AdmittedTask, repo: &Repo, is_update: bool) -> Result<Part> {
    let (Some(branch), true) = (&admitted.base_branch, is_update) else {
        return Ok(Part {
            name: "the base".to_owned(),
            commit: first_seen_base(admitted)?.clone(),
        });
    };
    let name = branch.splitn(3, '/').last().unwrap_or(branch).to_owned();
    let commit = repo.resolve(branch)?.ok_or_else(|| {
        Error::not_found(format!("the base branch {name} is gone"))
            .hint("Name another in `worktree.base`")
    })?;
    Ok(Part { name, commit })
}

/// The base as it stood when the task was queued.
pub(super) fn first_seen_base(admitted: &AdmittedTask) -> Result<&CommitId> {
    admitted.base.as_ref().ok_or_else(|| {
        Error::needs_user(format!(
            "{} has no commits to start from",
            admitted.repo.display()
        ))
        .hint("Make a first commit there")
    })
}
