//! Every task, listed again only when the root has changed.

use std::sync::{Arc, Mutex, PoisonError};

use galley_contract::{Status, Usage};
use galley_engine::{Engine, ScheduleView, Stamp, Summary};
use jiff::ToSpan;
use jiff::civil::Date;

use crate::problem::Result;
use crate::repositories::Repositories;
use crate::words::today;

const DAYS_CHARTED: i64 = 14;
/// Of each status. The rest are seen to change when any task file moves.
const MAX_WATCHED: usize = 200;

#[derive(Default)]
pub struct Listing {
    pub tasks: Vec<Summary>,
    pub schedules: Vec<ScheduleView>,
    /// Oldest first, up to yesterday.
    pub spending: Vec<(Date, Usage)>,
    pub repositories: Repositories,
    stamp: Option<Stamp>,
}

#[derive(Default)]
pub struct Listings(Mutex<Arc<Listing>>);

impl Listings {
    pub fn last(&self) -> Arc<Listing> {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }

    pub fn current(&self, engine: &Engine) -> Result<Arc<Listing>> {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        // Taken first, so that a change during the listing is noticed next time.
        let stamp = Some(kept.sources(engine));
        if kept.stamp != stamp {
            let tasks = engine.list()?;
            *kept = Arc::new(Listing {
                repositories: Repositories::new(tasks.iter().filter_map(|it| it.repo.as_deref())),
                tasks,
                schedules: engine.schedules()?,
                spending: past_spending(engine)?,
                stamp,
            });
        }
        Ok(kept.clone())
    }
}

impl Listing {
    pub fn with_status(&self, status: Status) -> impl Iterator<Item = &Summary> {
        self.tasks.iter().filter(move |task| task.status == status)
    }

    /// Most changes move a task file. Those that don't, such as an edit or a merge, happen to tasks
    /// that are not over. Running tasks change all the time, so the board looks each of them up
    /// itself, and only the death of their process counts here.
    pub fn sources(&self, engine: &Engine) -> Stamp {
        let open = [
            Status::NeedsSupervisorReview,
            Status::Failed,
            Status::Queued,
            Status::PrOpened,
            Status::Draft,
        ];
        let watched = open
            .into_iter()
            .flat_map(|status| self.with_status(status).take(MAX_WATCHED));
        let mut stamp = engine.queue_stamp().with(today());
        for task in self.with_status(Status::Running) {
            stamp = stamp.with(engine.is_claimed(&task.id));
        }
        watched.fold(stamp, |stamp, task| stamp.with(engine.task_stamp(task)))
    }
}

fn past_spending(engine: &Engine) -> Result<Vec<(Date, Usage)>> {
    let today = today();
    let days = (1..DAYS_CHARTED)
        .rev()
        .map(|back| today.saturating_sub(back.days()));
    days.map(|day| Ok((day, engine.spent_on(day)?))).collect()
}

#[cfg(test)]
mod tests {
    use std::fs::{self, File};
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn tasks_are_listed_again_only_after_a_change() {
        let root = tempfile::tempdir().unwrap();
        let engine = Engine::open(root.path()).unwrap().created().unwrap();
        let listings = Listings::default();
        let draft = root.path().join("tasks/draft/a.yaml");
        fs::write(&draft, "goal: first").unwrap();
        let folders = root.path().join("tasks").read_dir().unwrap();
        let folders = folders.map(|entry| entry.unwrap().path());
        for path in folders.chain([draft.clone()]) {
            File::open(path)
                .unwrap()
                .set_modified(SystemTime::UNIX_EPOCH)
                .unwrap();
        }
        let [_, settled, again] = [(); 3].map(|()| listings.current(&engine).unwrap());
        assert!(Arc::ptr_eq(&settled, &again));

        fs::write(&draft, "goal: other").unwrap();
        assert_eq!(listings.current(&engine).unwrap().tasks[0].goal, "other");
        fs::write(draft.with_file_name("b.yaml"), "goal: second").unwrap();
        assert_eq!(listings.current(&engine).unwrap().tasks.len(), 2);
    }
}
