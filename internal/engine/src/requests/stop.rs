//! Cancelling a task, and putting one away. Both save its work first.

use std::time::{Duration, Instant};

use galley_contract::{Error, Phase, Status};
use galley_task::{Action, Actor, Event, Message, availability, next};

use crate::claim::ClaimedTask;
use crate::driver::{self, outside_run};
use crate::folders::{self, Arrival};
use crate::inbox::{self, Urgency};
use crate::services::Services;
use crate::{Result, Summary, steps};

/// The time for an agent to be ended and a large worktree to be saved.
const CANCEL_LIMIT: Duration = Duration::from_secs(120);

pub(super) fn cancel(services: &Services, summary: &Summary, actor: Actor) -> Result {
    let id = &summary.id;
    let seen = services.tasks.load(id)?.unwrap_or_default();
    availability(id, &seen, summary.status, Action::Cancel).into_result()?;
    let mut claimed = claim_or_interrupt(services, summary, &Message::Cancel { actor })?;
    // An instruction in the inbox may put the task back in the queue.
    claimed.read_inbox()?;
    if claimed.task.has_unstarted_revision() {
        return super::restore(services, &mut claimed, actor);
    }
    if claimed.task.is_active() {
        let phase = next(&claimed.task).map_or(Phase::Intake, |step| step.failure_kind().0);
        outside_run(services, &mut claimed, |task, env| {
            steps::cancel(task, env, phase)
        })?;
        folders::refile(&services.root, &mut claimed)?;
        driver::report_outcome(services, &claimed);
    }
    if claimed.summary().accepted {
        return Err(Error::conflict(format!(
            "{id} was accepted before it could be cancelled"
        )));
    }
    Ok(())
}

/// Takes the task's claim. While someone else has it, they are sent `message`.
pub(super) fn claim_or_interrupt(
    services: &Services,
    summary: &Summary,
    message: &Message,
) -> Result<ClaimedTask> {
    let id = &summary.id;
    let dir = services.root.run(id);
    let deadline = Instant::now() + CANCEL_LIMIT;
    while Instant::now() < deadline {
        if let Some(claimed) = try_claim_admitted(services, summary)? {
            return Ok(claimed);
        }
        // Once the work is committed, asking again would only keep interrupting the last steps.
        let task = services.tasks.load(id)?.unwrap_or_default();
        let would_act = message.clone().into_event(&task).is_some();
        if would_act && inbox::urgency(&dir) != Urgency::Stop {
            dir.inbox().post(message)?;
        }
        std::thread::sleep(Duration::from_millis(30));
    }
    Err(
        Error::busy(format!("{id} has been asked to stop, and has not yet"))
            .hint(format!("See `galley task logs {id} -f`")),
    )
}

/// Claims a task unless someone else has it. A file that no daemon has seen yet is admitted first.
pub(super) fn try_claim_admitted(
    services: &Services,
    summary: &Summary,
) -> Result<Option<ClaimedTask>> {
    if services.root.run(&summary.id).journal_length() > 0 {
        return ClaimedTask::try_claim(services, &summary.id);
    }
    Ok(match folders::receive(services, &summary.place())? {
        Arrival::Ready(claimed) | Arrival::Ended(claimed) => Some(*claimed),
        Arrival::Busy | Arrival::Gone => None,
    })
}

pub(super) fn archive(services: &Services, claimed: &mut ClaimedTask, summary: &Summary) -> Result {
    if !claimed.task.exists() {
        services
            .root
            .file_under(&summary.place(), Status::Archived)?;
        return Ok(());
    }
    // A worktree cannot be saved without its repository, so it is then left alone.
    if claimed
        .task
        .admitted
        .as_ref()
        .is_some_and(|admitted| admitted.repo.exists())
    {
        outside_run(services, claimed, |task, env| {
            steps::release(task, env, None)
        })?;
    }
    claimed.record(Event::Archived)?;
    folders::refile(&services.root, claimed)
}
