//! Guessing what a misspelt or misplaced word was meant to be.

use serde_json::Value;

use galley_contract::one_line;

/// The choice that `word` is most likely a slip for.
pub(crate) fn nearest<'a>(
    word: &str,
    choices: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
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
        (distance <= (known.len() / 3).max(1) || is_part).then_some((distance, choice))
    });
    scored
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, choice)| choice)
}

pub(super) struct UnknownKey<'a> {
    pub message: String,
    pub fix: String,
    /// The key of the same mapping that was probably meant.
    pub meant: Option<&'a str>,
}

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
    let (message, fix) = if key.starts_with(|first: char| first.is_whitespace()) {
        (
            format!("{unknown}: it is indented with non-breaking spaces"),
            "indent with ordinary spaces".into(),
        )
    } else if key.split_whitespace().count() > 2
        || key.contains(' ') && meant.is_none() && here["x-shorthand"].is_string()
    {
        meant = here["x-shorthand"].as_str();
        (
            format!("{unknown}: YAML reads text before `: ` as a key"),
            "put the whole text in quotes".into(),
        )
    } else if key.contains(':') {
        (
            format!("{unknown}: a colon needs a space after it"),
            "write `key: value`".into(),
        )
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
        (
            format!("{unknown}; {subject} belongs {place}{also}"),
            format!("move it {place}"),
        )
    } else if let Some(near) = meant {
        (
            format!("{unknown}; did you mean `{near}`?"),
            format!("rename it to `{near}`"),
        )
    } else {
        (
            unknown,
            format!(
                "use one of {}; a key of your own starts with `x-`",
                known().collect::<Vec<_>>().join(", ")
            ),
        )
    };
    UnknownKey {
        message,
        fix,
        meant,
    }
}

fn list_keys<'a>(schema: &'a Value, parent: &str, found: &mut Vec<(String, &'a str)>) {
    for (name, child) in schema.get("items").unwrap_or(schema)["properties"]
        .as_object()
        .into_iter()
        .flatten()
    {
        found.push((parent.to_owned(), name));
        list_keys(
            child,
            format!("{parent}.{name}").trim_start_matches('.'),
            found,
        );
    }
}
