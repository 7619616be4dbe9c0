//! Why a forge gave no answer.

use std::time::Duration;

use galley_contract::ErrorKind;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure to reach a forge or to get a request accepted. No variant ever holds a token.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The remote is on no known forge, or a program or a login is missing. A person must mend it.
    #[error("{cause}. {hint}")]
    Setup { cause: String, hint: String },
    /// The forge did not answer. A write that ends so may still have happened.
    #[error("the forge is not answering ({0})")]
    Unavailable(String),
    /// The forge takes no more requests for this long.
    #[error("the forge's rate limit is used up for the next {} seconds", whole_seconds(*.0))]
    RateLimited(Duration),
    /// The forge understood the request and refused it.
    #[error("the forge refused {request} with status {status}: {message}")]
    Refused {
        request: String,
        status: u16,
        message: String,
    },
    /// The answer is not in the form that the vendor documents.
    #[error("the forge's answer makes no sense: {0}")]
    Unexpected(String),
}

impl Error {
    pub(crate) fn setup(cause: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Setup {
            cause: cause.into(),
            hint: hint.into(),
        }
    }

    /// Whether the same call may work later, with nothing mended.
    pub fn is_temporary(&self) -> bool {
        matches!(self, Self::Unavailable(_) | Self::RateLimited(_))
    }
}

impl From<Error> for galley_contract::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Setup { cause, hint } => Self::needs_user(cause).hint(hint),
            Error::Unavailable(_) | Error::RateLimited(_) => {
                Self::from_source(ErrorKind::Transient, error).hint("Try again later")
            }
            Error::Refused { status, .. } => match status {
                401 | 403 => Self::from_source(ErrorKind::NeedsUser, error)
                    .hint("Check that your login or token may write to this repository"),
                404 | 410 => Self::from_source(ErrorKind::NotFound, error)
                    .hint("Check that it exists, and that your login or token may see it"),
                409 | 412 => Self::from_source(ErrorKind::Conflict, error),
                _ => Self::from_source(ErrorKind::Invalid, error),
            },
            Error::Unexpected(_) => Self::from_source(ErrorKind::Internal, error),
        }
    }
}

fn whole_seconds(wait: Duration) -> u64 {
    wait.as_secs().saturating_add(1)
}

/// Turns a refusal into `None`, for what Galley can do without. An outage is still an error.
pub(crate) fn unless_refused<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(refusal @ Error::Refused { .. }) => {
            tracing::debug!("going on although {refusal}");
            Ok(None)
        }
        other => other.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_failure_has_the_kind_that_says_what_to_do() {
        let refused = |status| Error::Refused {
            request: "GET pulls/1".into(),
            status,
            message: "no".into(),
        };
        for (error, kind) in [
            (Error::Unavailable("reset".into()), ErrorKind::Transient),
            (Error::RateLimited(Duration::ZERO), ErrorKind::Transient),
            (refused(403), ErrorKind::NeedsUser),
            (refused(404), ErrorKind::NotFound),
            (refused(409), ErrorKind::Conflict),
            (refused(422), ErrorKind::Invalid),
            (Error::Unexpected("no id".into()), ErrorKind::Internal),
        ] {
            let converted = galley_contract::Error::from(error.clone());
            assert_eq!(converted.kind(), kind, "{error}");
            assert_eq!(converted.find_source(), Some(&error));
        }
    }

    #[test]
    fn the_remedy_becomes_a_hint() {
        let error = galley_contract::Error::from(Error::setup("no login", "Log in"));
        assert_eq!(error.kind(), ErrorKind::NeedsUser);
        assert_eq!(error.message(), "no login");
        assert_eq!(error.hints(), ["Log in"]);
    }
}
