//! The part of the walk that reads lists.

use galley_contract::one_line;
use serde_json::Value;

use super::{Cursor, Walker};
use crate::yaml::tree::{Kind, Node};

const MAX_ITEMS: usize = 1000;

impl Walker<'_> {
    /// Reads one item where a list is expected, unless it looks like several.
    pub(super) fn lone_item(&mut self, node: &Node, schema: &Value, at: &Cursor) -> Option<Value> {
        let text = node.text().unwrap_or_default();
        let as_list = |items: Vec<&str>| {
            format!(
                "write it as a list: {}",
                one_line(&format!("{items:?}"), 200)
            )
        };
        match schema["x-kind"].as_str() {
            Some("argv") if text.contains(char::is_whitespace) => {
                let fix = format!(
                    "write a list of the program and its arguments, or {:?}",
                    ["sh", "-c", &one_line(text, 200)]
                );
                self.refuse(
                    at,
                    "runs with no shell, so one string with spaces is ambiguous",
                    fix,
                )
            }
            Some("paths") if text.contains([',', ';', ' ']) && !text.contains('{') => {
                let parts = text
                    .split([',', ';', ' ', '\n'])
                    .filter(|part| !matches!(*part, "" | "-"));
                let fix = as_list(parts.collect()) + "; one name with spaces goes in brackets too";
                if text.contains([',', ';']) || text.starts_with('-') {
                    return self.refuse(at, "is one string that looks like several paths", fix);
                }
                self.warn(at, "is read as one path with spaces in its name", &fix);
                self.list([node].into_iter(), schema, at)
            }
            _ => self.list([node].into_iter(), schema, at),
        }
    }

    pub(super) fn list<'n>(
        &mut self,
        items: impl ExactSizeIterator<Item = &'n Node>,
        schema: &Value,
        at: &Cursor,
    ) -> Option<Value> {
        if items.len() > MAX_ITEMS {
            return self.refuse(
                at,
                format!("has over {MAX_ITEMS} items"),
                "shorten the list",
            );
        }
        let mut values = Vec::new();
        for (index, item) in items.enumerate() {
            let here = Cursor {
                written: format!("{}[{index}]", at.written),
                kept: format!("{}[{}]", at.kept, values.len()),
                span: item.span.clone(),
            };
            let runs_on = || {
                self.text
                    .get(item.span.clone())
                    .is_some_and(|written| written.contains(['\n', '\r']))
            };
            if schema["x-kind"] == "check" {
                self.warn_if_folded(item, &here);
            }
            values.extend(match (schema["x-kind"].as_str(), &item.kind) {
                // An argument is exact: it may be empty, `null` or padded.
                (Some("argv"), Kind::Scalar { text, plain })
                    if !(text.contains('\0') || *plain && text.is_empty()) =>
                {
                    Some(text.as_str().into())
                }
                (Some("paths"), Kind::Scalar { text, .. })
                    if text.trim().contains(' ') && runs_on() =>
                {
                    self.refuse(
                        &here,
                        "runs over several lines",
                        "give each path its own `- `, all indented alike",
                    )
                }
                _ => self.value(item, &schema["items"], &here),
            });
        }
        Some(values.into())
    }
}
