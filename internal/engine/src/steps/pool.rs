//! Choosing the folder of a task's worktree, with a spare from the pool to fill it if there is one.

use std::path::PathBuf;

use galley_contract::{RepoPath, digest, slug};
use galley_vcs::{Pool, Repo};

use super::{Result, Run};
use crate::Engine;

impl Engine {
    pub(crate) fn pool(&self) -> Pool {
        Pool::at(self.root.path().join("pool"))
    }
}

impl Run<'_> {
    /// Named after the task, unless folders are kept between tasks: builds and virtual environments record their own
    /// path, so such a worktree keeps one that is no task's.
    pub(super) fn choose_folder(&self, repo: &Repo) -> Result<PathBuf> {
        let (keep, worktrees) = (self.kept_folders(), self.engine.root.worktrees());
        let former = self.engine.pool().take(repo, self.task.dir.path(), &keep)?;
        if keep.is_empty() {
            return Ok(worktrees.join(self.task.id.as_str()));
        }
        let prefix = format!(
            "{}.",
            slug(
                &repo
                    .main_root()
                    .file_name()
                    .unwrap_or_default()
                    .to_string_lossy()
            )
        );
        let is_shared = |path: &PathBuf| {
            let name = path
                .strip_prefix(&worktrees)
                .ok()
                .and_then(|name| name.to_str());
            name.and_then(|name| name.strip_prefix(&prefix))
                .is_some_and(|mark| mark.len() == 8 && u32::from_str_radix(mark, 16).is_ok())
        };
        let mark = || digest(format!("{} {}", self.task.id, jiff::Timestamp::now()));
        Ok(former
            .filter(|path| is_shared(path) && !path.exists())
            .unwrap_or_else(|| worktrees.join(format!("{prefix}{:.8}", mark()))))
    }

    pub(super) fn kept_folders(&self) -> Vec<RepoPath> {
        self.task
            .state
            .settings
            .iter()
            .flat_map(|settings| &settings.keep)
            .filter_map(|name| name.parse().ok())
            .collect()
    }
}
