//! Hearing from the file system what happens in the queue folders.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use galley_contract::{ActivityKind, Folder, OrLog};
use galley_store::is_task_file_name;
use notify::event::{AccessKind, AccessMode, ModifyKind, RenameMode};
use notify::{Event, EventKind, RecommendedWatcher, RecursiveMode, Watcher};

use super::FileChange;
use crate::services::Services;

/// Something that happened in the root.
pub(crate) enum FolderEvent {
    /// A file in `tasks/queued` changed.
    Queued(String, FileChange),
    /// A file came to `tasks/running`, perhaps by another daemon's hand.
    Running(String),
    /// Events were lost, or a folder was replaced.
    Rescan,
    /// daemon.yaml or the queue's pause may have changed.
    Settings,
    /// A file in `schedules/` changed.
    Schedules,
}

/// A folder's inode and time of birth. Inode numbers alone are reused at once.
type Identity = (u64, Option<SystemTime>);

/// The watch on the queue folders and those above them.
pub(crate) struct Watch {
    watcher: Option<RecommendedWatcher>,
    /// Each watched folder, and what it was when the watch was set.
    folders: Vec<(PathBuf, Option<Identity>)>,
}

impl Watch {
    /// If the system will not watch, this says so, and the daemon lives on its scans.
    pub fn start(services: &Services, send: impl Fn(FolderEvent) + Send + 'static) -> Self {
        let queued = services.root.folder(Folder::Queued);
        let running = services.root.folder(Folder::Running);
        let schedules = services.root.schedules();
        let folders = queued
            .ancestors()
            .take(3)
            .chain([running.as_path(), &schedules]);
        let folders = folders.map(|folder| (folder.to_owned(), None)).collect();
        let watcher = notify::recommended_watcher(move |event: notify::Result<Event>| match event
            .or_log("watch the queue")
        {
            Some(event) if !event.need_rescan() => {
                let paths = event.paths.iter();
                paths
                    .filter_map(|path| translate(event.kind, path, &queued, &running, &schedules))
                    .for_each(&send);
            }
            _ => send(FolderEvent::Rescan),
        });
        let watcher = watcher.inspect_err(|error| warn(services, error)).ok();
        let mut watch = Self { watcher, folders };
        watch.renew(services);
        watch
    }

    /// A watch follows a folder's inode, so a folder that was replaced gets a new one.
    pub fn renew(&mut self, services: &Services) {
        let Some(watcher) = &mut self.watcher else {
            return;
        };
        for (folder, watched) in &mut self.folders {
            let identity = folder
                .metadata()
                .ok()
                .map(|found| (found.ino(), found.created().ok()));
            if *watched == identity {
                continue;
            }
            if watched.is_some() {
                watcher
                    .unwatch(folder)
                    .or_log("end the watch on a replaced folder");
            }
            *watched = identity;
            if let Err(error) = watcher.watch(folder, RecursiveMode::NonRecursive) {
                warn(services, &error);
            }
        }
    }
}

fn warn(services: &Services, error: &notify::Error) {
    let interval = services.config.poll_interval();
    let text =
        format!("Cannot watch the queue ({error}), so it is looked at every {interval:?} instead");
    services.reporter.emit(None, ActivityKind::Warning, &text);
}

fn translate(
    kind: EventKind,
    path: &Path,
    queued: &Path,
    running: &Path,
    schedules: &Path,
) -> Option<FolderEvent> {
    let change = match kind {
        EventKind::Access(AccessKind::Close(AccessMode::Write)) => FileChange::Closed,
        EventKind::Access(_)
        | EventKind::Modify(ModifyKind::Name(RenameMode::Both) | ModifyKind::Metadata(_)) => {
            return None;
        }
        EventKind::Modify(ModifyKind::Name(RenameMode::From)) | EventKind::Remove(_) => {
            FileChange::Gone
        }
        EventKind::Modify(ModifyKind::Name(_)) => FileChange::RenamedIn,
        _ => FileChange::Written,
    };
    let name = path.file_name()?.to_str()?;
    if path.parent() == Some(queued) {
        is_task_file_name(name).then(|| FolderEvent::Queued(name.to_owned(), change))
    } else if path.parent() == Some(running) {
        let has_come = change == FileChange::RenamedIn && is_task_file_name(name);
        has_come.then(|| FolderEvent::Running(name.to_owned()))
    } else if path.parent() == Some(schedules) {
        is_task_file_name(name).then_some(FolderEvent::Schedules)
    } else if queued.starts_with(path) || path == running || path == schedules {
        Some(FolderEvent::Rescan)
    } else {
        let is_setting = matches!(name, "daemon.yaml" | "paused");
        (is_setting && change != FileChange::Written).then_some(FolderEvent::Settings)
    }
}
