//! What is wrong with a file.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde::ser::{Serialize, SerializeStruct, Serializer};

/// One thing that is wrong with a file, and how to mend it.
///
/// Code that checks a value knows only the key, and makes one with [`Diagnostic::new`].
/// [`Document`](crate::Document) then finds the file, the line and the column.
#[derive(Clone, Default, PartialEq, Eq, serde::Serialize)]
pub struct Diagnostic {
    /// The file's name. It is empty until a document has placed the diagnostic.
    pub file: String,
    /// The line, counted from 1.
    pub line: usize,
    /// The column, counted from 1 in characters.
    pub column: usize,
    /// The key, such as `files[0].source`. Empty for a fault of the whole file.
    pub path: String,
    pub message: String,
    pub fix: String,
    /// The file's text, for a snippet, with API keys and control characters masked.
    #[serde(skip)]
    pub source: Arc<str>,
    /// The bytes of `source` that are wrong.
    #[serde(skip)]
    pub span: Range<usize>,
}

impl Diagnostic {
    /// A diagnostic for the key `path`, such as `files[0].source`.
    pub fn new(path: impl ToString, message: impl ToString, fix: impl ToString) -> Self {
        Self {
            path: path.to_string(),
            message: message.to_string(),
            fix: fix.to_string(),
            ..Self::default()
        }
    }

    /// A diagnostic for some bytes of the text that is being read.
    pub(crate) fn at(span: Range<usize>, message: impl ToString, fix: impl ToString) -> Self {
        Self {
            span,
            ..Self::new("", message, fix)
        }
    }

    /// The start of a line of output: the file and position, or the key if those are not known.
    fn location(&self) -> String {
        if self.line == 0 {
            self.path.clone()
        } else {
            format!("{}:{}:{}", self.file, self.line, self.column)
        }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.location().as_str() {
            "" => f.write_str(&self.message),
            location => write!(f, "{location}: {}", self.message),
        }
    }
}

impl fmt::Debug for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} ({})", self.fix)
    }
}

/// The errors and warnings of a file. In JSON it is `{valid, errors, warnings}`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Report {
    pub errors: Vec<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
}

impl Report {
    /// Whether there are no errors. Warnings do not count.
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

/// Shows a line for each diagnostic, errors first.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines: Vec<String> = self.errors.iter().map(Diagnostic::to_string).collect();
        for warning in &self.warnings {
            lines.push(format!(
                "{}: warning: {}",
                warning.location(),
                warning.message
            ));
        }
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
