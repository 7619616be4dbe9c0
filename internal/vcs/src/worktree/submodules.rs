//! Submodules: filled from the user's own copies where there are any, and never emptied of
//! someone's work.

use std::collections::BTreeSet;
use std::path::Path;

use galley_contract::{CommitId, RepoPath, TreeId};

use super::{Worktree, admin};
use crate::config::Config;
use crate::git::{self, Git};
use crate::remote::transient_if_outage;
use crate::{Error, Result, files};

impl Worktree {
    /// Fills the submodules of a checkout that differs from its base in the paths `changed`.
    pub(super) fn populate_submodules(&self, changed: &BTreeSet<RepoPath>) -> Result<()> {
        let submodules = self.submodules()?;
        if submodules.is_empty() {
            return Ok(());
        }
        let config = self.config()?;
        let has_new_urls = changed.iter().any(|path| path.as_bytes() == b".gitmodules");
        for (name, path) in submodules {
            let update = |git| {
                // `--init` would write to the config that the user's checkout shares.
                Git::set(git, "submodule.active", ".")
                    .args(["submodule", "update", "--recursive"])
                    .pathspecs([&path])
            };
            let users_copy = self.repo.root().join(path.as_path());
            let url = format!("submodule.{name}.url");
            let user_has_it = users_copy.join(".git").exists();
            // A scratch checkout may hold a stranger's change, whose URLs are not to be contacted.
            if !user_has_it && self.site.branch.is_none() {
                continue;
            }
            // Git runs outside the sandbox here. It must not take the user's login to a URL that a
            // run chose, or read settings that a run wrote.
            let has_chosen_url = has_new_urls && !user_has_it;
            if self.repo.sandboxes().is_some()
                && (has_chosen_url || !self.holds_only_own_repositories(&self.on_disk(&path)))
            {
                tracing::debug!("leaving {path} as it is, as a confined run has had a hand in it");
                continue;
            }
            let git = || {
                self.repo
                    .runner
                    .git(&self.site.path)
                    .filtering(&self.repo, self.path())
                    // A run may have pointed the `.git` file at settings of its own.
                    .env("GIT_DIR", &self.state.admin)
                    .env("GIT_WORK_TREE", &self.site.path)
            };
            if user_has_it && self.unconfined_in(&path).is_none() {
                // This needs no network or login. If the commit is not there, the second update
                // fetches it.
                let local = git()
                    .set(&url, &users_copy)
                    .set("protocol.file.allow", "always");
                update(local).try_run()?;
                if let Some((inside, url)) = self.unconfined_in(&path).zip(config.get(&url)) {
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
        let Some(mut git) = self.unconfined_in(path) else {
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
        match self.repo.sandboxes() {
            Some(sandboxes) if !self.holds_only_own_repositories(&self.on_disk(path)) => {
                let sandbox = sandboxes.start(&self.sandbox_spec(sandboxes)?)?;
                git = git.runs_project_code(Some(sandbox));
            }
            _ => git = git.filtering(&self.repo, self.path()),
        }
        git.args(["checkout", "--quiet", "--detach", &commit.to_string(), "--"])
            .execute()
    }

    /// Whether every repository under `folder` keeps its settings in git's folder for the
    /// worktree, which no confined run can write.
    fn holds_only_own_repositories(&self, folder: &Path) -> bool {
        let is_own = |link: &Path| {
            let target = admin::points_to(link).ok().flatten();
            let target = target.and_then(|it| link.with_file_name(it).canonicalize().ok());
            target.is_some_and(|it| it.starts_with(self.state.admin.join("modules")))
        };
        let mut folders = vec![folder.to_owned()];
        while let Some(folder) = folders.pop() {
            let link = folder.join(".git");
            if files::metadata(&link).is_some() && !is_own(&link) {
                return false;
            }
            folders.extend(
                files::entries(&folder)
                    .into_iter()
                    .filter(|it| files::is_folder(it)),
            );
        }
        true
    }

    /// The commit that the repository at `path` is on, if there is one.
    pub(super) fn submodule_head(&self, path: &RepoPath) -> Result<Option<CommitId>> {
        let Some(git) = self.inside(path)? else {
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
                && self.unconfined_in(&path).is_none()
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
            if let Some(git) = self.inside(&path)?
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

    /// Git that only reads the repository at `submodule`, if there is one. It is confined if runs
    /// are, since they can write a nested repository's settings.
    fn inside(&self, submodule: &RepoPath) -> Result<Option<Git<'_>>> {
        let Some(git) = self.unconfined_in(submodule) else {
            return Ok(None);
        };
        Ok(Some(match self.repo.reader(self.path())? {
            Some(reader) => git.runs_project_code(Some(reader.sandbox)),
            None => git,
        }))
    }

    /// Git in the repository at `submodule`, if there is one.
    fn unconfined_in(&self, submodule: &RepoPath) -> Option<Git<'_>> {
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
