//! A user's file, read as far as it can be.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use galley_contract::{is_unprintable, one_line};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::yaml::conform::{Place, conform};
use crate::yaml::redact::Secrets;
use crate::yaml::tree::{self, Node};
use crate::yaml::{MAX_DIAGNOSTICS, encoding, position};
use crate::{Diagnostic, Report};

/// The newest `version` of the four formats that this build reads.
const VERSION: u64 = 1;

/// A task, a profile or daemon.yaml.
pub trait Format: DeserializeOwned + Default {
    /// The schema that guides reading.
    #[doc(hidden)]
    fn guide() -> &'static Value;

    /// The text of a file with this content. Keys at their default are left out.
    fn yaml_of(content: &Value) -> String {
        crate::yaml::write::document(content, Self::guide())
    }

    /// What is wrong in meaning, as far as this file alone can show.
    #[doc(hidden)]
    fn errors(&self) -> Vec<Diagnostic> {
        Vec::new()
    }

    /// What is allowed, but probably not meant.
    #[doc(hidden)]
    fn warnings(&self) -> Vec<Diagnostic> {
        Vec::new()
    }
}

/// A file's value and its faults. Callers add the faults that only they can see, so a user gets
/// them all at once.
pub struct Document<T> {
    /// The value with its faulty parts left out, or `None` if nothing could be read.
    pub value: Option<T>,
    pub report: Report,
    file: String,
    source: Arc<str>,
    places: HashMap<String, Place>,
    secrets: Secrets,
}

/// The list of a [`Report`] that a diagnostic goes into.
#[derive(Clone, Copy)]
enum Level {
    Error,
    Warning,
}

impl<T: Format> Document<T> {
    /// Reads the file at `path`. A file that cannot be read gives an error in the report.
    pub fn read(path: &Path) -> Self {
        match encoding::read_capped(path) {
            Ok(bytes) => Self::parse(path, &bytes),
            Err(error) => {
                let mut document = Self::blank(path, "", None);
                document.error(
                    "",
                    format!("cannot read the file: {error}"),
                    "check its path and permissions",
                );
                document
            }
        }
    }

    /// Reads `bytes` as the content of a file that is called `name` in the report.
    pub fn parse(name: &Path, bytes: &[u8]) -> Self {
        let (decoded, encoding_error) = encoding::decode(bytes);
        let text = decoded.text;
        let (root, errors) = match encoding_error {
            Some(error) => (None, vec![error]),
            None => tree::parse(&text),
        };
        let mut document = Self::blank(name, &text, root.as_deref());
        for error in errors {
            document.add(error, Level::Error);
        }
        match root {
            Some(root) => document.load(&text, &root),
            None if !document.report.is_valid() => {}
            None => match T::guide()["required"][0].as_str() {
                Some(key) => document.error(
                    key,
                    format!("the file is empty, and `{key}` is required"),
                    format!("add `{key}: …`"),
                ),
                None => document.value = Some(T::default()),
            },
        }
        document
    }

    /// A document with no value yet, whose text is masked for display.
    fn blank(name: &Path, text: &str, root: Option<&Node>) -> Self {
        let known = ["glm_api_key", "kimi_api_key"]
            .into_iter()
            .filter_map(|key| root?.text_at(&[key]));
        // Also when daemon.yaml is read as another format by mistake.
        let may_hold_keys = T::guide()["properties"]["glm_api_key"].is_object()
            || ["glm_api_key:", "kimi_api_key:"]
                .iter()
                .any(|key| text.contains(key));
        let secrets = if may_hold_keys {
            Secrets::find(text, known)
        } else {
            Secrets::default()
        };
        Self {
            value: None,
            report: Report::default(),
            file: name.to_string_lossy().replace(is_unprintable, "?"),
            source: for_display(&secrets.hide(text)).into(),
            places: HashMap::new(),
            secrets,
        }
    }

