//! Fast-forwarding one of the user's own branches, with the checkout that is on it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use bstr::ByteSlice;
use galley_contract::{CommitId, OrLog, RepoPath, TreeId, some_of};

use crate::git::{self, Git, fields, message};
use crate::stale_locks::remove_stale;
use crate::worktree::{MARK, REFLOG_NOTE};
use crate::{Error, Repo, Result, disk, files};

/// How long to wait for the index, which an editor's git locks for a moment at a time.
const INDEX_PATIENCE: Duration = Duration::from_secs(2);

/// A write that is cut short ends at a multiple of this. A person's edit seldom does.
const WRITE_BLOCK: usize = 4096;

/// The files in which git names the branch that a checkout is rebasing or bisecting.
const DETACHED_OPERATIONS: [(&str, &str); 3] = [
    ("rebase-merge/head-name", "rebased"),
    ("rebase-apply/head-name", "rebased"),
    ("BISECT_START", "bisected"),
];

/// A branch of the user's, and the checkout that is on it, if one is.
#[derive(Debug)]
pub struct UserBranch {
    repo: Repo,
    name: String,
    checkout: Option<Repo>,
}

impl UserBranch {
    /// Fails if the branch cannot be moved without disturbing someone, as in a rebase.
    pub fn open(repo: &Repo, name: &str) -> Result<Self> {
        // Nothing here may be cut short by a shutdown, or the user's files would be half written.
        let repo = repo.with_scope(&repo.runner.scope.unstoppable());
        check_no_operation(&repo, name)?;
        let mut folders = repo.checkouts_of(name)?;
        folders.retain(|folder| folder.join(".git").exists());
        let checkout = match folders.as_slice() {
            [] => None,
            [folder] if folder == repo.root() => Some(repo.clone()),
            // Another repository may have taken the place of a checkout that was deleted.
            [folder] => Some(Repo::discover(folder, &repo.runner.scope)?)
                .filter(|checkout| checkout.common == repo.common)
                .map(|checkout| checkout.confined(repo.sandboxes().cloned())),
            _ => {
                let folders = some_of(folders.iter().map(|folder| folder.display()), 5);
                let cause = format!("{name} is checked out more than once, in {folders}");
                return Err(refusal(cause, "Switch all but one to another branch"));
            }
        };
        if let Some(checkout) = &checkout
            && checkout.own_git_folder.join(MARK).exists()
        {
            let cause = format!("{name} is the branch of a task that has not been accepted");
            return Err(refusal(
                cause,
                "Finish that task first, or name another with --into",
            ));
        }
        Ok(Self {
            repo,
            name: name.to_owned(),
            checkout,
        })
    }

    /// Fails if making `tree` of the commit `from` would touch a file that has unsaved edits.
    pub fn check_clear(&self, from: &CommitId, tree: &TreeId) -> Result<()> {
        let Some(checkout) = &self.checkout else {
            return Ok(());
        };
        let folder = checkout.root().display();
        if checkout.own_git_folder.join("MERGE_HEAD").exists() {
            let cause = format!("a merge is half done in {folder}");
            return Err(refusal(cause, "Finish it or abort it"));
        }
        wait_for_index(checkout)?;
        let in_the_way = edits_in_the_way(checkout, from, tree)?;
        if in_the_way.is_empty() {
            return Ok(());
        }
        let paths = some_of(&in_the_way, 10);
        let cause = format!("it would overwrite what you have not committed in {folder}: {paths}");
        Err(refusal(
            cause,
            "Commit that, or set it aside with `git stash --all -- PATH`",
        ))
    }

    /// Whether [`Self::fast_forward`] leaves out a `post-merge` hook that git would run.
    pub fn skips_merge_hook(&self) -> Result<bool> {
        let (Some(checkout), Some(_)) = (&self.checkout, self.repo.sandboxes()) else {
            return Ok(false);
        };
        Ok(checkout.has_hook(checkout.config()?, checkout.root(), "post-merge"))
    }

