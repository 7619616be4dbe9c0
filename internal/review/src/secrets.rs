//! The shapes of well-known tokens.
//!
//! A false alarm stops a task, so a shape is a vendor's prefix with the vendor's alphabet and
//! length, never a guess from entropy or a variable's name.

use std::borrow::Cow;
use std::ops::{Range, RangeInclusive};
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use galley_contract::OrLog;

use crate::{credentials, private_key};

const MASK: &str = "[redacted]";

/// The form of one vendor's tokens.
struct Shape {
    kind: &'static str,
    prefixes: &'static [&'static str],
    /// What follows the prefix is letters, digits and these.
    punctuation: &'static str,
    length: RangeInclusive<usize>,
    /// A further test of what follows the prefix.
    also: fn(&[u8]) -> bool,
}

const fn shape(
    kind: &'static str,
    prefixes: &'static [&'static str],
    punctuation: &'static str,
    length: RangeInclusive<usize>,
    also: fn(&[u8]) -> bool,
) -> Shape {
    Shape {
        kind,
        prefixes,
        punctuation,
        length,
        also,
    }
}

const SHAPES: &[Shape] = &[
    shape(
        "GitHub token",
        &["ghp_", "gho_", "ghu_", "ghs_", "ghr_"],
        "",
        36..=255,
        |_| true,
    ),
    shape("GitHub token", &["github_pat_"], "_", 70..=255, is_mixed),
    shape(
        "GitLab token",
        &["glpat-", "glrt-", "gldt-"],
        "_-",
        20..=300,
        is_mixed,
    ),
    shape("AWS access key", &["AKIA", "ASIA"], "", 16..=16, is_aws_id),
    shape(
        "Slack token",
        &["xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xapp-"],
        "-",
        30..=255,
        is_slack_token,
    ),
    shape(
        "Slack webhook",
        &["hooks.slack.com/services/T"],
        "/",
        40..=80,
        is_mixed,
    ),
    shape(
        "Stripe key",
        &["sk_live_", "rk_live_"],
        "",
        24..=255,
        is_mixed,
    ),
    shape("Anthropic key", &["sk-ant-"], "_-", 40..=255, is_mixed),
    shape(
        "OpenAI key",
        &["sk-proj-", "sk-svcacct-", "sk-admin-"],
        "_-",
        40..=255,
        is_mixed,
    ),
    shape("OpenAI key", &["sk-"], "", 48..=48, is_mixed),
    shape("xAI key", &["xai-"], "", 80..=80, is_mixed),
    shape("Google API key", &["AIza"], "_-", 35..=35, is_mixed),
    shape(
        "Google client secret",
        &["GOCSPX-"],
        "_-",
        28..=28,
        is_mixed,
    ),
    shape("npm token", &["npm_"], "", 36..=36, is_mixed),
    shape("PyPI token", &["pypi-AgE"], "_-", 70..=1000, is_mixed),
    shape("Hugging Face token", &["hf_"], "", 34..=34, is_mixed),
    shape("SendGrid key", &["SG."], "_-.", 66..=66, |body| {
        body.get(22) == Some(&b'.')
    }),
    shape(
        "DigitalOcean token",
        &["dop_v1_", "doo_v1_"],
        "",
        64..=64,
        is_hex,
    ),
    shape(
        "Shopify token",
        &["shpat_", "shpss_", "shpca_"],
        "",
        32..=32,
        is_hex,
    ),
    shape("age key", &["AGE-SECRET-KEY-1"], "", 58..=58, |_| true),
];

/// Whether `body` looks random. Random text has capitals and small letters in about equal parts;
/// names and slugs do not.
fn is_mixed(body: &[u8]) -> bool {
    let capitals = body.iter().filter(|byte| byte.is_ascii_uppercase()).count();
    capitals > 0
        && body.iter().any(u8::is_ascii_lowercase)
        && (body.iter().any(u8::is_ascii_digit) || capitals >= 8)
}

fn is_hex(body: &[u8]) -> bool {
    body.iter().all(u8::is_ascii_hexdigit)
}

fn is_aws_id(body: &[u8]) -> bool {
    !body.iter().any(u8::is_ascii_lowercase)
}

fn is_slack_token(body: &[u8]) -> bool {
    body.first().is_some_and(u8::is_ascii_digit)
        && body.contains(&b'-')
        && body.iter().any(u8::is_ascii_alphabetic)
}

/// Whether `body` is what documentation writes where the real value goes.
pub(crate) fn is_placeholder(body: &[u8]) -> bool {
    let text = String::from_utf8_lossy(body).to_ascii_lowercase();
    let words = [
        "example",
        "placeholder",
        "redacted",
        "your",
        "dummy",
        "changeme",
        "xxxxxx",
        "0000000000",
    ];
    let distinct = text
        .bytes()
        .collect::<std::collections::BTreeSet<u8>>()
        .len();
    distinct <= 2 || words.iter().any(|word| text.contains(word))
}

