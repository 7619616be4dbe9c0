//! `tell_task` and `answer_question`.

use galley_contract::Error;
use galley_engine::{Actor, TaskRequest};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Effect, Tool, show};
use crate::reply::Reply;
use crate::session::{Caller, Session, find};
use crate::{Result, schema};

/// The longest instruction or answer. Each one is in every later prompt of its task.
const MAX_TEXT_BYTES: usize = 50_000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct TellTask {
    /// The task's id.
    id: String,
    /// What the executor is to do. The supervisor checks it like a criterion.
    text: String,
    /// Cut short the work that is under way. Default: the instruction waits for the next run.
    #[serde(default)]
    now: bool,
}

impl Tool for TellTask {
    const NAME: &str = "tell_task";
    const TITLE: &str = "Instruct a task";
    const DESCRIPTION: &str = "Give a further instruction to a queued or running task. It renews \
        the task's budget of attempts, so it spends the user's money. It is recorded as a model's, \
        and does not outrank what a person wrote.";
    const EFFECT: Effect = Effect::StartsWork;

    fn schema() -> Value {
        schema::of::<Self>()
    }

    fn run(self, session: &Session, _: &dyn Caller) -> Result<Reply> {
        let request = TaskRequest::Tell {
            text: within_limit(self.text)?,
            now: self.now,
        };
        send(session, &self.id, request)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct AnswerQuestion {
    /// The task's id.
    id: String,
    /// One answer to all of the `questions` that show_task gives.
    text: String,
}

impl Tool for AnswerQuestion {
    const NAME: &str = "answer_question";
    const TITLE: &str = "Answer a task's question";
    const DESCRIPTION: &str = "Answer the questions at which a task stopped, so that it goes on \
        and spends the user's money. Ask the user first, unless the conversation has settled them. \
        The answer is recorded as a model's.";
    const EFFECT: Effect = Effect::StartsWork;

    fn schema() -> Value {
        schema::of::<Self>()
    }

    fn run(self, session: &Session, _: &dyn Caller) -> Result<Reply> {
        let text = within_limit(self.text)?;
        send(session, &self.id, TaskRequest::Answer { text })
    }
}

fn within_limit(text: String) -> Result<String> {
    if text.len() > MAX_TEXT_BYTES {
        let message = format!(
            "`text` has {} bytes, of {MAX_TEXT_BYTES} at most",
            text.len()
        );
        return Err(Error::invalid(message).hint("Say it more briefly"));
    }
    Ok(text)
}

fn send(session: &Session, id: &str, request: TaskRequest) -> Result<Reply> {
    let engine = session.configured()?;
    let task = find(&engine, id)?;
    engine.handle(request.on(&task), Actor::Model)?;
    show::standing(&engine, &task.id, Vec::new())
}
