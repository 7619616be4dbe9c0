//! Lists of paths and patterns: `allowed_paths`, `forbidden_paths`, `allow_secrets`, a reviewer's
//! `paths`.

use std::cell::LazyCell;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::{Arc, OnceLock};

use bstr::ByteSlice;
use globset::{GlobBuilder, GlobSet};
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use crate::{OrLog, RepoPath, one_line};

/// Entries that have been made relative to the repository's root.
///
/// An entry covers what lies under it, and matches both as a glob and as a literal name. In JSON
/// this is a list, in which a plain string is an entry at the root.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct PathRules {
    rules: Vec<Rule>,
    /// Built on first use, as most settings that are read from a journal never match a path.
    #[serde(skip)]
    matchers: Arc<OnceLock<Vec<Matcher>>>,
}

/// An entry that [`PathRules`] refused, and how to mend it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct RuleError {
    pub message: String,
    pub fix: &'static str,
}

/// One entry of a list.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredRule")]
struct Rule {
    /// Where the pattern starts. It is kept apart because a folder's name is never a glob.
    #[serde(skip_serializing_if = "Option::is_none")]
    folder: Option<RepoPath>,
    /// Empty for everything.
    pattern: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    any_depth: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    ignore_case: bool,
}

/// The two forms that a [`Rule`] has in JSON.
#[derive(Deserialize)]
#[serde(untagged)]
enum StoredRule {
    Plain(String),
    Full {
        folder: Option<RepoPath>,
        pattern: String,
        #[serde(default)]
        any_depth: bool,
        #[serde(default)]
        ignore_case: bool,
    },
}

impl From<StoredRule> for Rule {
    fn from(stored: StoredRule) -> Self {
        match stored {
            StoredRule::Plain(pattern) => Self::new(&pattern, None, false).unwrap_or(Self {
                pattern,
                ..Self::default()
            }),
            StoredRule::Full {
                folder,
                pattern,
                any_depth,
                ignore_case,
            } => Self {
                folder,
                pattern,
                any_depth,
                ignore_case,
            },
        }
    }
}

impl PathRules {
    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    /// Whether any entry matches `path` or a folder that holds it.
    pub fn covers(&self, path: &RepoPath) -> bool {
        let matchers = self
            .matchers
            .get_or_init(|| self.rules.iter().map(Matcher::new).collect());
        let folded = LazyCell::new(|| fold_case(path.as_bytes()));
        self.rules.iter().zip(matchers).any(|(rule, matcher)| {
            let name = if rule.ignore_case {
                folded.as_slice()
            } else {
                path.as_bytes()
            };
            matcher.covers(name, rule.any_depth)
        })
    }

    /// The entries as an agent or a user should read them.
    pub fn describe(&self) -> Vec<String> {
        let describe = |rule: &Rule| match (&rule.folder, rule.pattern.as_str()) {
            (None, "") => ".".to_owned(),
            (None, pattern) => pattern.to_owned(),
            (Some(folder), "") => folder.to_string(),
            (Some(folder), pattern) => format!("{folder}/{pattern}"),
        };
        self.rules.iter().map(describe).collect()
    }

    /// Adds an entry that starts at `folder`, or says what is wrong with it and how to mend that.
    pub fn allow(&mut self, entry: &str, folder: Option<&RepoPath>) -> Result<(), RuleError> {
        self.push(Rule::new(entry, folder, false)?);
        Ok(())
    }

    /// As [`allow`](Self::allow), but letter case is ignored and a bare name matches anywhere in
    /// the repository.
    pub fn forbid(&mut self, entry: &str, folder: Option<&RepoPath>) -> Result<(), RuleError> {
        self.push(Rule::new(entry, folder, true)?);
        Ok(())
    }

    fn push(&mut self, rule: Rule) {
        if !self.rules.contains(&rule) {
            self.rules.push(rule);
            self.matchers = Arc::default();
        }
    }
}

impl PartialEq for PathRules {
    fn eq(&self, other: &Self) -> bool {
        self.rules == other.rules
    }
}

impl std::fmt::Debug for PathRules {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.describe().fmt(f)
    }
}

