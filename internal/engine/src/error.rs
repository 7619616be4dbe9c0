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
    Typed(galley_contract::Error),
    #[error(transparent)]
    Store(#[from] galley_store::Error),
    #[error(transparent)]
    Git(#[from] galley_vcs::Error),
}

impl From<Error> for galley_contract::Error {
    fn from(error: Error) -> Self {
        use galley_contract::ErrorKind;
        match error {
            Error::Invalid(report) => Self::from_source(ErrorKind::Invalid, report),
            Error::Typed(error) => error,
            Error::Refused(message) => Self::conflict(message),
            Error::Store(error @ galley_store::Error::Io { .. }) => {
                Self::from_source(ErrorKind::Internal, error)
            }
            Error::Store(error) => Self::from_source(ErrorKind::NeedsUser, error),
            Error::Git(error) => Self::from_source(ErrorKind::Internal, error),
        }
    }
}
