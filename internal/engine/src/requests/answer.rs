//! Answering the questions at which a task stopped.

use galley_contract::{ActivityKind, Error, one_line};
use galley_task::{Actor, Event};

use super::requeue::{read_file_again, retry_logins};
use crate::claim::ClaimedTask;
use crate::services::Services;
use crate::{Result, folders};

pub(crate) fn answer(
    services: &Services,
    mut claimed: ClaimedTask,
    text: &str,
    actor: Actor,
) -> Result {
    let id = claimed.id.clone();
    let text = text.trim();
    if text.is_empty() {
        return Err(Error::invalid("the answer is empty").hint(format!(
            "To leave the choice to the executor, use `galley task requeue {id}`"
        )));
    }
    let admitted = read_file_again(services, &mut claimed)?;
    claimed.read_inbox()?;
    retry_logins(services, &claimed.task)?;
    claimed.record(Event::Answered {
        admitted,
        text: text.to_owned(),
        actor,
    })?;
    let note = format!("Answered: {}", one_line(&actor.attribute(text), 300));
    services.reporter.emit(Some(&id), ActivityKind::Note, &note);
    folders::refile(&services.root, &mut claimed)
}
