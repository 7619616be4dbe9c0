//! Names of things: git objects, tasks, findings and content.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// A text that is not the kind of name that was expected.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not {expected}")]
pub struct IdError {
    text: String,
    expected: &'static str,
}

/// Declares a name that can only be made from a text that `$is_valid` accepts.
macro_rules! checked_name {
    ($(#[$doc:meta])* $name:ident, $is_valid:expr, $expected:literal) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl TryFrom<String> for $name {
            type Error = IdError;

            fn try_from(text: String) -> Result<Self, IdError> {
                if $is_valid(&text) {
                    Ok(Self(text))
                } else {
                    Err(IdError { text, expected: $expected })
                }
            }
        }

        impl FromStr for $name {
            type Err = IdError;

            fn from_str(text: &str) -> Result<Self, IdError> {
                text.to_owned().try_into()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

checked_name!(
    /// A git tree: the exact content that is checked, reviewed and committed.
    TreeId, is_object_id, "a git tree id"
);
checked_name!(
    /// A git commit.
    CommitId, is_object_id, "a git commit id"
);
checked_name!(
    /// A task's name, which is safe as a folder's name and inside a git ref.
    TaskId, is_task_id,
    "a task id: use up to 100 letters, digits, '.', '_' and '-', with no '..', no '.' or \
     '-' first and no '.' or '.lock' last"
);

fn is_object_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64)
        && text
            .bytes()
            .all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

fn is_task_id(text: &str) -> bool {
    (1..=100).contains(&text.len())
        && text.chars().all(is_name_character)
        && !(text.starts_with(['.', '-'])
            || text.ends_with('.')
            || text.ends_with(".lock")
            || text.contains(".."))
}

pub(crate) fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '.' | '_' | '-')
}

/// `text` with each run of characters outside `A-Za-z0-9._-` as one dash, and `-._` trimmed from
/// both ends.
pub fn slug(text: &str) -> String {
    let words: Vec<&str> = text
        .split(|character| !is_name_character(character))
        .filter(|w| !w.is_empty())
        .collect();
    words.join("-").trim_matches(['-', '.', '_']).to_owned()
}

impl TreeId {
    /// The first seven digits, for display.
    pub fn short(&self) -> &str {
        &self.0[..7]
    }
}

impl CommitId {
    /// The first seven digits, for display.
    pub fn short(&self) -> &str {
        &self.0[..7]
    }
}

impl TaskId {
    /// The nearest valid id to any text.
    pub fn from_text(text: &str) -> Self {
        let mut name = slug(text).replace("..", "-").replace(".lock", "-lock");
        name.truncate(90);
        slug(&name)
            .parse()
            .unwrap_or_else(|_| Self(format!("task-{}", &digest(text)[..8])))
    }

    /// The id of a task file that names none. A `~2` that Galley added to avoid a clash of names is
    /// not part of it.
    pub fn from_file_name(name: &str) -> Self {
        let mut stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
        if let Some((original, copy)) = stem.rsplit_once('~')
            && copy.parse::<u32>().is_ok()
        {
            stem = original;
        }
        Self::from_text(stem.strip_suffix(".task").unwrap_or(stem))
    }
}

impl schemars::JsonSchema for TaskId {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "TaskId".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({
            "type": "string",
            "x-kind": "task-id",
            "pattern": "^[A-Za-z0-9._-]{0,100}$",
        })
    }
}

/// A finding's permanent name: `F1`, `F2`, …
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct FindingId(pub u32);

impl FromStr for FindingId {
    type Err = IdError;

    fn from_str(text: &str) -> Result<Self, IdError> {
        let number = text
            .trim()
            .strip_prefix(['F', 'f'])
            .and_then(|digits| digits.parse().ok());
        number.map(Self).ok_or_else(|| IdError {
            text: text.to_owned(),
            expected: "a finding id such as F1",
        })
    }
}

impl TryFrom<String> for FindingId {
    type Error = IdError;

    fn try_from(text: String) -> Result<Self, IdError> {
        text.parse()
    }
}

impl From<FindingId> for String {
    fn from(id: FindingId) -> Self {
        id.to_string()
    }
}

impl fmt::Display for FindingId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("F{}", self.0))
    }
}

/// The SHA-256 of `content`, in hex.
pub fn digest(content: impl AsRef<[u8]>) -> String {
    hex(&Sha256::digest(content))
}

/// `bytes` as lower-case hex digits.
pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_file_name_gives_a_valid_id() {
        let id = |name| TaskId::from_file_name(name).to_string();
        assert_eq!(id("Fix the bug (2).yml"), "Fix-the-bug-2");
        assert_eq!(id("login.task.yaml"), "login");
        assert_eq!(id("login~2.yaml"), "login");
        assert_eq!(id("a..b.lock.yaml"), "a-b-lock");
        assert!(id("日本語.yaml").starts_with("task-"));
    }
}
