//! The hidden first line by which Galley knows its own comments, and so never writes one twice.

use crate::error::{Error, Result};
use crate::forge::{Comment, Forge, Thread};

/// `text` under the marker for `key`.
pub(crate) fn marked(key: &str, text: &str) -> String {
    format!("<!-- galley:{key} -->\n{text}")
}

impl Comment {
    /// The key in this comment's marker.
    ///
    /// A marker counts only under Galley's own login, and only at the very start: the person who
    /// shares that login may quote one.
    pub(crate) fn marker(&self) -> Option<&str> {
        if !self.own_login {
            return None;
        }
        let line = self.body.lines().next()?;
        line.trim_end()
            .strip_prefix("<!-- galley:")?
            .strip_suffix(" -->")
    }

    /// The body without its marker.
    pub(crate) fn text(&self) -> &str {
        match self.marker() {
            Some(_) => self.body.split_once('\n').map_or("", |(_, rest)| rest),
            None => &self.body,
        }
    }
}

pub(crate) fn has_marker(threads: &[Thread], key: &str) -> bool {
    threads
        .iter()
        .flat_map(|thread| &thread.comments)
        .any(|comment| comment.marker() == Some(key))
}

/// Posts a comment whose marker the caller has not found. When no answer comes, the marker says
/// whether it arrived. It is not sent again here, since the first one may still be on its way.
pub(crate) fn post(
    forge: &dyn Forge,
    number: u64,
    key: &str,
    text: &str,
    send: impl FnOnce(&str) -> Result<()>,
) -> Result<()> {
    match send(&marked(key, text)) {
        Err(Error::Unavailable(_)) if has_marker(&forge.threads(number)?, key) => Ok(()),
        sent => sent,
    }
}
