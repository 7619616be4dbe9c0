//! The config, hooks and refs that a worktree shares with the user's checkout.

mod mend;
mod refs;
mod settings;
mod versions;
mod watch;

use galley_contract::RepoPath;

use super::Worktree;
use crate::Result;
use crate::config::Config;

impl Worktree {
    pub(super) fn config(&self) -> Result<Config> {
        Config::read(&self.repo.runner, &self.site.path)
    }

    pub(super) fn has_hook(&self, config: &Config, name: &str) -> bool {
        self.repo.has_hook(config, &self.site.path, name)
    }

    /// Whether a commit or a push from here runs a hook, or would if the hooks were installed.
    pub fn has_commit_hooks(&self) -> Result<bool> {
        let config = self.repo.config()?;
        let hooks = ["pre-commit", "prepare-commit-msg", "commit-msg", "pre-push"];
        Ok(config.path("core.hookspath").is_some()
            || hooks.iter().any(|name| self.has_hook(config, name)))
    }

    /// Fails if the user's hooks are missing from the worktree.
    ///
    /// Git says nothing when `core.hooksPath` leads nowhere; it just commits without the hooks.
    pub fn check_hooks_present(&self) -> Result<()> {
        let Some(folder) = self.repo.config()?.path("core.hookspath") else {
            return Ok(());
        };
        // Deleting tracked hooks is a change like any other, and is reviewed.
        let is_in_change =
            RepoPath::new(folder.as_os_str().as_encoded_bytes()).is_ok_and(|folder| {
                self.state
                    .changed
                    .iter()
                    .any(|path| path.is_within(&folder))
            });
        if self.site.path.join(&folder).is_dir()
            || !self.repo.root().join(&folder).is_dir()
            || is_in_change
        {
            return Ok(());
        }
        let folder = folder.display();
        let hint = format!(
            "Add the command that installs them (such as `npm ci` or `npx husky`) to \
             `setup.commands` in the environment profile, or list {folder} in .worktreeinclude"
        );
        let message = format!(
            "core.hooksPath names {folder}, which your checkout has and the task's worktree \
             lacks, so git would skip your hooks"
        );
        Err(galley_contract::Error::needs_user(message)
            .hint(hint)
            .into())
    }
}
