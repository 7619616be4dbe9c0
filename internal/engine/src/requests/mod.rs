//! The one door: everything that a person or a program can ask the engine to change.

mod answer;
mod batch;
mod queue;
mod remove;
mod requeue;
mod rulings;
mod stop;
mod takeover;
mod tell;

use galley_contract::{Error, FindingId, TaskId, TreeId};
use galley_task::{Action, Actor, Task, availability};

pub(crate) use self::answer::answer;
pub(crate) use self::queue::{accept_file, admit, admit_validated};
pub use self::remove::Removal;
pub(crate) use self::requeue::{requeue_claimed, restore};
pub use self::rulings::EditsLeftOut;
pub(crate) use self::rulings::ruling_error;
pub(crate) use self::takeover::conversation;
use crate::claim::ClaimedTask;
use crate::services::Services;
use crate::{Batch, Result, Summary, TaskSource, landing};

/// A change that is asked of the engine.
#[derive(Debug, Clone)]
pub enum Request {
    /// Checks a task and queues a copy of its file, or with `take` the file itself.
    Queue {
        source: TaskSource,
        reason: Option<String>,
        take: bool,
    },
    /// Queues every task of a batch, or none. A draft is moved, and with `take` so is every file.
    QueueBatch {
        batch: Batch,
        reason: Option<String>,
        take: bool,
    },
    /// Does something to one task, as [`crate::Engine::find`] gave it.
    Task {
        task: Box<Summary>,
        request: TaskRequest,
        /// The [`Summary::version`] that the asker saw. If the task has moved on, nothing is done.
        seen: Option<String>,
    },
    /// Deletes a task with its file, history, evidence, worktree and refs. With `force`, work that
    /// nothing else holds goes too.
    Remove { task: Box<Summary>, force: bool },
    /// No daemon starts another task. Those that are running go on.
    Pause,
    /// Lifts the queue's pause and every provider's.
    Resume,
}

/// A change to one task.
#[derive(Debug, Clone)]
pub enum TaskRequest {
    /// Reads the task's file again, and has it go on from its saved work with a new loop budget.
    Requeue(Requeue),
    /// Answers the executor's questions, and has the same attempt go on.
    Answer { text: String },
    /// Adds a revision request to a queued or running task. With `now`, the work that is under way
    /// is cut short for it.
    Tell { text: String, now: bool },
    /// Stops the task and gives it a worktree, for a person to edit.
    Take,
    /// Queues the worktree's files for the gates, the checks and review, with no executor.
    Submit { commit_message: Option<String> },
    /// Commits the last submission over its checks and reviewers, but not over the path rules.
    Approve {
        reason: Option<String>,
        /// The submission that the person saw. If the task has another by now, nothing is done.
        tree: Option<TreeId>,
        /// Whether to go on if that leaves out edits in the worktree. If not, the error's source is
        /// an [`EditsLeftOut`].
        may_leave_out: bool,
    },
    /// Records a person's ruling on a finding. The task stays where it is.
    Dismiss { finding: FindingId, reason: String },
    /// Stops the task and saves its work. It returns once nothing that the task started is running.
    Cancel,
    /// Removes the worktree and puts the file away. The branch, saved work and evidence stay.
    Archive,
    /// Lands the task on the branch that it was last asked to, or else started from, after those
    /// that it depends on. It returns once the task has landed or cannot.
    Land,
}

/// The details of a requeue.
#[derive(Debug, Clone, Default)]
pub struct Requeue {
    pub reason: Option<String>,
    /// Something for the executor to do, and for the supervisor to check like a criterion.
    pub revision_request: Option<String>,
    /// Whether the base is merged in first.
    pub update: bool,
}

/// What came of a [`Request`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Response {
    /// The task that was changed. A requeue of a refused file may give it another id.
    Task(TaskId),
    Removed(Removal),
    Done,
}

impl TaskRequest {
    /// This request, for `task`.
    pub fn on(self, task: &Summary) -> Request {
        self.on_version(task, None)
    }

