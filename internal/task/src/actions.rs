//! The one place that says what may be done to a task.

use galley_contract::{Error, Folder, Status, TaskId};
use serde::Serialize;

use crate::{Freshness, LandingRun, Task};

/// Something that can be asked of a task.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::VariantArray)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Answer,
    Tell,
    Submit,
    Take,
    /// A requeue with a revision request.
    Revise,
    Approve,
    Requeue,
    Dismiss,
    Cancel,
    Archive,
    Land,
}

impl Action {
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;
}

/// Whether a task allows an [`Action`].
#[derive(Debug)]
pub enum Availability {
    /// It is a likely next step, so an interface shows it.
    Offered,
    /// It works if someone asks for it.
    Allowed,
    Refused(Error),
}

impl Availability {
    pub fn is_offered(&self) -> bool {
        matches!(self, Self::Offered)
    }

    pub fn into_result(self) -> Result<(), Error> {
        match self {
            Self::Offered | Self::Allowed => Ok(()),
            Self::Refused(error) => Err(error),
        }
    }

    fn offered_if(is_likely: bool) -> Self {
        if is_likely {
            Self::Offered
        } else {
            Self::Allowed
        }
    }
}

/// Whether the task `id` allows `action`.
///
/// `status` is the task's own, or that of its file if it has no history. Every action but a
/// cancellation also needs the task's claim, which a running task's daemon holds.
pub fn availability(id: &TaskId, task: &Task, status: Status, action: Action) -> Availability {
    let has_stopped = status.folder() == Folder::Failed;
    let is_active = matches!(status, Status::Queued | Status::Running);
    let is_open = has_stopped || matches!(status, Status::Accepted | Status::PrOpened);
    let predicate = || status.predicate(task.failure().map(|failure| failure.kind));
    match action {
        Action::Revise | Action::Requeue if task.is_pruned => Availability::Refused(
            Error::conflict(format!(
                "`galley gc` has removed the branch and saved work of {id}"
            ))
            .hint("It was merged, so ask for more in a new task"),
        ),
        Action::Answer if has_stopped && !task.questions.open.is_empty() => Availability::Offered,
        Action::Answer => Availability::Refused(has_no_question(id, is_active)),
        Action::Tell if is_active => Availability::Offered,
        Action::Tell => Availability::Refused(not_under_way(id, task, status)),
        // It ends in a folder to work in, which only a terminal can make use of.
        Action::Take if is_active || (is_open && task.admitted.is_some()) => Availability::Allowed,
        Action::Take => Availability::Refused(
            Error::conflict(format!(
                "{id} {}, and has no work to take over",
                predicate()
            ))
            .hint(format!("See `galley task show {id}`")),
        ),
        Action::Submit => match check_submittable(id, task) {
            Ok(()) => Availability::offered_if(task.is_taken()),
            Err(error) => Availability::Refused(error.context(format!("{id} cannot be submitted"))),
        },
        Action::Revise => Availability::offered_if(is_open && !task.attempts.is_empty()),
        Action::Requeue => Availability::offered_if(
            has_stopped || matches!(status, Status::Archived | Status::Draft),
        ),
        Action::Dismiss => Availability::offered_if(is_open),
        Action::Archive => Availability::offered_if(!is_active && status != Status::Archived),
        Action::Cancel if is_active => Availability::Offered,
        Action::Cancel => Availability::Refused(
            Error::conflict(format!(
                "{id} {}, so there is nothing to cancel",
                predicate()
            ))
            .hint(format!("`galley task archive {id}` puts a task away")),
        ),
        Action::Land => match check_landable(id, task, status) {
            Ok(()) => Availability::offered_if(status == Status::Accepted),
            Err(error) => Availability::Refused(error),
        },
        Action::Approve => match check_approvable(id, task) {
            // No approval lifts a path rule, but the profiles may have changed since it closed.
            Ok(()) => Availability::offered_if(
                task.failure()
                    .is_none_or(|failure| !failure.kind.is_path_rule()),
            ),
            Err(error) => Availability::Refused(error.context(format!("{id} cannot be approved"))),
        },
    }
}

