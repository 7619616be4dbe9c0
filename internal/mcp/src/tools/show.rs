//! `show_task`, and the short account with which the tools that change a task end.

use galley_contract::TaskId;
use galley_engine::Engine;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Effect, Tool};
use crate::reply::Reply;
use crate::session::{Caller, Session, daemon_note, find};
use crate::{Result, schema};

const HOW_TO_GET: &str = "To read the whole of one, call show_task with its name as `part`.";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ShowTask {
    /// The task's id.
    id: String,
    /// Only this field of the result, whole and in pages, such as `findings` or `report`.
    part: Option<String>,
    /// With `part`: the `next_offset` of the page before.
    #[serde(default)]
    offset: u64,
}

impl Tool for ShowTask {
    const NAME: &str = "show_task";
    const TITLE: &str = "Show a task";
    const DESCRIPTION: &str = "Show where a task stands and why: its status, error, open \
        questions, criteria, checks, findings, attempts, cost and commit.";
    const EFFECT: Effect = Effect::Reads;

    fn schema() -> Value {
        schema::of::<Self>()
    }

    fn run(self, session: &Session, _: &dyn Caller) -> Result<Reply> {
        let engine = session.reader();
        let task = engine.show(&find(&engine, &self.id)?)?;
        if let Some(part) = &self.part {
            return Reply::part(&json!(task), part, self.offset);
        }
        let question = (!task.questions.is_empty()).then(|| {
            "Put its questions to the user, unless the conversation has settled them, and reply \
             with answer_question."
                .to_owned()
        });
        Ok(Reply::bounded(&task, HOW_TO_GET)
            .note(question)
            .note(daemon_note(&engine, [&task.summary])?))
    }
}

/// Where the task `id` stands, in brief.
pub(super) fn standing(engine: &Engine, id: &TaskId, warnings: Vec<String>) -> Result<Reply> {
    let task = engine.show(&engine.find(id.as_str())?)?.summary;
    let result = json!({
        "id": task.id,
        "status": task.status,
        "repo": task.repo.as_ref().map(|repo| repo.to_string_lossy()),
        "waiting": task.waiting,
        "stuck": task.stuck,
        "warnings": warnings,
    });
    Ok(Reply::small(&result).note(daemon_note(engine, [&task])?))
}
