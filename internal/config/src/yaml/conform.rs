//! One walk over the tree, guided by a type's schema: it coerces scalars, notes every fault and
//! leaves faulty values out.
//!
//! The types steer it with four keywords of their own:
//!
//! | keyword | on | meaning |
//! |---|---|---|
//! | `x-shorthand` | a struct | plain text in its place is the value of this field |
//! | `x-aliases` | a struct | other names of its fields |
//! | `x-ignored` | a struct | keys that are accepted and not read |
//! | `x-kind` | a field | its text has rules of its own |
//!
//! The kinds are `task-id`, `duration`, `paths`, `argv`, `check` and `variables`.

mod lists;
mod text;

use std::collections::HashMap;
use std::ops::Range;

use galley_contract::one_line;
use serde_json::{Map, Value};

use super::syntax::{duplicate, lacks_space_after_key};
use super::tree::{Entry, Kind, Node};
use super::{MAX_DIAGNOSTICS, scalar, suggest};
use crate::Diagnostic;

/// Where a value was written.
#[derive(Debug, Clone, Default)]
pub(crate) struct Place {
    /// Its key path in the file. That differs from its path in the result once a list has lost an
    /// item.
    pub path: String,
    pub span: Range<usize>,
    /// It has a fault already, so any further one would only repeat that.
    pub faulty: bool,
}

/// The result of a walk.
#[derive(Default)]
pub(crate) struct Conformed {
    pub value: Option<Value>,
    pub errors: Vec<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
    /// By key path in the result.
    pub places: HashMap<String, Place>,
}

/// Reads `node`, which was parsed from `text`, as `schema` asks.
pub(crate) fn conform(text: &str, node: &Node, schema: &Value) -> Conformed {
    let mut walker = Walker {
        text,
        root: schema,
        out: Conformed::default(),
    };
    let start = node.span.start;
    walker.out.value = walker.value(
        node,
        schema,
        &Cursor {
            span: start..start,
            ..Cursor::default()
        },
    );
    walker.out
}

/// The value that the walk has reached.
#[derive(Clone, Default)]
struct Cursor {
    /// The key path in the file.
    written: String,
    /// The key path in the result.
    kept: String,
    span: Range<usize>,
}

impl Cursor {
    fn key(&self, key: &str, span: Range<usize>) -> Self {
        let join = |path: &str| {
            if path.is_empty() {
                key.to_owned()
            } else {
                format!("{path}.{key}")
            }
        };
        Self {
            written: join(&self.written),
            kept: join(&self.kept),
            span,
        }
    }

    fn name(&self) -> String {
        if self.written.is_empty() {
            "the file".into()
        } else {
            format!("`{}`", self.written)
        }
    }
}

struct Walker<'a> {
    text: &'a str,
    root: &'a Value,
    out: Conformed,
}

fn wanted_type(schema: &Value) -> Option<&str> {
    schema["type"].as_str().or(schema["type"][0].as_str())
}

fn names(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
}

