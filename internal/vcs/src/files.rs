//! Small file operations. None of them follows a link unless it says so.

use std::fs::{Metadata, Permissions};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use fs_err::{self as fs, File};
use galley_contract::{OrLog, RepoPath, digest, hex};
use sha2::{Digest, Sha256};

use crate::Result;

/// How many milliseconds to wait for the clock of files to advance. Its usual step is 10 or less.
const MAX_STAMP_WAIT_MS: u32 = 50;

/// Turns "there is no such file" into `None`, and leaves any other error as it is.
pub(crate) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        other => other.map(Some),
    }
}

/// What is at `path`. Something that cannot be looked at is logged, and counts as absent.
pub(crate) fn metadata(path: &Path) -> Option<Metadata> {
    if_present(fs::symlink_metadata(path)).or_log("look at a file")?
}

/// A file's content, through any link. One that cannot be read is logged, and counts as absent.
pub(crate) fn read(path: &Path) -> Option<Vec<u8>> {
    if_present(fs::read(path)).or_log("read a file")?
}

/// Whether `path` is a real folder, and not a link to one.
pub(crate) fn is_folder(path: &Path) -> bool {
    metadata(path).is_some_and(|found| found.is_dir())
}

/// The paths in `folder`. A folder that cannot be listed is logged, and counts as empty.
pub(crate) fn entries(folder: &Path) -> Vec<PathBuf> {
    let listing = if_present(fs::read_dir(folder))
        .or_log("list a folder")
        .flatten();
    listing
        .into_iter()
        .flatten()
        .filter_map(|entry| entry.or_log("list a folder"))
        .map(|entry| entry.path())
        .collect()
}

/// Makes the folders above `path`.
pub(crate) fn create_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}

/// Copies an index with its modification time, by which git knows whose timestamps are too fresh to
/// trust.
pub(crate) fn copy_index(from: &Path, to: &Path) -> Result<()> {
    let temporary = to.with_extension("galley");
    let mut source = File::open(from)?;
    let mut copy = File::create(&temporary)?;
    // Between the standard library's own files, the kernel does the copying.
    io::copy(source.file_mut(), copy.file_mut()).map_err(|error| {
        io::Error::new(
            error.kind(),
            format!("cannot write {}: {error}", to.display()),
        )
    })?;
    copy.set_modified(source.metadata()?.modified()?)?;
    // An empty index in a worktree's git folder would break `git gc` for the whole repository.
    if to.ends_with("index") {
        copy.sync_data()?;
    }
    Ok(fs::rename(&temporary, to)?)
}

/// Whether `path` is a folder that can be read and holds nothing.
pub(crate) fn is_empty_folder(path: &Path) -> bool {
    fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none())
}

/// Whether one of Galley's own indexes is there, with neither its start nor its end lost.
pub(crate) fn is_whole_index(path: &Path) -> io::Result<bool> {
    /// A header and a checksum.
    const MIN_BYTES: u64 = 32;

    let Some(mut file) = if_present(File::open(path))? else {
        return Ok(false);
    };
    if file.metadata()?.len() < MIN_BYTES {
        return Ok(false);
    }
    let mut signature = [0; 4];
    file.read_exact(&mut signature)?;
    Ok(signature == *b"DIRC" && index_checksum(path)? != [0; 20])
}

/// Whether two indexes are the same, going by the checksum that ends each. Git may leave that out.
pub(crate) fn same_index(one: &Path, other: &Path) -> bool {
    let checksum = |path| if_present(index_checksum(path)).or_log("read an index's checksum")?;
    checksum(one).is_some_and(|sum| sum != [0; 20] && checksum(other) == Some(sum))
}

fn index_checksum(path: &Path) -> io::Result<[u8; 20]> {
    let mut file = File::open(path)?;
    let mut checksum = [0; 20];
    file.seek(SeekFrom::End(-20))?;
    file.read_exact(&mut checksum)?;
    Ok(checksum)
}

/// Removes whatever is at `path`, if anything is. If some of it cannot go, the rest still does.
pub fn remove(path: &Path) -> Result<()> {
    let Some(found) = if_present(fs::symlink_metadata(path))? else {
        return Ok(());
    };
    if !found.is_dir() {
        fs::remove_file(path)?;
    } else if fs::remove_dir_all(path)
        .or_log("remove a folder as it is")
        .is_none()
    {
        remove_stubborn(path)?;
        if_present(fs::remove_dir_all(path))?;
    }
    Ok(())
}

