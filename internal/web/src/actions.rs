//! What the forms do. Each makes the same request as the command of that purpose.

use galley_contract::{FindingId, TaskId, TreeId};
use galley_engine::{Actor, Requeue, TaskRequest};
use serde::Deserialize;

use crate::app::App;
use crate::problem::{Problem, Result};

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Answer,
    Tell,
    Submit,
    Revise,
    Approve,
    Dismiss,
    Requeue,
    Cancel,
    Archive,
}

#[derive(Debug, Deserialize)]
pub struct Fields {
    /// What the executor is to hear, and otherwise a reason.
    #[serde(default)]
    text: String,
    /// Present if the box is ticked that ends the run which is under way.
    now: Option<String>,
    finding: Option<FindingId>,
    /// The submission that was on the page.
    tree: Option<TreeId>,
}

impl Action {
    /// Gives the task's id, which a requeue can change.
    pub fn perform(self, app: &App, id: &str, fields: Fields) -> Result<TaskId> {
        let task = app.find(id)?;
        let text = Some(fields.text.trim().replace("\r\n", "\n")).filter(|text| !text.is_empty());
        let request = match self {
            Self::Answer => TaskRequest::Answer {
                text: text.unwrap_or_default(),
            },
            Self::Tell => TaskRequest::Tell {
                text: text.unwrap_or_default(),
                now: fields.now.is_some(),
            },
            Self::Submit => TaskRequest::Submit {
                commit_message: text,
            },
            Self::Revise => {
                let text = text.ok_or_else(|| Problem::refused("Say what should change."))?;
                TaskRequest::Requeue(Requeue {
                    revision_request: Some(text),
                    ..Requeue::default()
                })
            }
            Self::Requeue => TaskRequest::Requeue(Requeue {
                reason: text,
                ..Requeue::default()
            }),
            Self::Approve => {
                let seen = fields
                    .tree
                    .ok_or_else(|| Problem::refused("Name the submission to approve."))?;
                TaskRequest::Approve {
                    reason: text,
                    tree: Some(seen),
                    may_leave_out: true,
                }
            }
            Self::Dismiss => TaskRequest::Dismiss {
                finding: fields
                    .finding
                    .ok_or_else(|| Problem::refused("Name the finding to dismiss."))?,
                reason: text.unwrap_or_default(),
            },
            Self::Cancel => TaskRequest::Cancel,
            Self::Archive => TaskRequest::Archive,
        };
        // Stopping a task, or putting it away, must work while daemon.yaml has a fault.
        let engine = match request {
            TaskRequest::Dismiss { .. } | TaskRequest::Cancel | TaskRequest::Archive => {
                app.reader()
            }
            _ => app.writer()?,
        };
        Ok(engine
            .handle(request.on(&task), Actor::Dashboard)?
            .into_task()?)
    }
}
