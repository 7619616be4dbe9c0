//! Copying one of the user's own profiles for the team, without what has to stay private.

use std::path::Path;

use galley_config::{DaemonConfig, Document, Environment, Format, Quality};
use galley_contract::decode_text;
use galley_review::{redact, redact_value};
use serde::Serialize;
use serde_json::{Value, json};

use crate::Result;

/// The text for a repository's `.galley/`, and what the user should know about it.
pub(crate) struct SharedCopy {
    pub content: String,
    pub notes: Vec<String>,
}

pub(crate) fn quality(file: &Path) -> Result<SharedCopy> {
    let profile = Document::<Quality>::read(file).finish()?;
    copy(file, &profile, &[])
}

pub(crate) fn environment(file: &Path) -> Result<SharedCopy> {
    let profile = Document::<Environment>::read(file).finish()?;
    let faults = profile.shared_profile_faults().into_iter();
    let private: Vec<String> = faults
        .map(|fault| fault.path)
        .chain(["cwd".into()])
        .collect();
    let mut copy = copy(file, &profile, &private)?;
    for agent in profile.unknown_agents(&DaemonConfig::default()) {
        let key = agent.path;
        let note = format!("`{key}` names an agent of your daemon.yaml, which others need too.");
        copy.notes.push(note);
    }
    Ok(copy)
}

/// The file as it is, comments included, unless it holds a secret or one of the `private` keys.
fn copy<T: Format + Serialize>(file: &Path, profile: &T, private: &[String]) -> Result<SharedCopy> {
    let text = decode_text(&fs_err::read(file)?).text;
    let mut value = json!(profile);
    let mut notes = Vec::new();
    leave_out("", &mut value, private, &mut notes);
    let content = if notes.is_empty() && redact(&text) == text {
        without_schema_line(&text).to_owned()
    } else {
        if text.lines().any(|line| line.trim_start().starts_with('#')) {
            notes.push("It was written afresh, without your comments.".to_owned());
        }
        T::yaml_of(&value)
    };
    Ok(SharedCopy { content, notes })
}

/// Removes the private parts of the value at `key`, with a note for each. An item of a list goes as
/// a whole, since a command means nothing in part.
fn leave_out(key: &str, value: &mut Value, private: &[String], notes: &mut Vec<String>) {
    match value {
        Value::Object(fields) => fields.retain(|name, value| {
            let key = format!("{key}.{name}");
            let key = key.trim_start_matches('.');
            leave_out(key, value, private, notes);
            value.is_null() || may_stay(key, name, value, private, notes)
        }),
        Value::Array(items) => {
            let mut keys = (0..).map(|index| format!("{key}[{index}]"));
            items.retain(|item| {
                may_stay(&keys.next().unwrap_or_default(), "", item, private, notes)
            });
        }
        _ => {}
    }
}

fn may_stay(
    key: &str,
    name: &str,
    value: &Value,
    private: &[String],
    notes: &mut Vec<String>,
) -> bool {
    let why = if private.iter().any(|private| private == key) {
        "belongs in your own profile only"
    } else if holds_secret(name, value) {
        "looks like a secret"
    } else {
        return true;
    };
    notes.push(format!("Left out `{key}`, which {why}."));
    false
}

fn holds_secret(name: &str, value: &Value) -> bool {
    match value {
        Value::String(text) => redact_value(name, text) != *text,
        Value::Array(items) => items.iter().any(|item| holds_secret(name, item)),
        Value::Object(fields) => fields.iter().any(|(name, it)| holds_secret(name, it)),
        _ => false,
    }
}

/// That line leads to the root's schemas, which a repository does not have.
fn without_schema_line(text: &str) -> &str {
    match text.split_once('\n') {
        Some((first, rest)) if first.starts_with("# yaml-language-server:") => {
            rest.strip_prefix("#\n").unwrap_or(rest)
        }
        _ => text,
    }
}
