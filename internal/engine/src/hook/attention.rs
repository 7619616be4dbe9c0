//! The line or two that a conversation starts with.

use std::path::{Path, PathBuf};

use galley_config::{expand_path, peek_task};
use galley_contract::{Folder, count, some_of};

use crate::{Engine, Summary};

impl Engine {
    /// Only ids and kinds: an agent's words about a task must not reach a person's conversation as if they were ours.
    pub(super) fn needing_attention(&self, folder: &Path) -> Option<String> {
        self.root.task_files(Folder::Failed).ok()?.first()?;
        let repo = self.repo_at(folder).ok()?;
        let mut stopped = self.list().ok()?;
        stopped.retain(|task| {
            task.status.folder() == Folder::Failed
                && task.needs_person()
                && self
                    .repo_of(task)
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
    fn repo_of(&self, task: &Summary) -> Option<PathBuf> {
        let named = task
            .repo
            .as_ref()
            .map(|repo| repo.to_string_lossy().into_owned());
        let folder =
            expand_path(&named.or_else(|| peek_task(&self.file_of(task)).cwd)?, None).ok()?;
        folder
            .canonicalize()
            .ok()?
            .ancestors()
            .find(|top| top.join(".git").exists())
            .map(Path::to_owned)
    }
}