/// Removes `path`, and the folders above it that this leaves empty.
pub(crate) fn remove_with_empty_folders(root: &Path, path: &RepoPath) -> Result<()> {
    remove(&root.join(path.as_path()))?;
    remove_empty_folders(root, &path.folders().collect::<Vec<_>>());
    Ok(())
}

/// Removes `folders`, each of which lies in the one before, from the last until one is not empty.
pub(crate) fn remove_empty_folders(root: &Path, folders: &[RepoPath]) {
    for folder in folders.iter().rev() {
        if !remove_if_empty(&root.join(folder.as_path())) {
            break;
        }
    }
}

/// Removes `folder` if it is empty, and says whether it did.
pub(crate) fn remove_if_empty(folder: &Path) -> bool {
    match fs::remove_dir(folder) {
        Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => false,
        removed => removed.or_log("remove an empty folder").is_some(),
    }
}

/// When the file's inode last changed.
pub(crate) fn changed_at(file: &Metadata) -> Option<SystemTime> {
    let seconds = file.ctime().try_into().ok()?;
    let nanoseconds = file.ctime_nsec().try_into().ok()?;
    SystemTime::UNIX_EPOCH.checked_add(Duration::new(seconds, nanoseconds))
}

/// A time that is later than the stamp of every change so far, and no later than that of any change
/// to come, on the file system of `folder`.
///
/// Files are stamped by a clock that moves in steps, so changes on both sides of one moment can
/// carry the same stamp. This waits for the next step.
pub(crate) fn next_stamp(folder: &Path) -> io::Result<SystemTime> {
    let mut file = tempfile::tempfile_in(folder)?;
    let first = file.metadata()?.modified()?;
    for _ in 0..MAX_STAMP_WAIT_MS {
        file.write_all(b".")?;
        let stamp = file.metadata()?.modified()?;
        if stamp != first {
            return Ok(stamp);
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    Ok(first)
}

/// Empties `folder` as far as it can, and gives the first error.
///
/// Each folder gets its write permission back, which some package caches take off.
fn remove_stubborn(folder: &Path) -> io::Result<()> {
    fs::set_permissions(folder, Permissions::from_mode(0o700)).or_log("make a folder writable");
    let mut outcome = Ok(());
    for entry in fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()? {
        let path = entry.path();
        let removed = if !entry.file_type()?.is_dir() {
            fs::remove_file(&path)
        } else if fs::remove_dir_all(&path).is_ok() {
            Ok(())
        } else {
            remove_stubborn(&path).and_then(|()| fs::remove_dir(&path))
        };
        outcome = outcome.and(removed);
    }
    outcome
}

/// Whether `path` is a file or a link that git could stage, reached through real folders only.
pub(crate) fn is_stageable(root: &Path, path: &RepoPath) -> bool {
    path.folders()
        .all(|folder| is_folder(&root.join(folder.as_path())))
        && metadata(&root.join(path.as_path()))
            .is_some_and(|file| file.is_file() || file.is_symlink())
}

/// A text that changes whenever what git would stage for `path` does.
pub(crate) fn fingerprint(path: &Path) -> Result<String> {
    Ok(match metadata(path) {
        Some(found) if found.is_symlink() => {
            let target = fs::read_link(path)?;
            format!("link {}", digest(target.as_os_str().as_bytes()))
        }
        Some(found) if found.is_file() => {
            let executable = found.permissions().mode() & 0o100;
            format!("{executable:o} {}", hash_file(path)?)
        }
        Some(found) if found.is_dir() => "folder".to_owned(),
        _ => "absent".to_owned(),
    })
}

fn hash_file(path: &Path) -> io::Result<String> {
    let mut file = File::open(path)?;
    let mut hash = Sha256::new();
    let mut block = [0; 1 << 15];
    while let length @ 1.. = file.read(&mut block)? {
        hash.update(&block[..length]);
    }
    Ok(hex(&hash.finalize()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_stamp_parts_the_changes_before_it_from_those_after() {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: String| {
            let path = folder.path().join(name);
            fs::write(&path, "").unwrap();
            path
        };
        for number in 0..20 {
            let before = write(format!("before-{number}"));
            let stamp = next_stamp(folder.path()).ok();
            let after = write(format!("after-{number}"));
            assert!(changed_at(&metadata(&before).unwrap()) < stamp);
            assert!(changed_at(&metadata(&after).unwrap()) >= stamp);
        }
    }
}
