//! The wording of faults in the YAML itself.

use std::ops::Range;

use galley_contract::one_line;
use granit_parser::ScanError;

use super::position;
use super::tree::MAX_DEPTH;
use crate::Diagnostic;

/// Puts a syntax error in words. The parser says what it expected, but people need to hear what
/// they typed.
pub(super) fn explain(text: &str, error: &ScanError) -> Diagnostic {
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
    let is_conflict_marker = ["<<<<<<<", "=======", ">>>>>>>"]
        .iter()
        .any(|mark| line.starts_with(mark));
    if cause.contains("recursion") || cause.contains("nesting") {
        too_deep(span)
    } else if indent.contains('\t') || cause.starts_with("tab") {
        let message = "a tab is used for indentation, which YAML forbids";
        Diagnostic::at(span, message, "indent with spaces")
    } else if indent.contains(|space| space != ' ') {
        let message = "the line is indented with non-breaking spaces";
        Diagnostic::at(span, message, "indent with ordinary spaces")
    } else if line.starts_with("```") {
        let message = "a Markdown code fence is not YAML";
        Diagnostic::at(span, message, "remove the ``` lines")
    } else if is_conflict_marker {
        let message = "a merge conflict marker is not YAML";
        Diagnostic::at(span, message, "resolve the conflict")
    } else if lacks_space_after_key(line) {
        no_space(span)
    } else if lacks_space_after_key(above) {
        let end = text[..start].trim_end().len();
        no_space(end - above.trim_start().len()..end)
    } else if line.starts_with("schedule:") && rest.starts_with(['*', '@']) {
        let message = "YAML does not read a value that starts with `*` or `@` as text";
        Diagnostic::at(span, message, "put the schedule in quotes")
    } else if rest.starts_with('*') {
        let message = "YAML reads a leading `*` as an alias, and no anchor has that name";
        Diagnostic::at(span, message, "put a pattern in quotes: \"*.pem\"")
    } else {
        let fix = if cause.contains("escape") {
            "use single quotes around text with backslashes"
        } else if cause.contains("mapping values") {
            "put quotes around a value that holds `: `, and line keys up with their neighbours"
        } else {
            "check the indentation, quotes and brackets here and on the line above"
        };
        Diagnostic::at(span, format!("invalid YAML: {cause}"), fix)
    }
}

fn no_space(span: Range<usize>) -> Diagnostic {
    let message = "the colon after this key is followed by no space, or a non-breaking one";
    Diagnostic::at(span, message, "write `key: value`, with an ordinary space")
}

/// Whether `line` has the form `key:value`, which YAML takes for text.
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

pub(super) fn too_deep(span: Range<usize>) -> Diagnostic {
    Diagnostic::at(
        span,
        format!("the file is nested over {MAX_DEPTH} deep"),
        "flatten it",
    )
}

pub(super) fn duplicate(text: &str, key: &str, first: usize, span: Range<usize>) -> Diagnostic {
    let message = format!(
        "duplicate key `{}`: line {} sets it too",
        one_line(key, 60),
        position(text, first).0
    );
    Diagnostic::at(span, message, "keep one of the two, or join their values")
}
