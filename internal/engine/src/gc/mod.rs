//! Reclaiming disk. Only what a task's journal records as Galley's own is ever removed.

mod merged;
pub(crate) mod remains;

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use galley_contract::{OrLog, Status, TaskId};
use jiff::Timestamp;
use serde::Serialize;
use walkdir::WalkDir;

use crate::claim::ClaimedTask;
use crate::services::Services;
use crate::{Result, Summary, branch_review, checks, driver, steps, view};

/// The size of the blocks in which the system counts a file's use of the disk.
const BLOCK_BYTES: u64 = 512;

/// How far a collection goes.
#[derive(Debug, Clone, Copy, Default)]
pub struct GcOptions {
    /// Whether to say what would go, and remove nothing.
    pub dry_run: bool,
    /// The merged tasks that last changed before this lose their branches, refs and evidence.
    pub merged_before: Option<Timestamp>,
}

/// Something that was removed, or would be.
#[derive(Debug, Clone, Serialize)]
pub struct Reclaimed {
    pub path: PathBuf,
    pub what: String,
    pub task: Option<TaskId>,
    /// How much of the disk its files took.
    pub bytes: u64,
    /// Why it was left in place after all.
    pub kept_because: Option<String>,
}

impl Reclaimed {
    /// Measures `path`, so it has to be called before the removal.
    pub(crate) fn new(path: PathBuf, what: impl Into<String>) -> Self {
        Self {
            bytes: size_on_disk(&path),
            path,
            what: what.into(),
            task: None,
            kept_because: None,
        }
    }
}

/// Saves and removes the worktrees of tasks that are over, and removes whatever else has had its
/// day. A stopped task keeps its worktree until it is archived.
pub(crate) fn collect(services: &Services, options: GcOptions) -> Result<Vec<Reclaimed>> {
    let dry_run = options.dry_run;
    let mut leftovers = services.pool().leftovers();
    leftovers.extend(services.check_pool().leftovers());
    let idle = empty_pools(services, dry_run);
    let mut reclaimed = Vec::new();
    let tasks = view::list(services)?;
    for task in &tasks {
        reclaimed.extend(collect_task(services, task, &tasks, options)?);
    }
    reclaimed.extend(idle);
    if !dry_run {
        // The tasks' worktrees have only moved to the pools, and are counted already.
        let released = empty_pools(services, dry_run).into_iter();
        reclaimed.extend(released.filter(|item| item.kept_because.is_some()));
    }
    reclaimed.extend(branch_review::collect_expired(services, dry_run));
    leftovers.extend(galley_vcs::leftovers(&services.root.worktrees()));
    for path in leftovers {
        let what = "files that could not be removed before";
        reclaimed.push(remove(path, what, dry_run, |path| {
            Ok(galley_vcs::remove_leftover(path)?)
        }));
    }
    if !dry_run {
        crate::sandboxes::remove_abandoned(&services.root);
    }
    let is_running = tasks.iter().any(|task| task.status == Status::Running);
    for path in crate::sandboxes::cache_folders(&services.root) {
        let what = "a repository's package caches";
        reclaimed.push(remove(path, what, dry_run, |path| {
            if is_running {
                return Err(galley_contract::Error::busy("a task is running"));
            }
            Ok(galley_sandbox::remove_folder(path)?)
        }));
    }
    for path in checks::baseline_files(&services.root) {
        reclaimed.push(remove(path, "a cached baseline", dry_run, |path| {
            Ok(fs_err::remove_file(path)?)
        }));
    }
    Ok(reclaimed)
}

/// What can go of `task`, which is one of `tasks`.
fn collect_task(
    services: &Services,
    task: &Summary,
    tasks: &[Summary],
    options: GcOptions,
) -> Result<Vec<Reclaimed>> {
    let is_old = |task: &Summary| {
        let cutoff = options.merged_before;
        task.is_merged() && !task.pruned && cutoff.is_some_and(|time| task.updated_at < time)
    };
    let mut reclaimed = Vec::new();
    if !is_over(task.status) || (task.worktree.is_none() && !is_old(task)) {
        return Ok(reclaimed);
    }
    let claimed = ClaimedTask::try_claim(services, &task.id)?;
    let Some(mut claimed) = claimed.filter(|it| is_over(it.task.status())) else {
        return Ok(reclaimed);
    };
    let task = claimed.summary();
    let mut check = is_old(&task).then(|| {
        let obstacle = merged::check(services, &claimed, tasks).err();
        obstacle.map(|error| error.message().to_owned())
    });
    if let Some(path) = task.worktree {
        let mut worktree = Reclaimed::new(path, format!("the worktree of {}", task.id));
        let for_checks = steps::clean_checkout_path(&claimed.id, &claimed.dir);
        worktree.bytes += for_checks.map_or(0, |path| size_on_disk(&path));
        worktree.task = Some(task.id);
        worktree.kept_because = release_worktree(services, &mut claimed, options.dry_run);
        if let (Some(obstacle), Some(_)) = (&mut check, &worktree.kept_because) {
            *obstacle = Some("its worktree stays".to_owned());
        }
        reclaimed.push(worktree);
    }
    if let Some(obstacle) = check {
        reclaimed.push(merged::prune(
            services,
            &mut claimed,
            obstacle,
            options.dry_run,
        ));
    }
    Ok(reclaimed)
}

fn empty_pools(services: &Services, dry_run: bool) -> Vec<Reclaimed> {
    let mut reclaimed = Vec::new();
    for pool in [services.pool(), services.check_pool()] {
        for path in pool.entries() {
            reclaimed.push(remove(path, "an idle worktree", dry_run, |path| {
                Ok(pool.remove(path)?)
            }));
        }
    }
    reclaimed
}

/// The space that `path` and all that is in it take. No link is followed, and a file with several
/// names counts once.
fn size_on_disk(path: &Path) -> u64 {
    let mut seen = HashSet::new();
    let entries = WalkDir::new(path).follow_root_links(false).into_iter();
    entries
        .filter_map(|entry| entry.and_then(|it| it.metadata()).or_log("measure a file"))
        .filter(|file| file.nlink() == 1 || seen.insert((file.dev(), file.ino())))
        .map(|file| file.blocks() * BLOCK_BYTES)
        .sum()
}

/// What cannot be removed is named, and stops nothing else from going.
fn remove(
    path: PathBuf,
    what: &str,
    dry_run: bool,
    how: impl FnOnce(&Path) -> Result,
) -> Reclaimed {
    let mut item = Reclaimed::new(path, what);
    if !dry_run {
        item.kept_because = how(&item.path).err().map(|error| error.to_string());
    }
    item
}

fn is_over(status: Status) -> bool {
    matches!(
        status,
        Status::Accepted | Status::Merged | Status::Closed | Status::Archived
    )
}

/// Gives the reason why the worktree stays, if it does.
fn release_worktree(
    services: &Services,
    claimed: &mut ClaimedTask,
    dry_run: bool,
) -> Option<String> {
    let is_users = claimed.task.checkout.as_ref()?.plan.user_placed;
    if is_users && claimed.task.status() != Status::Archived {
        let id = &claimed.id;
        return Some(format!(
            "`worktree.path` names it; `galley task archive {id}` removes it"
        ));
    }
    let kept_because = driver::outside_run(services, claimed, |task, env| {
        if dry_run {
            steps::irreplaceable_work(task, env)
        } else {
            steps::release(task, env, None)
        }
    });
    kept_because.unwrap_or_else(|error| Some(error.to_string()))
}
