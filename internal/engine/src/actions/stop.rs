//! Cancelling a task, and putting one away. Both save its work first.

use std::time::{Duration, Instant};

use galley_contract::{Phase, Status};
use galley_store::Place;

use crate::claimed::Claimed;
use crate::history::{Event, next};
use crate::intake::Arrival;
use crate::{Engine, Error, Result, Summary};

/// Time for an agent to be ended and a large worktree to be saved.
const CANCEL_LIMIT: Duration = Duration::from_secs(120);

impl Engine {
    /// Returns once the task has stopped and nothing that it started is running.
    pub fn cancel(&self, task: &Summary) -> Result<()> {
        let (id, is_active) = (&task.id, |status| {
            matches!(status, Status::Queued | Status::Running)
        });
        if !is_active(task.status) {
            return Err(Error::Refused(format!(
                "{id} is {}, so there is nothing to cancel. `galley task archive {id}` puts a task away",
                task.status
            )));
        }
        let (dir, deadline) = (self.root.run(id), Instant::now() + CANCEL_LIMIT);
        let mut claimed = loop {
            let claimed = match dir.journal_length() {
                0 => match self.receive(&Place {
                    folder: task.status.folder(),
                    name: task.file.clone(),
                })? {
                    Arrival::Ready(task) | Arrival::Refused(task) => Some(*task),
                    Arrival::Busy | Arrival::Gone => None,
                },
                _ => self.try_claim(id)?,
            };
            match claimed {
                Some(claimed) => break claimed,
                // Once the work is committed, asking again would only keep interrupting the last steps.
                None if Instant::now() < deadline => {
                    if !dir.cancel_requested()
                        && !self.state(id).is_ok_and(|state| state.is_accepted())
                    {
                        dir.request_cancel()?;
                    }
                }
                None => {
                    return Err(Error::Refused(format!(
                        "{id} has been asked to stop, and has not yet. See `galley task logs {id} -f`"
                    )));
                }
            }
            std::thread::sleep(Duration::from_millis(30));
        };
        dir.forget_cancel()?;
        if is_active(claimed.state.status()) {
            self.cancel_claimed(&mut claimed)?;
        } else if claimed.summary().accepted {
            return Err(Error::Refused(format!(
                "{id} was accepted before it could be cancelled"
            )));
        }
        Ok(())
    }

    fn cancel_claimed(&self, task: &mut Claimed) -> Result<()> {
        let phase = next(&task.state).map_or(Phase::Intake, |step| step.failure_kind().0);
        let event = self.attend(task, |run| Ok(run.cancel(phase)))?;
        task.record(event)?;
        task.file()?;
        self.announce(task);
        Ok(())
    }

    /// Removes the worktree and moves the file to `tasks/archived`. The branch, the saved work and the evidence stay.
    pub fn archive(&self, task: &Summary) -> Result<()> {
        let mut claimed = self.claim(&task.id)?;
        if !claimed.state.exists() {
            let place = Place {
                folder: task.status.folder(),
                name: task.file.clone(),
            };
            return Ok(self.root.file_under(&place, Status::Archived).map(drop)?);
        }
        // Its worktree cannot be saved without the repository, so it is left alone.
        if claimed
            .state
            .order
            .as_ref()
            .is_some_and(|order| order.repo.exists())
        {
            self.attend(&mut claimed, |run| Ok(run.release(None)?))?;
        }
        claimed.record(Event::Archived)?;
        Ok(claimed.file()?)
    }
}
