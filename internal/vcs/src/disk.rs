//! Getting files onto the disk, and telling whether those that were not may have been lost.

use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use fs_err::{self as fs, File};

use crate::{files, threads};

/// How many syncs may be under way at once.
const MAX_SYNCS_AT_ONCE: usize = 8;
/// Fewer syncs than this are not worth a thread.
const SYNCS_FOR_A_THREAD: usize = 4;

/// Replaces the file at `path`, so that a power cut leaves either the old content or the new.
pub(crate) fn write(path: &Path, content: &[u8]) -> io::Result<()> {
    let draft = path.with_extension(format!("galley-{}", fastrand::u32(..)));
    let written = write_new(&draft, content).and_then(|()| fs::rename(&draft, path));
    if written.is_err() {
        files::if_present(fs::remove_file(&draft))?;
    }
    written?;
    sync_parent(path)
}

/// Writes and syncs a file that nothing reads yet.
pub(crate) fn write_new(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut file = File::create(path)?;
    file.write_all(content)?;
    file.sync_data()
}

/// Syncs a file, or a folder's list of names, if it is there.
pub(crate) fn sync(path: &Path) -> io::Result<()> {
    let Some(file) = files::if_present(File::open(path))? else {
        return Ok(());
    };
    match rustix::fs::fsync(file.file()) {
        // Some file systems cannot sync a folder.
        Err(rustix::io::Errno::INVAL) => Ok(()),
        synced => Ok(synced?),
    }
}

/// Syncs each of `paths`, in no order. A disk takes syncs that come together in one flush.
pub(crate) fn sync_all<P: AsRef<Path> + Sync>(paths: &[P]) -> io::Result<()> {
    let share = paths
        .len()
        .div_ceil(MAX_SYNCS_AT_ONCE)
        .max(SYNCS_FOR_A_THREAD);
    let sync_each = |share: &[P]| share.iter().try_for_each(|path| sync(path.as_ref()));
    let results = threads::in_shares(paths, share, sync_each);
    results.into_iter().collect()
}

/// Makes the creation, renaming or removal of `path` last.
pub(crate) fn sync_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), sync)
}

/// Syncs everything on the file system that holds `path`. This may take seconds.
#[cfg(target_os = "linux")]
pub(crate) fn sync_file_system(path: &Path) -> io::Result<()> {
    Ok(rustix::fs::syncfs(File::open(path)?.file())?)
}

/// Syncs every file system, since this system cannot sync just one.
#[cfg(not(target_os = "linux"))]
pub(crate) fn sync_file_system(path: &Path) -> io::Result<()> {
    rustix::fs::sync();
    File::open(path)?.sync_all()
}

/// Whether `path` is a file that is empty or starts with a zero byte, as a power cut leaves one.
pub(crate) fn is_blank(path: &Path) -> io::Result<bool> {
    if !files::metadata(path).is_some_and(|found| found.is_file()) {
        return Ok(false);
    }
    let Some(mut file) = files::if_present(File::open(path))? else {
        return Ok(false);
    };
    let mut first = [0];
    Ok(file.read(&mut first)? == 0 || first == [0])
}

/// A name for this mounting of the file system that holds `path`.
///
/// While it stays the same, whatever was written there can be read back, synced or not.
pub(crate) fn mounting(path: &Path) -> io::Result<String> {
    let device = fs::metadata(path)?.dev();
    Ok(format!("{} {device}", boot_and_mount(path)?))
}

#[cfg(target_os = "linux")]
fn boot_and_mount(path: &Path) -> io::Result<String> {
    use rustix::fs::{AtFlags, CWD, StatxFlags, statx};

    /// `STATX_MNT_ID_UNIQUE`. A kernel before 6.8 answers with an id that it may use again.
    const UNIQUE_ID: StatxFlags = StatxFlags::from_bits_retain(0x4000);

    let boot = files::if_present(fs::read_to_string("/proc/sys/kernel/random/boot_id"))?;
    let mount = match statx(CWD, path, AtFlags::empty(), UNIQUE_ID) {
        Err(rustix::io::Errno::NOSYS) => 0,
        found => found?.stx_mnt_id,
    };
    Ok(format!("{} {mount}", boot.unwrap_or_default().trim()))
}

#[cfg(not(target_os = "linux"))]
fn boot_and_mount(_: &Path) -> io::Result<String> {
    let boot = std::process::Command::new("/usr/sbin/sysctl")
        .args(["-n", "kern.bootsessionuuid"])
        .output()?;
    Ok(String::from_utf8_lossy(&boot.stdout).trim().to_owned())
}
