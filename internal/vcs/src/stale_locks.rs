//! The locks that git leaves when it is killed, or the power fails under it.
//!
//! A lock does not say whose it is. It counts as live while a program has it open, or while a git
//! command that closes its locks before it is done runs in the same checkout.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use fs_err as fs;
use galley_contract::{OrLog, TaskId};

use crate::remote::FETCHED;
use crate::{Repo, disk, files};

/// How long a lock that is in use may last. The user's own `git gc` may lock any ref, but only for
/// a moment.
const LIVE_LOCK_TIME: Duration = Duration::from_secs(1);

impl Repo {
    /// Removes the locks that the task's own git commands may have left, and those of no other ref.
    /// Every process of the task must have ended.
    pub fn clear_stale_locks(&self, task: &TaskId, branch: Option<&str>) {
        let mut locks = locks_under(&self.common.join("refs/galley").join(task.as_str()));
        locks.extend(locks_under(&self.common.join(FETCHED)));
        if let Some(branch) = branch {
            locks.push(self.common.join(format!("refs/heads/{branch}.lock")));
            locks.push(self.tracking_file(&format!("{branch}.lock")));
            // Every commit takes this for a moment.
            locks.push(self.common.join("packed-refs.lock"));
        }
        remove_stale(locks, self.root());
    }
}

/// Removes those of `locks` that no program holds. One that stays is named by git's own error.
pub(crate) fn remove_stale(locks: Vec<PathBuf>, checkout: &Path) {
    let written = |lock: &Path| files::metadata(lock)?.modified().or_log("date a lock");
    let holders = |lock: &Path| possible_holders(lock, checkout).or_log("find a lock's holder");
    let found: Vec<_> = locks
        .into_iter()
        .filter_map(|lock| Some((written(&lock)?, holders(&lock)?, lock)))
        .collect();
    if !found.is_empty() {
        std::thread::sleep(LIVE_LOCK_TIME);
    }
    for (then, earlier, lock) in found {
        let is_free = holders(&lock).is_some_and(|now| now.is_disjoint(&earlier));
        if is_free && written(&lock) == Some(then) {
            files::remove(&lock).or_log("remove a stale lock");
            // Nothing would look for it again if a second power cut brought it back.
            disk::sync_parent(&lock).or_log("sync the removal of a lock");
        }
    }
}

/// The ids of the processes that may hold `lock`.
#[cfg(target_os = "linux")]
fn possible_holders(lock: &Path, checkout: &Path) -> io::Result<BTreeSet<String>> {
    /// The commands that hold a closed lock while they wait for an editor, a hook or their input.
    const WAITING: [&[u8]; 4] = [b"commit", b"update-ref", b"pack-refs", b"branch"];

    let mut holders = BTreeSet::new();
    // A process that has ended, or is another user's, cannot be read. That is an answer too.
    for process in fs::read_dir("/proc")?.flatten() {
        let id = process.file_name().to_string_lossy().into_owned();
        let process = process.path();
        let Ok(folder) = fs::read_link(process.join("cwd")) else {
            continue;
        };
        let command = fs::read(process.join("cmdline")).unwrap_or_default();
        let mut words = crate::git::fields(&command);
        let is_waiting_git = folder.starts_with(checkout)
            && words.next().is_some_and(|name| name.ends_with(b"git"))
            && words.any(|word| WAITING.contains(&word));
        let mut open = fs::read_dir(process.join("fd"))
            .into_iter()
            .flatten()
            .flatten();
        if is_waiting_git || open.any(|file| fs::read_link(file.path()).is_ok_and(|to| to == lock))
        {
            holders.insert(id);
        }
    }
    Ok(holders)
}

/// The ids of the processes that have `lock` open, and of each git that runs in `checkout`.
#[cfg(not(target_os = "linux"))]
fn possible_holders(lock: &Path, checkout: &Path) -> io::Result<BTreeSet<String>> {
    let mut holders = BTreeSet::new();
    for (options, path) in [("-t", lock), ("-t -a -c git -d cwd", checkout)] {
        let listing = std::process::Command::new("/usr/sbin/lsof")
            .args(options.split(' '))
            .arg(fs::canonicalize(path)?)
            .output()?;
        let listing = String::from_utf8_lossy(&listing.stdout);
        holders.extend(listing.lines().map(str::to_owned));
    }
    Ok(holders)
}

fn locks_under(folder: &Path) -> Vec<PathBuf> {
    let mut locks = Vec::new();
    for path in files::entries(folder) {
        if files::is_folder(&path) {
            locks.extend(locks_under(&path));
        } else if path
            .extension()
            .is_some_and(|extension| extension == "lock")
        {
            locks.push(path);
        }
    }
    locks
}