    fn load(&mut self, text: &str, root: &Node) {
        // A newer file's keys would all look like mistakes.
        if let Some(entry) = root.entry("version")
            && let Some(version) = entry.value.text().and_then(|text| text.parse::<u64>().ok())
            && version > VERSION
        {
            let message = format!(
                "the file is format version {version}, and this Galley reads up to version \
                 {VERSION}"
            );
            return self.add(
                Diagnostic {
                    span: entry.value.span.clone(),
                    ..Diagnostic::new("version", message, "upgrade Galley")
                },
                Level::Error,
            );
        }
        let conformed = conform(text, root, T::guide());
        self.places = conformed.places;
        for error in conformed.errors {
            self.add(error, Level::Error);
        }
        for warning in conformed.warnings {
            self.add(warning, Level::Warning);
        }
        match conformed.value.map(serde_json::from_value::<T>) {
            Some(Ok(value)) => {
                for error in value.errors() {
                    self.add_by_key(error, Level::Error);
                }
                for warning in value.warnings() {
                    self.add_by_key(warning, Level::Warning);
                }
                self.value = Some(value);
            }
            Some(Err(error)) if self.report.is_valid() => {
                self.error("", error, "compare the file with its schema")
            }
            _ => {}
        }
    }
}

impl<T> Document<T> {
    /// Adds an error at a key path such as `files[0].source`, or at the nearest part of it that the
    /// file has.
    pub fn error(&mut self, key: &str, message: impl ToString, fix: impl ToString) {
        self.add_by_key(Diagnostic::new(key, message, fix), Level::Error);
    }

    /// Adds a warning, as [`error`](Self::error) adds an error.
    pub fn warn(&mut self, key: &str, message: impl ToString, fix: impl ToString) {
        self.add_by_key(Diagnostic::new(key, message, fix), Level::Warning);
    }

    /// The value, if the file has no errors.
    pub fn finish(self) -> Result<T, Report> {
        match self.value {
            Some(value) if self.report.is_valid() => Ok(value),
            _ => Err(self.report),
        }
    }

    /// Adds a diagnostic at the place of its key, unless that place has an error already.
    fn add_by_key(&mut self, mut diagnostic: Diagnostic, level: Level) {
        if let Some((place, rest)) = self.nearest_place(&diagnostic.path) {
            if place.faulty && !self.report.is_valid() {
                return;
            }
            diagnostic.span = place.span.clone();
            diagnostic.path = format!("{}{rest}", place.path);
        }
        self.add(diagnostic, level);
    }

    /// The place of the longest start of `key` that the file has, and the rest of `key`.
    fn nearest_place<'a>(&self, key: &'a str) -> Option<(&Place, &'a str)> {
        let inner_ends = key.rmatch_indices(['.', '[']).map(|(end, _)| end);
        let mut ends = [key.len()].into_iter().chain(inner_ends).chain([0]);
        ends.find_map(|end| Some((self.places.get(&key[..end])?, &key[end..])))
    }

    /// Adds a diagnostic that has its span, masked for display and in the order of the file.
    fn add(&mut self, mut diagnostic: Diagnostic, level: Level) {
        let list = match level {
            Level::Error => &mut self.report.errors,
            Level::Warning => &mut self.report.warnings,
        };
        if list.len() > MAX_DIAGNOSTICS {
            return;
        }
        if list.len() == MAX_DIAGNOSTICS {
            diagnostic.span.start = self.source.len();
            diagnostic.message = "there are more errors than these".into();
            diagnostic.fix = "fix these first".into();
        }
        let start = self.source.floor_char_boundary(diagnostic.span.start);
        let end = self
            .source
            .ceil_char_boundary(diagnostic.span.end)
            .max(start);
        let (line, column) = position(&self.source, start);
        let clean = |text: &str| one_line(&self.secrets.hide(text), 600);
        let placed = Diagnostic {
            file: self.file.clone(),
            line,
            column,
            path: clean(&diagnostic.path),
            source: self.source.clone(),
            ..Diagnostic::at(
                start..end,
                clean(&diagnostic.message),
                clean(&diagnostic.fix),
            )
        };
        let is_repeat = list
            .iter()
            .any(|known| known.span == placed.span && known.message == placed.message);
        if !is_repeat {
            let index = list.partition_point(|known| known.span.start <= start);
            list.insert(index, placed);
        }
    }
}

/// `text` made safe to print, with every byte offset as it was.
fn for_display(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for (at, character) in text.char_indices() {
        match character {
            '\r' if !text[at..].starts_with("\r\n") => shown.push('\n'),
            '\r' | '\n' | '\t' => shown.push(character),
            _ if is_unprintable(character) => {
                shown.extend(std::iter::repeat_n('?', character.len_utf8()))
            }
            _ => shown.push(character),
        }
    }
    shown
}
