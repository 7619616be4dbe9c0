//! From a file's bytes to JSON that serde is sure to accept.
//!
//! [`encoding`] gives text, [`tree`] gives raw scalars with their places, and [`conform`] reads them as the schema of
//! a Rust type asks. No scalar has a type until then, which is why `id: 010` and `goal: no` stay text.

pub(crate) mod conform;
pub(crate) mod encoding;
pub(crate) mod redact;
mod scalar;
mod suggest;
mod syntax;
pub(crate) mod tree;
pub(crate) mod write;

use std::ops::Range;

pub(crate) use suggest::nearest;

/// A fault that has a place in the text, but no file or line yet.
#[derive(Debug)]
pub(crate) struct Flaw {
    pub span: Range<usize>,
    pub path: String,
    pub message: String,
    pub fix: String,
}

impl Flaw {
    pub fn new(span: Range<usize>, message: impl ToString, fix: impl ToString) -> Self {
        Self {
            span,
            path: String::new(),
            message: message.to_string(),
            fix: fix.to_string(),
        }
    }
}

/// Past this many, more faults help nobody and only cost time.
pub(crate) const MAX_FAULTS: usize = 100;

/// The line and column, both from 1, of a byte offset. A lone carriage return ends a line, as in YAML.
pub(crate) fn position(text: &str, offset: usize) -> (usize, usize) {
    let before = &text[..text.floor_char_boundary(offset)];
    let breaks = before.matches('\n').count() + before.matches('\r').count()
        - before.matches("\r\n").count();
    (
        breaks + 1,
        before
            .rsplit(['\n', '\r'])
            .next()
            .map_or(0, |line| line.chars().count())
            + 1,
    )
}