fn check_landable(id: &TaskId, task: &Task, status: Status) -> Result<(), Error> {
    if task.landing.run != LandingRun::Idle {
        return Ok(());
    }
    let see = format!("See `galley task show {id}`");
    if task.forge.pull.is_some() {
        return Err(
            Error::conflict(format!("{id} has a pull request, so it is merged there")).hint(see),
        );
    }
    if task.is_taken() {
        let hint = format!("Submit your work first, with `galley task submit {id}`");
        return Err(Error::conflict(format!("{id} has been taken over")).hint(hint));
    }
    if status == Status::Archived {
        let hint = format!("Bring it back with `galley task requeue {id}`");
        return Err(Error::conflict(format!("{id} is archived")).hint(hint));
    }
    if !task.is_accepted() || task.is_active() {
        return Err(Error::conflict(format!("{id} has not been accepted")).hint(see));
    }
    match task.commit() {
        Some(_) => Ok(()),
        None => Err(Error::conflict(format!("{id} has no commit to land")).hint(see)),
    }
}

fn check_submittable(id: &TaskId, task: &Task) -> Result<(), Error> {
    let is_held = task
        .checkout
        .as_ref()
        .is_some_and(crate::Checkout::is_usable);
    if task.status().folder() != Folder::Failed || !is_held {
        return Err(
            Error::conflict("only a stopped task with a worktree can be")
                .hint(format!("Take it over first, with `galley task take {id}`")),
        );
    }
    if task.is_read_only() {
        return Err(
            Error::conflict("it is read-only, so its result is the executor's report")
                .hint(format!("Hand it back with `galley task requeue {id}`")),
        );
    }
    Ok(())
}

fn has_no_question(id: &TaskId, is_active: bool) -> Error {
    let command = if is_active {
        format!("galley task tell {id} TEXT")
    } else {
        format!("galley task requeue {id} --revision-request TEXT")
    };
    Error::conflict(format!("{id} has no question that waits for an answer"))
        .hint(format!("To give it instructions, use `{command}`"))
}

/// Why a task cannot be told anything, and what to do in place of that.
fn not_under_way(id: &TaskId, task: &Task, status: Status) -> Error {
    let hint = if status == Status::Draft {
        format!("Edit its file, and queue it with `galley task queue {id}`")
    } else if task.questions.open.is_empty() {
        format!("Use `galley task requeue {id} --revision-request TEXT`")
    } else {
        format!("Answer its question with `galley task answer {id} TEXT`")
    };
    Error::conflict(format!("{id} is neither queued nor running")).hint(hint)
}

fn check_approvable(id: &TaskId, task: &Task) -> Result<(), Error> {
    if !task.exists() || task.status().folder() != Folder::Failed || task.is_accepted() {
        return Err(
            Error::conflict("only a task that stopped short of its commit can be")
                .hint(format!("See `galley task show {id}`")),
        );
    }
    let last_move = task.work.last_move.as_ref();
    let is_stale = last_move.is_some_and(|last| last.submission == Freshness::Outdated);
    if is_stale && !task.attempts.is_empty() {
        let message = "its last submission lacks commits that have been merged in since";
        return Err(
            Error::conflict(message).hint(format!("Requeue it with `galley task requeue {id}`"))
        );
    }
    let unaccepted = task
        .last_submitted()
        .filter(|attempt| !attempt.was_accepted());
    let with_work = unaccepted
        .and_then(|attempt| attempt.staged())
        .filter(|staged| {
            task.is_read_only() || (!staged.paths.is_empty() && !task.work.is_seed(&staged.tree))
        });
    let Some(staged) = with_work else {
        return Err(Error::conflict("it has submitted no change").hint(format!(
            "Go on with `galley task requeue {id}`, or put it away with `galley task archive {id}`"
        )));
    };
    match &staged.unresolved {
        Some(unresolved) => Err(Error::conflict(unresolved)),
        None => Ok(()),
    }
}
