//! A request that cannot be met, as a page.

use std::fmt::{self, Display};

use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{Html, IntoResponse, Response};
use galley_contract::{Error, ErrorKind, one_line};

use crate::pages;

const MAX_CAUSE_BYTES: usize = 1 << 16;

pub type Result<T> = std::result::Result<T, Problem>;

/// An error as the browser gets it.
#[derive(Debug)]
pub struct Problem {
    pub status: StatusCode,
    pub message: String,
    pub hints: Vec<String>,
}

impl Problem {
    pub fn missing(message: impl Display) -> Self {
        Error::not_found(message.to_string()).into()
    }

    pub fn refused(message: impl Display) -> Self {
        Error::conflict(message.to_string()).into()
    }

    pub fn broken(message: impl Display) -> Self {
        Error::internal(message.to_string()).into()
    }
}

impl<E: Into<Error>> From<E> for Problem {
    fn from(error: E) -> Self {
        let error = error.into();
        let status = match error.kind() {
            ErrorKind::NotFound => StatusCode::NOT_FOUND,
            ErrorKind::Busy | ErrorKind::Conflict | ErrorKind::Invalid | ErrorKind::NeedsUser => {
                StatusCode::CONFLICT
            }
            ErrorKind::Transient => StatusCode::SERVICE_UNAVAILABLE,
            ErrorKind::Internal => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self {
            status,
            message: error.message().to_owned(),
            hints: error.hints().to_vec(),
        }
    }
}

impl Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.status, self.message)
    }
}

/// Makes a page of the bare text with which the server refuses a malformed address or form.
pub async fn explain_rejection(response: Response) -> Response {
    let kind = response.headers().get(CONTENT_TYPE);
    let is_page = kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"));
    let status = response.status();
    if is_page || !status.is_client_error() {
        return response;
    }
    let cause = axum::body::to_bytes(response.into_body(), MAX_CAUSE_BYTES).await;
    let cause = one_line(&String::from_utf8_lossy(&cause.unwrap_or_default()), 300);
    let problem = Problem {
        status,
        message: format!("The dashboard cannot use this request ({status}). {cause}"),
        hints: vec!["Start again from the board".to_owned()],
    };
    problem.into_response()
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        tracing::debug!("answering {self}");
        (self.status, Html(pages::problem(&self).into_string())).into_response()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kind_gives_the_status_and_the_page_shows_the_hints_as_text() {
        let kinds = [
            (ErrorKind::NotFound, 404),
            (ErrorKind::Busy, 409),
            (ErrorKind::Invalid, 409),
            (ErrorKind::Transient, 503),
            (ErrorKind::Internal, 500),
        ];
        for (kind, status) in kinds {
            let problem = Problem::from(Error::new(kind, "it failed").hint("Try <b> again"));
            assert_eq!(problem.status.as_u16(), status);
            let page = pages::problem(&problem).into_string();
            assert!(page.contains("Try &lt;b&gt; again"), "{page}");
        }
    }
}
