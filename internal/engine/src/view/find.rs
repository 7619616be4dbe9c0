//! Listing tasks, and finding one by what a user typed.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::Path;

use galley_config::peek_task;
use galley_contract::{Failure, FailureKind, Folder, Phase, Status, TaskId, some_of};
use galley_store::Place;

use crate::history::State;
use crate::{Engine, Error, Result, Summary};

impl Engine {
    /// Every task: first those that need attention, and the latest first among equals.
    pub fn list(&self) -> Result<Vec<Summary>> {
        let mut tasks: Vec<Summary> = self
            .root
            .run_ids()?
            .iter()
            .filter_map(|id| self.listed(id))
            .collect();
        let filed: HashSet<(Folder, String)> = tasks
            .iter()
            .map(|task| (task.status.folder(), task.file.clone()))
            .collect();
        let known: HashSet<TaskId> = tasks.iter().map(|task| task.id.clone()).collect();
        for &folder in Folder::ALL {
            let others = self
                .root
                .task_files(folder)?
                .into_iter()
                .filter(|place| !filed.contains(&(folder, place.name.clone())));
            tasks.extend(
                others
                    .map(|place| self.summary_of_file(&place))
                    .filter(|task| !known.contains(&task.id)),
            );
        }
        let general = self.general_wait();
        tasks
            .iter_mut()
            .for_each(|task| self.explain_wait(task, &general));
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

    /// One damaged history must not hide the other tasks.
    fn listed(&self, id: &TaskId) -> Option<Summary> {
        match self.summary(id) {
            Ok(summary) => Some(summary),
            Err(Error::Store(damage)) => {
                let error = Some(Failure::new(
                    Phase::Intake,
                    FailureKind::InvalidTask,
                    damage,
                ));
                let written = self
                    .root
                    .run(id)
                    .journal()
                    .metadata()
                    .and_then(|file| file.modified());
                let updated_at = written
                    .ok()
                    .and_then(|time| time.try_into().ok())
                    .unwrap_or_default();
                Some(Summary {
                    status: Status::Failed,
                    error,
                    updated_at,
                    ..Summary::of(id, &State::default())
                })
            }
            Err(_) => None,
        }
    }

    pub(super) fn explain_wait(&self, task: &mut Summary, general: &str) {
        if task.status != Status::Queued {
            return;
        }
        task.waiting = Some(if self.is_filed(task) {
            self.obstacle(task)
                .map_or_else(|| general.to_owned(), |obstacle| obstacle.reason)
        } else {
            format!(
                "its file {} is no longer in tasks/queued; put it back, or archive the task",
                task.file
            )
        });
    }

    /// The task with this id, else the one whose id starts so, else the one whose file this is.
    pub fn find(&self, name: &str) -> Result<Summary> {
        if let Some(id) = name
            .parse()
            .ok()
            .filter(|id| self.root.run(id).journal_length() > 0)
        {
            match self.summary(&id) {
                Err(Error::Refused(_)) => {}
                found => return found,
            }
        }
        let mut tasks = self.list()?;
        let by_file = Path::new(name).is_file().then(|| {
            (
                self.root.place_of(Path::new(name)),
                peek_task(Path::new(name)).id,
            )
        });
        let is_at = |task: &Summary, place: &Place| {
            (task.status.folder(), &task.file) == (place.folder, &place.name)
        };
        let tests: [&dyn Fn(&Summary) -> bool; 4] = [
            &|task| task.id.as_str() == name,
            &|task| !name.is_empty() && task.id.as_str().starts_with(name),
            &|task| {
                by_file
                    .as_ref()
                    .and_then(|(place, _)| place.as_ref())
                    .is_some_and(|place| is_at(task, place))
            },
            &|task| by_file.as_ref().is_some_and(|(_, id)| task.id == *id),
        ];
        for (test, must_be_unique) in tests.into_iter().zip([false, true, false, false]) {
            let matches: Vec<usize> = (0..tasks.len())
                .filter(|&index| test(&tasks[index]))
                .collect();
            if must_be_unique && matches.len() > 1 {
                let ids = some_of(matches.iter().map(|&index| &tasks[index].id), 8);
                let error = galley_contract::Error::invalid(format!("{name:?} could mean {ids}"));
                return Err(Error::Typed(error.hint("Type more of the id")));
            }
            if let Some(&index) = matches.first() {
                return Ok(tasks.swap_remove(index));
            }
        }
        let message = format!(
            "no task is called {name:?} in {}",
            self.root.path().display()
        );
        let error = galley_contract::Error::not_found(message);
        Err(Error::Typed(
            error.hint("`galley task list` shows them all"),
        ))
    }

    /// Where a task's file should be.
    pub fn file_of(&self, task: &Summary) -> std::path::PathBuf {
        self.root.file(&Place {
            folder: task.status.folder(),
            name: task.file.clone(),
        })
    }
}
