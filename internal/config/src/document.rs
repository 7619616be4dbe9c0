//! A user's file, read as far as it can be.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::yaml::conform::{Place, conform};
use crate::yaml::redact::Secrets;
use crate::yaml::tree::{self, Node};
use crate::yaml::{Flaw, MAX_FAULTS, encoding, position};
use crate::{Fault, Problem, Report};
use galley_contract::is_unprintable;
use galley_contract::one_line;

/// The newest `version` of the four formats that this build reads.
const VERSION: u64 = 1;

/// A task, a profile or daemon.yaml.
pub trait Format: DeserializeOwned + Default {
    /// The schema that guides reading.
    #[doc(hidden)]
    fn guide() -> &'static Value;

    /// What is wrong in meaning, as far as this file alone can show.
    #[doc(hidden)]
    fn errors(&self) -> Vec<Problem> {
        Vec::new()
    }

    #[doc(hidden)]
    fn warnings(&self) -> Vec<Problem> {
        Vec::new()
    }
}

/// A file's value and its faults. Callers add the faults that only they can see, so a user gets them all at once.
pub struct Document<T> {
    /// With faulty parts left out. `None` if nothing could be read.
    pub value: Option<T>,
    pub report: Report,
    file: String,
    source: Arc<str>,
    places: HashMap<String, Place>,
    secrets: Secrets,
}

impl<T: Format> Document<T> {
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

    pub fn parse(name: &Path, bytes: &[u8]) -> Self {
        let encoding::Decoded { text, flaw, .. } = encoding::decode(bytes);
        let (root, flaws) = flaw.map_or_else(|| tree::parse(&text), |flaw| (None, vec![flaw]));
        let mut document = Self::blank(name, &text, root.as_deref());
        flaws.into_iter().for_each(|flaw| document.add(flaw, true));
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
                "the file is format version {version}, and this Galley reads up to version {VERSION}"
            );
            let flaw = Flaw::new(entry.value.span.clone(), message, "upgrade Galley");
            return self.add(
                Flaw {
                    path: "version".into(),
                    ..flaw
                },
                true,
            );
        }
        let conformed = conform(text, root, T::guide());
        self.places = conformed.places;
        conformed
            .errors
            .into_iter()
            .for_each(|flaw| self.add(flaw, true));
        conformed
            .warnings
            .into_iter()
            .for_each(|flaw| self.add(flaw, false));
        match conformed.value.map(serde_json::from_value::<T>) {
            Some(Ok(value)) => {
                value
                    .errors()
                    .into_iter()
                    .for_each(|found| self.error(&found.key, found.message, found.fix));
                value
                    .warnings()
                    .into_iter()
                    .for_each(|found| self.warn(&found.key, found.message, found.fix));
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
    /// Adds an error at a key path such as `files[0].source`, or at the nearest part of it that the file has.
    pub fn error(&mut self, key: &str, message: impl ToString, fix: impl ToString) {
        self.add_at(key, message.to_string(), fix.to_string(), true);
    }

    pub fn warn(&mut self, key: &str, message: impl ToString, fix: impl ToString) {
        self.add_at(key, message.to_string(), fix.to_string(), false);
    }

    /// The value, if the file has no errors.
    pub fn finish(self) -> Result<T, Report> {
        self.value
            .filter(|_| self.report.is_valid())
            .ok_or(self.report)
    }

    fn add_at(&mut self, key: &str, message: String, fix: String, is_error: bool) {
        let ends = [key.len()]
            .into_iter()
            .chain(key.rmatch_indices(['.', '[']).map(|(end, _)| end))
            .chain([0]);
        let found = ends
            .filter_map(|end| Some((self.places.get(&key[..end])?, &key[end..])))
            .next();
        let (span, path) = match found {
            Some((place, _)) if place.faulty && !self.report.is_valid() => return,
            Some((place, rest)) => (place.span.clone(), format!("{}{rest}", place.path)),
            None => (0..0, key.to_owned()),
        };
        self.add(
            Flaw {
                span,
                path,
                message,
                fix,
            },
            is_error,
        );
    }

    /// Keeps each list in the order of the file.
    fn add(&mut self, flaw: Flaw, is_error: bool) {
        let faults = if is_error {
            &mut self.report.errors
        } else {
            &mut self.report.warnings
        };
        let (start, message, fix) = match faults.len() {
            count if count > MAX_FAULTS => return,
            MAX_FAULTS => (
                self.source.len(),
                "there are more faults than these".into(),
                "mend these first".into(),
            ),
            _ => (
                self.source.floor_char_boundary(flaw.span.start),
                flaw.message,
                flaw.fix,
            ),
        };
        let (line, column) = position(&self.source, start);
        let clean = |text: &str| one_line(&self.secrets.hide(text), 600);
        let fault = Fault {
            file: self.file.clone(),
            line,
            column,
            path: clean(&flaw.path),
            message: clean(&message),
            fix: clean(&fix),
            source: self.source.clone(),
            span: start..self.source.ceil_char_boundary(flaw.span.end).max(start),
        };
        if !faults
            .iter()
            .any(|known| known.span == fault.span && known.message == fault.message)
        {
            faults.insert(
                faults.partition_point(|known| known.span.start <= start),
                fault,
            );
        }
    }
}

/// Safe to print, with every byte offset as it was.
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
