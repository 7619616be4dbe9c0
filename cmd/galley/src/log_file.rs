//! Keeping daemon.log within a bounded size.
//!
//! A background daemon's stderr is that file, whether `daemon start` or launchd opened it. Before
//! each line, a long file is renamed to daemon.log.1 and stderr is pointed at a new one.

use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use fs_err::File;
use fs_err::os::unix::fs::OpenOptionsExt;
use rustix::fs::{fstat, stat};

/// A log longer than this is rotated. One older log is kept, so both take about twice as much.
const MAX_BYTES: u64 = 10 << 20;

/// The log that this process writes to and rotates, if any.
static ADOPTED: Mutex<Option<AdoptedLog>> = Mutex::new(None);

struct AdoptedLog {
    path: PathBuf,
    is_stdout_too: bool,
}

/// Opens the log for appending, after moving a long one aside.
pub fn open(path: &Path) -> io::Result<File> {
    if is_long(path) {
        fs_err::rename(path, path.with_added_extension("1"))?;
    }
    File::options()
        .read(true)
        .append(true)
        .create(true)
        .mode(0o600)
        .open(path)
}

/// Rotates the log at `path` from now on, if that is where stderr goes.
pub fn adopt(path: PathBuf) {
    if is_same_file(io::stderr(), &path) {
        let is_stdout_too = is_same_file(io::stdout(), &path);
        let log = AdoptedLog {
            path,
            is_stdout_too,
        };
        *ADOPTED.lock().unwrap_or_else(PoisonError::into_inner) = Some(log);
    }
}

/// Starts a new log if the adopted one is long, or if something else has moved or removed it.
pub fn rotate_if_long() {
    let adopted = ADOPTED.lock().unwrap_or_else(PoisonError::into_inner);
    let Some(log) = &*adopted else { return };
    if is_same_file(io::stderr(), &log.path) && !is_long(&log.path) {
        return;
    }
    if let Err(error) = log.reopen() {
        // This is written directly, because a log line would come back here.
        let _ = writeln!(io::stderr(), "warning: cannot rotate the log: {error}");
    }
}

impl AdoptedLog {
    fn reopen(&self) -> io::Result<()> {
        let file = open(&self.path)?;
        rustix::stdio::dup2_stderr(&file)?;
        if self.is_stdout_too {
            rustix::stdio::dup2_stdout(&file)?;
        }
        Ok(())
    }
}

fn is_long(path: &Path) -> bool {
    path.metadata().is_ok_and(|log| log.len() > MAX_BYTES)
}

fn is_same_file(stream: impl AsFd, path: &Path) -> bool {
    match (fstat(stream), stat(path)) {
        (Ok(open), Ok(named)) => open.st_dev == named.st_dev && open.st_ino == named.st_ino,
        _ => false,
    }
}
