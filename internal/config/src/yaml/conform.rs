//! One walk over the tree, guided by a type's schema: it coerces scalars, notes every fault and leaves faulty values out.
//!
//! The types steer it with four keywords of their own:
//!
//! | keyword | on | meaning |
//! |---|---|---|
//! | `x-shorthand` | a struct | plain text in its place is the value of this field |
//! | `x-aliases` | a struct | other names of its fields |
//! | `x-ignored` | a struct | keys that are accepted and not read |
//! | `x-kind` | a field | `task-id`, `duration`, `paths` or `argv`: text with rules of its own |

use std::collections::HashMap;
use std::ops::Range;

use serde_json::{Map, Value};

use super::syntax::{duplicate, lacks_space_after_key};
use super::tree::{Entry, Kind, Node};
use super::{Flaw, MAX_FAULTS, scalar, suggest};
use galley_contract::one_line;

const MAX_ITEMS: usize = 1000;

/// Where a value was written.
#[derive(Debug, Clone, Default)]
pub(crate) struct Place {
    /// Its key path in the file. That differs from its path in the result once a list has lost an item.
    pub path: String,
    pub span: Range<usize>,
    /// It has a fault already, so whatever else is said of it would only be an echo.
    pub faulty: bool,
}

#[derive(Default)]
pub(crate) struct Conformed {
    pub value: Option<Value>,
    pub errors: Vec<Flaw>,
    pub warnings: Vec<Flaw>,
    /// By key path in the result.
    pub places: HashMap<String, Place>,
}

pub(crate) fn conform(text: &str, node: &Node, schema: &Value) -> Conformed {
    let mut walk = Walk {
        text,
        root: schema,
        out: Conformed::default(),
    };
    let start = node.span.start;
    walk.out.value = walk.value(
        node,
        schema,
        &At {
            span: start..start,
            ..At::default()
        },
    );
    walk.out
}

#[derive(Clone, Default)]
struct At {
    written: String,
    kept: String,
    span: Range<usize>,
}

impl At {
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

struct Walk<'a> {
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

impl Walk<'_> {
    fn place(&mut self, at: &At, faulty: bool) {
        self.out.places.insert(
            at.kept.clone(),
            Place {
                path: at.written.clone(),
                span: at.span.clone(),
                faulty,
            },
        );
    }

    fn note(&mut self, at: &At, flaw: Flaw) {
        self.out.errors.push(Flaw {
            path: at.written.clone(),
            ..flaw
        });
    }

    fn refuse(&mut self, at: &At, complaint: impl AsRef<str>, fix: impl ToString) -> Option<Value> {
        self.place(at, true);
        self.note(
            at,
            Flaw::new(
                at.span.clone(),
                format!("{} {}", at.name(), complaint.as_ref()),
                fix,
            ),
        );
        None
    }

    fn warn(&mut self, at: &At, complaint: &str, fix: &str) {
        if self.out.warnings.len() < MAX_FAULTS {
            let flaw = Flaw::new(at.span.clone(), format!("{} {complaint}", at.name()), fix);
            self.out.warnings.push(Flaw {
                path: at.written.clone(),
                ..flaw
            });
        }
    }

    fn value(&mut self, node: &Node, schema: &Value, at: &At) -> Option<Value> {
        if node.is_unset() || self.out.errors.len() > MAX_FAULTS {
            return None;
        }
        self.place(at, false);
        match (wanted_type(schema), &node.kind) {
            (None, _) => Some(untyped(node)),
            (Some("object"), Kind::Map(entries)) if schema["properties"].is_object() => {
                self.fields(entries, schema, at)
            }
            (Some("object"), Kind::Map(entries)) => {
                self.named_values(entries, &schema["additionalProperties"], at)
            }
            (Some("object"), _) => match schema["x-shorthand"].as_str() {
                Some(field)
                    if node.text().is_some()
                        || wanted_type(&schema["properties"][field]) == Some("array") =>
                {
                    let inner = At {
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
                let text = if *plain && wanted == "string" {
                    &self.plain_text(node, text, at)
                } else {
                    text
                };
                match scalar::read(text.trim(), wanted, schema) {
                    Ok(value) => Some(value),
                    Err((complaint, fix)) => self.refuse(at, complaint, fix),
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

    fn not_a_mapping(&mut self, node: &Node, schema: &Value, at: &At) -> Option<Value> {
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

    /// Unquoted text, with a warning where it is valid YAML that probably does not say what its writer meant.
    fn plain_text(&mut self, node: &Node, text: &str, at: &At) -> String {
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

    fn fields(&mut self, entries: &[Entry], schema: &Value, at: &At) -> Option<Value> {
        let (mut fields, mut seen) = (Map::new(), HashMap::new());
        for entry in entries {
            if self.out.errors.len() > MAX_FAULTS {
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
                    Flaw::new(entry.span.clone(), unknown.message, unknown.fix),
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
                    let here = At {
                        span: span_of(entry),
                        ..here
                    };
                    self.place(&here, false);
                    fields.extend(
                        self.value(&entry.value, field, &here)
                            .map(|value| (key.to_owned(), value)),
                    );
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

    /// A mapping whose keys are the user's own names.
    fn named_values(&mut self, entries: &[Entry], schema: &Value, at: &At) -> Option<Value> {
        let mut values = Map::new();
        for entry in entries {
            if !values.contains_key(&entry.key) {
                let value = self.value(
                    &entry.value,
                    schema,
                    &at.key(&one_line(&entry.key, 60), span_of(entry)),
                );
                values.insert(entry.key.clone(), value.unwrap_or_default());
            }
        }
        values.retain(|_, value| !value.is_null());
        Some(values.into())
    }

    /// One item where a list is expected, unless it looks like several.
    fn lone_item(&mut self, node: &Node, schema: &Value, at: &At) -> Option<Value> {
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

    fn list<'n>(
        &mut self,
        items: impl ExactSizeIterator<Item = &'n Node>,
        schema: &Value,
        at: &At,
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
            let here = At {
                written: format!("{}[{index}]", at.written),
                kept: format!("{}[{}]", at.kept, values.len()),
                span: item.span.clone(),
            };
            let runs_on = || {
                self.text
                    .get(item.span.clone())
                    .is_some_and(|written| written.contains(['\n', '\r']))
            };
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

/// A fault in a list or mapping points at its key, since the whole of it would not fit a snippet.
fn span_of(entry: &Entry) -> Range<usize> {
    if entry.value.text().is_some() {
        entry.value.span.clone()
    } else {
        entry.span.clone()
    }
}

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
