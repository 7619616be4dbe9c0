//! Putting a task back in the queue, to go on from its saved work.

use std::collections::HashSet;
use std::fs;

use galley_config::peek_task;
use galley_contract::{Folder, Status, TaskId};
use galley_store::{At, Place};

use crate::claimed::Claimed;
use crate::history::Event;
use crate::{Draft, Engine, Error, Result, Summary};

#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Requeue {
    pub reason: Option<String>,
    /// For the executor to do, and for the supervisor to check like a criterion.
    pub revision_request: Option<String>,
    /// Merge the base in first.
    pub update: bool,
}

impl Engine {
    /// Reads the task's file again and gives it a new loop budget. The id changes only if a refused file now has another.
    pub fn requeue(&self, task: &Summary, how: Requeue) -> Result<TaskId> {
        let mut claimed = self.claim(&task.id)?;
        if claimed.state.order.is_none() {
            claimed = self.queue_anew(claimed, task, how.reason.clone())?;
            if how.revision_request.is_none() && !how.update {
                return Ok(claimed.id.clone());
            }
        }
        self.requeue_claimed(&mut claimed, how)
            .map(|()| claimed.id.clone())
    }

    pub(crate) fn requeue_claimed(&self, task: &mut Claimed, how: Requeue) -> Result<()> {
        let id = task.id.clone();
        if task.place.is_none() {
            task.place = self.stray_file(&id)?;
        }
        let Some(place) = &task.place else {
            let folder = self.root.folder(task.state.status().folder());
            return Err(Error::Refused(format!(
                "{id}'s file {} is missing. Put it back, or write it again, in {}",
                task.state.file,
                folder.display()
            )));
        };
        let sound = self.sound(
            &Draft::dropped(&self.root.file(place))?,
            task.state.order.as_deref(),
        )?;
        if sound.id != id {
            return Err(Error::Refused(format!(
                "{id}'s file now has the id {}. Put the id back, or queue a copy as a new task",
                sound.id
            )));
        }
        let order = Box::new(self.order_for(task, sound, false)?);
        let request = how
            .revision_request
            .map(|text| text.trim().to_owned())
            .filter(|text| !text.is_empty());
        if how.update && request.is_none() && task.summary().is_merged() {
            return Err(Error::Refused(format!(
                "{id}'s pull request was merged, so there is nothing to update. Ask for more with --revision-request"
            )));
        }
        task.dir.forget_cancel()?;
        // Whoever requeues a task has had the chance to mend the login that it waits for.
        if let Some(crate::history::Hold::Provider(provider)) = &task.state.hold
            && self
                .root
                .last_pause(provider)?
                .is_some_and(|pause| pause.needs_person)
        {
            self.root.resume_provider(provider)?;
        }
        // It may have been closed, and no longer followed.
        if task.state.forged.pull.is_some() {
            self.follow(&id)?;
        }
        task.record(Event::Requeued {
            order,
            reason: how.reason,
            request,
            update: how.update,
        })?;
        Ok(task.file()?)
    }

    /// A task's file that someone renamed, or moved to the drafts. The refused file of a twin is not it.
    fn stray_file(&self, id: &TaskId) -> Result<Option<Place>> {
        let tasks = self.list()?;
        let others = tasks.iter().filter(|task| task.id != *id);
        let taken: HashSet<_> = others
            .map(|task| (task.status.folder(), &task.file))
            .collect();
        let places = Folder::ALL
            .iter()
            .flat_map(|&folder| self.root.task_files(folder).unwrap_or_default());
        let mut free = places.filter(|place| !taken.contains(&(place.folder, &place.name)));
        Ok(free.find(|place| peek_task(&self.root.file(place)).id == *id))
    }

    /// For a file that was refused or has no history: nothing has run, so it is admitted like a new one.
    fn queue_anew(&self, old: Claimed, task: &Summary, reason: Option<String>) -> Result<Claimed> {
        let place = old
            .place
            .clone()
            .or_else(|| self.root.place_of(&self.file_of(task)));
        let path = place
            .as_ref()
            .map_or_else(|| self.file_of(task), |place| self.root.file(place));
        let draft = if task.status == Status::Draft {
            Draft::read(&path)?
        } else {
            Draft::dropped(&path)?
        };
        let refusal = old.state.exists().then(|| old.dir.clone());
        drop(old);
        let new = self.admit_draft(&draft, reason)?;
        if place.is_some_and(|place| place.folder != Folder::Queued) && path.exists() {
            fs::remove_file(&path).at(&path)?;
        }
        if let Some(refusal) = refusal.filter(|_| new.id != task.id) {
            fs::remove_dir_all(refusal.path()).at(refusal.path())?;
        }
        Ok(new)
    }
}
