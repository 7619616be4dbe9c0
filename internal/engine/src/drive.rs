//! Taking a claimed task from step to step until it ends or has to wait.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use galley_contract::{Failure, FailureKind, Phase, Status, TaskId};
use galley_process::KeepAwake;
use galley_store::Place;

use crate::claimed::Claimed;
use crate::history::{Event, Step, next};
use crate::steps::{Halt, Run};
use crate::{Activity, ActivityKind, DaemonControl, Draft, Engine, Result};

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
        let (_awake, brake, mut told) = (KeepAwake::start(), control.brake(), String::new());
        while !control.is_stopping() {
            let summary = self.summary(&id)?;
            let obstacle = self.obstacle(&summary);
            if !matches!(summary.status, Status::Queued | Status::Running)
                || obstacle.as_ref().is_some_and(|it| it.lasting)
            {
                break;
            }
            // It is let go while it waits, so a daemon on the same root may take it over.
            let why = match (obstacle, held.take()) {
                (Some(obstacle), _) => Some(obstacle.reason),
                (None, held) => match held
                    .map_or_else(|| self.try_claim(&id), |task| Ok(Some(task)))?
                {
                    Some(mut task) => {
                        self.drive(&mut task, &brake)?;
                        continue;
                    }
                    None => (summary.status == Status::Running).then(|| {
                        format!(
                            "a daemon has taken it over; follow it with `galley task logs {id} -f`"
                        )
                    }),
                },
            };
            if let Some(why) = why.filter(|why| *why != told) {
                self.tell(
                    Some(&id),
                    &Activity::new(ActivityKind::Step, &format!("Waiting: {why}")),
                );
                told = why;
            }
            std::thread::sleep(Duration::from_millis(200));
        }
        Ok(id)
    }

    /// An error means that the journal cannot be written. The task then stays where it is, to be resumed.
    pub(crate) fn drive(&self, task: &mut Claimed, brake: &Arc<Brake>) -> Result<()> {
        if !matches!(task.state.status(), Status::Queued | Status::Running) {
            return Ok(task.file()?);
        }
        let (dir, stop) = (task.dir.clone(), brake.clone());
        let scope = self
            .new_scope()
            .stop_when(move || stop.now.load(Ordering::Relaxed) || dir.cancel_requested());
        task.take_custody(&scope, self.spared())?;
        if task.state.status() == Status::Queued {
            task.record(Event::Started)?;
        }
        task.file()?;
        let stepped = Run::new(self, task, &scope).run_steps(self, brake);
        task.end_custody(&scope);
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
            self.say(
                &task.id,
                ActivityKind::Warning,
                "Its daemon died. It goes on from the last finished step",
            );
            if let Some((order, plan)) = task.state.order.as_ref().zip(task.state.plan.as_ref())
                && let Ok(repo) = self.repo_at(&order.repo)
            {
                repo.clear_stale_locks(&task.id, &plan.branch);
            }
            task.record(Event::Parked { hold: None })?;
        }
        task.place = Some(place.clone());
        task.file()?;
        // Its daemon died between ending it and saying so.
        if task.state.status() != Status::Queued {
            self.announce(task);
        }
        Ok(task.place.clone().unwrap_or_else(|| place.clone()))
    }

    /// Tells the log, and the user's notification command, how a task was left.
    pub(crate) fn announce(&self, task: &Claimed) {
        let (state, summary) = (&task.state, task.summary());
        let text = match (&state.failure, &state.commit, &state.plan) {
            (Some(failure), ..) => format!("Stopped, {}: {}", failure.kind, failure.message),
            _ if state.status() == Status::Queued => {
                let why = self
                    .obstacle(&summary)
                    .map_or("it goes on when a daemon next runs".into(), |it| it.reason);
                format!("Back in the queue: {why}")
            }
            (None, Some(commit), Some(plan)) => {
                format!("Accepted: commit {} on {}", commit.short(), plan.branch)
            }
            _ => "Accepted".to_owned(),
        };
        let opened = summary
            .pr
            .as_ref()
            .filter(|_| state.status() == Status::PrOpened);
        let text = opened.map_or(text.clone(), |pr| format!("{text}, at {}", pr.url));
        self.say(&task.id, ActivityKind::Outcome, &text);
        self.notify(&summary);
    }
}

impl Run<'_> {
    fn run_steps(&mut self, engine: &Engine, brake: &Brake) -> Result<()> {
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
                let ((phase, kind), is_verdict) =
                    (step.failure_kind(), matches!(step, Step::Stop(_)));
                match self.take(step) {
                    Ok(()) => continue,
                    Err(Halt::Interrupted) if self.task.dir.cancel_requested() => continue,
                    Err(Halt::Interrupted) => Event::Parked { hold: None },
                    Err(Halt::Wait(hold)) => Event::Parked { hold: Some(hold) },
                    // Every task would fail in turn, and each would need a requeue in the morning.
                    Err(halt @ (Halt::Error(_) | Halt::Stop(_)))
                        if !is_verdict && engine.root.is_full() =>
                    {
                        engine.say(
                            &self.task.id,
                            ActivityKind::Warning,
                            &format!("The step failed: {halt}"),
                        );
                        Event::Parked { hold: None }
                    }
                    Err(Halt::Stop(failure)) => stopped(failure),
                    Err(Halt::Error(message)) => stopped(Failure {
                        phase,
                        kind,
                        message,
                    }),
                }
            };
            self.task.record(event)?;
        }
        Ok(())
    }

    /// Saves the work, and gives the event that ends the task.
    pub fn cancel(&mut self, phase: Phase) -> Event {
        let message = match self.save_work() {
            Ok(true) => {
                format!(
                    "Cancelled. The work so far is in its worktree, and saved under refs/galley/{}/.",
                    self.task.id
                )
            }
            Ok(false) => "Cancelled before it started.".to_owned(),
            Err(why) => format!(
                "Cancelled. The work is still in the worktree, but could not be saved: {why}"
            ),
        };
        stopped(Failure::new(phase, FailureKind::Cancelled, message))
    }
}

fn stopped(failure: Failure) -> Event {
    let message = galley_contract::printable(&galley_review::redact(&failure.message));
    Event::Stopped {
        failure: Failure { message, ..failure },
    }
}