    /// Moves the branch from `from` to `to`, unless it has gone elsewhere meanwhile.
    ///
    /// A checkout is updated by `git merge --ff-only`, whose output and hooks' output go to `log`.
    /// If the repository is confined, no hook runs.
    pub fn fast_forward(
        &self,
        from: &CommitId,
        to: &CommitId,
        reason: &str,
        time_limit: Duration,
        log: &Path,
    ) -> Result<()> {
        let reference = format!("refs/heads/{}", self.name);
        let note = format!("{REFLOG_NOTE}: {reason}");
        let site = self.checkout.as_ref().unwrap_or(&self.repo);
        let git = match self.repo.sandboxes() {
            // A hook may run what has just landed, and no sandbox may write the user's checkout.
            Some(_) => git_on_files(site),
            None => site.runner.with_hooks(site.root()).runs_project_code(None),
        };
        let git = git
            .set("core.logAllRefUpdates", "true")
            .time_limit(time_limit);
        let git = if self.checkout.is_some() {
            // A merge moves whatever is checked out, from wherever that is.
            let is_on_branch = site.branch_named("HEAD")?.as_ref() == Some(&reference);
            if !is_on_branch || site.resolve("HEAD")?.as_ref() != Some(from) {
                return Ok(());
            }
            git.env("GIT_REFLOG_ACTION", note)
                .args([
                    "merge",
                    "--quiet",
                    "--ff-only",
                    "--no-squash",
                    "--no-autostash",
                ])
                .args(["--no-overwrite-ignore", to.as_str()])
        } else {
            git.args([
                "update-ref",
                "-m",
                &note,
                &reference,
                to.as_str(),
                from.as_str(),
            ])
        };
        let ran = git.finish_logged(log)?;
        let tip = self.repo.branch_tip(&self.name)?;
        if let Some(tip) = &tip
            && self.repo.is_ancestor(to, tip)?
        {
            return Ok(disk::sync_parent(&self.repo.common.join(reference))?);
        }
        self.take_back_index(from, to)?;
        if tip.as_ref() != Some(from) {
            return Ok(());
        }
        let output = message(&ran.stdout);
        let cause = format!(
            "git did not move {}, and {}:\n{output}",
            self.name, ran.ending
        );
        Err(galley_contract::Error::needs_user(cause.trim_end()).into())
    }

    /// Cleans up after a [`Self::fast_forward`] that was killed. Its git must have ended.
    ///
    /// If the branch has not moved, its checkout is put back to `from`. A file that holds anything
    /// but what git was writing is the user's, and stays.
    pub fn recover(&self, from: &CommitId, to: &CommitId) -> Result<()> {
        let site = self.checkout.as_ref().unwrap_or(&self.repo);
        let mut locks = vec![site.common.join(format!("refs/heads/{}.lock", self.name))];
        if self.checkout.is_some() {
            let names = [
                "index.lock",
                "HEAD.lock",
                "ORIG_HEAD.lock",
                "AUTO_MERGE.lock",
            ];
            locks.extend(names.map(|name| site.own_git_folder.join(name)));
        }
        remove_stale(locks, site.root());
        if self.checkout.is_none() || self.repo.branch_tip(&self.name)?.as_ref() != Some(from) {
            return Ok(());
        }
        self.take_back_index(from, to)?;
        let written = written_by_git(site, from, to)?;
        for path in &written {
            files::remove_with_empty_folders(site.root(), path)?;
        }
        // This passes over the paths that `from` lacks, or that a sparse checkout leaves out.
        git_on_files(site)
            .args(["checkout-index", "--quiet", "--index", "-z", "--stdin"])
            .paths(&written)
            .try_run()?;
        Ok(())
    }

    /// Undoes a merge that wrote the files and the index, and then could not move the branch.
    fn take_back_index(&self, from: &CommitId, to: &CommitId) -> Result<()> {
        if let Some(checkout) = &self.checkout {
            let refresh = ["update-index", "-q", "--refresh"];
            git_on_files(checkout).args(refresh).try_run()?;
            // Git refuses all of it if a file has been edited since.
            let back = ["read-tree", "-m", "-u", to.as_str(), from.as_str()];
            git_on_files(checkout).args(back).try_run()?;
        }
        Ok(())
    }
}

impl Repo {
    /// The folders of the checkouts that are on `branch`.
    pub(crate) fn checkouts_of(&self, branch: &str) -> Result<Vec<PathBuf>> {
        let _lock = self.lock()?;
        let listing = self
            .git()
            .args(["worktree", "list", "--porcelain", "-z"])
            .run()?;
        let wanted = format!("branch refs/heads/{branch}");
        let mut folders = Vec::new();
        let mut folder = None;
        for field in fields(&listing) {
            if let Some(path) = field.strip_prefix(b"worktree ") {
                folder = Some(path.to_path_lossy().into_owned());
            } else if field == wanted.as_bytes() {
                folders.extend(folder.take());
            }
        }
        // Git names the main checkout by its git folder if that lies elsewhere, as in a submodule.
        for folder in &mut folders {
            if *folder == self.common && self.own_git_folder == self.common {
                *folder = self.root().to_owned();
            }
        }
        Ok(folders)
    }
}

