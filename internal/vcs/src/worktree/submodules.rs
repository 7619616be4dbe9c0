//! Submodules: filled from the user's own copies where there are any, and never emptied of someone's work.

use galley_contract::{CommitId, RepoPath, TreeId};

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
                // `--init` would write to the config that the user's checkout shares.
                let git = git
                    .set("submodule.active", ".")
                    .env("GIT_LITERAL_PATHSPECS", "1");
                git.args(["submodule", "update", "--recursive", "--"])
                    .arg(path.as_path())
                    .run()
            };
            let (users_copy, url) = (
                self.repo.root().join(path.as_path()),
                format!("submodule.{name}.url"),
            );
            let user_has_it = users_copy.join(".git").exists();
            // A scratch checkout may hold a stranger's change, whose URLs are not to be contacted.
            if !user_has_it && self.site.branch.is_none() {
                continue;
            }
            let git = || self.repo.runner.git(&self.site.path);
            if user_has_it && self.inside(&path).is_none() {
                // This needs no network or login. If the commit is not there, the second update fetches it.
                let _ = update(
                    git()
                        .set(&url, &users_copy)
                        .set("protocol.file.allow", "always"),
                );
                if let Some((inside, url)) = self.inside(&path).zip(config.get(&url)) {
                    inside
                        .args(["remote", "set-url", "--", "origin", url])
                        .run()?;
                }
            }
            // A submodule that the user does without, and that cannot be reached, need not stop the task.
            if let (Err(error), true) = (update(git()), user_has_it) {
                return Err(error);
            }
        }
        Ok(())
    }

    /// Moves a submodule back to the commit that `tree` names. Any other path is left alone.
    pub(super) fn restore_submodule(&self, tree: &TreeId, path: &RepoPath) -> Result<()> {
        let Some(git) = self.inside(path) else {
            return Ok(());
        };
        let Some((_, commit)) = self
            .repo
            .objects()?
            .entry(tree, path)?
            .filter(|(mode, _)| mode.is_commit())
        else {
            return Ok(());
        };
        git.args(["checkout", "--quiet", "--detach", &commit.to_string(), "--"])
            .run()
            .map(drop)
    }

    /// The commit that the repository at `path` is on, if there is one.
    pub(super) fn submodule_head(&self, path: &RepoPath) -> Result<Option<CommitId>> {
        self.inside(path).map_or(Ok(None), |git| {
            git.args(["rev-parse", "--quiet", "--verify", "HEAD"]).ask()
        })
    }

    /// Whether `.gitmodules` declares the repository at `path`, which makes it no accident.
    pub(super) fn is_submodule(&self, path: &RepoPath) -> Result<bool> {
        Ok(self
            .submodules()?
            .iter()
            .any(|(_, declared)| declared == path)
            && self.submodule_head(path)?.is_some())
    }

    /// Why the worktree cannot be removed, if it cannot: no ref of the repository can hold a submodule's work.
    pub fn irreplaceable_work(&self) -> Result<Option<String>> {
        let mut submodules = self.edited_submodules()?;
        submodules.extend(self.unpushed_submodules()?);
        submodules.sort();
        submodules.dedup();
        let named = (!submodules.is_empty()).then(|| galley_contract::some_of(submodules, 3));
        Ok(named.map(|named| format!("it holds the only copy of work in the submodule {named}")))
    }

    /// Those with edits that no commit of theirs holds.
    pub(super) fn edited_submodules(&self) -> Result<Vec<RepoPath>> {
        self.submodules_where(
            |_| true,
            &["status", "--porcelain", "--untracked-files=normal"],
        )
    }

    /// Those that the change moved to a commit that exists only in this worktree.
    fn unpushed_submodules(&self) -> Result<Vec<RepoPath>> {
        self.submodules_where(
            |path| self.memory.changed.contains(path),
            &["rev-list", "-1", "HEAD", "--not", "--remotes"],
        )
    }

    fn submodules_where(
        &self,
        chosen: impl Fn(&RepoPath) -> bool,
        prints_something: &[&str],
    ) -> Result<Vec<RepoPath>> {
        let mut found = Vec::new();
        for (_, path) in self
            .submodules()?
            .into_iter()
            .filter(|(_, path)| chosen(path))
        {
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
        let listing = self
            .git(&self.real_index())
            .args(["config", "--list", "-z", "--file=.gitmodules"])
            .finish()?;
        let declared = Config::parse(&listing.stdout);
        let paths = declared.each("submodule", "path");
        Ok(paths
            .filter_map(|(name, path)| Some((name.to_owned(), RepoPath::new(path).ok()?)))
            .collect())
    }

    fn inside(&self, submodule: &RepoPath) -> Option<Git<'_>> {
        let folder = self.on_disk(submodule);
        let is_folder = folder.symlink_metadata().is_ok_and(|found| found.is_dir());
        (is_folder && folder.join(".git").exists()).then(|| self.repo.runner.git(&folder))
    }
}
