//! Bends an answer's form towards its schema. What cannot be bent safely is left for the validator
//! to name.

use serde_json::{Map, Value};

use super::fold;

/// Other words for an enum's value. None of them leads to `accepted`, `satisfied` or `fixed`.
const VALUE_ALIASES: [(&str, &str); 9] = [
    ("normal", "medium"),
    ("nit", "low"),
    ("preexisting", "low"),
    ("partiallysatisfied", "not_satisfied"),
    ("unsatisfied", "not_satisfied"),
    ("complete", "completed"),
    ("done", "completed"),
    ("ok", "completed"),
    ("success", "completed"),
];

/// Other names for a field, used where the object has no field of that name and the real one is
/// missing.
const FIELD_ALIASES: [(&str, &str); 8] = [
    ("question", "questions"),
    ("question", "text"),
    ("choices", "options"),
    ("path", "file"),
    ("summary", "title"),
    ("description", "detail"),
    ("hardstop", "summary"),
    ("command", "run"),
];

pub(super) fn tidy(value: Value, schema: &Value) -> Result<Value, String> {
    let allows = |kind: &str| match &schema["type"] {
        Value::Array(kinds) => kinds.iter().any(|known| known == kind),
        known => known == kind,
    };
    Ok(match value {
        value if allows("array") => list(value, &schema["items"])?,
        Value::Object(fields) if allows("object") => object(fields, schema)?,
        Value::String(run) if schema["properties"].get("run").is_some() => {
            serde_json::json!({ "run": run })
        }
        Value::String(text) if schema["properties"].get("text").is_some() => {
            serde_json::json!({ "text": text })
        }
        Value::String(word) if schema.get("enum").is_some() => {
            choice(&word, schema).map_or(word, str::to_owned).into()
        }
        value if allows("string") && schema.get("enum").is_none() => prose(value).into(),
        value if allows("integer") => line_number(&value).into(),
        Value::String(text) if allows("number") => text
            .trim()
            .parse::<f64>()
            .map_or_else(|_| text.into(), Value::from),
        Value::String(text) if allows("boolean") => fold(&text)
            .parse::<bool>()
            .map_or_else(|_| text.into(), Value::from),
        value => value,
    })
}

/// The value of the enum that `word` stands for.
pub(super) fn choice<'a>(word: &str, schema: &'a Value) -> Option<&'a str> {
    let word = fold(word);
    let alias = VALUE_ALIASES
        .iter()
        .find(|(alias, _)| *alias == word)
        .map(|(_, meant)| *meant);
    let mut choices = schema["enum"].as_array()?.iter().filter_map(Value::as_str);
    choices.find(|choice| fold(choice) == word || alias == Some(choice))
}

fn list(value: Value, schema: &Value) -> Result<Value, String> {
    let items = match value {
        Value::Array(items) => items,
        one => vec![one],
    };
    items
        .into_iter()
        .filter(|item| !item.is_null() && item != "")
        .map(|item| tidy(item, schema))
        .collect()
}

fn object(fields: Map<String, Value>, schema: &Value) -> Result<Value, String> {
    let Some(properties) = schema["properties"].as_object() else {
        return Ok(fields.into());
    };
    let mut tidied = Map::new();
    let mut spare = Vec::new();
    let mut pre_existing = false;
    for (key, value) in fields.into_iter().filter(|(_, value)| !value.is_null()) {
        let key = fold(&key);
        let Some((name, inner)) = properties.iter().find(|(name, _)| fold(name) == key) else {
            spare.push((key, value));
            continue;
        };
        pre_existing |= name == "severity"
            && value
                .as_str()
                .is_some_and(|word| fold(word) == "preexisting");
        let value = if name == "reviewed_files" {
            only_paths(value)
        } else {
            value
        };
        if tidied.insert(name.clone(), tidy(value, inner)?).is_some() {
            return Err(format!("the answer gives `{name}` twice"));
        }
    }
    for (key, value) in spare {
        let mut aliases = FIELD_ALIASES.iter().filter(|(alias, _)| *alias == key);
        if let Some((name, inner)) = aliases.find_map(|(_, meant)| properties.get_key_value(*meant))
            && !tidied.contains_key(name)
        {
            tidied.insert(name.clone(), tidy(value, inner)?);
        }
    }
    if pre_existing {
        tidied.insert("pre_existing".into(), true.into());
    }
    // A confidence on some other scale must not hold a finding back.
    if tidied
        .get("confidence")
        .is_some_and(|n| n.is_null() || n.as_f64().is_some_and(|n| !(0.0..=1.0).contains(&n)))
    {
        tidied.remove("confidence");
    }
    // An executor's claims decide nothing, so one that cannot be read is not worth an attempt.
    if properties.contains_key("status")
        && let Some(Value::Array(claims)) = tidied.get_mut("acceptance_criteria")
    {
        claims.retain(|claim| {
            claim["id"].is_string()
                && (claim["status"] == "satisfied" || claim["status"] == "not_satisfied")
        });
    }
    // Nor may a dispute with no reason cost the answer its `hard_stop`.
    if let Some(Value::Array(disputes)) = tidied.get_mut("declined_findings") {
        disputes.retain(|dispute| dispute["id"].is_string() && dispute["reason"].is_string());
    }
    // Nor a question with no text its `needs_input`.
    if let Some(Value::Array(questions)) = tidied.get_mut("questions") {
        questions.retain(|question| question["text"].is_string());
    }
    Ok(tidied.into())
}

fn only_paths(files: Value) -> Value {
    match files {
        Value::Array(files) => files.into_iter().map(only_paths).collect(),
        file => file
            .get("path")
            .or(file.get("file"))
            .cloned()
            .unwrap_or(file),
    }
}

/// `12`, `"12"` and `"12-15"` are line 12. Anything else is no line, which loses the place but not
/// the finding.
fn line_number(value: &Value) -> Option<u32> {
    let text = value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned);
    let digits = text
        .trim_start_matches([' ', 'L', '['])
        .split(|c: char| !c.is_ascii_digit())
        .next()?;
    digits.parse().ok().filter(|line| *line > 0)
}

/// Any value as readable text, for the places where other tools' answers hold objects.
fn prose(value: Value) -> String {
    let sentence = |parts: Vec<String>| {
        parts
            .into_iter()
            .filter(|part| !part.is_empty())
            .collect::<Vec<_>>()
            .join("; ")
    };
    match value {
        Value::Null => String::new(),
        Value::String(text) => text,
        Value::Array(items) => sentence(items.into_iter().map(prose).collect()),
        Value::Object(fields) => {
            let fields = fields.into_iter().map(|(key, value)| (key, prose(value)));
            sentence(
                fields
                    .filter(|(_, text)| !text.is_empty())
                    .map(|(key, text)| format!("{key}: {text}"))
                    .collect(),
            )
        }
        other => other.to_string(),
    }
}
