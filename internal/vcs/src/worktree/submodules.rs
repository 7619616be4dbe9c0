//! Submodules: filled from the user's own copies where there are any, and never emptied of
//! someone's work.

use galley_contract::{CommitId, RepoPath, TreeId};

use super::Worktree;
use crate::config::Config;
use crate::git::{self, Git};
use crate::remote::transient_if_outage;
use crate::{Error, Result, files};

impl Worktree {
    pub(super) fn populate_submodules(&self) -> Result<()> {
        let submodules = self.submodules()?;
        if submodules.is_empty() {
            return Ok(());
        }
        let config = self.config()?;
        for (name, path) in submodules {
            let update = |git| {
                // `--init` would write to the config that the user's checkout shares.
                let git = Git::set(git, "submodule.active", ".").env("GIT_LITERAL_PATHSPECS", "1");
                git.args(["submodule", "update", "--recursive", "--"])
                    .arg(path.as_path())
            };
            let users_copy = self.repo.root().join(path.as_path());
            let url = format!("submodule.{name}.url");
            let user_has_it = users_copy.join(".git").exists();
            // A scratch checkout may hold a stranger's change, whose URLs are not to be contacted.
            if !user_has_it && self.site.branch.is_none() {
                continue;
            }
            let git = || self.repo.runner.git(&self.site.path);
            if user_has_it && self.inside(&path).is_none() {
                // This needs no network or login. If the commit is not there, the second update
                // fetches it.
                let local = git()
                    .set(&url, &users_copy)
                    .set("protocol.file.allow", "always");
                update(local).try_run()?;
                if let Some((inside, url)) = self.inside(&path).zip(config.get(&url)) {
                    inside
                        .args(["remote", "set-url", "--", "origin", url])
                        .run()?;
                }
            }
            if user_has_it {
                update(git().untranslated())
                    .execute()
                    .map_err(transient_if_outage)?;
            } else {
                // A submodule that the user does without, and that cannot be reached, need not stop
                // the task.
                match update(git()).execute() {
                    Err(error @ Error::Git { .. }) => {
                        tracing::debug!("leaving {path} empty: {error}")
                    }
                    updated => updated?,
                }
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
            .execute()
    }

    /// The commit that the repository at `path` is on, if there is one.
    pub(super) fn submodule_head(&self, path: &RepoPath) -> Result<Option<CommitId>> {
        let Some(git) = self.inside(path) else {
            return Ok(None);
        };
        // An agent may have left a `.git` there that is no repository.
        let head = git
            .args(["rev-parse", "--quiet", "--verify", "HEAD"])
            .try_run()?;
        head.map(|head| git::parse(&head)).transpose()
    }

    /// Whether `.gitmodules` declares the repository at `path`, which makes it no accident.
    pub(super) fn is_submodule(&self, path: &RepoPath) -> Result<bool> {
        Ok(self
            .submodules()?
            .iter()
            .any(|(_, declared)| declared == path)
            && self.submodule_head(path)?.is_some())
    }

    /// Why the worktree cannot be removed, if it cannot: no ref of the repository can hold a
    /// submodule's work, or what git cannot read.
    pub fn irreplaceable_work(&self) -> Result<Option<String>> {
        let unreadable = self.unreadable_work()?;
        if !unreadable.is_empty() {
            let named = galley_contract::some_of(unreadable, 3);
            return Ok(Some(format!(
                "it may hold the only copy of work in {named}, which cannot be read"
            )));
        }
        let mut submodules = self.edited_submodules()?;
        submodules.extend(self.unpushed_submodules()?);
        submodules.sort();
        submodules.dedup();
        if submodules.is_empty() {
            return Ok(None);
        }
        let named = galley_contract::some_of(submodules, 3);
        Ok(Some(format!(
            "it holds the only copy of work in the submodule {named}"
        )))
    }

    /// The submodules with edits that no commit of theirs holds.
    pub(super) fn edited_submodules(&self) -> Result<Vec<RepoPath>> {
        let status = ["status", "--porcelain", "--untracked-files=normal"];
        let mut edited = self.submodules_where(|_| true, &status)?;
        // Git never looks into a submodule's folder that has no repository.
        for (_, path) in self.submodules()? {
            let entry = self.repo.objects()?.entry(self.tree(), &path)?;
            if entry.is_some_and(|(mode, _)| mode.is_commit())
                && self.inside(&path).is_none()
                && !files::entries(&self.on_disk(&path)).is_empty()
            {
                edited.push(path);
            }
        }
        Ok(edited)
    }

    /// The submodules with a commit that exists only in this worktree: on a branch, in the stash,
    /// or where the change moved them.
    fn unpushed_submodules(&self) -> Result<Vec<RepoPath>> {
        let unpushed =
            |tips: &[&'static str]| [&["rev-list", "-1"], tips, &["--not", "--remotes"]].concat();
        let is_moved = |path: &RepoPath| self.state.changed.contains(path);
        let mut found = self.submodules_where(is_moved, &unpushed(&["HEAD"]))?;
        let kept_aside = unpushed(&["--branches", "--glob=refs/stas[h]"]);
        found.extend(self.submodules_where(|_| true, &kept_aside)?);
        Ok(found)
    }

    /// The `chosen` submodules in which a git command prints something.
    ///
    /// One in which git fails counts too, so that work which cannot be read is never deleted.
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
                && git
                    .args(prints_something)
                    .try_run()?
                    .is_none_or(|output| !output.is_empty())
            {
                found.push(path);
            }
        }
        Ok(found)
    }

    /// The name and path of each submodule. A `.gitmodules` that git cannot parse declares none.
    fn submodules(&self) -> Result<Vec<(String, RepoPath)>> {
        if !self.site.path.join(".gitmodules").is_file() {
            return Ok(Vec::new());
        }
        let listing = self
            .git(&self.real_index())
            .args(["config", "--list", "-z", "--file=.gitmodules"])
            .try_run()?;
        let declared = Config::parse(&listing.unwrap_or_default());
        let paths = declared.each("submodule", "path");
        Ok(paths
            .filter_map(|(name, path)| Some((name.to_owned(), RepoPath::new(path).ok()?)))
            .collect())
    }

    /// Git in the repository at `submodule`, if there is one.
    fn inside(&self, submodule: &RepoPath) -> Option<Git<'_>> {
        let folder = self.on_disk(submodule);
        if files::is_folder(&folder) && folder.join(".git").exists() {
            // If that `.git` is damaged, git must not go on to the worktree's own.
            let git = self.repo.runner.git(&folder);
            Some(git.env("GIT_DIR", ".git"))
        } else {
            None
        }
    }
}
