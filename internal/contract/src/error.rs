//! The error that a command, a job or a step ends with.

use std::{fmt, io};

use serde::{Deserialize, Serialize};

/// What a caller can do about an [`Error`]. Code decides by this, and never by the message.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    /// The thing that was named does not exist.
    NotFound,
    /// Someone else is using it, so the same request may work later.
    Busy,
    /// The request does not fit the state that the task or the repository is in.
    Conflict,
    /// The request, or a file that it names, is wrong.
    Invalid,
    /// Something outside Galley failed in a way that usually passes by itself.
    Transient,
    /// A person has to mend something on this machine first.
    NeedsUser,
    /// Galley, or a program that it ran, failed in a way that Galley does not recognise.
    Internal,
}

/// A failure, with its kind, its cause in words, and what to do next.
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    hints: Vec<String>,
    source: Option<Box<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            hints: Vec::new(),
            source: None,
        }
    }

    /// An error that has the message of `source`, and keeps it for [`Self::find_source`].
    pub fn from_source(
        kind: ErrorKind,
        source: impl std::error::Error + Send + Sync + 'static,
    ) -> Self {
        Self {
            kind,
            message: source.to_string(),
            hints: Vec::new(),
            source: Some(Box::new(source)),
        }
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::NotFound, message)
    }

    pub fn busy(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Busy, message)
    }

    pub fn conflict(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Conflict, message)
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub fn transient(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Transient, message)
    }

    pub fn needs_user(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::NeedsUser, message)
    }

    pub fn internal(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Internal, message)
    }

    /// Adds a next step: one sentence with no full stop, with any command in backticks.
    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hints.push(hint.into());
        self
    }

    /// Puts what was being done in front of the message. The kind, hints and source stay.
    #[must_use]
    pub fn context(mut self, context: impl fmt::Display) -> Self {
        self.message = format!("{context}: {}", self.message);
        self
    }

    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The cause, without the hints.
    pub fn message(&self) -> &str {
        &self.message
    }

    pub fn hints(&self) -> &[String] {
        &self.hints
    }

    /// The first error of type `E` among the causes of this one.
    pub fn find_source<E: std::error::Error + 'static>(&self) -> Option<&E> {
        let first = std::error::Error::source(self);
        std::iter::successors(first, |cause| cause.source()).find_map(|cause| cause.downcast_ref())
    }
}

/// The message and then each hint, as running text.
impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.hints.is_empty() {
            return f.write_str(&self.message);
        }
        f.write_str(self.message.trim_end_matches('.'))?;
        // A message of several lines ends in a program's output, which a hint must not run into.
        let separator = if self.message.contains('\n') {
            "\n"
        } else {
            ". "
        };
        write!(f, "{separator}{}", self.hints.join(". "))
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.source.as_deref().map(|source| source as _)
    }
}

/// Use `fs_err`, so that the message names the file.
impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                Self::from_source(ErrorKind::Transient, error)
                    .hint("Free some space; `galley gc` may help")
            }
            io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => {
                Self::from_source(ErrorKind::NeedsUser, error)
            }
            _ if is_shortage(&error) => Self::from_source(ErrorKind::Transient, error),
            _ => Self::from_source(ErrorKind::Internal, error),
        }
    }
}

/// Whether the system has run out of open files, processes or memory.
fn is_shortage(error: &io::Error) -> bool {
    const ENFILE: i32 = 23;
    const EMFILE: i32 = 24;
    // These two have no kind of their own, and `fs_err` keeps only the system's words for them.
    let text = error.to_string();
    let is_caused_by = |code| text.contains(&io::Error::from_raw_os_error(code).to_string());
    matches!(
        error.kind(),
        io::ErrorKind::WouldBlock | io::ErrorKind::OutOfMemory
    ) || is_caused_by(ENFILE)
        || is_caused_by(EMFILE)
}

/// For a failure that the caller can do without: it is logged, and never silently dropped.
pub trait OrLog<T> {
    /// The value, or `None` after a log line that says what could not be done.
    fn or_log(self, action: &str) -> Option<T>;
}

impl<T, E: fmt::Display> OrLog<T> for Result<T, E> {
    fn or_log(self, action: &str) -> Option<T> {
        self.inspect_err(|error| tracing::debug!("could not {action}: {error}"))
            .ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn context_keeps_the_kind_the_hints_and_the_source() {
        let error =
            Error::from(io::Error::new(io::ErrorKind::StorageFull, "no space")).context("saving");
        assert_eq!(error.kind(), ErrorKind::Transient);
        assert_eq!(error.message(), "saving: no space");
        assert_eq!(
            error.to_string(),
            "saving: no space. Free some space; `galley gc` may help"
        );
        assert!(error.find_source::<io::Error>().is_some());
    }
}
