//! What a tool gives back, kept to a size that a model can take in.

use std::io::{Cursor, Read, Seek, SeekFrom};

use galley_config::Report;
use galley_contract::{Error, head_and_tail, one_line, printable};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::Result;

/// The most that a result holds, apart from a few sentences about it.
pub(crate) const MAX_BYTES: usize = 20_000;
/// The length to which texts are cut when a result is too large.
const SHORT_TEXT_BYTES: usize = 1_000;

/// The commands that errors suggest, and the tool that does the same for a model.
const TOOLS_FOR_COMMANDS: [(&str, &str); 6] = [
    ("galley task list", "list_tasks"),
    ("galley task show", "show_task"),
    ("galley task diff", "task_diff"),
    ("galley task tell", "tell_task"),
    ("galley task answer", "answer_question"),
    ("galley task validate", "validate_task"),
];

/// The flags that errors name, and that a tool takes as arguments.
const FLAGS: [&str; 4] = ["base", "head", "checks", "live"];

/// A JSON object, and perhaps a text that is easier to read outside it.
#[derive(Debug)]
pub(crate) struct Reply {
    fields: Map<String, Value>,
    /// Sentences from the server to the model, which become the field `notes`.
    notes: Vec<String>,
    text: Option<String>,
}

impl Reply {
    /// `value`, which is an object, within [`MAX_BYTES`]. Its long texts are shortened first, and
    /// then its largest fields are left out. `how_to_get` says how to get the whole of one.
    pub fn bounded(value: &impl Serialize, how_to_get: &str) -> Self {
        let mut fields = json!(value).as_object().cloned().unwrap_or_default();
        let mut cut: Vec<String> = Vec::new();
        if size(&fields) > MAX_BYTES {
            for (name, field) in &mut fields {
                if shorten(field) {
                    cut.push(name.clone());
                }
            }
        }
        while size(&fields) > MAX_BYTES
            && let Some((name, _)) = fields.iter().max_by_key(|(_, field)| size(field))
        {
            let name = name.clone();
            fields.shift_remove(&name);
            if !cut.contains(&name) {
                cut.push(name);
            }
        }
        let mut notes = Vec::new();
        if !cut.is_empty() {
            fields.insert("cut".into(), cut.into());
            notes.push(format!(
                "The fields under `cut` were shortened or left out, to keep this result small. \
                 {how_to_get}"
            ));
        }
        Self {
            fields,
            notes,
            text: None,
        }
    }

    /// `value`, which is an object that its tool has kept small.
    pub fn small(value: &impl Serialize) -> Self {
        Self::bounded(value, "The user can see them in a terminal.")
    }

    /// One page of the field `name` of `value`: its text, or else its JSON.
    pub fn part(value: &Value, name: &str, offset: u64) -> Result<Self> {
        let text = match value.get(name) {
            Some(Value::String(text)) => text.clone(),
            Some(field) => format!("{field:#}"),
            None => {
                let names = value.as_object().into_iter().flat_map(Map::keys);
                let names = Vec::from_iter(names.map(String::as_str)).join(", ");
                return Err(
                    Error::not_found(format!("there is no part {:?}", one_line(name, 60)))
                        .hint(format!("Use one of {names}")),
                );
            }
        };
        let page = Page::read(Cursor::new(text), offset)?;
        Ok(Self::small(&json!({"part": name})).with_page(page))
    }

    /// Adds `page` as the text, with the fields that say where it lies.
    pub fn with_page(mut self, page: Page) -> Self {
        self.fields.insert("offset".into(), page.offset.into());
        self.fields.insert("total_bytes".into(), page.total.into());
        self.fields.insert("next_offset".into(), page.next.into());
        self.text = Some(page.text).filter(|text| !text.is_empty());
        self.note(page.next.map(|next| {
            format!("The text was cut. For more, repeat the call with `offset`: {next}.")
        }))
    }

    pub fn note(mut self, notes: impl IntoIterator<Item = String>) -> Self {
        self.notes.extend(notes);
        self
    }

    /// The blocks of the result: the JSON, and then any text.
    pub fn into_texts(mut self) -> Vec<String> {
        if !self.notes.is_empty() {
            self.fields.insert("notes".into(), self.notes.into());
        }
        let json = Value::from(self.fields).to_string();
        [json].into_iter().chain(self.text).collect()
    }
}

/// The length of `value` as JSON.
pub(crate) fn size(value: &impl Serialize) -> usize {
    serde_json::to_vec(value).map_or(0, |json| json.len())
}

/// Cuts the middle out of each long text in `value`, and says whether there was one.
fn shorten(value: &mut Value) -> bool {
    let inner: Vec<&mut Value> = match value {
        Value::String(text) if text.len() > SHORT_TEXT_BYTES => {
            *text = head_and_tail(text, SHORT_TEXT_BYTES);
            return true;
        }
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(fields) => fields.values_mut().collect(),
        _ => Vec::new(),
    };
    let mut has_cut = false;
    for value in inner {
        has_cut |= shorten(value);
    }
    has_cut
}

/// A piece of a text of any size.
#[derive(Debug)]
pub(crate) struct Page {
    pub text: String,
    offset: u64,
    total: u64,
    /// Where the next page starts, unless this is the last.
    next: Option<u64>,
}

