//! Guessing what a misspelt or misplaced word was meant to be.

use galley_contract::one_line;
use serde_json::Value;

/// The choice that `word` is most likely a slip for.
fn nearest<'a>(word: &str, choices: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let letters = |text: &str| {
        text.chars()
            .take(60)
            .filter(|c| c.is_alphanumeric())
            .collect::<String>()
            .to_lowercase()
    };
    let word = letters(word);
    let scored = choices.into_iter().filter_map(|choice| {
        let known = letters(choice);
        let distance = strsim::damerau_levenshtein(&word, &known);
        let is_part =
            word.len().min(known.len()) >= 4 && (known.contains(&word) || word.contains(&known));
        let is_close = distance <= (known.len() / 3).max(1);
        if is_close || is_part {
            Some((distance, choice))
        } else {
            None
        }
    });
    scored
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, choice)| choice)
}

/// The end of a message that suggests the nearest choice. It is empty if none is near.
pub(crate) fn did_you_mean<'a>(word: &str, choices: impl IntoIterator<Item = &'a str>) -> String {
    match nearest(word, choices) {
        Some(near) => format!("; did you mean `{near}`?"),
        None => String::new(),
    }
}

/// What to say about a key that a mapping does not have.
pub(super) struct UnknownKey<'a> {
    pub message: String,
    pub fix: String,
    /// The key of the same mapping that was probably meant.
    pub meant: Option<&'a str>,
}

/// Explains `key`, which the schema `here` lacks. It may belong elsewhere under `root`.
pub(super) fn unknown_key<'a>(key: &str, here: &'a Value, root: &Value) -> UnknownKey<'a> {
    let known = || {
        here["properties"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, _)| name.as_str())
    };
    let unknown = format!("unknown key `{}`", one_line(key, 60));
    let mut everywhere = Vec::new();
    list_keys(root, "", &mut everywhere);
    everywhere
        .sort_by_key(|(parent, _)| parent.matches('.').count() + usize::from(!parent.is_empty()));
    let home = |name: &str| {
        everywhere
            .iter()
            .find(|(_, known)| known.eq_ignore_ascii_case(name))
    };
    let mut meant = nearest(key, known());
    let elsewhere = match meant {
        Some(_) => home(key),
        None => home(nearest(key, everywhere.iter().map(|(_, name)| *name)).unwrap_or(key)),
    };
    let message;
    let fix;
    if key.starts_with(char::is_whitespace) {
        message = format!("{unknown}: it is indented with non-breaking spaces");
        fix = "indent with ordinary spaces".into();
    } else if key.split_whitespace().count() > 2
        || key.contains(' ') && meant.is_none() && here["x-shorthand"].is_string()
    {
        meant = here["x-shorthand"].as_str();
        message = format!("{unknown}: YAML reads text before `: ` as a key");
        fix = "put the whole text in quotes".into();
    } else if key.contains(':') {
        message = format!("{unknown}: a colon needs a space after it");
        fix = "write `key: value`".into();
    } else if let Some((parent, name)) = elsewhere {
        let place = if parent.is_empty() {
            "at the top level".into()
        } else {
            format!("under `{parent}`")
        };
        let also = meant
            .map(|near| format!(", or did you mean `{near}`?"))
            .unwrap_or_default();
        let subject = if name.eq_ignore_ascii_case(key) {
            "it".into()
        } else {
            format!("`{name}`")
        };
        message = format!("{unknown}; {subject} belongs {place}{also}");
        fix = format!("move it {place}");
    } else if let Some(near) = meant {
        message = format!("{unknown}; did you mean `{near}`?");
        fix = format!("rename it to `{near}`");
    } else {
        let choices = known().collect::<Vec<_>>().join(", ");
        message = unknown;
        fix = format!("use one of {choices}; a key of your own starts with `x-`");
    }
    UnknownKey {
        message,
        fix,
        meant,
    }
}

/// Adds every key under `schema` to `found`, each with the path of its parent.
fn list_keys<'a>(schema: &'a Value, parent: &str, found: &mut Vec<(String, &'a str)>) {
    let properties = schema.get("items").unwrap_or(schema)["properties"].as_object();
    for (name, child) in properties.into_iter().flatten() {
        found.push((parent.to_owned(), name));
        list_keys(
            child,
            format!("{parent}.{name}").trim_start_matches('.'),
            found,
        );
    }
}
