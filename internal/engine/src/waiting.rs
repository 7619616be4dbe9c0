//! Why a queued task has not started.

use galley_contract::{Folder, Status, TaskId};
use galley_store::Place;
use jiff::Timestamp;

use crate::history::Hold;
use crate::{Engine, Error, Summary, words};

/// Something that a free slot would not cure.
#[derive(Debug)]
pub(crate) struct Obstacle {
    pub reason: String,
    /// It will not pass soon unless a person acts.
    pub lasting: bool,
}

impl Engine {
    pub(crate) fn obstacle(&self, task: &Summary) -> Option<Obstacle> {
        if task.status != Status::Queued {
            return None;
        }
        let unmet: Vec<Obstacle> = awaited(task)
            .filter_map(|id| self.unmet_dependency(id))
            .collect();
        if !unmet.is_empty() {
            let reasons: Vec<&str> = unmet
                .iter()
                .map(|obstacle| obstacle.reason.as_str())
                .collect();
            let reason = format!("it depends on {}", reasons.join(", and on "));
            return Some(Obstacle {
                reason,
                lasting: unmet.iter().any(|obstacle| obstacle.lasting),
            });
        }
        if self.root.is_full() {
            return Some(Obstacle {
                reason: self.full_disk(),
                lasting: true,
            });
        }
        self.held_by(task.hold.as_ref()?)
    }

    pub(crate) fn full_disk(&self) -> String {
        format!(
            "the disk that holds {} is full. Free some space; `galley gc` may help",
            self.root.path().display()
        )
    }

    pub(crate) fn held_by(&self, hold: &Hold) -> Option<Obstacle> {
        match hold {
            Hold::Provider(provider) => {
                let pause = self
                    .root
                    .last_pause(provider)
                    .ok()?
                    .filter(|pause| pause.until > Timestamp::now())?;
                let until = words::local(pause.until, "%a %H:%M:%S");
                let then = if pause.needs_person {
                    ", then run `galley daemon resume`"
                } else {
                    ""
                };
                let reason = format!(
                    "{} is paused until {until}: {}{then}",
                    pause.name(),
                    pause.reason
                );
                Some(Obstacle {
                    reason,
                    lasting: pause.needs_person,
                })
            }
            Hold::DailySpend => {
                let cap = self.config.max_daily_cost_usd?;
                let spent = self.root.spent_on(words::today()).ok()?.metered_usd();
                let reason = format!(
                    "today's spending of ${spent:.2} has reached max_daily_cost_usd (${cap:.2}). It goes on tomorrow, or \
                     when you raise that in daemon.yaml"
                );
                (spent >= cap).then_some(Obstacle {
                    reason,
                    lasting: true,
                })
            }
        }
    }

    fn unmet_dependency(&self, id: &TaskId) -> Option<Obstacle> {
        let (reason, lasting) = match self.dependency(id) {
            Ok(task) if task.accepted && task.status != Status::Closed => return None,
            Ok(task) if task.status.folder() == Folder::Failed => (
                format!(
                    "{id}, which stopped as {}; see `galley task show {id}`",
                    task.status
                ),
                true,
            ),
            Ok(task) if task.status == Status::Running => (
                format!("{id}, which is running"),
                !self.root.run(id).is_claimed() && self.has_no_daemon(),
            ),
            Ok(task) => (
                format!("{id}, which is {}", task.status),
                task.status != Status::Queued || self.has_no_daemon(),
            ),
            Err(Error::Store(_)) => (
                format!("{id}, whose history cannot be read; see `galley task show {id}`"),
                true,
            ),
            Err(_) => (format!("{id}, which has not been queued"), true),
        };
        Some(Obstacle { reason, lasting })
    }

    /// What every queued task waits for, when nothing of its own is in the way.
    pub(crate) fn general_wait(&self) -> String {
        if self.root.is_paused() {
            "the queue is paused; go on with `galley daemon resume`".to_owned()
        } else if self.has_no_daemon() {
            "no daemon is running; start one with `galley daemon start`".to_owned()
        } else {
            "it is waiting for a free slot (max_concurrent_tasks, max_concurrent_per_repo)"
                .to_owned()
        }
    }

    /// What a person has to type before a task that nobody is running can go on, if anything.
    pub(crate) fn unblocking_command(&self, task: &Summary) -> Option<String> {
        let is_orphan = task.status == Status::Running && !self.root.run(&task.id).is_claimed();
        if task.status != Status::Queued && !is_orphan {
            return None;
        }
        let for_dependency = |id: &TaskId| match self.dependency(id) {
            Ok(it) if it.accepted || matches!(it.status, Status::Queued | Status::Running) => None,
            Err(Error::Refused(_)) => Some(format!("galley task queue FILE   # of {id}")),
            _ => Some(format!("galley task show {id}")),
        };
        if !self.is_filed(task) {
            Some(format!(
                "galley task {} {}",
                if is_orphan { "cancel" } else { "archive" },
                task.id
            ))
        } else if let Some(command) = awaited(task).find_map(for_dependency) {
            Some(command)
        } else if self.root.is_paused() {
            Some("galley daemon resume".to_owned())
        } else {
            self.has_no_daemon()
                .then(|| "galley daemon start".to_owned())
        }
    }

    /// Whether its file is where a daemon looks.
    pub(crate) fn is_filed(&self, task: &Summary) -> bool {
        let places = [Folder::Queued, Folder::Running].map(|folder| Place {
            folder,
            name: task.file.clone(),
        });
        places.iter().any(|place| self.root.file(place).exists())
    }

    fn has_no_daemon(&self) -> bool {
        self.root.daemons().is_ok_and(|daemons| daemons.is_empty())
    }
}

/// A task with a commit has had what it needed, whatever has become of its dependencies since.
fn awaited(task: &Summary) -> impl Iterator<Item = &TaskId> {
    task.depends_on.iter().filter(|_| task.commit.is_none())
}
