//! What is wrong with a file.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde::ser::{Serialize, SerializeStruct, Serializer};

/// One thing wrong, at one place.
#[derive(Clone, Default, PartialEq, Eq, serde::Serialize)]
pub struct Fault {
    pub file: String,
    /// From 1.
    pub line: usize,
    /// From 1, in characters.
    pub column: usize,
    /// The key, such as `files[0].source`. Empty for a fault of the whole file.
    pub path: String,
    pub message: String,
    pub fix: String,
    /// The file's text, for a snippet, with API keys and control characters masked.
    #[serde(skip)]
    pub source: Arc<str>,
    /// Bytes of `source`.
    #[serde(skip)]
    pub span: Range<usize>,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}:{}:{}: {}",
            self.file, self.line, self.column, self.message
        )
    }
}

impl fmt::Debug for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} ({})", self.fix)
    }
}

/// In JSON: `{valid, errors, warnings}`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Report {
    pub errors: Vec<Fault>,
    pub warnings: Vec<Fault>,
}

impl Report {
    pub fn is_valid(&self) -> bool {
        self.errors.is_empty()
    }

    pub fn extend(&mut self, more: Report) {
        self.errors.extend(more.errors);
        self.warnings.extend(more.warnings);
    }
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut report = serializer.serialize_struct("Report", 3)?;
        report.serialize_field("valid", &self.is_valid())?;
        report.serialize_field("errors", &self.errors)?;
        report.serialize_field("warnings", &self.warnings)?;
        report.end()
    }
}

/// A line for each fault, errors first.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let warning = |fault: &Fault| {
            format!(
                "{}:{}:{}: warning: {}",
                fault.file, fault.line, fault.column, fault.message
            )
        };
        let lines: Vec<String> = self
            .errors
            .iter()
            .map(Fault::to_string)
            .chain(self.warnings.iter().map(warning))
            .collect();
        f.write_str(&lines.join("\n"))
    }
}

impl std::error::Error for Report {}

/// The report stays as the source, so that a terminal can show each line that it points at.
impl From<Report> for galley_contract::Error {
    fn from(report: Report) -> Self {
        Self::from_source(galley_contract::ErrorKind::Invalid, report)
    }
}

/// A fault of meaning, at a key that [`Document::error`](crate::Document::error) can find.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Problem {
    pub key: String,
    pub message: String,
    pub fix: String,
}

impl Problem {
    pub fn new(key: impl ToString, message: impl ToString, fix: impl ToString) -> Self {
        Self {
            key: key.to_string(),
            message: message.to_string(),
            fix: fix.to_string(),
        }
    }
}
