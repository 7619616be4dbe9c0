//! Credentials that have no vendor's shape: a URL's password, and the value of a variable such as
//! `SESSION_SECRET`.
//!
//! They stop a task only in a `.env` file, since elsewhere such text is usually code or test data.

use std::ops::Range;

use galley_contract::RepoPath;

use crate::file_kind::lowercase_name;
use crate::secrets::is_placeholder;

/// The most bytes that are read of a name or a value, so that a long line costs little.
const REACH: usize = 512;

/// The words in the name of a `.env` file that is meant to be committed.
const SHARED_WORDS: [&str; 11] = [
    "example", "examples", "sample", "template", "tpl", "dist", "default", "defaults", "test",
    "testing", "ci",
];
const SECRET_ENDINGS: [&str; 19] = [
    "SECRET",
    "PASSWORD",
    "PASSWD",
    "PASSPHRASE",
    "_PASS",
    "_PWD",
    "TOKEN",
    "APIKEY",
    "API_KEY",
    "APP_KEY",
    "AUTH_KEY",
    "ACCESS_KEY",
    "SECRET_KEY",
    "SECRET_KEY_BASE",
    "PRIVATE_KEY",
    "MASTER_KEY",
    "SERVICE_ROLE_KEY",
    "SIGNING_KEY",
    "ENCRYPTION_KEY",
];

/// A credential on a line of a `.env` file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Credential {
    pub kind: &'static str,
    /// Whether a program seems to have made the value. People do not type such a placeholder.
    pub is_random: bool,
}

/// Whether the file is `.env` or one of its kind, such as `.env.local` or `prod.env`.
pub(crate) fn is_env_file(path: &RepoPath) -> bool {
    let name = lowercase_name(path);
    name.ends_with(".env")
        || [".env.", ".env-", ".env_", ".envrc"]
            .iter()
            .any(|start| name.starts_with(start))
}

/// Whether a `.env` file is by its name one to commit, such as `.env.example`.
pub(crate) fn is_shared_env_file(path: &RepoPath) -> bool {
    let name = lowercase_name(path);
    name.split(['.', '-', '_'])
        .any(|word| SHARED_WORDS.contains(&word))
}

/// The credential that a line of a `.env` file holds.
pub(crate) fn on_env_line(line: &str) -> Option<Credential> {
    let (kind, value) = match url_passwords(line).next() {
        Some(password) => ("password in a URL", &line[password]),
        None => ("credential in a .env file", assigned_secret(line)?),
    };
    let is_random = is_random(value);
    if line.starts_with('#') && !is_random {
        return None;
    }
    Some(Credential { kind, is_random })
}

fn assigned_secret(line: &str) -> Option<&str> {
    let (before, after) = line.split_once('=')?;
    let name = before.split_whitespace().last()?.to_ascii_uppercase();
    let after = after.trim_start();
    let value = &after[value_in(after)];
    let may_be_secret = is_secret_name(&name) || (name.ends_with("_KEY") && is_random(value));
    if may_be_secret && !is_public_name(&name) && is_literal(value) {
        Some(value)
    } else {
        None
    }
}

/// Where any text holds what can be recognised as a credential. Plain words and whatever could be
/// code are left out, so that masking hides nothing from a reviewer.
pub(crate) fn recognisable(text: &str) -> Vec<Range<usize>> {
    let mut found: Vec<_> = url_passwords(text).collect();
    for (equals, _) in text.match_indices('=') {
        let before = text.as_bytes()[..equals].iter().rev().take(REACH);
        let in_name = |byte: &&u8| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_');
        let name = &text[equals - before.take_while(in_name).count()..equals];
        if is_secret_name(name) && !is_public_name(name) {
            let start = equals + 1;
            let value = value_in(&text[start..]);
            found.push(start + value.start..start + value.end);
        }
    }
    found.retain(|place| {
        let value = &text[place.clone()];
        let is_word = !value.contains(|c: char| c.is_ascii_digit());
        let may_be_code = value.contains(['(', '[', '{', '`', '|', '&', ';', ' ', '<', '>']);
        value.len() >= 6 && is_literal(value) && !is_word && !may_be_code
    });
    found
}

/// The password of each `scheme://user:password@host`.
fn url_passwords(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices("://").filter_map(|(at, mark)| {
        let start = at + mark.len();
        let ends_host = |c: char| c.is_whitespace() || "/\"'\\,".contains(c);
        let authority = within_reach(&text[start..]).split(ends_host).next()?;
        let (login, _host) = authority.rsplit_once('@')?;
        let (user, password) = login.split_once(':')?;
        if !is_literal(password) {
            return None;
        }
        Some(start + user.len() + 1..start + login.len())
    })
}

/// The value at the start of `text`, without its quotes.
fn value_in(text: &str) -> Range<usize> {
    let text = within_reach(text);
    let (start, length) = match text.chars().next() {
        Some(quote @ ('"' | '\'')) => (1, text[1..].find([quote, '\n', '\r'])),
        _ => (
            0,
            text.find(|c: char| c.is_whitespace() || "\"'\\".contains(c)),
        ),
    };
    start..length.map_or(text.len(), |length| start + length)
}

fn within_reach(text: &str) -> &str {
    &text[..text.floor_char_boundary(REACH)]
}

fn is_secret_name(name: &str) -> bool {
    SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

fn is_public_name(name: &str) -> bool {
    name.contains("PUBLIC") || name.contains("PUBLISHABLE")
}

/// Whether `value` is itself the secret, and not a switch, a placeholder or a way to get it.
fn is_literal(value: &str) -> bool {
    let lower = value.to_ascii_lowercase().replace(['-', '_', ' '], "");
    let is_reference = value.starts_with(['$', '<', '{', '[', '`', '=', '~'])
        || ["${", "$(", "#{", "%(", "://", "./"]
            .iter()
            .any(|mark| value.contains(mark))
        || (value.starts_with('/') && !is_random(value));
    let is_switch = ["true", "false", "none", "null", "todo", "replaceme"].contains(&&*lower);
    value.len() >= 4 && !is_reference && !is_switch && !is_placeholder(lower.as_bytes())
}

/// Whether `value` has a long stretch in which letters and digits take turns.
fn is_random(value: &str) -> bool {
    let mut stretches = value.split(|c: char| !c.is_ascii_alphanumeric());
    stretches.any(|stretch| {
        let pairs = stretch.as_bytes().windows(2);
        let turns = pairs.filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit());
        stretch.len() >= 10 && turns.count() >= 4
    })
}
