//! Writing a value as YAML that this crate reads back unchanged.
//!
//! A general YAML writer would not do, because the reader has rules of its own for unquoted text.

use serde_json::{Map, Value};

/// Words that YAML readers take for a null or a boolean.
const RESERVED_WORDS: [&str; 9] = ["null", "true", "false", "yes", "no", "on", "off", "y", "n"];

/// `value` as a YAML document, without the keys that hold the default that `schema` gives them.
pub(crate) fn document(value: &Value, schema: &Value) -> String {
    let lines = lines(&without_defaults(value, schema));
    lines.join("\n") + "\n"
}

/// `value` without the keys that are not set, or that hold the default that `schema` gives them.
pub(crate) fn without_defaults(value: &Value, schema: &Value) -> Value {
    match value {
        Value::Array(items) => items
            .iter()
            .map(|item| without_defaults(item, &schema["items"]))
            .collect(),
        Value::Object(fields) if schema["properties"].is_object() => {
            let mut kept = Map::new();
            for (key, value) in fields {
                let field = &schema["properties"][key];
                if !value.is_null() && *value != field["default"] {
                    kept.insert(key.clone(), without_defaults(value, field));
                }
            }
            let shorthand = schema["x-shorthand"].as_str().and_then(|key| kept.get(key));
            match shorthand {
                Some(text) if kept.len() == 1 => text.clone(),
                _ => kept.into(),
            }
        }
        _ => value.clone(),
    }
}

/// The lines of `value`, as they would stand at the left margin.
fn lines(value: &Value) -> Vec<String> {
    let mut out = Vec::new();
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            for (key, value) in fields {
                out.extend(entry_lines(&scalar(key), value));
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for item in items {
                for (index, line) in lines(item).iter().enumerate() {
                    if index == 0 {
                        out.push(format!("- {line}"));
                    } else {
                        out.push(indented(line));
                    }
                }
            }
        }
        Value::String(text) => out.push(scalar(text)),
        _ => out.push(value.to_string()),
    }
    out
}

fn entry_lines(key: &str, value: &Value) -> Vec<String> {
    let mut out = vec![format!("{key}:")];
    match value {
        Value::String(text) if fits_a_block(text) => {
            out[0].push_str(" |-");
            out.extend(text.split('\n').map(indented));
        }
        _ if has_children(value) => out.extend(lines(value).iter().map(|line| indented(line))),
        _ => out[0] = format!("{key}: {}", lines(value).concat()),
    }
    out
}

fn has_children(value: &Value) -> bool {
    match value {
        Value::Object(fields) => !fields.is_empty(),
        Value::Array(items) => !items.is_empty(),
        _ => false,
    }
}

fn indented(line: &str) -> String {
    if line.is_empty() {
        String::new()
    } else {
        format!("  {line}")
    }
}

/// Whether `text` has several lines, and a literal block would keep every character of it.
fn fits_a_block(text: &str) -> bool {
    text.contains('\n')
        && text == text.trim()
        && !text.contains(|c| needs_escape(c) && !matches!(c, '\n' | '\t'))
}

/// `text` on one line, in quotes unless it is sure to mean the same without them.
fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(|c: char| c.is_alphabetic() || c == '/')
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !text.contains(" #")
        && !text.contains(|c: char| needs_escape(c) || (c.is_whitespace() && c != ' '))
        && !RESERVED_WORDS.contains(&text.to_lowercase().as_str());
    if is_plain {
        return text.to_owned();
    }
    let mut quoted = String::new();
    for character in Value::from(text).to_string().chars() {
        if needs_escape(character) {
            quoted.push_str(&format!("\\u{:04x}", u32::from(character)));
        } else {
            quoted.push(character);
        }
    }
    quoted
}

/// Whether YAML forbids `character`, or may read it as a line break.
fn needs_escape(character: char) -> bool {
    galley_contract::is_unprintable(character)
        || matches!(
            character,
            '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
}