impl Walker<'_> {
    fn place(&mut self, at: &Cursor, faulty: bool) {
        self.out.places.insert(
            at.kept.clone(),
            Place {
                path: at.written.clone(),
                span: at.span.clone(),
                faulty,
            },
        );
    }

    fn note(&mut self, at: &Cursor, diagnostic: Diagnostic) {
        self.out.errors.push(Diagnostic {
            path: at.written.clone(),
            ..diagnostic
        });
    }

    /// Records an error for the value at `at`, and leaves that value out.
    fn refuse(
        &mut self,
        at: &Cursor,
        complaint: impl AsRef<str>,
        fix: impl ToString,
    ) -> Option<Value> {
        self.place(at, true);
        self.note(
            at,
            Diagnostic::at(
                at.span.clone(),
                format!("{} {}", at.name(), complaint.as_ref()),
                fix,
            ),
        );
        None
    }

    fn warn(&mut self, at: &Cursor, complaint: &str, fix: &str) {
        if self.out.warnings.len() < MAX_DIAGNOSTICS {
            let diagnostic =
                Diagnostic::at(at.span.clone(), format!("{} {complaint}", at.name()), fix);
            self.out.warnings.push(Diagnostic {
                path: at.written.clone(),
                ..diagnostic
            });
        }
    }

    fn value(&mut self, node: &Node, schema: &Value, at: &Cursor) -> Option<Value> {
        if node.is_unset() || self.out.errors.len() > MAX_DIAGNOSTICS {
            return None;
        }
        self.place(at, false);
        match (wanted_type(schema), &node.kind) {
            (None, _) => Some(untyped(node)),
            (Some("object"), Kind::Map(entries)) if schema["properties"].is_object() => {
                self.fields(entries, schema, at)
            }
            (Some("object"), Kind::Map(entries)) => self.named_values(entries, schema, at),
            (Some("object"), _) => match schema["x-shorthand"].as_str() {
                Some(field)
                    if node.text().is_some()
                        || wanted_type(&schema["properties"][field]) == Some("array") =>
                {
                    let inner = Cursor {
                        written: at.written.clone(),
                        ..at.key(field, at.span.clone())
                    };
                    let value = self.value(node, &schema["properties"][field], &inner)?;
                    Some(Map::from_iter([(field.to_owned(), value)]).into())
                }
                _ => self.not_a_mapping(node, schema, at),
            },
            (Some("array"), Kind::List(items)) => {
                self.list(items.iter().map(|item| &**item), schema, at)
            }
            (Some("array"), Kind::Map(_)) if wanted_type(&schema["items"]) == Some("string") => {
                self.refuse(
                    at,
                    "must be a list, not keys and values",
                    "start each item with `- `, and quote one that holds `: `",
                )
            }
            (Some("array"), _) => self.lone_item(node, schema, at),
            (Some(wanted), Kind::Scalar { text, plain }) => {
                if schema["x-kind"] == "check" {
                    self.warn_if_folded(node, at);
                }
                let text = if *plain && wanted == "string" {
                    &self.plain_text(node, text, at)
                } else {
                    text
                };
                match scalar::read(text.trim(), wanted, schema) {
                    Ok(value) => Some(value),
                    Err(mismatch) => self.refuse(at, mismatch.complaint, mismatch.fix),
                }
            }
            (Some(_), Kind::List(_)) => self.refuse(
                at,
                "must be one value, not a list",
                "give one value, in quotes if it starts with `[`",
            ),
            (Some(_), Kind::Map(_)) => self.refuse(
                at,
                "must be one value, not keys and values",
                "put text that holds `: ` or starts with `{` in quotes",
            ),
        }
    }

    fn not_a_mapping(&mut self, node: &Node, schema: &Value, at: &Cursor) -> Option<Value> {
        let key = schema["properties"]
            .as_object()
            .and_then(|keys| keys.keys().next())
            .map_or("name", String::as_str);
        let (found, fix) = match node.text() {
            Some(text) if lacks_space_after_key(text) => (
                "and a colon needs an ordinary space after it",
                "write `key: value`".into(),
            ),
            Some(_) => ("not text", format!("write keys such as `{key}: …`")),
            None => (
                "not a list",
                format!("write keys such as `{key}: …`, with no dash"),
            ),
        };
        self.refuse(at, format!("must hold keys and values, {found}"), fix)
    }

    /// Reads a mapping whose keys are the fields of a struct.
    fn fields(&mut self, entries: &[Entry], schema: &Value, at: &Cursor) -> Option<Value> {
        let mut fields = Map::new();
        let mut seen = HashMap::new();
        for entry in entries {
            if self.out.errors.len() > MAX_DIAGNOSTICS {
                break;
            }
            let lower = entry.key.trim_matches(' ').to_ascii_lowercase();
            let key = schema["x-aliases"][&lower].as_str().unwrap_or(&lower);
            if key.starts_with("x-")
                || key == "$schema"
                || names(&schema["x-ignored"]).any(|name| name == key)
            {
                continue;
            }
            let here = at.key(&one_line(key, 60), entry.span.clone());
            let Some(field) = schema["properties"].get(key) else {
                let unknown = suggest::unknown_key(&entry.key, schema, self.root);
                self.note(
                    &here,
                    Diagnostic::at(entry.span.clone(), unknown.message, unknown.fix),
                );
                if let Some(meant) = unknown.meant.filter(|meant| !fields.contains_key(*meant)) {
                    self.place(&at.key(meant, entry.span.clone()), true);
                }
                continue;
            };
            match seen.get(key) {
                Some(_) if entry.merged => {}
                Some(&first) => {
                    self.note(&here, duplicate(self.text, key, first, entry.span.clone()))
                }
                None => {
                    seen.insert(key.to_owned(), entry.span.start);
                    let here = Cursor {
                        span: span_of(entry),
                        ..here
                    };
                    self.place(&here, false);
                    if let Some(value) = self.value(&entry.value, field, &here) {
                        fields.insert(key.to_owned(), value);
                    }
                }
            }
        }
        for key in names(&schema["required"]).filter(|key| !fields.contains_key(*key)) {
            let mut here = at.key(key, at.span.clone());
            match self.out.places.get(&here.kept) {
                Some(place) if place.faulty => continue,
                Some(place) => here.span = place.span.clone(),
                None => {}
            }
            self.refuse(&here, "is required", format!("add `{key}: …`"));
        }
        Some(fields.into())
    }

    /// Reads a mapping whose keys are the user's own names.
    fn named_values(&mut self, entries: &[Entry], schema: &Value, at: &Cursor) -> Option<Value> {
        let mut values = Map::new();
        for entry in entries {
            if !values.contains_key(&entry.key) {
                let here = at.key(&one_line(&entry.key, 60), span_of(entry));
                let inner = &schema["additionalProperties"];
                let value = if schema["x-kind"] == "variables" {
                    self.variable(&entry.value, inner, &here)
                } else {
                    self.value(&entry.value, inner, &here)
                };
                values.insert(entry.key.clone(), value.unwrap_or_default());
            }
        }
        values.retain(|_, value| !value.is_null());
        Some(values.into())
    }
}

/// The place of an entry's faults. For a list or mapping that is the key, since the whole of it
/// would not fit a snippet.
fn span_of(entry: &Entry) -> Range<usize> {
    if entry.value.text().is_some() {
        entry.value.span.clone()
    } else {
        entry.span.clone()
    }
}

/// A free-form value, in which every scalar is text.
fn untyped(node: &Node) -> Value {
    match &node.kind {
        Kind::Scalar { .. } => node.text().into(),
        Kind::List(items) => items.iter().map(|item| untyped(item)).collect(),
        Kind::Map(entries) => {
            let mut fields = Map::new();
            for entry in entries {
                fields
                    .entry(entry.key.to_lowercase())
                    .or_insert_with(|| untyped(&entry.value));
            }
            fields.into()
        }
    }
}
