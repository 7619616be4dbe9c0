//! Why a forge gave no answer.

use std::time::Duration;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// No variant ever holds a token.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The remote is on no known forge, or a program or a login is missing. A person must mend it.
    #[error("{0}")]
    Setup(String),
    /// A write that ends so may still have happened.
    #[error("the forge is not answering ({0}); try again later")]
    Unavailable(String),
    #[error("the forge's rate limit is used up; try again in {} seconds", .0.as_secs().saturating_add(1))]
    RateLimited(Duration),
    /// The forge understood, and said no.
    #[error("the forge refused {request} with status {status}: {message}")]
    Refused {
        request: String,
        status: u16,
        message: String,
    },
    #[error("the forge's answer makes no sense: {0}")]
    Unexpected(String),
}

impl Error {
    /// Whether the same call may work later, with nothing mended.
    pub fn is_temporary(&self) -> bool {
        matches!(self, Self::Unavailable(_) | Self::RateLimited(_))
    }
}

/// For what Galley can do without: a refusal is `None`, and an outage is still an error.
pub(crate) fn unless_refused<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::Refused { .. }) => Ok(None),
        other => other.map(Some),
    }
}
