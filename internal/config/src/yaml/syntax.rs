//! The wording of faults in the YAML itself.

use std::ops::Range;

use granit_parser::ScanError;

use super::tree::MAX_DEPTH;
use super::{Flaw, position};
use galley_contract::one_line;

const NO_SPACE: (&str, &str) = (
    "the colon after this key is followed by no space, or a non-breaking one",
    "write `key: value`, with an ordinary space",
);

/// The parser says what it expected; people need to hear what they typed.
pub(super) fn explain(text: &str, error: &ScanError) -> Flaw {
    let cause = error.info().to_string();
    let mut at = text.floor_char_boundary(error.marker().byte_offset().unwrap_or(0));
    if cause.contains("found a tab") {
        // The parser points at the value before the tab.
        let below = text[at..].find(['\n', '\r']).map_or(at, |end| at + end);
        at = text[below..].find('\t').map_or(at, |tab| below + tab);
    }
    let span = at..text.ceil_char_boundary(at + 1);
    let (before, rest) = text.split_at(at);
    let start = before.rfind(['\n', '\r']).map_or(0, |end| end + 1);
    let line = text[start..].split(['\n', '\r']).next().unwrap_or_default();
    let above = text[..start]
        .trim_end()
        .rsplit(['\n', '\r'])
        .next()
        .unwrap_or_default();
    let indent = &line[..line.len() - line.trim_start().len()];
    let (message, fix) = if cause.contains("recursion") || cause.contains("nesting") {
        return too_deep(span);
    } else if indent.contains('\t') || cause.starts_with("tab") {
        (
            "a tab is used for indentation, which YAML forbids",
            "indent with spaces",
        )
    } else if indent.contains(|space| space != ' ') {
        (
            "the line is indented with non-breaking spaces",
            "indent with ordinary spaces",
        )
    } else if line.starts_with("```") {
        ("a Markdown code fence is not YAML", "remove the ``` lines")
    } else if ["<<<<<<<", "=======", ">>>>>>>"]
        .iter()
        .any(|mark| line.starts_with(mark))
    {
        (
            "a merge conflict marker is not YAML",
            "resolve the conflict",
        )
    } else if lacks_space_after_key(line) {
        NO_SPACE
    } else if lacks_space_after_key(above) {
        let end = text[..start].trim_end().len();
        return Flaw::new(end - above.trim_start().len()..end, NO_SPACE.0, NO_SPACE.1);
    } else if rest.starts_with('*') {
        (
            "YAML reads a leading `*` as an alias, and no anchor has that name",
            "put a pattern in quotes: \"*.pem\"",
        )
    } else {
        let fix = if cause.contains("escape") {
            "use single quotes around text with backslashes"
        } else if cause.contains("mapping values") {
            "put quotes around a value that holds `: `, and line keys up with their neighbours"
        } else {
            "check the indentation, quotes and brackets here and on the line above"
        };
        return Flaw::new(span, format!("invalid YAML: {cause}"), fix);
    };
    Flaw::new(span, message, fix)
}

/// `key:value`, which YAML takes for text.
pub(super) fn lacks_space_after_key(line: &str) -> bool {
    line.trim_start()
        .split_once(':')
        .is_some_and(|(key, value)| {
            !key.is_empty()
                && key.chars().all(|c| c.is_ascii_alphabetic() || c == '_')
                && value.starts_with(|first| !matches!(first, ' ' | '\t' | ':'))
                && !value.starts_with("//")
        })
}

pub(super) fn too_deep(span: Range<usize>) -> Flaw {
    Flaw::new(
        span,
        format!("the file is nested over {MAX_DEPTH} deep"),
        "flatten it",
    )
}

pub(super) fn duplicate(text: &str, key: &str, first: usize, span: Range<usize>) -> Flaw {
    let message = format!(
        "duplicate key `{}`: line {} sets it too",
        one_line(key, 60),
        position(text, first).0
    );
    Flaw::new(span, message, "keep one of the two, or join their values")
}
