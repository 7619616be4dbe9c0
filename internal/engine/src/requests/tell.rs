//! Giving an instruction to a task that is queued or running.

use std::time::{Duration, Instant};

use galley_contract::{ActivityKind, Error, Status, one_line};
use galley_task::{Action, Actor, Instruction, Message, availability};
use jiff::Timestamp;

use super::stop::try_claim_admitted;
use crate::services::Services;
use crate::{Result, Summary, folders};

/// How long another command may hold a task that is not running.
const PATIENCE: Duration = Duration::from_secs(60);

/// Returns once the instruction is in the journal, or in an inbox that is sure to be read.
pub(super) fn tell(
    services: &Services,
    summary: &Summary,
    text: &str,
    now: bool,
    actor: Actor,
) -> Result {
    let id = &summary.id;
    let load = || Ok::<_, Error>(services.tasks.load(id)?.unwrap_or_default());
    availability(id, &load()?, summary.status, Action::Tell).into_result()?;
    let text = text.trim();
    if text.is_empty() {
        return Err(
            Error::invalid("the instruction is empty").hint("Say what the executor should do")
        );
    }
    let message = Message::Tell(Instruction {
        id: format!(
            "{}-{}",
            Timestamp::now().as_nanosecond(),
            std::process::id()
        ),
        text: text.to_owned(),
        now,
        actor,
    });
    let deadline = Instant::now() + PATIENCE;
    let mut is_posted = false;
    loop {
        if let Some(mut claimed) = try_claim_admitted(services, summary)? {
            if claimed.task.admitted.is_none() {
                return Err(Error::conflict(format!("the file of {id} has errors"))
                    .hint(format!("See `galley task show {id}`")));
            }
            claimed.read_inbox()?;
            if let Some(event) = message.into_event(&claimed.task) {
                claimed.record(event)?;
            }
            folders::refile(&services.root, &mut claimed)?;
            break;
        }
        // The holder of a running task reads the inbox after its last event. So the task has to be
        // seen running after the message was posted.
        if load()?.status() == Status::Running {
            if is_posted {
                break;
            }
            services.root.run(id).inbox().post(&message)?;
            is_posted = true;
        } else if Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(20));
        } else {
            return Err(
                Error::busy(format!("another command is working on {id}")).hint(format!(
                    "See with `galley task show {id}` whether it was told"
                )),
            );
        }
    }
    let note = format!("Told: {}", one_line(&actor.attribute(text), 300));
    services.reporter.emit(Some(id), ActivityKind::Note, &note);
    Ok(())
}
