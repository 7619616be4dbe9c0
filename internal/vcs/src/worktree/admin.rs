//! Git's own folder for a worktree, under `worktrees/` in the repository.
//!
//! Git reads every such folder for commands like `branch`, `fetch` and `gc`, and fails on one with
//! an empty file. `git worktree add` syncs none of them, so Galley writes the folder itself.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use fs_err as fs;
use galley_contract::OrLog;

use crate::{Repo, Result, disk, files};

/// A file in git's folder for a worktree that Galley made, holding that worktree's path.
pub(crate) const MARK: &str = "galley";

/// A file in git's folder for a worktree, which says that some of its files were found empty.
pub(super) const DAMAGED: &str = "galley-damaged";

/// Where these folders are while they are being written or deleted. It is as deep as `worktrees`.
const DRAFTS: &str = "galley-drafts";

const COMMON_FOLDER: &[u8] = b"../..\n";

/// A HEAD that git accepts and that names no commit.
pub(super) const NO_HEAD: &[u8] = b"ref: refs/heads/galley-has-no-head\n";

/// Makes `path` a worktree at `head`, detached and with no index, and leaves any files there as
/// they are.
pub(super) fn attach(repo: &Repo, path: &Path, head: &str) -> Result<PathBuf> {
    let _lock = repo.lock()?;
    forget(repo, path)?;
    let admin = free_name(repo, path);
    let draft = new_draft(repo)?;
    fs::create_dir(&draft)?;
    let link = path.join(".git");
    fs::write(draft.join("commondir"), COMMON_FOLDER)?;
    fs::write(draft.join("gitdir"), line("", &link))?;
    fs::write(draft.join(MARK), line("", path))?;
    write_head(repo, &draft, head)?;
    copy_settings(repo, &draft)?;
    share_keys(repo, &draft)?;
    // The link comes first, because `git worktree prune` removes a folder that has none.
    fs::create_dir_all(path)?;
    files::remove(&link)?;
    fs::write(&link, line("gitdir: ", &admin))?;
    let mut written = files::entries(&draft);
    written.extend([link, draft.clone()]);
    disk::sync_all(&written)?;
    files::create_parent(&admin)?;
    fs::rename(&draft, &admin)?;
    disk::sync_parent(&admin)?;
    remove_drafts(repo);
    Ok(admin)
}

/// Removes git's record of a worktree at `path`, and of no other. The caller holds the repository's
/// lock.
pub(super) fn forget(repo: &Repo, path: &Path) -> Result<()> {
    for admin in folders_for(repo, path)? {
        // A full disk may have no room for the folder of drafts, and deleting makes some.
        match new_draft(repo).or_log("make the folder of drafts") {
            Some(draft) => fs::rename(&admin, draft)?,
            None => files::remove(&admin)?,
        }
        // If a power cut brought it back, git would take its branch to be checked out.
        disk::sync_parent(&admin)?;
        remove_drafts(repo);
    }
    Ok(())
}

/// Git's folders for the worktree at `path`. There is one, unless something went wrong.
pub(crate) fn folders_for(repo: &Repo, path: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for admin in files::entries(&repo.common.join("worktrees")) {
        let lost_its_link = disk::is_blank(&admin.join("gitdir"))? && is_marked(&admin, path)?;
        if lost_its_link || serves(&admin, path)? {
            found.push(admin);
        }
    }
    Ok(found)
}

/// Mends the empty files that a power cut left in the folder of any of Galley's worktrees, as far
/// as the repository needs. Its own task does the rest.
pub(crate) fn mend_all(repo: &Repo) {
    for admin in files::entries(&repo.common.join("worktrees")) {
        mend(&admin).or_log("mend git's folder for a worktree");
    }
}

pub(super) fn mend(admin: &Path) -> Result<()> {
    // An older Galley attached a worktree under this name, and marked it afterwards.
    let is_half_attached = || {
        files::read(&admin.join("gitdir")).is_some_and(|link| link.contains_str(".galley-attach"))
    };
    if !admin.join(MARK).exists() && !is_half_attached() {
        return Ok(());
    }
    let remedies = [
        ("commondir", Some(COMMON_FOLDER)),
        ("HEAD", Some(NO_HEAD)),
        ("index", None),
    ];
    for (name, content) in remedies {
        let file = admin.join(name);
        if !disk::is_blank(&file)? {
            continue;
        }
        tracing::warn!("repairing {}, which is empty", file.display());
        disk::write(&admin.join(DAMAGED), b"")?;
        match content {
            Some(content) => disk::write(&file, content)?,
            None => files::remove(&file)?,
        }
    }
    Ok(())
}

