//! The message of a task's commit.

use galley_contract::{TaskId, one_line, printable};
use galley_forge::defuse_commit_message;
use galley_task::{AdmittedTask, Attempt, Author, Cause, Task};

pub(crate) const TRAILER: &str = "Galley-Task:";
const MAX_SUBJECT_CHARS: usize = 72;

/// The task's own message, else the executor's, else one made from the goal.
///
/// A revision is described by its executor first, and so is a change whose message a hook refused.
/// A message that a person gave with their submission comes before all of these.
pub(super) fn commit_message(id: &TaskId, task: &Task, admitted: &AdmittedTask) -> String {
    let from_file = &admitted.spec.commit_message;
    let mut offered = task
        .unaccepted_attempts()
        .filter_map(|attempt| attempt.answer()?.commit_message.clone());
    let executors = offered.find(|message| !message.trim().is_empty());
    let persons = task
        .unaccepted_attempts()
        .find_map(|attempt| Some((attempt.author, attempt.answer()?.commit_message.clone()?)))
        .and_then(|(author, message)| (author == Author::Person).then_some(message));
    let was_refused = task.recent_attempts().iter().any(had_message_refused);
    // A change that is being landed keeps the message that it was accepted with.
    if let Some(replay) = &task.landing.replay
        && persons.is_none()
        && !(was_refused && executors.is_some())
    {
        return with_trailer(&replay.message, id);
    }
    // Rewritten commits keep their message, unless that is all that was changed for a hook.
    let tree = task.latest_attempt().and_then(Attempt::tree);
    let has_refused_files = |it: &Attempt| it.cause() == Some(Cause::Hook) && it.tree() == tree;
    if let Some(message) = &task.unpushed.message
        && persons.is_none()
        && !task.recent_attempts().iter().any(has_refused_files)
    {
        return with_trailer(message, id);
    }
    let own = if was_refused && executors.is_some() {
        None
    } else {
        from_file.clone()
    };
    let chosen = match task.commit() {
        _ if persons.is_some() => persons.clone(),
        None => own.or(executors),
        Some(_) => executors
            .or_else(|| reason_for_revision(task).map(from_prose))
            .or(own),
    };
    let is_users = persons.is_some() || (chosen.is_some() && chosen == *from_file);
    let mut message = chosen.unwrap_or_else(|| from_prose(&admitted.spec.goal));
    if !is_users && task.settings().is_some_and(|settings| settings.pr.enabled) {
        message = defuse_commit_message(&message);
    }
    with_trailer(&message, id)
}

fn reason_for_revision(task: &Task) -> Option<&str> {
    let is_persons = |attempt: &Attempt| attempt.author == Author::Person;
    if !task.work.merged().is_empty() {
        Some("Merge the base")
    } else if task.unaccepted_attempts().all(is_persons) {
        Some("Apply edits made by hand")
    } else if !task.ci_logs.is_empty() {
        Some("Fix the failing checks")
    } else {
        task.revision_requests.last().map(String::as_str)
    }
}

/// Whether a hook said no although `pre-commit` had passed the same files.
fn had_message_refused(attempt: &Attempt) -> bool {
    attempt.cause() == Some(Cause::Hook)
        && attempt
            .staged()
            .is_some_and(|staged| staged.hook_refusal.is_none())
}

/// The first line as the subject, and the whole as the body if that left anything out.
fn from_prose(text: &str) -> String {
    let text = text.trim();
    let subject = one_line(text.lines().next().unwrap_or_default(), MAX_SUBJECT_CHARS);
    if subject == text {
        subject
    } else {
        format!("{subject}\n\n{text}")
    }
}

fn with_trailer(message: &str, id: &TaskId) -> String {
    let message = printable(&galley_review::redact(message));
    let lines: Vec<&str> = message
        .lines()
        .filter(|line| !line.starts_with(TRAILER))
        .collect();
    let message = lines.join("\n");
    let message = if message.trim().is_empty() {
        id.as_str()
    } else {
        message.trim()
    };
    let is_trailer = |line: &str| {
        line.split_once(": ")
            .is_some_and(|(key, _)| key.contains('-') && !key.contains(' '))
    };
    // Git reads trailers from the last paragraph only, so this one joins any that are there.
    let has_trailers = message
        .rsplit_once("\n\n")
        .is_some_and(|(_, last)| last.lines().all(is_trailer));
    let gap = if has_trailers { "\n" } else { "\n\n" };
    format!("{message}{gap}{TRAILER} {id}\n")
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