/// Every prefix with its shape, then the private key's marker with none.
static NEEDLES: LazyLock<(Option<AhoCorasick>, Vec<&Shape>)> = LazyLock::new(|| {
    let pairs = SHAPES
        .iter()
        .flat_map(|shape| shape.prefixes.iter().map(move |prefix| (*prefix, shape)));
    let (mut needles, shapes): (Vec<&str>, Vec<&Shape>) = pairs.unzip();
    needles.push(private_key::MARKER);
    let searcher = AhoCorasick::builder()
        .match_kind(MatchKind::LeftmostLongest)
        .build(needles);
    (searcher.or_log("build the search for secrets"), shapes)
});

/// A token with its kind, or what may be a part of a private key.
pub(crate) enum Sign {
    Token(&'static str, Range<usize>),
    /// Where [`private_key::MARKER`] lies.
    KeyMarker(Range<usize>),
}

pub(crate) fn signs(text: &[u8]) -> impl Iterator<Item = Sign> {
    let (searcher, shapes) = &*NEEDLES;
    searcher
        .iter()
        .flat_map(move |searcher| searcher.find_iter(text))
        .filter_map(move |found| match shapes.get(found.pattern().as_usize()) {
            Some(shape) => shape
                .token_at(text, found.range())
                .map(|token| Sign::Token(shape.kind, token)),
            None => Some(Sign::KeyMarker(found.range())),
        })
}

impl Shape {
    fn token_at(&self, text: &[u8], prefix: Range<usize>) -> Option<Range<usize>> {
        let starts_a_word = match text.get(..prefix.start)? {
            [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', _, _] | [.., b'[', b'0'..=b'9', b'm'] => {
                true
            }
            [.., b'[' | b';', b'0'..=b'9', b'0'..=b'9', b'm'] => true,
            [.., last] => !last.is_ascii_alphanumeric(),
            [] => true,
        };
        if !starts_a_word {
            return None;
        }
        let rest = text.get(prefix.end..)?;
        let fits =
            |byte: &&u8| byte.is_ascii_alphanumeric() || self.punctuation.as_bytes().contains(byte);
        let within_reach = rest.iter().take(self.length.end() + 2);
        let body = rest.get(..within_reach.take_while(fits).count())?;
        let body = body.strip_suffix(b".").unwrap_or(body);
        let is_token =
            self.length.contains(&body.len()) && (self.also)(body) && !is_placeholder(body);
        if is_token {
            Some(prefix.start..prefix.end + body.len())
        } else {
            None
        }
    }
}

/// The value of a variable or a setting, masked as a whole if its `name` says that it is a secret,
/// and otherwise as [`redact`] would.
pub fn redact_value(name: &str, value: &str) -> String {
    let redacted = redact(value);
    if redacted == value && credentials::on_env_line(&format!("{name}={value}")).is_some() {
        return MASK.to_owned();
    }
    redacted.into_owned()
}

/// `text` with every token, every recognisable password and the body of every private key masked.
/// Lines stay lines, so a diff keeps its shape.
pub fn redact(text: &str) -> Cow<'_, str> {
    let secrets = secrets_in(text);
    if secrets.is_empty() {
        return Cow::Borrowed(text);
    }
    Cow::Owned(masked(text.as_bytes(), 0..text.len(), secrets))
}

/// The `part` of `bytes`, masked as by [`redact`], even where a secret starts or ends outside it.
pub fn redact_part(bytes: &[u8], part: Range<usize>) -> String {
    // Each invalid byte gives one character, so that every position stays the same.
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|_| '?'));
    }
    masked(bytes, part, secrets_in(&text))
}

/// The places of the secrets in `text`, by their starts.
fn secrets_in(text: &str) -> Vec<Range<usize>> {
    let mut secrets = credentials::recognisable(text);
    for sign in signs(text.as_bytes()) {
        match sign {
            Sign::Token(_, token) => secrets.push(token),
            Sign::KeyMarker(marker) => {
                secrets.extend(private_key::body_around(text.as_bytes(), marker))
            }
        }
    }
    secrets.sort_by_key(|secret| secret.start);
    secrets
}

fn masked(bytes: &[u8], part: Range<usize>, mut secrets: Vec<Range<usize>>) -> String {
    secrets.retain(|secret| secret.end > part.start && secret.start < part.end);
    let mut masked = Vec::with_capacity(part.len());
    let mut done = part.start;
    for secret in secrets {
        // Nothing is between two secrets that overlap.
        if let Some(between) = bytes.get(done..secret.start.max(part.start)) {
            masked.extend(between);
            masked.extend(MASK.as_bytes());
        }
        done = done.max(secret.end);
    }
    masked.extend(bytes.get(done..part.end).unwrap_or_default());
    String::from_utf8_lossy(&masked).into_owned()
}
