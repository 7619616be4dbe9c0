//! What the forms do. Each is the engine's method that the command of the same purpose calls.

use galley_contract::{FindingId, TaskId, TreeId};
use galley_engine::Requeue;
use serde::Deserialize;

use crate::app::App;
use crate::problem::{Problem, Result};

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Revise,
    Approve,
    Dismiss,
    Requeue,
    Cancel,
    Archive,
}

#[derive(Debug, Deserialize)]
pub struct Fields {
    /// The request of a revision, and otherwise a reason.
    #[serde(default)]
    text: String,
    finding: Option<FindingId>,
    /// The submission that was on the page.
    tree: Option<TreeId>,
}

impl Action {
    /// Gives the task's id, which a requeue can change.
    pub fn perform(self, app: &App, id: &str, fields: Fields) -> Result<TaskId> {
        let task = app.find(id)?;
        let text = Some(fields.text.trim().replace("\r\n", "\n")).filter(|text| !text.is_empty());
        let mut how = Requeue::default();
        match self {
            Self::Revise => {
                how.revision_request =
                    Some(text.ok_or_else(|| Problem::refused("Say what should change."))?);
                return Ok(app.writer()?.requeue(&task, how)?);
            }
            Self::Requeue => {
                how.reason = text;
                return Ok(app.writer()?.requeue(&task, how)?);
            }
            Self::Approve if app.engine().show(&task)?.tree != fields.tree => {
                return Err(Problem::refused(
                    "The submission has changed since this page was loaded. Look at it again.",
                ));
            }
            Self::Approve => app.writer()?.approve(&task.id, text)?,
            Self::Dismiss => {
                let finding = fields
                    .finding
                    .ok_or_else(|| Problem::refused("Name the finding to dismiss."))?;
                app.reader()
                    .dismiss(&task.id, finding, &text.unwrap_or_default())?;
            }
            Self::Cancel => app.reader().cancel(&task)?,
            Self::Archive => app.reader().archive(&task)?,
        }
        Ok(task.id)
    }
}
