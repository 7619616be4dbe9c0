//! Saying on a task's issue that it has stopped, and hearing the answer.
//!
//! Nothing of this is in the journal. Each stop is posted under a key of its own, and only commands
//! after that comment count, so an answer is spent once the task has gone on.

use galley_contract::{Failure, FailureKind, Folder, TaskId, one_line};
use galley_forge::{Forge, IssueTalk, Request};
use galley_review::redact;
use galley_task::{Actor, Task};

use crate::claim::ClaimedTask;
use crate::services::Services;
use crate::{Requeue, Result, requests};

/// A failure can quote a program's output, of which a public page should get little.
const MAX_CAUSE_CHARS: usize = 400;

/// A task from an issue that waits for a person.
pub(super) struct Stop<'a> {
    id: &'a TaskId,
    task: &'a Task,
    issue: u64,
    failure: &'a Failure,
}

impl<'a> Stop<'a> {
    /// `None` also if the user has cancelled the task or taken it over, which is theirs to undo.
    pub fn of(id: &'a TaskId, task: &'a Task) -> Option<Self> {
        let stop = Self {
            id,
            task,
            issue: task.issue()?,
            failure: task.failure()?,
        };
        let is_users = matches!(
            stop.failure.kind,
            FailureKind::Cancelled | FailureKind::Taken
        );
        (task.status().folder() == Folder::Failed && !is_users).then_some(stop)
    }

    /// Posts the stop if that is still to do. Gives what people have answered, which may be empty.
    pub fn post_and_listen(&self, forge: &dyn Forge) -> Result<Option<String>> {
        let id = self.id;
        let key = format!("stop {id} {}", self.task.queued_at.as_millisecond());
        let settings = self.task.settings();
        let listens = settings.is_none_or(|settings| settings.pr.comments);
        let talk = IssueTalk::read(forge, self.issue)?;
        talk.say(&key, &self.text(listens))?;
        if !listens {
            return Ok(None);
        }
        let mut answers = Vec::new();
        for command in talk.commands_after(&key)? {
            let author = &command.author;
            let reply = if let Request::Revise(text) = &command.request {
                answers.push(redact(text).into_owned());
                format!("Task {id} goes on, as {author} asked.")
            } else {
                format!(
                    "Galley did not act on {author}'s comment. Only someone who is known to have \
                     write permission may give it commands."
                )
            };
            if settings.is_none_or(|settings| settings.pr.reply) {
                talk.answer(&command, &reply)?;
            }
        }
        Ok((!answers.is_empty()).then(|| answers.join("\n\n").trim().to_owned()))
    }

    /// Has the task go on, with `text` as the answer to its question or as a revision request.
    pub fn resume(&self, services: &Services, mut claimed: ClaimedTask, text: String) -> Result {
        if self.failure.kind == FailureKind::Question && !text.is_empty() {
            return requests::answer(services, claimed, &text, Actor::Issue);
        }
        let how = Requeue {
            reason: Some("a comment on its issue asked for it".to_owned()),
            revision_request: Some(text),
            update: false,
        };
        requests::requeue_claimed(services, &mut claimed, how, Actor::Issue)
    }

    fn text(&self, listens: bool) -> String {
        let id = self.id;
        let message = &self.failure.message;
        let (news, wanted) = if self.failure.kind == FailureKind::Question {
            (
                format!("Task {id} has a question.\n\n{message}"),
                "the answer",
            )
        } else {
            let cause = one_line(&redact(message), MAX_CAUSE_CHARS);
            (
                format!("Task {id} has stopped.\n\n{cause}"),
                "what to do differently, if anything",
            )
        };
        if !listens {
            return news;
        }
        format!("{news}\n\nSomeone with write permission can comment `/galley` and then {wanted}.")
    }
}
