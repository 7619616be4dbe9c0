//! The files and patches of a task's submissions.

use galley_contract::{Error, RepoPath, TreeId};
use galley_vcs::{Patch, Repo};

use crate::error::required;
use crate::services::Services;
use crate::{Result, TaskView, steps};

pub(crate) fn diff(
    services: &Services,
    task: &TaskView,
    attempt: Option<u32>,
    since: Option<u32>,
) -> Result<Patch> {
    let id = &task.summary.id;
    let (Some(repo), Some(last)) = (&task.summary.repo, &task.tree) else {
        let hint = match task.summary.worktree {
            Some(_) => format!("`galley task diff {id} --live` shows its worktree as it is now"),
            None => format!("`galley task show {id}` says where it stands"),
        };
        return Err(Error::not_found(format!("{id} has submitted nothing yet")).hint(hint));
    };
    let to = match attempt {
        Some(number) => submission(task, number)?,
        None => last.clone(),
    };
    if let Some(gone) = steps::missing_repository(repo) {
        return Err(gone);
    }
    diff_to(&services.repo_at(repo)?, task, since, &to)
}

pub(crate) fn live_diff(
    services: &Services,
    task: &TaskView,
    since: Option<u32>,
) -> Result<Option<Patch>> {
    let id = &task.summary.id;
    let (Some(repo), Some(history)) = (&task.summary.repo, services.tasks.load(id)?) else {
        return Ok(None);
    };
    let repo = steps::confined(&services.root, services.repo_at(repo)?, &history)?;
    let tree = steps::live_tree(&repo, id, &services.root.run(id), &history)?;
    tree.map(|tree| diff_to(&repo, task, since, &tree))
        .transpose()
}

/// The patch from the base, or from the submission of attempt `since`.
fn diff_to(repo: &Repo, task: &TaskView, since: Option<u32>, to: &TreeId) -> Result<Patch> {
    let patch = match since {
        Some(number) => repo.diff(&submission(task, number)?, to),
        None => {
            let base = required(task.base.as_ref(), "base")?;
            let from = repo.objects()?.tree_of(base);
            from.and_then(|from| repo.diff(&from, to))
        }
    };
    match patch {
        Err(error) if task.summary.pruned => {
            let id = &task.summary.id;
            let message = format!("`galley gc` has removed the saved work of {id}: {error}");
            Err(Error::not_found(message).hint("Its change is on the branch that it was merged to"))
        }
        patch => Ok(patch?),
    }
}

fn submission(task: &TaskView, number: u32) -> Result<TreeId> {
    let id = &task.summary.id;
    let attempt = task.attempts.iter().find(|it| it.number == number);
    attempt.and_then(|it| it.tree.clone()).ok_or_else(|| {
        Error::not_found(format!("{id} has no submission from attempt {number}"))
            .hint(format!("`galley task show {id}` lists its attempts"))
    })
}

pub(crate) fn submitted_file(
    services: &Services,
    task: &TaskView,
    path: &RepoPath,
) -> Result<Option<Vec<u8>>> {
    let (Some(repo), Some(tree)) = (&task.summary.repo, &task.tree) else {
        return Ok(None);
    };
    Ok(services.repo_at(repo)?.objects()?.file(tree, path)?)
}
