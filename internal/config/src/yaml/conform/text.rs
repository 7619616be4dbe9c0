//! The part of the walk that reads text which YAML may have changed.

use serde_json::Value;

use super::{Cursor, Walker};
use crate::yaml::tree::{Kind, Node};

impl Walker<'_> {
    /// Unquoted text, with a warning where it is valid YAML that probably does not say what its
    /// writer meant.
    pub(super) fn plain_text(&mut self, node: &Node, text: &str, at: &Cursor) -> String {
        let after = self.text.get(node.span.end..).unwrap_or_default();
        if after
            .strip_prefix(" #")
            .is_some_and(|comment| comment.starts_with(|first: char| !first.is_whitespace()))
        {
            self.warn(
                at,
                "ends at ` #`, where YAML starts a comment",
                "put the text in quotes, or a space after the `#`",
            );
        }
        if text.starts_with(['“', '‘', '„']) && text.ends_with(['”', '’', '“']) {
            self.warn(
                at,
                "is in curly quotes, which YAML keeps as part of the text",
                "use straight quotes",
            );
        }
        let written = self.text.get(node.span.clone()).unwrap_or_default();
        if written
            .lines()
            .skip(1)
            .any(|line| line.trim_start().starts_with("- "))
        {
            self.warn(
                at,
                "takes in the `- ` line below it as more text",
                "indent the items of a list alike",
            );
        }
        // They come with text copied from a web page, and a shell would not split words at them.
        if text.trim().contains('\u{a0}') {
            self.warn(
                at,
                "holds non-breaking spaces, which are read as ordinary ones",
                "retype them, or quote the text to keep them",
            );
        }
        text.replace('\u{a0}', " ")
    }

    /// Warns of a check whose lines YAML has joined. `echo linting` over `make test` then runs as
    /// one `echo`, which always passes.
    pub(super) fn warn_if_folded(&mut self, node: &Node, at: &Cursor) {
        let Some(text) = node.text() else {
            return;
        };
        let written = self.text.get(node.span.clone()).unwrap_or_default();
        if filled_lines(written) > filled_lines(text) {
            self.warn(
                at,
                "is written on several lines, which YAML joins into one command",
                "start the value with `|` to run each line, or write it on one line",
            );
        }
    }

    /// The value of an environment variable. In quotes it is exact, and may be empty or padded.
    pub(super) fn variable(&mut self, node: &Node, schema: &Value, at: &Cursor) -> Option<Value> {
        match &node.kind {
            Kind::Scalar { text, plain: false } if !text.contains('\0') => {
                self.place(at, false);
                Some(text.as_str().into())
            }
            _ if node.is_unset() => {
                let fix = "give it a value in quotes, or `\"\"` for an empty one";
                self.warn(at, "has no value, so it is not set", fix);
                None
            }
            _ => self.value(node, schema, at),
        }
    }
}

/// The number of lines that hold more than spaces and quotes.
fn filled_lines(text: &str) -> usize {
    let is_filling = |c: char| !c.is_whitespace() && c != '"' && c != '\'';
    let lines = text.split(['\n', '\r']);
    lines.filter(|line| line.contains(is_filling)).count()
}