/// Whether `admin` is git's folder for the worktree at `path`.
pub(super) fn serves(admin: &Path, path: &Path) -> io::Result<bool> {
    Ok(points_to(&admin.join("gitdir"))? == Some(path.join(".git")))
}

/// Whether Galley made `admin` for a worktree at `path`.
pub(super) fn is_marked(admin: &Path, path: &Path) -> io::Result<bool> {
    Ok(points_to(&admin.join(MARK))?.as_deref() == Some(path))
}

/// The path that one of git's link files holds.
pub(super) fn points_to(file: &Path) -> io::Result<Option<PathBuf>> {
    if !file.is_file() {
        return Ok(None);
    }
    let Some(text) = files::if_present(fs::read(file))? else {
        return Ok(None);
    };
    let path = text.strip_prefix(b"gitdir: ").unwrap_or(&text);
    if path.is_empty() || path.contains(&0) {
        return Ok(None);
    }
    Ok(Some(OsStr::from_bytes(path.trim_ascii_end()).into()))
}

pub(super) fn line(prefix: &str, path: &Path) -> Vec<u8> {
    [prefix.as_bytes(), path.as_os_str().as_bytes(), b"\n"].concat()
}

/// Lets git-crypt find its keys, which it looks for in the git folder of the checkout at hand.
pub(super) fn share_keys(repo: &Repo, git_folder: &Path) -> Result<()> {
    let candidates = [&repo.own_git_folder, &repo.common].map(|folder| folder.join("git-crypt"));
    let Some(keys) = candidates.into_iter().find(|keys| keys.is_dir()) else {
        return Ok(());
    };
    let link = git_folder.join("git-crypt");
    files::remove(&link)?;
    Ok(fs::os::unix::fs::symlink(keys, link)?)
}

/// A folder that does not exist yet, named after the worktree and fit to be part of a ref's name.
fn free_name(repo: &Repo, path: &Path) -> PathBuf {
    let name = path.file_name().unwrap_or("worktree".as_ref());
    let name = name.to_string_lossy().replace(
        |letter: char| !letter.is_ascii_alphanumeric() && letter != '_',
        "-",
    );
    let folder = repo.common.join("worktrees");
    let mut admin = folder.join(&name);
    let mut number = 0;
    while files::metadata(&admin).is_some() {
        number += 1;
        admin = folder.join(format!("{name}{number}"));
    }
    admin
}

fn new_draft(repo: &Repo) -> io::Result<PathBuf> {
    let drafts = repo.common.join(DRAFTS);
    fs::create_dir_all(&drafts)?;
    Ok(drafts.join(fastrand::u64(..).to_string()))
}

fn remove_drafts(repo: &Repo) {
    files::remove(&repo.common.join(DRAFTS)).or_log("remove the folder of drafts");
}

fn write_head(repo: &Repo, draft: &Path, head: &str) -> Result<()> {
    let file = draft.join("HEAD");
    if !repo.common.join("reftable").is_dir() {
        return Ok(fs::write(&file, format!("{head}\n"))?);
    }
    // With reftable, the file only marks a git folder, and the real HEAD is in the tables.
    fs::write(&file, "ref: refs/heads/.invalid\n")?;
    let tables = draft.join("reftable");
    fs::create_dir(&tables)?;
    repo.git()
        .env("GIT_DIR", draft)
        .args(["update-ref", "--no-deref", "HEAD", head])
        .execute()?;
    Ok(disk::sync(&tables)?)
}

/// Copies the settings that belong to the user's checkout alone, as `git worktree add` does.
fn copy_settings(repo: &Repo, draft: &Path) -> Result<()> {
    let own = repo.own_git_folder.join("config.worktree");
    let copy = draft.join("config.worktree");
    if files::if_present(fs::copy(own, &copy))?.is_none() {
        return Ok(());
    }
    for key in ["core.bare", "core.worktree"] {
        // Git exits 5 if the key is not set.
        repo.git()
            .args(["config", "--file"])
            .arg(&copy)
            .args(["--unset-all", key])
            .finish_if(|code| code == 0 || code == 5)?;
    }
    Ok(disk::sync(&copy)?)
}
