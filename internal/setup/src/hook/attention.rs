//! The line or two that a conversation starts with.

use std::path::{Path, PathBuf};

use galley_config::{expand_path, peek_task};
use galley_contract::{Folder, OrLog, count, some_of};

use galley_engine::{Engine, Summary};

/// Names the stopped tasks of the repository that holds `folder`. It gives only ids and kinds: an
/// agent's words about a task must not reach a person's conversation as if they were ours.
pub(super) fn stopped_tasks(engine: &Engine, folder: &Path) -> Option<String> {
    engine
        .root()
        .task_files(Folder::Failed)
        .or_log("list the stopped tasks")?
        .first()?;
    let repo = engine.repo_at(folder).or_log("find the repository")?;
    let mut stopped = engine.list().or_log("list the tasks")?;
    stopped.retain(|task| {
        task.status.folder() == Folder::Failed
            && task.needs_person()
            && repo_of(engine, task)
                .is_some_and(|its| its == repo.root() || its == repo.main_root())
    });
    let first = &stopped.first()?.id;
    let named = stopped.iter().map(|task| match &task.error {
        Some(error) => format!("{} ({}: {})", task.id, task.status, error.kind),
        None => format!("{} ({})", task.id, task.status),
    });
    Some(format!(
        "Galley has {} in this repository waiting for the user: {}.\n\
         `galley task show {first}` gives the reason and the next step.",
        count(stopped.len(), "stopped task"),
        some_of(named, 5)
    ))
}

/// A task that was never admitted has only its file's word for it.
fn repo_of(engine: &Engine, task: &Summary) -> Option<PathBuf> {
    let named = task
        .repo
        .as_ref()
        .map(|repo| repo.to_string_lossy().into_owned());
    let folder = expand_path(
        &named.or_else(|| peek_task(&engine.file_of(task)).cwd)?,
        None,
    )
    .ok()?;
    folder
        .canonicalize()
        .ok()?
        .ancestors()
        .find(|top| top.join(".git").exists())
        .map(Path::to_owned)
}
