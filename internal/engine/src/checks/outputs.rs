//! The ignored files of a clean checkout: which stay from tree to tree, and moving the others.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use fs_err as fs;
use galley_contract::project_files::{is_build_folder, is_dependency_folder};
use galley_contract::{OrLog, RepoPath};

/// Whether an ignored entry is a build's output, which a later build can start from.
///
/// Python tells a stale cache by the second and the size of its source, so that one never stays.
pub(super) fn is_warm(entry: &RepoPath, keep: &[RepoPath]) -> bool {
    let name = entry.file_name();
    is_kept(entry, keep) || (is_build_folder(name) && name != b"__pycache__")
}

/// Whether an ignored entry does no harm on another tree: its tool tells for itself what is stale.
pub(super) fn fits_any_tree(top: &Path, entry: &RepoPath, keep: &[RepoPath]) -> bool {
    let is_cargos = top.join(entry.as_path()).join(".rustc_info.json").exists();
    is_kept(entry, keep) || is_dependency_folder(entry.file_name()) || is_cargos
}

fn is_kept(entry: &RepoPath, keep: &[RepoPath]) -> bool {
    keep.iter()
        .any(|kept| entry.is_within(kept) || kept.is_within(entry))
}

/// Whether `path`, or anything under it, was changed after the file that `mark` describes.
pub(super) fn has_changed_since(path: &Path, mark: &Metadata) -> bool {
    let changed_at = |file: &Metadata| (file.ctime(), file.ctime_nsec());
    let Ok(found) = path.symlink_metadata() else {
        return false;
    };
    if changed_at(&found) > changed_at(mark) {
        return true;
    }
    found.is_dir()
        && path.read_dir().is_ok_and(|children| {
            children
                .flatten()
                .any(|child| has_changed_since(&child.path(), mark))
        })
}

/// Deletes a file or a whole folder, if it is there.
pub(super) fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}

/// Moves `entry` from under one folder to under another, in place of whatever is there.
pub(super) fn transfer(entry: &RepoPath, from: &Path, to: &Path) -> io::Result<()> {
    let target = to.join(entry.as_path());
    remove(&target)?;
    fs::create_dir_all(target.parent().unwrap_or(to))?;
    fs::rename(from.join(entry.as_path()), target)
}

/// Makes `to` a copy of the folder `from`, with hard links in place of copied files.
///
/// It is no symbolic link, which an ignore rule such as `node_modules/` would not match.
pub(super) fn link_tree(from: &Path, to: &Path) -> io::Result<()> {
    let kind = fs::symlink_metadata(from)?.file_type();
    if kind.is_symlink() {
        fs::os::unix::fs::symlink(fs::read_link(from)?, to)?;
    } else if kind.is_dir() {
        fs::create_dir_all(to)?;
        for entry in fs::read_dir(from)? {
            let name = entry?.file_name();
            link_tree(&from.join(&name), &to.join(&name))?;
        }
    } else if kind.is_file() && fs::hard_link(from, to).or_log("link a lent file").is_none() {
        fs::copy(from, to)?;
    }
    Ok(())
}
