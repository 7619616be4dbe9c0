//! Starting a task file for a person or a model to fill in.

use std::path::{Path, PathBuf};

use galley_contract::{Error, Folder, TaskId};
use galley_engine::Engine;

use crate::files::write_schemas;
use crate::{Result, templates};

/// Writes a draft for the whole repository that holds `folder`, and returns its id and its file.
pub fn new_draft(
    engine: &Engine,
    goal: &str,
    id: Option<TaskId>,
    folder: &Path,
) -> Result<(TaskId, PathBuf)> {
    let goal = goal.trim();
    if goal.is_empty() {
        let hint = "Say in a sentence what should be done";
        return Err(Error::invalid("the goal is empty").hint(hint));
    }
    let repo = engine
        .repo_at(&std::path::absolute(folder)?)
        .map_err(|cause| {
            Error::invalid(cause.to_string())
                .hint("Run this in a repository, or name one with --cwd")
        })?;
    let Some(cwd) = repo.root().to_str() else {
        let path = repo.root().display();
        let message = format!("a task file cannot name {path}, which is not UTF-8");
        return Err(Error::invalid(message).hint("Rename it"));
    };

    let engine = engine.created()?;
    let root = engine.root();
    let _lock = engine.lock("drafts")?;
    let tasks = engine.list()?;
    let is_free = |id: &TaskId| {
        let file = format!("{id}.yaml");
        !tasks.iter().any(|task| task.id == *id || task.file == file)
    };
    let id = match id {
        Some(id) if is_free(&id) => id,
        Some(id) => {
            let message = format!("there is already a task called {id}");
            return Err(Error::conflict(message).hint("Choose another --id"));
        }
        None => engine.id_for_goal(goal, &repo, is_free),
    };
    write_schemas(&engine)?;
    let content = templates::task(id.as_str(), goal, cwd);
    let place = root.add_task_file(Folder::Draft, &format!("{id}.yaml"), content.as_bytes())?;
    Ok((id, root.file(&place)))
}
