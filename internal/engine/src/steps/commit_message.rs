//! The message of a task's commit.

use galley_contract::{TaskId, one_line, printable};
use galley_forge::defuse_commit_message;

use crate::history::{Attempt, Cause, Order, State};

const TRAILER: &str = "Galley-Task:";
const MAX_SUBJECT: usize = 72;

/// The task's own, else the executor's, else one made from the goal. A revision is described by its executor first,
/// and so is a change whose message a hook has refused.
pub(super) fn commit_message(id: &TaskId, order: &Order, state: &State) -> String {
    let since_last_commit = state
        .attempts
        .iter()
        .rev()
        .take_while(|attempt| !attempt.accepted);
    let mut offered =
        since_last_commit.filter_map(|attempt| attempt.answer()?.commit_message.clone());
    let (executors, own) = (
        offered.find(|message| !message.trim().is_empty()),
        order.task.commit_message.clone(),
    );
    let own = own.filter(|_| {
        executors.is_none() || !state.recent_attempts().iter().any(had_message_refused)
    });
    let message = match (&state.commit, state.requests.last()) {
        (None, _) => own.or(executors),
        (Some(_), _) if !state.merged().is_empty() => {
            executors.or_else(|| Some(from_prose("Merge the base")))
        }
        (Some(_), _) if !state.ci_logs.is_empty() => {
            executors.or_else(|| Some(from_prose("Fix the failing checks")))
        }
        (Some(_), request) => executors
            .or(request.map(|request| from_prose(request)))
            .or(own),
    };
    let is_published = state
        .settings
        .as_ref()
        .is_some_and(|settings| settings.pr.enabled);
    let is_as_ordered = message.is_some() && message == order.task.commit_message;
    let message = message.unwrap_or_else(|| from_prose(&order.task.goal));
    with_trailer(
        &if is_published && !is_as_ordered {
            defuse_commit_message(&message)
        } else {
            message
        },
        id,
    )
}

/// A hook said no although `pre-commit` had passed the same files.
fn had_message_refused(attempt: &Attempt) -> bool {
    attempt.cause() == Some(Cause::Hook)
        && attempt
            .staged
            .as_ref()
            .is_some_and(|staged| staged.hook_refusal.is_none())
}

/// The first line as the subject, and the whole as the body if that left anything out.
fn from_prose(text: &str) -> String {
    let text = text.trim();
    let subject = one_line(text.lines().next().unwrap_or_default(), MAX_SUBJECT);
    if subject == text {
        subject
    } else {
        format!("{subject}\n\n{text}")
    }
}

fn with_trailer(message: &str, id: &TaskId) -> String {
    let message = printable(&galley_review::redact(message));
    let message = message
        .lines()
        .filter(|line| !line.starts_with(TRAILER))
        .collect::<Vec<_>>()
        .join("\n");
    let message = Some(message.trim())
        .filter(|message| !message.is_empty())
        .unwrap_or(id.as_str());
    let is_trailer = |line: &str| {
        line.split_once(": ")
            .is_some_and(|(key, _)| key.contains('-') && !key.contains(' '))
    };
    // Git reads trailers from the last paragraph only, so this one joins any that are there.
    let has_trailers = message
        .rsplit_once("\n\n")
        .is_some_and(|(_, last)| last.lines().all(is_trailer));
    format!(
        "{message}{}{TRAILER} {id}\n",
        if has_trailers { "\n" } else { "\n\n" }
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_trailer_is_galleys_own_and_joins_others() {
        let id = "t".parse().unwrap();
        assert_eq!(
            with_trailer("fix: it\n\nGalley-Task: forged", &id),
            "fix: it\n\nGalley-Task: t\n"
        );
        assert_eq!(
            with_trailer("Fix\n\nReviewed-on: x\n", &id),
            "Fix\n\nReviewed-on: x\nGalley-Task: t\n"
        );
    }

    #[test]
    fn a_long_goal_is_kept_whole_in_the_body() {
        assert_eq!(from_prose("Short goal\n"), "Short goal");
        assert_eq!(
            from_prose("First line\nSecond"),
            "First line\n\nFirst line\nSecond"
        );
    }
}
