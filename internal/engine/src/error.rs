//! Why a step did not finish.

use galley_contract::{Error, Failure};
use galley_task::WaitReason;

pub(crate) type StepResult<T = ()> = Result<T, StepError>;

/// Why a step did not finish, and so what becomes of its task.
#[derive(Debug)]
pub(crate) enum StepError {
    /// The task stops with the kind of failure that belongs to the step.
    Failed(Error),
    /// The task stops with this failure.
    Stop(Failure),
    /// The task goes back to the queue, to take the same step later.
    Wait(WaitReason),
    /// A cancellation or a shutdown ended the step.
    Interrupted,
}

impl<E: Into<Error>> From<E> for StepError {
    fn from(error: E) -> Self {
        let error: Error = error.into();
        match error.find_source::<crate::dispatch::LeftRunning>() {
            Some(_) => Self::Interrupted,
            None => Self::Failed(error),
        }
    }
}

impl StepError {
    /// The error for a command that took the step itself.
    pub fn into_error(self) -> Error {
        match self {
            Self::Failed(error) => error,
            Self::Stop(failure) => Error::conflict(failure.message),
            Self::Wait(_) => Error::transient("it has to wait"),
            Self::Interrupted => Error::transient("it was interrupted"),
        }
    }
}

/// A part of a task's state that the events before this step must have given it.
pub(crate) fn required<T>(value: Option<T>, what: &str) -> Result<T, Error> {
    value.ok_or_else(|| {
        Error::internal(format!(
            "the task's history has no {what}; it may have been edited"
        ))
    })
}

/// The error for a worker's outcome that does not belong to the job that it was given.
pub(crate) fn wrong_outcome() -> Error {
    Error::internal("a worker answered with the outcome of another kind of job")
}
