//! Taking a claimed task from step to step until it ends or has to wait.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use galley_contract::{ErrorKind, Failure, Phase, Status, TaskId};
use galley_process::KeepAwake;
use galley_store::Place;

use crate::claimed::Claimed;
use crate::history::{Event, next};
use crate::steps::{Halt, Run};
use crate::{ActivityKind, DaemonControl, Draft, Engine, Result};

/// How the owner of a run asks it to end, leaving the task to be resumed.
#[derive(Debug, Default)]
pub(crate) struct Brake {
    pub after_this_step: AtomicBool,
    pub now: AtomicBool,
}

impl Engine {
    /// Queues a task and runs it here, waiting out dependencies and rate limits.
    ///
    /// The task is left in the queue if a provider needs a person, or if `control` says stop.
    pub fn run_now(&self, draft: &Draft, control: &DaemonControl) -> Result<TaskId> {
        let task = self.admit_draft(draft, None)?;
        let (id, mut held) = (task.id.clone(), Some(task));
        let (_awake, brake) = (KeepAwake::start(), control.brake());
        while !brake.after_this_step.load(Ordering::Relaxed) {
            let summary = self.summary(&id)?;
            let obstacle = self.obstacle(&summary);
            if !matches!(summary.status, Status::Queued | Status::Running)
                || obstacle.as_ref().is_some_and(|it| it.lasting)
            {
                break;
            }
            // A daemon on the same root may take it over while it waits.
            match held.take().map_or_else(|| self.try_claim(&id), |task| Ok(Some(task)))?.filter(|_| obstacle.is_none())
            {
                Some(mut task) => self.drive(&mut task, &brake)?,
                None => std::thread::sleep(Duration::from_millis(200)),
            }
        }
        Ok(id)
    }

    /// An error means that the journal cannot be written. The task then stays where it is, to be resumed.
    pub(crate) fn drive(&self, task: &mut Claimed, brake: &Arc<Brake>) -> Result<()> {
        if !matches!(task.state.status(), Status::Queued | Status::Running) {
            return Ok(task.file()?);
        }
        let (dir, stop) = (task.dir.clone(), brake.clone());
        let custody = self.new_custody().stop_when(move || stop.now.load(Ordering::Relaxed) || dir.cancel_requested());
        task.take_custody(&custody, self.spared())?;
        if task.state.status() == Status::Queued {
            task.record(Event::Started)?;
        }
        task.file()?;
        let stepped = Run::new(self, task, &custody).run_steps(brake);
        task.end_custody(&custody);
        stepped?;
        task.dir.forget_cancel()?;
        task.file()?;
        self.announce(task);
        Ok(())
    }

    /// Ends what a dead daemon left running for the task in `place`, and files it where its journal says it belongs.
    pub(crate) fn put_back(&self, task: &mut Claimed, place: &Place) -> Result<Place> {
        task.end_abandoned(self.spared());
        if !task.state.exists() || task.place.as_ref().is_some_and(|own| own != place) {
            return Ok(self.root.file_under(place, Status::Queued)?);
        }
        if task.state.status() == Status::Running {
            self.say(&task.id, ActivityKind::Warning, "Its daemon died. It goes on from the last finished step");
            task.record(Event::Parked { hold: None })?;
        }
        task.place = Some(place.clone());
        task.file()?;
        Ok(task.place.clone().unwrap_or_else(|| place.clone()))
    }

    pub(crate) fn announce(&self, task: &Claimed) {
        let (state, summary) = (&task.state, task.summary());
        let text = match (&state.failure, &state.commit, &state.plan) {
            (Some(failure), ..) => format!("Stopped, {}: {}", failure.kind, failure.message),
            _ if state.status() == Status::Queued => {
                let why = self.obstacle(&summary).map_or("it goes on when a daemon next runs".into(), |it| it.reason);
                format!("Back in the queue: {why}")
            }
            (None, Some(commit), Some(plan)) => format!("Accepted: commit {} on {}", commit.short(), plan.branch),
            _ => "Accepted".to_owned(),
        };
        self.say(&task.id, ActivityKind::Outcome, &text);
    }
}

impl Run<'_> {
    fn run_steps(&mut self, brake: &Brake) -> Result<()> {
        while let Some(step) = next(&self.task.state) {
            let event = if self.task.dir.cancel_requested() && !self.task.state.is_accepted() {
                self.cancel(step.failure_kind().0)
            } else if step.takes_time() && brake.after_this_step.load(Ordering::Relaxed) {
                Event::Parked { hold: None }
            } else {
                // The work is committed, so a cancellation has come too late.
                if self.task.state.is_accepted() {
                    self.task.dir.forget_cancel()?;
                }
                let (phase, kind) = step.failure_kind();
                match self.take(step) {
                    Ok(()) => continue,
                    Err(Halt::Interrupted) if self.task.dir.cancel_requested() => continue,
                    Err(Halt::Interrupted) => Event::Parked { hold: None },
                    Err(Halt::Wait(hold)) => Event::Parked { hold: Some(hold) },
                    Err(Halt::Stop(failure)) => stopped(failure),
                    Err(Halt::Error(message)) => stopped(Failure { phase, kind, message }),
                }
            };
            self.task.record(event)?;
        }
        Ok(())
    }

    /// Saves the work, and gives the event that ends the task.
    pub fn cancel(&mut self, phase: Phase) -> Event {
        let message = match self.save_work() {
            Ok(true) => "Cancelled. The work so far is saved.".to_owned(),
            Ok(false) => "Cancelled before it started.".to_owned(),
            Err(why) => format!("Cancelled. The work is still in the worktree, but could not be saved: {why}"),
        };
        stopped(Failure::new(phase, ErrorKind::Cancelled, message))
    }
}

fn stopped(failure: Failure) -> Event {
    let message = galley_contract::printable(&galley_review::redact(&failure.message));
    Event::Stopped { failure: Failure { message, ..failure } }
}
