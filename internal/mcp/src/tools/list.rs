//! `list_tasks`.

use galley_contract::{Status, one_line};
use galley_engine::{Summary, TaskFilter};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Effect, Tool};
use crate::reply::{self, MAX_BYTES, Reply};
use crate::session::{Caller, Session, daemon_note};
use crate::{Result, schema};

const DEFAULT_LIMIT: usize = 30;
/// The room for the fields beside the tasks.
const MARGIN_BYTES: usize = 200;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ListTasks {
    /// Only tasks with this status. Default: all but the archived ones.
    #[schemars(with = "Option<String>", extend("enum" = Status::ALL))]
    status: Option<Status>,
    /// Only tasks with this tag.
    tag: Option<String>,
    /// The most tasks to give. Default: 30.
    limit: Option<std::num::NonZeroUsize>,
    /// How many to pass over: the `next_offset` of the call before.
    #[serde(default)]
    offset: usize,
}

impl Tool for ListTasks {
    const NAME: &str = "list_tasks";
    const TITLE: &str = "List tasks";
    const DESCRIPTION: &str = "List the tasks of all repositories in brief: first those that need \
        a person, and the latest first among equals.";
    const EFFECT: Effect = Effect::Reads;

    fn schema() -> Value {
        schema::of::<Self>()
    }

    fn run(self, session: &Session, _: &dyn Caller) -> Result<Reply> {
        let engine = session.reader();
        let mut tasks = engine.select(&TaskFilter {
            tags: Vec::from_iter(self.tag),
            ..TaskFilter::default()
        })?;
        tasks.retain(|task| match self.status {
            Some(status) => task.status == status,
            None => task.status != Status::Archived,
        });
        let limit = self.limit.map_or(DEFAULT_LIMIT, usize::from);
        let mut rows = Vec::new();
        let mut size = MARGIN_BYTES;
        for row in tasks.iter().skip(self.offset).take(limit).map(row) {
            size += reply::size(&row) + 1;
            if size > MAX_BYTES && !rows.is_empty() {
                break;
            }
            rows.push(row);
        }
        let end = self.offset.saturating_add(rows.len());
        let next = (end < tasks.len()).then_some(end);
        let more = next.map(|next| {
            format!("The list was cut. For more, repeat the call with `offset`: {next}.")
        });
        let result = json!({"tasks": rows, "total": tasks.len(), "next_offset": next});
        Ok(Reply::small(&result)
            .note(more)
            .note(daemon_note(&engine, &tasks)?))
    }
}

fn row(task: &Summary) -> Value {
    let reason = task.error.as_ref().map(|error| &error.message);
    let reason = task.stuck.as_ref().or(task.waiting.as_ref()).or(reason);
    json!({
        "id": task.id,
        "status": task.status,
        "needs_person": task.needs_person(),
        "error_kind": task.failure_kind(),
        "reason": reason.map(|reason| one_line(reason, 200)),
        "goal": one_line(&task.goal, 200),
        "repo": task.repo.as_ref().map(|repo| one_line(&repo.to_string_lossy(), 500)),
        "by_model": task.by_model,
        "updated_at": task.updated_at,
    })
}
