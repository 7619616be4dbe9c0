//! `task_diff`.

use std::io::Cursor;

use galley_contract::{Error, FileDiff};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Effect, Tool};
use crate::reply::{Page, Reply};
use crate::session::{Caller, Session, find};
use crate::{Result, schema};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct TaskDiff {
    /// The task's id.
    id: String,
    /// This attempt's submission. Default: the last.
    attempt: Option<u32>,
    /// Only what changed since this attempt. Default: all since the base.
    since: Option<u32>,
    /// The worktree as it is now, with what has not been submitted yet.
    #[serde(default)]
    live: bool,
    /// In place of the patch, a line for each file, with the `offset` at which its part starts.
    #[serde(default)]
    stat: bool,
    /// The byte to start at: a `next_offset`, or a file's from `stat`.
    #[serde(default)]
    offset: u64,
}

impl Tool for TaskDiff {
    const NAME: &str = "task_diff";
    const TITLE: &str = "Show a task's change";
    const DESCRIPTION: &str = "Show a task's change as a patch, a page at a time. For a large \
        change, ask for `stat` first.";
    const EFFECT: Effect = Effect::Reads;

    fn schema() -> Value {
        schema::of::<Self>()
    }

    fn run(self, session: &Session, _: &dyn Caller) -> Result<Reply> {
        if self.live && self.attempt.is_some() {
            return Err(
                Error::invalid("`live` and `attempt` both say what to show").hint("Give one")
            );
        }
        let engine = session.reader();
        let task = engine.show(&find(&engine, &self.id)?)?;
        let live = if self.live {
            engine.live_diff(&task, self.since)?
        } else {
            None
        };
        let is_live = live.is_some();
        let patch = match live {
            Some(patch) => patch,
            None => engine.diff(&task, self.attempt, self.since)?,
        };
        let last = task.attempts.iter().rfind(|it| it.tree.is_some());
        let attempt = self.attempt.or(last.map(|it| it.number));
        let result = json!({
            "id": task.summary.id,
            "live": is_live,
            "attempt": if is_live { None } else { attempt },
            "files": patch.files.len(),
            "added": patch.files.iter().map(|file| file.added).sum::<u64>(),
            "removed": patch.files.iter().map(|file| file.removed).sum::<u64>(),
        });
        // A submission that was stopped for a secret still holds it.
        let page = if self.stat {
            let lines: String = patch.files.iter().map(stat_line).collect();
            Page::read_masked(Cursor::new(lines), self.offset)?
        } else {
            Page::read_masked(patch.into_reader()?, self.offset)?
        };
        Ok(Reply::small(&result).with_page(page))
    }
}

fn stat_line(file: &FileDiff) -> String {
    let mut line = json!({
        "path": file.path,
        "change": file.change,
        "added": file.added,
        "removed": file.removed,
        "offset": file.span.start,
    });
    if let Some(old) = &file.renamed_from {
        line["renamed_from"] = json!(old);
    }
    if file.binary {
        line["binary"] = true.into();
    }
    format!("{line}\n")
}