/// A rebase or a bisection leaves HEAD detached, and comes back to the branch at its end.
fn check_no_operation(repo: &Repo, branch: &str) -> Result<()> {
    let mut git_folders = files::entries(&repo.common.join("worktrees"));
    git_folders.push(repo.common.clone());
    for git_folder in git_folders {
        for (file, operation) in DETACHED_OPERATIONS {
            let content = files::read(&git_folder.join(file)).unwrap_or_default();
            let named = content.trim();
            if named.strip_prefix(b"refs/heads/").unwrap_or(named) == branch.as_bytes() {
                let cause = format!("{branch} is being {operation}");
                return Err(refusal(cause, "Finish that or abort it"));
            }
        }
    }
    Ok(())
}

fn wait_for_index(checkout: &Repo) -> Result<()> {
    let lock = checkout.own_git_folder.join("index.lock");
    let deadline = Instant::now() + INDEX_PATIENCE;
    while lock.exists() {
        if Instant::now() >= deadline {
            let cause = format!("another git has locked {}", lock.display());
            return Err(refusal(
                cause,
                "Let it finish; if none is running, remove that file",
            ));
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}

/// Git for a checkout that may hold a change's files, where a filter could run one of them.
fn git_on_files(checkout: &Repo) -> Git<'_> {
    checkout.git().filtering(checkout, checkout.root())
}

/// The paths that the move would write and that are edited, or are there although git lacks them.
fn edits_in_the_way(checkout: &Repo, from: &CommitId, tree: &TreeId) -> Result<Vec<RepoPath>> {
    let objects = checkout.objects()?;
    let old_tree = objects.tree_of(from)?;
    let changed = checkout.changed_paths(&old_tree, tree)?;
    let status = checkout
        .git()
        .args(["status", "--porcelain", "-z", "--no-renames"])
        .args(["--untracked-files=no", "--ignore-submodules=all"])
        .narrowed_to(&changed)
        .run()?;
    let edited: BTreeSet<&[u8]> = fields(&status).filter_map(|entry| entry.get(3..)).collect();
    let mut tracked = BTreeSet::new();
    for path in &changed {
        if objects.entry(&old_tree, path)?.is_some() {
            // Where letter case is ignored, a file that is renamed seems to be there already.
            tracked.insert(path.as_bytes().to_lowercase());
        }
    }
    let is_in_the_way = |path: &RepoPath| {
        let on_disk = files::metadata(&checkout.root().join(path.as_path()));
        let is_untracked = on_disk.is_some_and(|found| !found.is_dir())
            && !tracked.contains(&path.as_bytes().to_lowercase());
        is_untracked || edited.contains(path.as_bytes())
    };
    Ok(changed.into_iter().filter(is_in_the_way).collect())
}

/// The paths at which a checkout of `to` over `from` has left the new file, its start, or nothing.
fn written_by_git(checkout: &Repo, from: &CommitId, to: &CommitId) -> Result<Vec<RepoPath>> {
    let objects = checkout.objects()?;
    let old_tree = objects.tree_of(from)?;
    let new_tree = objects.tree_of(to)?;
    let on_disk = |path: &RepoPath| checkout.root().join(path.as_path());
    let mut changed = checkout.changed_paths(&old_tree, &new_tree)?;
    changed.retain(|path| !files::is_folder(&on_disk(path)));

    let scratch = tempfile::tempdir()?;
    let index = scratch.path().join("index");
    let git = || -> Git { git_on_files(checkout).env("GIT_INDEX_FILE", &index) };
    git().args(["read-tree", from.as_str()]).execute()?;
    git()
        .args([
            "update-index",
            "--add",
            "--remove",
            "--replace",
            "-z",
            "--stdin",
        ])
        .paths(&changed)
        .execute()?;
    let found_tree: TreeId = git::parse(&git().arg("write-tree").run()?)?;

    let mut written = Vec::new();
    for path in changed {
        let found = objects.entry(&found_tree, &path)?;
        if found == objects.entry(&old_tree, &path)? {
            continue;
        }
        let is_start_of_new = || {
            let whole = objects
                .file(&new_tree, &path)
                .or_log("read a landed file")??;
            let start = files::read(&on_disk(&path))?;
            Some(start.len() % WRITE_BLOCK == 0 && whole.starts_with(&start))
        };
        if found.is_none()
            || found == objects.entry(&new_tree, &path)?
            || is_start_of_new() == Some(true)
        {
            written.push(path);
        }
    }
    Ok(written)
}

fn refusal(cause: String, hint: &str) -> Error {
    galley_contract::Error::conflict(cause).hint(hint).into()
}
