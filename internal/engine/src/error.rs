//! Why a command could not be carried out.

use galley_config::Report;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file that a user wrote has faults.
    #[error(transparent)]
    Invalid(#[from] Report),
    /// Names the cause and the next step.
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Store(#[from] galley_store::Error),
    #[error(transparent)]
    Git(#[from] galley_vcs::Error),
}
