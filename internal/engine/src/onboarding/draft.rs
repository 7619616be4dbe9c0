//! Starting a task file for a person or a model to fill in.

use std::path::{Path, PathBuf};

use galley_contract::{Folder, TaskId};
use galley_vcs::Repo;

use super::templates;
use crate::{Engine, Error, Result};

/// An id that is made from a goal ends with the word that passes this many characters.
const ID_LENGTH: usize = 30;

impl Engine {
    /// Writes a draft for the whole repository that holds `folder`, and gives its id and its file.
    pub fn new_draft(
        &self,
        goal: &str,
        id: Option<TaskId>,
        folder: &Path,
    ) -> Result<(TaskId, PathBuf)> {
        let refused = |why: String| Error::Refused(why);
        if goal.trim().is_empty() {
            return Err(refused(
                "the goal is empty. Say in a sentence what should be done".into(),
            ));
        }
        let repo = (self.repo_at(&std::path::absolute(folder).unwrap_or(folder.to_owned())))
            .map_err(|why| {
                refused(format!(
                    "{why}. Run this in a repository, or name one with --cwd"
                ))
            })?;
        let cwd = repo.root().to_str().ok_or_else(|| {
            refused(format!(
                "a task file cannot name {}, which is not UTF-8. Rename it",
                repo.root().display()
            ))
        })?;

        let engine = self.created()?;
        let (_lock, tasks) = (engine.root.lock("drafts")?, engine.list()?);
        let is_free = |id: &TaskId| {
            !tasks
                .iter()
                .any(|task| task.id == *id || task.file == format!("{id}.yaml"))
        };
        let id = match id {
            Some(id) if is_free(&id) => id,
            Some(id) => {
                return Err(refused(format!(
                    "there is already a task called {id}. Choose another --id"
                )));
            }
            None => engine.id_for_goal(goal, &repo, is_free),
        };
        engine.write_schemas()?;
        let content = templates::task(id.as_str(), goal.trim(), cwd);
        let place =
            engine
                .root
                .add_task_file(Folder::Draft, &format!("{id}.yaml"), content.as_bytes())?;
        Ok((id, engine.root.file(&place)))
    }

    /// An id of the goal's first words that no task has, and whose branch is free in `repo`.
    pub(crate) fn id_for_goal(
        &self,
        goal: &str,
        repo: &Repo,
        is_usable: impl Fn(&TaskId) -> bool,
    ) -> TaskId {
        self.free_id(&first_words(goal), |id| {
            is_usable(id) && repo.check_branch_free(&format!("agent/{id}")).is_ok()
        })
    }
}

fn first_words(goal: &str) -> String {
    let mut id = String::new();
    for word in goal
        .split(|it: char| !it.is_alphanumeric())
        .filter(|word| !word.is_empty())
    {
        if id.len() <= ID_LENGTH {
            id = format!("{id} {}", word.to_lowercase());
        }
    }
    id
}
