//! Small file operations that never follow a link.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::Path;
use std::time::{Duration, SystemTime};

use galley_contract::{RepoPath, digest, hex};
use sha2::{Digest, Sha256};

use crate::Result;
use crate::error::At;

/// Copies with the modification time, by which git knows whose timestamps are too fresh to trust.
pub(super) fn copy_index(from: &Path, to: &Path) -> Result<()> {
    let temporary = to.with_extension("galley");
    let copy = || {
        let (mut source, mut copy) = (File::open(from)?, File::create(&temporary)?);
        io::copy(&mut source, &mut copy)?;
        copy.set_modified(source.metadata()?.modified()?)?;
        fs::rename(&temporary, to)
    };
    copy().at(to)
}

/// Whether two indexes are the same, going by the checksum that ends each.
pub(super) fn same_index(one: &Path, other: &Path) -> bool {
    let checksum = |path| {
        let (file, mut end) = (File::open(path).ok()?, [0; 20]);
        file.read_exact_at(&mut end, file.metadata().ok()?.len().checked_sub(20)?)
            .ok()
            .map(|()| end)
    };
    checksum(one).is_some_and(|sum| checksum(other) == Some(sum))
}

/// Removes whatever is at `path`, if anything is.
pub(crate) fn remove(path: &Path) -> Result<()> {
    match path.symlink_metadata() {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(())
        }
        Ok(found) if found.is_dir() => fs::remove_dir_all(path)
            .or_else(|_| make_writable(path).and_then(|()| fs::remove_dir_all(path)))
            .at(path),
        _ => fs::remove_file(path).at(path),
    }
}

/// Removes `path`, and the folders above it that this leaves empty.
pub(super) fn remove_with_empty_folders(root: &Path, path: &RepoPath) -> Result<()> {
    remove(&root.join(path.as_path()))?;
    let folders: Vec<RepoPath> = path.folders().collect();
    let _ = folders
        .iter()
        .rev()
        .try_for_each(|folder| fs::remove_dir(root.join(folder.as_path())));
    Ok(())
}

/// When the file's inode last changed.
pub(super) fn changed_at(file: &fs::Metadata) -> Option<SystemTime> {
    SystemTime::UNIX_EPOCH.checked_add(Duration::new(
        file.ctime().try_into().ok()?,
        file.ctime_nsec().try_into().ok()?,
    ))
}

/// Some package caches take the write permission off their folders.
fn make_writable(folder: &Path) -> io::Result<()> {
    fs::set_permissions(folder, Permissions::from_mode(0o700))?;
    fs::read_dir(folder)?.try_for_each(|entry| {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            make_writable(&entry.path())
        } else {
            Ok(())
        }
    })
}

/// Whether `path` is a file or a link that git could stage, reached through real folders only.
pub(super) fn is_stageable(root: &Path, path: &RepoPath) -> bool {
    let found = |path: &RepoPath| root.join(path.as_path()).symlink_metadata();
    path.folders()
        .all(|folder| found(&folder).is_ok_and(|folder| folder.is_dir()))
        && found(path).is_ok_and(|file| file.is_file() || file.is_symlink())
}

/// Changes whenever what git would stage for `path` does.
pub(super) fn fingerprint(path: &Path) -> Result<String> {
    let read = || match path.symlink_metadata() {
        Ok(found) if found.is_symlink() => Ok(format!(
            "link {}",
            digest(fs::read_link(path)?.as_os_str().as_bytes())
        )),
        Ok(found) if found.is_file() => {
            let (mut file, mut hash, mut block) = (File::open(path)?, Sha256::new(), [0; 1 << 15]);
            while let length @ 1.. = file.read(&mut block)? {
                hash.update(&block[..length]);
            }
            Ok(format!(
                "{:o} {}",
                found.permissions().mode() & 0o100,
                hex(&hash.finalize())
            ))
        }
        Ok(found) if found.is_dir() => Ok("folder".to_owned()),
        _ => Ok("absent".to_owned()),
    };
    read().at(path)
}
