//! Which queued tasks the daemons have room for, as any process can tell.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::PathBuf;

use galley_config::peek_task;
use galley_contract::{Folder, OrLog, Status, TaskId};
use galley_store::{Place, Slots};

use crate::folders::files_in;
use crate::services::Services;
use crate::{Summary, waiting};

const PAUSED: &str = "the queue is paused; go on with `galley daemon resume`";
const NO_DAEMON: &str = "no daemon is running; start one with `galley daemon start`";
const NO_SLOT: &str = "it is waiting for a free slot (max_concurrent_tasks)";
const NO_SLOT_IN_REPO: &str = "it is waiting for a free slot (max_concurrent_per_repo)";

/// What holds back the queued tasks that have nothing of their own in the way.
pub(crate) enum Forecast {
    /// One reason holds them all.
    Held(&'static str),
    /// Some slots are free. These are the tasks that will not get one, each with the reason.
    Moving(HashMap<TaskId, &'static str>),
}

impl Forecast {
    pub fn of(services: &Services) -> Self {
        let root = &services.root;
        if root.is_paused() {
            return Self::Held(PAUSED);
        }
        let daemons = root.daemons().or_log("list the daemons");
        let Some(daemons) = daemons else {
            return Self::Held(NO_SLOT);
        };
        if daemons.is_empty() {
            return Self::Held(NO_DAEMON);
        }
        let slots = daemons.iter().map(|daemon| daemon.slots);
        let slots = slots.fold(Slots::default(), |sum, more| Slots {
            in_all: sum.in_all.saturating_add(more.in_all),
            per_repo: sum.per_repo.saturating_add(more.per_repo),
        });
        let running = files_in(root, &[Folder::Running]);
        if running.len() >= slots.in_all {
            return Self::Held(NO_SLOT);
        }
        Self::Moving(left_waiting(services, slots, &running))
    }

    /// `None` if the task is about to start.
    pub fn wait_of(&self, id: &TaskId) -> Option<&'static str> {
        match self {
            Self::Held(reason) => Some(reason),
            Self::Moving(waits) => waits.get(id).copied(),
        }
    }
}

/// Hands the free slots out in the scheduler's order.
fn left_waiting(
    services: &Services,
    slots: Slots,
    running: &[Place],
) -> HashMap<TaskId, &'static str> {
    let root = &services.root;
    let read = |place: &Place| {
        let known = services
            .tasks
            .summary_if_readable(&peek_task(&root.file(place)).id);
        known.unwrap_or_else(|| Summary::of_file(root, place))
    };
    let mut main_checkouts = HashMap::new();
    let mut repo_of = |task: &Summary| -> Option<PathBuf> {
        // Git is not asked unless the limit for a repository can be reached.
        if slots.per_repo >= slots.in_all {
            return None;
        }
        let folder = task.repo.clone()?;
        let main = main_checkouts.entry(folder).or_insert_with_key(|folder| {
            let repo = services.repo_at(folder).or_log("open a task's repository");
            repo.map(|repo| repo.main_root().to_owned())
        });
        main.clone()
    };
    let running: Vec<Summary> = running.iter().map(read).collect();
    let mut taken: Vec<_> = running.iter().map(&mut repo_of).collect();
    let mut queued: Vec<Summary> = files_in(root, &[Folder::Queued]).iter().map(read).collect();
    queued
        .retain(|task| task.status == Status::Queued && waiting::explain(services, task).is_none());
    queued.sort_by_key(|task| (Reverse(task.priority), task.queued_at, task.id.clone()));
    let mut waits = HashMap::new();
    for task in queued {
        if taken.len() >= slots.in_all {
            waits.insert(task.id, NO_SLOT);
            continue;
        }
        let repo = repo_of(&task);
        let in_repo = taken.iter().filter(|other| **other == repo).count();
        if repo.is_some() && in_repo >= slots.per_repo {
            waits.insert(task.id, NO_SLOT_IN_REPO);
        } else {
            taken.push(repo);
        }
    }
    waits
}