impl Page {
    /// The page of `source` that starts at the byte `offset`. It ends at a line's end if it can.
    pub fn read(mut source: impl Read + Seek, offset: u64) -> Result<Self> {
        let total = source.seek(SeekFrom::End(0))?;
        if offset > total {
            let message = format!("`offset` is {offset}, and the text has only {total} bytes");
            return Err(Error::invalid(message).hint("Start again, with no `offset`"));
        }
        source.seek(SeekFrom::Start(offset))?;
        let mut bytes = Vec::new();
        // With this much more, a character that lies across the limit is still whole.
        let wanted = MAX_BYTES + char::MAX.len_utf8();
        source.take(wanted as u64).read_to_end(&mut bytes)?;

        let mut length = fitting_length(&bytes);
        if length < bytes.len()
            && let Some(line_end) = bytes[..length].iter().rposition(|&byte| byte == b'\n')
        {
            length = line_end + 1;
        }
        let end = offset + length as u64;
        Ok(Self {
            text: String::from_utf8_lossy(&bytes[..length]).into_owned(),
            offset,
            total,
            next: (end < total).then_some(end),
        })
    }

    /// Like [`Self::read`], with each secret masked, even one that lies across the page's edge.
    pub fn read_masked(mut source: impl Read + Seek, offset: u64) -> Result<Self> {
        /// More than the length of any token or private key.
        const MARGIN: u64 = 16 << 10;

        let page = Self::read(&mut source, offset)?;
        let start = offset.saturating_sub(MARGIN);
        let end = page.next.unwrap_or(page.total);
        let mut bytes = Vec::new();
        source.seek(SeekFrom::Start(start))?;
        source.take(end + MARGIN - start).read_to_end(&mut bytes)?;
        let part = (offset - start) as usize..(end - start) as usize;
        Ok(Self {
            text: galley_review::redact_part(&bytes, part),
            ..page
        })
    }
}

/// How many of `bytes` come to at most [`MAX_BYTES`] as text, in which an invalid byte grows.
fn fitting_length(bytes: &[u8]) -> usize {
    let mut length = 0;
    let mut room = MAX_BYTES;
    for chunk in bytes.utf8_chunks() {
        let needed = chunk.valid().len() + char::REPLACEMENT_CHARACTER.len_utf8();
        if needed > room {
            return length + chunk.valid().floor_char_boundary(room);
        }
        length += chunk.valid().len() + chunk.invalid().len();
        room -= needed;
    }
    length
}

/// A fault and its fix, as one line.
pub(crate) fn with_fix(cause: &str, fix: &str) -> String {
    let stop = if cause.ends_with(['?', '.']) { "" } else { "." };
    format!("{cause}{stop} Fix: {fix}")
}

/// The text of a tool error: the cause, and then what a model can do next.
pub(crate) fn explain(error: &Error) -> String {
    let text = match error.find_source::<Report>() {
        Some(report) => {
            let faults = report.errors.iter();
            let lines = faults.map(|fault| with_fix(&fault.to_string(), &fault.fix));
            Vec::from_iter(lines).join("\n")
        }
        None => error.to_string(),
    };
    let mut text = head_and_tail(&printable(&text), MAX_BYTES);
    let mut commands = text.matches("`galley ").count();
    for (command, tool) in TOOLS_FOR_COMMANDS {
        let mentions = text.matches(&format!("`{command}")).count();
        if mentions > 0 {
            commands -= mentions;
            text += &format!("\nIn place of `{command}`, use the tool {tool}.");
        }
    }
    if commands > 0 {
        text += "\nLeave a `galley` command that has no tool to the user.";
    }
    for argument in FLAGS {
        if text.contains(&format!("--{argument}")) {
            text += &format!("\nIn a tool, --{argument} is the argument `{argument}`.");
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pages(bytes: &[u8]) -> Vec<String> {
        let mut pages = Vec::new();
        let mut next = Some(0);
        while let Some(offset) = next {
            let page = Page::read(Cursor::new(bytes), offset).unwrap();
            assert!(page.text.len() <= MAX_BYTES, "{}", page.text.len());
            assert!(page.next.is_none_or(|next| next > offset));
            next = page.next;
            pages.push(page.text);
        }
        pages
    }

    #[test]
    fn pages_join_up_to_the_whole_text_whatever_its_bytes() {
        let lines = "a line of text\n".repeat(5_000);
        assert!(pages(lines.as_bytes()).iter().all(|it| it.ends_with('\n')));
        for bytes in [
            Vec::new(),
            lines.into_bytes(),
            format!("x{}", "🦀".repeat(20_000)).into_bytes(),
            "x".repeat(MAX_BYTES).into_bytes(),
            vec![0xff; 30_000],
            b"ab\xe2\x82".repeat(20_000),
        ] {
            assert!(pages(&bytes).concat() == String::from_utf8_lossy(&bytes));
        }
    }

    #[test]
    fn a_large_result_keeps_its_small_fields_and_names_the_others() {
        let value = json!({"id": "t", "log": "x".repeat(50_000), "paths": vec!["a/b"; 10_000]});
        let texts = Reply::bounded(&value, "Ask again.").into_texts();
        let shown: Value = serde_json::from_str(&texts[0]).unwrap();
        assert_eq!(shown["id"], "t");
        assert_eq!(shown["cut"], json!(["log", "paths"]));
        assert!(shown["log"].as_str().unwrap().contains("bytes left out"));
        assert!(shown["paths"].is_null());
    }
}