    /// This request, for `task` if its version is still the one that was `seen`.
    pub fn on_version(self, task: &Summary, seen: Option<String>) -> Request {
        Request::Task {
            task: Box::new(task.clone()),
            request: self,
            seen,
        }
    }
}

impl Response {
    /// The id of the task, for a request that was about one.
    pub fn into_task(self) -> Result<TaskId> {
        match self {
            Self::Task(id) | Self::Removed(Removal { id, .. }) => Ok(id),
            Self::Done => Err(Error::internal("the request was about no task")),
        }
    }
}

pub(crate) fn handle(services: &Services, request: Request, actor: Actor) -> Result<Response> {
    if actor == Actor::Model {
        crate::models::check_request(&request)?;
    }
    match request {
        Request::Queue {
            source,
            reason,
            take,
        } => queue::queue(services, &source, reason, take, actor).map(Response::Task),
        Request::QueueBatch {
            batch,
            reason,
            take,
        } => batch::queue(services, batch, reason, take, actor).map(|()| Response::Done),
        Request::Task {
            task,
            request,
            seen,
        } => {
            let _span = tracing::debug_span!("task", id = %task.id).entered();
            handle_for_task(services, &task, seen.as_deref(), request, actor).map(Response::Task)
        }
        Request::Remove { task, force } => {
            remove::remove(services, &task, force).map(Response::Removed)
        }
        Request::Pause => {
            services.root.set_paused(true)?;
            Ok(Response::Done)
        }
        Request::Resume => {
            services.root.resume_providers()?;
            services.root.set_paused(false)?;
            Ok(Response::Done)
        }
    }
}

fn handle_for_task(
    services: &Services,
    task: &Summary,
    seen: Option<&str>,
    request: TaskRequest,
    actor: Actor,
) -> Result<TaskId> {
    task.check_version(seen)?;
    let claim = |action| claim_for(services, task, seen, action);
    match request {
        TaskRequest::Requeue(how) => {
            let action = match how.revision_request {
                Some(_) => Action::Revise,
                None => Action::Requeue,
            };
            return requeue::requeue(services, claim(action)?, task, how, actor);
        }
        TaskRequest::Land => landing::land_as_seen(services, task, seen, actor)?,
        TaskRequest::Answer { text } => {
            let claimed = claim(Action::Answer)?;
            answer::answer(services, claimed, &text, actor)?;
        }
        TaskRequest::Tell { text, now } => tell::tell(services, task, &text, now, actor)?,
        TaskRequest::Take => takeover::take(services, task, actor)?,
        TaskRequest::Submit { commit_message } => {
            let claimed = claim(Action::Submit)?;
            takeover::submit(services, claimed, commit_message, actor)?;
        }
        TaskRequest::Approve {
            reason,
            tree,
            may_leave_out,
        } => {
            let claimed = claim(Action::Approve)?;
            rulings::approve(services, claimed, reason, tree, may_leave_out)?;
        }
        TaskRequest::Dismiss { finding, reason } => {
            let claimed = claim(Action::Dismiss)?;
            rulings::dismiss(services, claimed, finding, reason)?;
        }
        TaskRequest::Cancel => stop::cancel(services, task, actor)?,
        TaskRequest::Archive => {
            let mut claimed = claim(Action::Archive)?;
            stop::archive(services, &mut claimed, task)?;
        }
    }
    Ok(task.id.clone())
}

/// Claims a task, if it allows `action` as it stands under the claim.
fn claim_for(
    services: &Services,
    summary: &Summary,
    seen: Option<&str>,
    action: Action,
) -> Result<ClaimedTask> {
    // That a task is running is not why these are refused, and waiting would not help.
    if matches!(action, Action::Answer | Action::Submit) && summary.is_active() {
        availability(&summary.id, &Task::default(), summary.status, action).into_result()?;
    }
    let claimed = ClaimedTask::claim(services, &summary.id)?;
    let status = if claimed.task.exists() {
        claimed.summary().check_version(seen)?;
        claimed.task.status()
    } else {
        summary.status
    };
    availability(&claimed.id, &claimed.task, status, action).into_result()?;
    Ok(claimed)
}
