//! Files whose absence is an expected answer.

use std::io::{self, ErrorKind};

use galley_contract::OrLog;

/// The value, or `None`. An error is logged, unless it only says that the file is not there.
pub(crate) fn if_present<T>(result: io::Result<T>, action: &str) -> Option<T> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        result => result.or_log(action),
    }
}
