//! Turning the file system's events into the daemon's.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use galley_contract::Folder;
use galley_store::is_task_file_name;
use notify::event::{AccessKind, AccessMode, ModifyKind, RenameMode};
use notify::{Event, EventKind, RecommendedWatcher, RecursiveMode, Watcher};

use super::arrivals::FileChange;
use super::control::{DaemonControl, Wake};
use crate::Engine;

pub(super) struct Watch {
    watcher: Option<RecommendedWatcher>,
    /// Each watched folder, and the inode that it had when the watch was set.
    folders: Vec<(PathBuf, Option<u64>)>,
}

impl Watch {
    /// If the system will not watch, the daemon says so and lives on its rescans.
    pub fn start(engine: &Engine, control: &DaemonControl) -> Self {
        let (queued, running) = (
            engine.root.folder(Folder::Queued),
            engine.root.folder(Folder::Running),
        );
        let folders = queued
            .ancestors()
            .take(3)
            .chain([running.as_path()])
            .map(|folder| (folder.to_owned(), None))
            .collect();
        let control = control.clone();
        let watcher =
            notify::recommended_watcher(move |event: notify::Result<Event>| match event {
                Ok(event) if !event.need_rescan() => {
                    wakes(&event, &queued, &running).for_each(|wake| control.wake(wake))
                }
                _ => control.wake(Wake::Rescan),
            });
        let mut watch = Self {
            watcher: watcher.map_err(|error| complain(engine, &error)).ok(),
            folders,
        };
        watch.renew(engine);
        watch
    }

    /// A watch follows a folder's inode, so a folder that was replaced needs a new one.
    pub fn renew(&mut self, engine: &Engine) {
        let Some(watcher) = &mut self.watcher else {
            return;
        };
        for (folder, watched) in &mut self.folders {
            let inode = folder
                .metadata()
                .ok()
                .map(|found| found.ino() ^ born(&found));
            if std::mem::replace(watched, inode) != inode {
                let _ = watcher.unwatch(folder);
                watcher
                    .watch(folder, RecursiveMode::NonRecursive)
                    .unwrap_or_else(|error| complain(engine, &error));
            }
        }
    }
}

/// Inode numbers are reused at once, so a folder's time of birth is part of its identity.
fn born(folder: &std::fs::Metadata) -> u64 {
    let since_epoch = folder
        .created()
        .ok()
        .and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
    since_epoch.map_or(0, |time| time.as_nanos() as u64)
}

fn complain(engine: &Engine, error: &notify::Error) {
    let interval = engine.config.poll_interval();
    engine.announce_trouble(&format!(
        "Cannot watch the queue ({error}), so it is looked at every {interval:?} instead"
    ));
}

fn wakes<'a>(
    event: &'a Event,
    queued: &'a Path,
    running: &'a Path,
) -> impl Iterator<Item = Wake> + 'a {
    let change = match event.kind {
        EventKind::Access(AccessKind::Close(AccessMode::Write)) => Some(FileChange::Closed),
        EventKind::Access(_)
        | EventKind::Modify(ModifyKind::Name(RenameMode::Both) | ModifyKind::Metadata(_)) => None,
        EventKind::Modify(ModifyKind::Name(RenameMode::From)) | EventKind::Remove(_) => {
            Some(FileChange::Gone)
        }
        EventKind::Modify(ModifyKind::Name(_)) => Some(FileChange::RenamedIn),
        _ => Some(FileChange::Written),
    };
    event.paths.iter().filter_map(move |path| {
        let (name, change) = (path.file_name()?.to_str()?, change?);
        if path.parent() == Some(queued) {
            is_task_file_name(name).then(|| Wake::File(name.to_owned(), change))
        } else if path.parent() == Some(running) {
            (change == FileChange::RenamedIn && is_task_file_name(name))
                .then(|| Wake::Running(name.to_owned()))
        } else if queued.starts_with(path) || path == running {
            Some(Wake::Rescan)
        } else {
            (change != FileChange::Written && matches!(name, "daemon.yaml" | "paused"))
                .then_some(Wake::Look)
        }
    })
}
