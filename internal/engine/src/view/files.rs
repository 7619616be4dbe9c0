//! The files and patches of a task's submissions.

use galley_contract::{Error, RepoPath};
use galley_vcs::Patch;

use crate::services::Services;
use crate::{Result, TaskView};

pub(crate) fn diff(
    services: &Services,
    task: &TaskView,
    attempt: Option<u32>,
    since: Option<u32>,
) -> Result<Patch> {
    let id = &task.summary.id;
    let (Some(repo), Some(base), Some(last)) = (&task.summary.repo, &task.base, &task.tree) else {
        return Err(Error::not_found(format!("{id} has submitted nothing yet"))
            .hint(format!("`galley task show {id}` says where it stands")));
    };
    let tree_of = |number: u32| {
        let attempt = task
            .attempts
            .iter()
            .find(|attempt| attempt.number == number);
        attempt
            .and_then(|attempt| attempt.tree.clone())
            .ok_or_else(|| {
                Error::not_found(format!("{id} has no submission from attempt {number}"))
                    .hint(format!("`galley task show {id}` lists its attempts"))
            })
    };
    let repo = services.repo_at(repo)?;
    let from = match since {
        Some(number) => tree_of(number)?,
        None => repo.objects()?.tree_of(base)?,
    };
    let to = attempt.map_or(Ok(last.clone()), tree_of)?;
    Ok(repo.diff(&from, &to)?)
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
