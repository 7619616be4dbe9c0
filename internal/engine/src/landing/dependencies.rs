//! The tasks that have to be on a branch before another can follow.

use galley_contract::{CommitId, Error, OrLog, TaskId};
use galley_task::Task;
use galley_vcs::Repo;

use super::find_merged;
use crate::services::Services;
use crate::{Result, Summary};

/// Whether `task` works in `repo`, or in another of its checkouts.
pub(super) fn is_in(services: &Services, task: &Summary, repo: &Repo) -> bool {
    let Some(folder) = &task.repo else {
        return false;
    };
    folder == repo.root()
        || (services.repo_at(folder).or_log("open a task's repository"))
            .is_some_and(|other| other.git_folder() == repo.git_folder())
}

/// The nearest tasks under `depends_on` that have a commit in `repo`.
///
/// A report, or work in another repository, may itself have waited for work in this one.
pub(super) fn with_commits(
    services: &Services,
    depends_on: &[TaskId],
    repo: &Repo,
) -> Result<Vec<Summary>> {
    let mut found = Vec::new();
    let mut ids = depends_on.to_vec();
    let mut visited = 0;
    while let Some(id) = ids.get(visited).cloned() {
        visited += 1;
        let Some(task) = services.tasks.summary(&id)? else {
            continue;
        };
        if task.commit.is_some() && is_in(services, &task, repo) {
            found.push(task);
            continue;
        }
        for below in task.depends_on {
            if !ids.contains(&below) {
                ids.push(below);
            }
        }
    }
    Ok(found)
}

/// Fails unless `branch`, which is at `tip`, holds the work that `task` was built on.
pub(crate) fn check_dependencies(
    services: &Services,
    task: &Task,
    repo: &Repo,
    branch: &str,
    tip: &CommitId,
) -> Result {
    let Some(admitted) = &task.admitted else {
        return Ok(());
    };
    for below in with_commits(services, &admitted.spec.depends_on, repo)? {
        let id = &below.id;
        let Some(history) = services.tasks.load(id)? else {
            continue;
        };
        let landed = history.landing.landed.as_ref();
        if landed.is_some_and(|landed| landed.branch == branch)
            || find_merged(repo, id, &history, branch, tip)?.is_some()
        {
            continue;
        }
        let hint = if below.pr.is_some() {
            format!("Merge its pull request, and pull that into {branch}")
        } else {
            format!("Land that first; see `galley task show {id}`")
        };
        return Err(
            Error::conflict(format!("it depends on {id}, which is not on {branch}")).hint(hint),
        );
    }
    Ok(())
}
