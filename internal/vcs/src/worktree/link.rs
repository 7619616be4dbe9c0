//! The link between a worktree and its repository: the `.git` file, and git's folder that it points
//! to.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use fs_err as fs;

use super::Worktree;
use crate::{Error, Repo, Result, files};

/// A file in git's folder for a worktree that Galley made, holding that worktree's path.
const MARK: &str = "galley";

/// Makes `path` a worktree at `head`, detached and with no index, and leaves any files there as
/// they are.
pub(super) fn attach(repo: &Repo, path: &Path, head: &str) -> Result<PathBuf> {
    let _lock = repo.lock()?;
    forget(repo, path)?;
    fs::create_dir_all(path)?;
    // Git wants an empty folder, so it gets one inside, whose `.git` file is then moved up.
    let outer = path.join(".galley-attach");
    let inner = outer.join(path.file_name().unwrap_or("worktree".as_ref()));
    forget(repo, &inner)?;
    files::remove(&outer)?;
    let git = repo
        .git()
        .set("core.sparseCheckout", "false")
        .set("worktree.useRelativePaths", "false");
    git.args(["worktree", "add", "--quiet", "--no-checkout", "--detach"])
        .arg(&inner)
        .arg(head)
        .run()?;
    let admin = points_to(&inner.join(".git"))
        .ok_or_else(|| Error::unreadable("a new worktree's .git file"))?;
    fs::write(admin.join(MARK), line("", path))?;
    // Replaced whole: another git may be listing the worktrees at this moment.
    let draft = admin.join("gitdir.galley");
    fs::write(&draft, line("", &path.join(".git")))?;
    fs::rename(&draft, admin.join("gitdir"))?;
    fs::rename(inner.join(".git"), path.join(".git"))?;
    files::remove(&outer)?;
    Ok(admin)
}

/// Removes git's record of a worktree at `path`, and of no other. The caller holds the repository's
/// lock.
pub(super) fn forget(repo: &Repo, path: &Path) -> Result<()> {
    for admin in files::entries(&repo.common.join("worktrees")) {
        if serves(&admin, path) {
            files::remove(&admin)?;
        }
    }
    Ok(())
}

/// Whether `admin` is git's folder for the worktree at `path`.
fn serves(admin: &Path, path: &Path) -> bool {
    points_to(&admin.join("gitdir")).is_some_and(|link| link == path.join(".git"))
}

/// The path that one of git's link files holds.
fn points_to(file: &Path) -> Option<PathBuf> {
    let text = files::read(file)?;
    let path = text.strip_prefix(b"gitdir: ").unwrap_or(&text);
    Some(OsStr::from_bytes(path.trim_ascii_end()).into())
}

fn line(prefix: &str, path: &Path) -> Vec<u8> {
    [prefix.as_bytes(), path.as_os_str().as_bytes(), b"\n"].concat()
}

impl Worktree {
    /// A file that exists from when the user is given the worktree until a task takes it back.
    pub(super) fn handed_over(&self) -> PathBuf {
        self.site.private.join("handed-over")
    }

    /// Whether the folder is still Galley's. The user may have removed the worktree and put
    /// something of their own in its place.
    fn is_own_folder(&self) -> bool {
        let path = &self.site.path;
        let admin = &self.state.admin;
        let is_marked = |admin: &Path| points_to(&admin.join(MARK)).as_ref() == Some(path);
        let link_is_ours = points_to(&path.join(".git"))
            .is_some_and(|to| is_marked(&to) || to == *admin && !serves(admin, path));
        link_is_ours || is_marked(admin) && !self.handed_over().exists()
    }

    /// Mends a link that was cut or redirected, so that git can never mistake a parent repository
    /// for this one.
    pub(super) fn repair(&mut self) -> Result<()> {
        let path = &self.site.path;
        let link = path.join(".git");
        if !files::is_folder(path) {
            let message = format!("the worktree {} was deleted or replaced", path.display());
            return Err(galley_contract::Error::conflict(message).into());
        }
        if !self.is_own_folder() {
            let task = &self.site.task;
            let hint = format!("Move it away; the task's work is saved under refs/galley/{task}/");
            let message = format!(
                "{} is no longer the worktree that Galley made, so it was left alone",
                path.display()
            );
            return Err(galley_contract::Error::conflict(message).hint(hint).into());
        }
        if files::is_folder(&link) {
            // `git init` was run here. Its commits are someone's work, so they are kept.
            let aside = tempfile::Builder::new()
                .prefix("replaced-git-")
                .tempdir_in(self.rescued()?)?
                .keep();
            fs::rename(&link, aside)?;
        }
        let admin = &self.state.admin;
        if !(serves(admin, path)
            && admin.join("HEAD").is_file()
            && admin.join("commondir").is_file())
        {
            self.state.admin = attach(&self.repo, path, self.state.head.as_str())?;
            files::copy_index(&self.submission_index(), &self.real_index())?;
            return self.save_state();
        }
        if points_to(&link).as_ref() != Some(admin) {
            files::remove(&link)?;
            fs::write(&link, line("gitdir: ", admin))?;
        }
        // Every program that could hold these was ours, and has ended.
        ["index.lock", "HEAD.lock"]
            .iter()
            .try_for_each(|lock| files::remove(&admin.join(lock)))
    }
}
