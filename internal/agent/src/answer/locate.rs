//! Finds the JSON objects in a text that are meant as its answer.

use std::cell::LazyCell;

use serde_json::Value;

use super::{fold, tidy};

/// A bound on the work. Each unclosed object costs a pass over the rest of the text, and each
/// likely answer one over the prompt.
const MAX_PASSES: usize = 256;

/// Tells an answer from other JSON that a program or a model may print.
pub(super) struct Likeness<'a> {
    mark: &'a str,
    schema: &'a Value,
    fields: Vec<String>,
}

impl<'a> Likeness<'a> {
    pub(super) fn new(mark: &'a str, schema: &'a Value) -> Self {
        let fields = schema["properties"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, _)| fold(name))
            .collect();
        Self {
            mark,
            schema,
            fields,
        }
    }

    /// Whether an object with these keys and string values is an answer: it has the mark with a
    /// value that fits, or the mark or `findings` beside another field of an answer.
    fn of_pairs<'p>(&self, pairs: impl Iterator<Item = (&'p str, Option<&'p str>)>) -> bool {
        let mark = &self.schema["properties"][self.mark];
        // Not the aliases: many programs log a status of "ok".
        let is_choice =
            |word: &str| tidy::choice(word, mark).is_some_and(|choice| fold(choice) == fold(word));
        let mut known = Vec::new();
        let mut telling = false;
        for (key, word) in pairs {
            let key = fold(key);
            let fits = mark.get("enum").is_none() || word.is_some_and(is_choice);
            if key == self.mark && fits {
                return true;
            }
            if self.fields.contains(&key) && !known.contains(&key) {
                telling |= key == self.mark || key == "findings";
                known.push(key);
            }
        }
        telling && known.len() > 1
    }

    fn of_value(&self, value: &Value) -> bool {
        self.of_pairs(
            value
                .as_object()
                .into_iter()
                .flatten()
                .map(|(key, value)| (key.as_str(), value.as_str())),
        )
    }

    /// The same for text that does not parse, from its quoted words. One that stops inside the
    /// mark's value counts.
    fn of_broken(&self, source: &str) -> bool {
        let words: Vec<&str> = source.split('"').skip(1).step_by(2).collect();
        let stops_at_mark = words
            .iter()
            .rev()
            .take(2)
            .any(|word| fold(word) == self.mark)
            && !source.contains('}');
        stops_at_mark
            || self.of_pairs(
                words
                    .iter()
                    .enumerate()
                    .map(|(at, key)| (*key, words.get(at + 1).copied())),
            )
    }
}

/// The outermost objects in `text` that look like answers and are not quoted from `prompt`. A
/// broken one is a fault even beside a sound one, since it may have said the opposite.
pub(super) fn answers(text: &str, prompt: &str, likeness: &Likeness) -> Result<Vec<Value>, String> {
    let unechoed = if prompt.trim().is_empty() {
        text.to_owned()
    } else {
        text.replace(prompt.trim(), "\n")
    };
    let text = unechoed.trim();
    let squeezed_prompt = LazyCell::new(|| squeeze(prompt));
    let is_quoted =
        |source: &str| source.len() < text.len() && squeezed_prompt.contains(&squeeze(source));

    let mut found = Vec::new();
    let mut at = 0;
    let mut passes = 0;
    let mut in_unclosed = false;
    while let Some(start) = text[at..].find('{').map(|offset| at + offset) {
        let rest = &text[start..];
        at = start + 1;
        if !rest[1..].trim_start().starts_with(['"', '\'']) {
            continue;
        }
        let before = text[..start].trim_end();
        let is_member = before.ends_with("\":") || in_unclosed && before.ends_with([':', '[', ',']);
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
        match values.next() {
            Some(Ok(value)) => {
                let source = &rest[..values.byte_offset()];
                at = start + source.len();
                if is_member || !likeness.of_value(&value) {
                    continue;
                }
                passes += 1;
                if !is_quoted(source) {
                    if outline(source).members != members(&value) {
                        return Err("the answer gives the same field twice".into());
                    }
                    found.push(value);
                }
            }
            Some(Err(error)) => {
                let end = outline(rest).end;
                let length = end.unwrap_or_else(|| {
                    if error.is_eof() {
                        rest.len()
                    } else {
                        offset_of(&error, rest)
                    }
                });
                let source = &rest[..rest.ceil_char_boundary(length.max(1))];
                at = start + source.len();
                let likely =
                    likeness.of_broken(&source.replace('\'', "\"")) || likeness.of_broken(source);
                in_unclosed |= end.is_none();
                passes += usize::from(likely || end.is_none());
                if likely && !is_quoted(source) {
                    return Err(match end {
                        None => "the answer is cut off: its JSON object never closes".into(),
                        Some(_) => format!("the answer is not valid JSON: {error}"),
                    });
                }
            }
            None => {}
        }
        if passes > MAX_PASSES && found.is_empty() {
            break;
        } else if passes > MAX_PASSES {
            return Err(
                "the output holds too many JSON objects to tell which is the answer".into(),
            );
        }
    }
    Ok(found)
}

/// `text` without white space or a diff's marks, so that a quotation matches however it was laid
/// out.
fn squeeze(text: &str) -> String {
    text.lines()
        .flat_map(|line| line.trim_start_matches(['+', '-', '>']).split_whitespace())
        .collect()
}

fn offset_of(error: &serde_json::Error, text: &str) -> usize {
    let lines: usize = text
        .split_inclusive('\n')
        .take(error.line().saturating_sub(1))
        .map(str::len)
        .sum();
    (lines + error.column().saturating_sub(1)).min(text.len())
}

struct Outline {
    /// Just past the brace that closes the first one.
    end: Option<usize>,
    members: usize,
}

/// Follows only strings and braces, so it also works on JSON that is not valid.
fn outline(source: &str) -> Outline {
    let mut depth = 0_usize;
    let mut members = 0;
    let mut in_string = false;
    let mut escaped = false;
    for (at, byte) in source.bytes().enumerate() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = in_string,
            b'"' => in_string = !in_string,
            _ if in_string => {}
            b':' => members += 1,
            b'{' => depth += 1,
            b'}' if depth <= 1 => {
                return Outline {
                    end: Some(at + 1),
                    members,
                };
            }
            b'}' => depth -= 1,
            _ => {}
        }
    }
    Outline { end: None, members }
}

/// How many members all the objects in `value` have. That is fewer than the source had if the
/// parser let one key overwrite another.
fn members(value: &Value) -> usize {
    match value {
        Value::Object(fields) => fields.len() + fields.values().map(members).sum::<usize>(),
        Value::Array(items) => items.iter().map(members).sum(),
        _ => 0,
    }
}
