//! Submodules: filled from the user's own copies where there are any, and never emptied of someone's work.

use galley_contract::RepoPath;

use super::Worktree;
use crate::Result;
use crate::config::Config;
use crate::git::Git;

impl Worktree {
    pub(super) fn populate_submodules(&self) -> Result<()> {
        let submodules = self.submodules()?;
        if submodules.is_empty() {
            return Ok(());
        }
        let config = self.config()?;
        for (name, path) in submodules {
            let update = |git: Git| {
                let git = git.env("GIT_LITERAL_PATHSPECS", "1");
                git.args(["submodule", "update", "--init", "--recursive", "--"]).arg(path.as_path()).run()
            };
            let (users_copy, url) = (self.repo.root().join(path.as_path()), format!("submodule.{name}.url"));
            let user_has_it = users_copy.join(".git").exists();
            // Registering a submodule writes to the shared config.
            let _lock = self.repo.lock()?;
            let git = || self.repo.runner.git(&self.site.path);
            if user_has_it && self.inside(&path).is_none() {
                // This needs no network or login. If the commit is not there, the second update fetches it.
                let _ = update(git().set(&url, &users_copy).set("protocol.file.allow", "always"));
                if let Some((inside, url)) = self.inside(&path).zip(config.get(&url)) {
                    inside.args(["remote", "set-url", "--", "origin", url]).run()?;
                }
            }
            // A submodule that the user does without, and that cannot be reached, need not stop the task.
            if let (Err(error), true) = (update(git()), user_has_it) {
                return Err(error);
            }
        }
        Ok(())
    }

    /// Those with edits that no commit of theirs holds.
    pub(super) fn edited_submodules(&self) -> Result<Vec<RepoPath>> {
        self.submodules_where(|_| true, &["status", "--porcelain", "--untracked-files=normal"])
    }

    /// Those that the change moved to a commit that exists only in this worktree.
    pub(super) fn unpushed_submodules(&self) -> Result<Vec<RepoPath>> {
        self.submodules_where(
            |path| self.memory.changed.contains(path),
            &["rev-list", "-1", "HEAD", "--not", "--remotes"],
        )
    }

    fn submodules_where(&self, chosen: impl Fn(&RepoPath) -> bool, prints_something: &[&str]) -> Result<Vec<RepoPath>> {
        let mut found = Vec::new();
        for (_, path) in self.submodules()?.into_iter().filter(|(_, path)| chosen(path)) {
            if let Some(git) = self.inside(&path)
                && !git.args(prints_something).finish()?.stdout.is_empty()
            {
                found.push(path);
            }
        }
        Ok(found)
    }

    fn submodules(&self) -> Result<Vec<(String, RepoPath)>> {
        if !self.site.path.join(".gitmodules").is_file() {
            return Ok(Vec::new());
        }
        let listing = self.git(&self.real_index()).args(["config", "--list", "-z", "--file=.gitmodules"]).finish()?;
        let declared = Config::parse(&listing.stdout);
        let paths = declared.each("submodule", "path");
        Ok(paths.filter_map(|(name, path)| Some((name.to_owned(), RepoPath::new(path).ok()?))).collect())
    }

    fn inside(&self, submodule: &RepoPath) -> Option<Git<'_>> {
        let folder = self.on_disk(submodule);
        folder.join(".git").exists().then(|| self.repo.runner.git(&folder))
    }
}
