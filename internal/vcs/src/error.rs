//! What can go wrong with git or the files around it.

use std::io;

use galley_contract::ErrorKind;
use galley_process::Ending;

/// How the system and git say that space, inodes or open files have run out.
const SHORTAGES: [&str; 5] = [
    "No space left on device",
    "Disk quota exceeded",
    "Disc quota exceeded",
    "Too many open files",
    "Out of diskspace",
];

/// A failure of git, or of the files around it. It converts into a [`galley_contract::Error`].
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Git failed, and only its own words say why.
    #[error("`{command}` {ending}: {stderr}")]
    Git {
        command: String,
        ending: Ending,
        stderr: String,
    },
    /// A file could not be read or written. The message names it.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// Galley knows why it cannot go on, so this carries its own kind and hints.
    #[error(transparent)]
    Refused(#[from] galley_contract::Error),
    /// Git's output, or one of its objects, is not in the form that it should be.
    #[error("git gave something that Galley cannot read: {0}")]
    Unreadable(String),
    /// The task was cancelled, or the daemon is shutting down.
    #[error("git was stopped")]
    Stopped,
}

impl Error {
    pub(crate) fn unreadable(cause: impl ToString) -> Self {
        Self::Unreadable(cause.to_string())
    }

    /// Whether the machine ran out of something that may be there again later.
    ///
    /// Git and the libraries pass on only the system's words for it, and not its code.
    pub(crate) fn is_shortage(&self) -> bool {
        let is_named = |words: &str| SHORTAGES.iter().any(|shortage| words.contains(shortage));
        match self {
            Self::Git { stderr: words, .. } | Self::Unreadable(words) => is_named(words),
            Self::Io(error) => is_named(&error.to_string()),
            Self::Refused(error) => error.kind() == ErrorKind::Transient,
            Self::Stopped => false,
        }
    }
}

/// [`Error::Stopped`] can be told from other transient errors with `find_source`.
impl From<Error> for galley_contract::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Refused(error) => error,
            _ if error.is_shortage() => Self::from_source(ErrorKind::Transient, error)
                .hint("Free some space, or raise the limit that ran out; `galley gc` may help"),
            Error::Io(error) => error.into(),
            Error::Stopped
            | Error::Git {
                ending: Ending::TimedOut,
                ..
            } => Self::from_source(ErrorKind::Transient, error),
            Error::Git { .. } | Error::Unreadable(_) => {
                Self::from_source(ErrorKind::Internal, error)
            }
        }
    }
}
