//! Paths inside a repository, as git knows them: bytes.

use std::ffi::OsStr;
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

/// A path relative to a repository's root that is known to stay inside it and outside `.git`.
///
/// In JSON it is the plain name when that is UTF-8, and otherwise the name quoted as git would
/// (`"\377"`).
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct RepoPath(Vec<u8>);

/// The reason that a path cannot be a [`RepoPath`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum PathError {
    #[error("the path is empty")]
    Empty,
    #[error("{0} is absolute")]
    Absolute(String),
    #[error("{0} leaves the repository")]
    Escapes(String),
    #[error("{0} is inside git's own folder")]
    GitFolder(String),
    #[error("{0} holds a NUL byte")]
    Nul(String),
}

impl RepoPath {
    /// Drops `.` components and doubled or trailing slashes; refuses whatever is not local.
    pub fn new(raw: impl AsRef<[u8]>) -> Result<Self, PathError> {
        let raw = raw.as_ref();
        if raw.starts_with(b"/") {
            return Err(PathError::Absolute(quote(raw)));
        }
        if raw.contains(&0) {
            return Err(PathError::Nul(quote(raw)));
        }
        let mut clean = Vec::with_capacity(raw.len());
        for part in raw.split(|&byte| byte == b'/') {
            match part {
                b"" | b"." => continue,
                b".." => return Err(PathError::Escapes(quote(raw))),
                _ if part.eq_ignore_ascii_case(b".git") => {
                    return Err(PathError::GitFolder(quote(raw)));
                }
                _ => {}
            }
            if !clean.is_empty() {
                clean.push(b'/');
            }
            clean.extend_from_slice(part);
        }
        if clean.is_empty() {
            Err(PathError::Empty)
        } else {
            Ok(Self(clean))
        }
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn as_path(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.0))
    }

    /// The last component.
    pub fn file_name(&self) -> &[u8] {
        self.0
            .rsplit(|&byte| byte == b'/')
            .next()
            .unwrap_or(&self.0)
    }

    /// The folders that hold this path, outermost first.
    pub fn folders(&self) -> impl Iterator<Item = RepoPath> + '_ {
        self.0
            .find_iter("/")
            .map(|slash| Self(self.0[..slash].to_vec()))
    }

    /// Whether this is `other` or lies under it.
    pub fn is_within(&self, other: &RepoPath) -> bool {
        self.0
            .strip_prefix(other.as_bytes())
            .is_some_and(|rest| rest.is_empty() || rest[0] == b'/')
    }
}

/// Safe for a terminal or a prompt: a name with control characters or stray bytes is quoted.
impl fmt::Display for RepoPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.to_str() {
            Ok(name) if !name.starts_with('"') && !name.contains(crate::text::is_unprintable) => {
                f.pad(name)
            }
            _ => f.pad(&quote(&self.0)),
        }
    }
}

impl fmt::Debug for RepoPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&quote(&self.0))
    }
}

impl From<RepoPath> for String {
    fn from(path: RepoPath) -> Self {
        match path.0.to_str() {
            Ok(name) if unquote(name).is_none() => name.to_owned(),
            _ => quote(&path.0),
        }
    }
}

/// Reads both the JSON form and the displayed form.
impl std::str::FromStr for RepoPath {
    type Err = PathError;

    fn from_str(text: &str) -> Result<Self, PathError> {
        unquote(text).map_or_else(|| Self::new(text), Self::new)
    }
}

impl TryFrom<String> for RepoPath {
    type Error = PathError;

    fn try_from(text: String) -> Result<Self, PathError> {
        text.parse()
    }
}

/// `bytes` in double quotes, with the escapes that git uses.
fn quote(bytes: &[u8]) -> String {
    let mut out = String::from('"');
    for (start, end, character) in bytes.char_indices() {
        match character {
            '\n' => out.push_str("\\n"),
            '\t' => out.push_str("\\t"),
            '"' | '\\' => out.extend(['\\', character]),
            _ if character == char::REPLACEMENT_CHARACTER
                || crate::text::is_unprintable(character) =>
            {
                for byte in &bytes[start..end] {
                    out.push_str(&format!("\\{byte:03o}"));
                }
            }
            _ => out.push(character),
        }
    }
    out + "\""
}

/// The inverse of [`quote`], or `None` if `text` is not quoted in that way.
fn unquote(text: &str) -> Option<Vec<u8>> {
    let mut rest = text.strip_prefix('"')?.strip_suffix('"')?.bytes();
    let mut out = Vec::new();
    while let Some(byte) = rest.next() {
        out.push(match byte {
            b'\\' => match rest.next()? {
                b'n' => b'\n',
                b't' => b'\t',
                plain @ (b'"' | b'\\') => plain,
                first => {
                    let digits = [first, rest.next()?, rest.next()?];
                    u8::from_str_radix(digits.to_str().ok()?, 8).ok()?
                }
            },
            _ => byte,
        });
    }
    Some(out)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_local_paths_exist() {
        assert_eq!(RepoPath::new("./a//b/").unwrap().as_bytes(), b"a/b");
        for bad in [
            "",
            ".",
            "/etc/passwd",
            "../x",
            "a/../../x",
            ".git/config",
            "a/.GIT/hooks",
            "a\0b",
        ] {
            assert!(RepoPath::new(bad).is_err(), "{bad:?}");
        }
    }

    #[test]
    fn any_name_survives_json_and_display() {
        for name in [
            &b"plain.rs"[..],
            b"new\nline",
            b"\xff\xfe",
            b"\"quoted\"",
            b"\"\\377\"",
            b"a\\b",
            b"\x1b[31m",
        ] {
            let path = RepoPath::new(name).unwrap();
            let json = serde_json::to_string(&path).unwrap();
            assert_eq!(serde_json::from_str::<RepoPath>(&json).unwrap(), path);
            assert_eq!(path.to_string().parse::<RepoPath>().unwrap(), path);
            assert!(!path.to_string().contains(char::is_control));
        }
    }

    #[test]
    fn containment_goes_by_component() {
        let path = |name| RepoPath::new(name).unwrap();
        assert!(path("src/a.rs").is_within(&path("src")));
        assert!(!path("src2/a.rs").is_within(&path("src")));
        assert_eq!(
            path("a/b/c").folders().collect::<Vec<_>>(),
            [path("a"), path("a/b")]
        );
    }
}
