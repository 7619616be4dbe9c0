//! The files under a task's run folder, and no others. Agents can write there, so no link is
//! followed.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use axum::body::Body;
use futures_util::stream;
use galley_contract::OrLog;
use rustix::fs::{CWD, Mode, OFlags, openat};

use crate::problem::{Problem, Result};

const CHUNK: u64 = 1 << 18;
pub const MAX_LISTED: usize = 2000;

/// Opens each name inside the folder before it, so that nothing can be swapped for a link on the
/// way.
pub fn open(run_dir: &Path, path: &str) -> Result<File> {
    // Without NONBLOCK, opening a named pipe would wait for ever.
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let descend = |folder, name| {
        if name == ".." {
            None
        } else {
            openat(&folder, name, flags, Mode::empty()).or_log("open evidence")
        }
    };
    let top = openat(CWD, run_dir, flags, Mode::empty()).or_log("open evidence");
    let file = top
        .and_then(|top| path.split('/').try_fold(top, descend))
        .map(File::from);
    file.filter(|file| file.metadata().is_ok_and(|found| found.is_file()))
        .ok_or_else(|| Problem::missing("This task's evidence has no such file."))
}

pub fn stream(file: File) -> Body {
    Body::from_stream(stream::try_unfold(file, |file| async move {
        let read = move || {
            let mut chunk = Vec::new();
            let length = (&file).take(CHUNK).read_to_end(&mut chunk)?;
            if length == 0 {
                return io::Result::Ok(None);
            }
            Ok(Some((chunk, file)))
        };
        tokio::task::spawn_blocking(read).await?
    }))
}

/// Each regular file's path from `run_dir`, and its size.
pub fn list(run_dir: &Path) -> Vec<(String, u64)> {
    let mut folders = vec![String::new()];
    let mut files = Vec::new();
    while files.len() < MAX_LISTED
        && let Some(folder) = folders.pop()
    {
        for entry in run_dir
            .join(&folder)
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
        {
            let (Ok(name), Ok(found)) = (entry.file_name().into_string(), entry.metadata()) else {
                continue;
            };
            if found.is_dir() {
                folders.push(format!("{folder}{name}/"));
            } else if found.is_file() && found.len() > 0 {
                files.push((format!("{folder}{name}"), found.len()));
            }
        }
    }
    files.sort();
    files.truncate(MAX_LISTED);
    files
}
