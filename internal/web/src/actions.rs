//! What the forms do. Each makes the same request as the command of that purpose.

use galley_contract::{FindingId, TaskId, TreeId};
use galley_engine::{Actor, Request, Requeue, TaskRequest, TaskSource};
use serde::Deserialize;

use crate::app::App;
use crate::comments;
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
    Land,
}

/// What can be done to the whole queue.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QueueAction {
    Pause,
    Resume,
}

/// The drafts of a plan that were on the page.
#[derive(Debug, Deserialize)]
pub struct Drafts {
    /// Each one's id and version, with a colon between them and a space after.
    drafts: String,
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
    /// The version of the task that was on the page.
    seen: Option<String>,
    /// Comments on lines of the diff, as JSON.
    comments: Option<String>,
}

impl Action {
    /// Gives the task's id, which a requeue can change.
    pub fn perform(self, app: &App, id: &str, fields: Fields) -> Result<TaskId> {
        let task = app.find(id)?;
        let mut text = fields.text.replace("\r\n", "\n");
        if let Some(json) = &fields.comments {
            text += &comments::as_text(json, fields.tree.as_ref())?;
        }
        let text = Some(text.trim().to_owned()).filter(|text| !text.is_empty());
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
            Self::Land => TaskRequest::Land,
        };
        // Stopping a task, or putting it away, must work while daemon.yaml has a fault.
        let engine = match request {
            TaskRequest::Dismiss { .. } | TaskRequest::Cancel | TaskRequest::Archive => {
                app.reader()
            }
            _ => app.writer()?,
        };
        Ok(engine
            .handle(request.on_version(&task, fields.seen), Actor::Dashboard)?
            .into_task()?)
    }
}

impl QueueAction {
    pub fn perform(self, app: &App) -> Result<()> {
        let request = match self {
            Self::Pause => Request::Pause,
            Self::Resume => Request::Resume,
        };
        app.reader().created()?.handle(request, Actor::Dashboard)?;
        Ok(())
    }
}

impl Drafts {
    /// Queues them all, or none.
    pub fn queue(&self, app: &App) -> Result<()> {
        let engine = app.writer()?;
        let mut sources = Vec::new();
        for entry in self.drafts.split_whitespace() {
            let (id, seen) = entry.split_once(':').unwrap_or((entry, ""));
            let draft = app.find(id)?;
            draft.check_version(Some(seen))?;
            sources.push(TaskSource::read(&engine.file_of(&draft))?);
        }
        let request = Request::QueueBatch {
            batch: engine.check_batch(&sources)?,
            reason: None,
            take: false,
        };
        engine.handle(request, Actor::Dashboard)?;
        Ok(())
    }
}
