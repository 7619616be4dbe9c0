//! From a file's bytes to JSON that serde is sure to accept.
//!
//! [`encoding`] gives text, [`tree`] gives raw scalars with their places, and [`conform`] reads
//! them as the schema of a Rust type asks. No scalar has a type until then, which is why `id: 010`
//! and `goal: no` stay text.

pub(crate) mod conform;
pub(crate) mod encoding;
pub(crate) mod redact;
mod scalar;
mod suggest;
mod syntax;
pub(crate) mod tree;
pub(crate) mod write;

pub(crate) use suggest::did_you_mean;

/// The most errors, or warnings, that one file gets. More would help nobody and only cost time.
pub(crate) const MAX_DIAGNOSTICS: usize = 100;

/// The line and column, both from 1, of a byte offset. A lone carriage return ends a line, as in
/// YAML.
pub(crate) fn position(text: &str, offset: usize) -> (usize, usize) {
    let before = &text[..text.floor_char_boundary(offset)];
    let breaks = before.matches('\n').count() + before.matches('\r').count()
        - before.matches("\r\n").count();
    let line = before.rsplit(['\n', '\r']).next().unwrap_or_default();
    (breaks + 1, line.chars().count() + 1)
}
