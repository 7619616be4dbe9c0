//! A request that cannot be met, as a page.

use std::fmt::Display;

use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};

use crate::pages;

pub type Result<T> = std::result::Result<T, Problem>;

#[derive(Debug)]
pub struct Problem {
    pub status: StatusCode,
    pub message: String,
}

impl Problem {
    pub fn missing(message: impl Display) -> Self {
        Self {
            status: StatusCode::NOT_FOUND,
            message: message.to_string(),
        }
    }

    pub fn refused(message: impl Display) -> Self {
        Self {
            status: StatusCode::CONFLICT,
            message: message.to_string(),
        }
    }

    pub fn broken(message: impl Display) -> Self {
        Self {
            status: StatusCode::INTERNAL_SERVER_ERROR,
            message: message.to_string(),
        }
    }
}

impl From<galley_engine::Error> for Problem {
    fn from(error: galley_engine::Error) -> Self {
        match error {
            galley_engine::Error::Refused(_) | galley_engine::Error::Invalid(_) => {
                Self::refused(error)
            }
            _ => Self::broken(error),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status, Html(pages::problem(&self).into_string())).into_response()
    }
}
