//! Listing tasks, and finding one by what a user typed.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::Path;

use galley_config::peek_task;
use galley_contract::{Error, Failure, FailureKind, Folder, Phase, Status, TaskId, some_of};
use galley_store::Place;
use galley_task::Task;

use super::summary::time_written;
use crate::services::Services;
use crate::{Result, Summary, waiting};

pub(crate) fn list(services: &Services) -> Result<Vec<Summary>> {
    let root = &services.root;
    let mut tasks: Vec<Summary> = root
        .run_ids()?
        .iter()
        .filter_map(|id| listed(services, id))
        .collect();
    // A task that was refused has only its file to give its tags.
    for refused in tasks.iter_mut().filter(|task| task.repo.is_none()) {
        refused.tags = peek_task(&root.file(&refused.place())).tags;
    }
    let filed: HashSet<Place> = tasks.iter().map(Summary::place).collect();
    let known: HashSet<TaskId> = tasks.iter().map(|task| task.id.clone()).collect();
    for &folder in Folder::ALL {
        let others = root
            .task_files(folder)?
            .into_iter()
            .filter(|place| !filed.contains(place));
        let others = others.map(|place| Summary::of_file(root, &place));
        tasks.extend(others.filter(|task| !known.contains(&task.id)));
    }
    waiting::fill_in(services, &mut tasks);
    let rank = |task: &Summary| {
        if task.is_cancelled() {
            Status::Closed
        } else {
            task.status
        }
    };
    tasks.sort_by_key(|task| (!task.needs_person(), rank(task), Reverse(task.updated_at)));
    Ok(tasks)
}

/// A history that cannot be read is listed as a failed task, so that it hides no others.
fn listed(services: &Services, id: &TaskId) -> Option<Summary> {
    services.tasks.summary(id).unwrap_or_else(|error| {
        Some(Summary {
            status: Status::Failed,
            error: Some(Failure::new(Phase::Intake, FailureKind::InvalidTask, error)),
            updated_at: time_written(&services.root.run(id).journal()),
            ..Summary::of(id, &Task::default())
        })
    })
}

pub(crate) fn find(services: &Services, name: &str) -> Result<Summary> {
    if let Ok(id) = name.parse()
        && let Some(task) = services.tasks.summary(&id)?
    {
        return Ok(task);
    }
    find_among(services, &list(services)?, name)
}

/// Like [`find`], among tasks that have been listed already.
pub(super) fn find_among(services: &Services, tasks: &[Summary], name: &str) -> Result<Summary> {
    if let Some(task) = tasks.iter().find(|task| task.id.as_str() == name) {
        return Ok(task.clone());
    }
    let starts_so = |task: &&Summary| !name.is_empty() && task.id.as_str().starts_with(name);
    match tasks
        .iter()
        .filter(starts_so)
        .collect::<Vec<_>>()
        .as_slice()
    {
        [] => {}
        [only] => return Ok((*only).clone()),
        several => {
            let ids = some_of(several.iter().map(|task| &task.id), 8);
            return Err(
                Error::invalid(format!("{name:?} could mean {ids}")).hint("Type more of the id")
            );
        }
    }
    find_by_file(services, tasks, Path::new(name))
        .cloned()
        .ok_or_else(|| {
            let root = services.root.path().display();
            Error::not_found(format!("no task is called {name:?} in {root}"))
                .hint("`galley task list` shows them all")
        })
}

/// The task whose own file this is, else the one with the id that it gives.
fn find_by_file<'a>(services: &Services, tasks: &'a [Summary], file: &Path) -> Option<&'a Summary> {
    if !file.is_file() {
        return None;
    }
    let place = services.root.place_of(file);
    let id = peek_task(file).id;
    let own = tasks.iter().find(|task| Some(task.place()) == place);
    own.or_else(|| tasks.iter().find(|task| task.id == id))
}