impl Rule {
    /// Reads an entry. One that could never match is refused, since a forbidden one would protect
    /// nothing.
    fn new(entry: &str, folder: Option<&RepoPath>, forbidden: bool) -> Result<Self, RuleError> {
        let refuse = |cause: &str, fix| {
            let message = format!("`{}` {cause}", one_line(entry, 80));
            Err(RuleError { message, fix })
        };
        if entry.len() > 1024 || entry.matches('{').count() > 32 {
            return refuse("is too long for a path", "shorten it");
        } else if entry.contains(char::is_control) {
            return refuse(
                "holds a line break or a control character",
                "give one path for each item, with `/` between folders",
            );
        } else if entry.contains(['\u{200b}', '\u{feff}', '\u{2060}']) {
            return refuse("holds an invisible character", "type the path again");
        } else if entry.starts_with(['“', '‘', '„', '`']) {
            return refuse(
                "is in quotes that YAML keeps as part of the name",
                "use straight quotes",
            );
        } else if entry.starts_with('!') {
            return refuse(
                "starts with `!`, and a path list has no exceptions",
                "list what is meant, or write `./!name` for such a name",
            );
        } else if entry.starts_with("~/") || entry.starts_with("$HOME") || is_windows_path(entry) {
            return refuse(
                "is not a path inside the repository",
                "write it relative to the repository",
            );
        } else if entry.contains("\\]") {
            return refuse(
                "escapes a bracket, but a backslash separates folders",
                "drop the backslashes: a name also matches as written",
            );
        }
        let slashed = entry.replace('\\', "/");
        let mut folder = if slashed.starts_with('/') {
            None
        } else {
            folder.cloned()
        };
        let mut parts = Vec::new();
        for part in slashed.split('/') {
            match part {
                "" | "." => {}
                ".." if parts.pop().is_some() => {}
                ".." => match folder {
                    Some(inner) => folder = inner.folders().last(),
                    None => return refuse("leaves the repository", "name a path inside it"),
                },
                _ => parts.push(part),
            }
        }
        let pattern = parts.join("/");
        if let Err(error) = compile(&pattern) {
            return refuse(
                &format!("is not a valid pattern: {}", error.kind()),
                "close the bracket, or write `[[]` for a plain `[`",
            );
        }
        let is_anchored = slashed.starts_with('/') || slashed.split('/').any(|part| part == "..");
        let any_depth = forbidden
            && parts.len() == 1
            && !is_anchored
            && !matches!(pattern.as_str(), "*" | "**");
        Ok(Self {
            folder: if any_depth { None } else { folder },
            pattern,
            any_depth,
            ignore_case: forbidden,
        })
    }
}

/// A [`Rule`] that has been compiled, and folded to lower case if it ignores case.
struct Matcher {
    folder: Vec<u8>,
    literal: Vec<u8>,
    globs: Option<GlobSet>,
}

impl Matcher {
    fn new(rule: &Rule) -> Self {
        let fold = |bytes: &[u8]| {
            if rule.ignore_case {
                fold_case(bytes)
            } else {
                bytes.to_vec()
            }
        };
        let literal = fold(rule.pattern.as_bytes());
        // A range such as [Z-a] is no longer one in lower case.
        let globs = compile(&literal.to_str_lossy())
            .or_else(|_| compile(&rule.pattern))
            .or_log("compile a stored path pattern")
            .flatten();
        Self {
            folder: rule
                .folder
                .as_ref()
                .map_or_else(Vec::new, |folder| fold(folder.as_bytes())),
            literal,
            globs,
        }
    }

    fn covers(&self, path: &[u8], any_depth: bool) -> bool {
        let inside = match path.strip_prefix(self.folder.as_slice()) {
            Some(rest) if self.folder.is_empty() => rest,
            Some([b'/', rest @ ..]) => rest,
            Some([]) => return self.literal.is_empty(),
            _ => return false,
        };
        let matches = |name: &[u8]| {
            name == self.literal
                || self
                    .globs
                    .as_ref()
                    .is_some_and(|globs| globs.is_match(OsStr::from_bytes(name)))
        };
        if any_depth {
            return inside.split_str("/").any(matches);
        }
        self.literal.is_empty()
            || matches(inside)
            || inside.find_iter("/").any(|slash| matches(&inside[..slash]))
    }
}

/// The pattern as a glob, and again with plain brackets, for `app/[id]/*.tsx`. `None` if it is only
/// a name.
fn compile(pattern: &str) -> Result<Option<GlobSet>, globset::Error> {
    if !pattern.contains(['*', '?', '[', '{']) {
        return Ok(None);
    }
    let glob = |pattern: &str| {
        GlobBuilder::new(pattern)
            .literal_separator(true)
            .backslash_escape(true)
            .build()
    };
    let mut set = GlobSet::builder();
    set.add(glob(pattern)?);
    if pattern.contains('[')
        && let Ok(plain) = glob(&pattern.replace('[', "\\[").replace(']', "\\]"))
    {
        set.add(plain);
    }
    set.build().map(Some)
}

/// `bytes` in lower case in any script, with accents composed, since macOS tells neither apart.
/// Bytes that are not UTF-8 stay.
pub fn fold_case(bytes: &[u8]) -> Vec<u8> {
    if bytes.is_ascii() {
        return bytes.to_ascii_lowercase();
    }
    let mut folded = Vec::with_capacity(bytes.len());
    for chunk in <[u8]>::utf8_chunks(bytes) {
        let lower = chunk.valid().chars().flat_map(char::to_lowercase);
        let composed: String = lower.nfc().collect();
        folded.extend(composed.bytes());
        folded.extend(chunk.invalid());
    }
    folded
}

/// Whether `text` starts with a drive letter.
pub fn is_windows_path(text: &str) -> bool {
    matches!(text.as_bytes(), [drive, b':', b'/' | b'\\', ..] if drive.is_ascii_alphabetic())
}
