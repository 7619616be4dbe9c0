//! Private key blocks. A header alone is ordinary code, such as a parser's; a header with a body is
//! a key.

use std::ops::Range;

use crate::secrets::is_placeholder;

pub(crate) const MARKER: &str = "PRIVATE KEY";
/// A body's lines have 64 characters or more, but for the last.
const FULL_LINE: usize = 40;
const SHORTEST_BODY: usize = 16;
/// More than the biggest key, with a log's prefix on each line.
const REACH: usize = 32 * 1024;
/// Words between two lines of a body: quotes, comment signs, time stamps, an encrypted key's
/// fields.
const MAX_WORDS_BETWEEN: usize = 16;

/// The whole `-----BEGIN … PRIVATE KEY-----` or `-----END …` around a marker.
fn armour(text: &[u8], marker: &Range<usize>, opening: &str) -> Option<Range<usize>> {
    let after = text.get(marker.end..)?;
    let closing = ["-----", " BLOCK-----"]
        .into_iter()
        .find(|closing| after.starts_with(closing.as_bytes()))?;
    let before = text.get(..marker.start)?;
    let label = before
        .iter()
        .rev()
        .take(32)
        .take_while(|b| matches!(b, b'A'..=b'Z' | b'0'..=b'9' | b' '))
        .count();
    let start = marker.start.checked_sub(label + 5)?;
    if !text.get(start..)?.starts_with(opening.as_bytes()) {
        return None;
    }
    Some(start..marker.end + closing.len())
}

/// What follows the marker's header, if it is part of one.
pub(crate) fn after_header<'a>(text: &'a [u8], marker: &Range<usize>) -> Option<&'a [u8]> {
    text.get(armour(text, marker, "-----BEGIN ")?.end..)
}

/// The runs of base64 characters in a part of `text`, without escaped newlines and a diff's `+`.
fn runs(text: &[u8], within: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=');
    let mut at = within.start;
    let words = text
        .get(within)
        .unwrap_or_default()
        .split(move |byte| !is_base64(byte));
    words.filter_map(move |word| {
        let start = at;
        at += word.len() + 1;
        let before = start.checked_sub(1).and_then(|before| text.get(before));
        let skip = matches!(
            (before, word),
            (Some(b'\\'), [b'n' | b'r' | b't', ..]) | (Some(b'\n') | None, [b'+', ..])
        );
        let skipped = usize::from(skip);
        if word.iter().skip(skipped).any(u8::is_ascii_alphanumeric) {
            Some(start + skipped..at - 1)
        } else {
            None
        }
    })
}

fn is_body(run: &[u8], shortest: usize) -> bool {
    let is_random = run.iter().any(u8::is_ascii_uppercase) && run.iter().any(u8::is_ascii_digit);
    // In base64 that is a run of zeros, not a blank to fill in.
    let is_zeros = run.iter().all(|&byte| byte == b'A');
    run.len() >= shortest
        && (is_random || run.starts_with(b"MI") || run.len() >= 64)
        && (is_zeros || !is_placeholder(run))
}

pub(crate) enum Follows {
    Body,
    /// Punctuation, a blank line or one of the block's fields: the body may yet come.
    Nothing,
    OtherText,
}

/// What the rest of a header's line, or a line after it, holds.
pub(crate) fn follows(text: &[u8]) -> Follows {
    let mut words = runs(text, 0..text.len()).filter_map(|run| text.get(run));
    match words.next() {
        None => Follows::Nothing,
        Some(word) if is_body(word, SHORTEST_BODY) => Follows::Body,
        Some(b"Proc" | b"DEK" | b"Version" | b"Comment") => {
            let on_this_line = words
                .take(MAX_WORDS_BETWEEN)
                .any(|word| is_body(word, FULL_LINE));
            if on_this_line {
                Follows::Body
            } else {
                Follows::Nothing
            }
        }
        Some(_) => Follows::OtherText,
    }
}

/// The body after a header, or before a footer: a log or a hunk may hold only one end of the block.
pub(crate) fn body_around(text: &[u8], marker: Range<usize>) -> Vec<Range<usize>> {
    if let Some(header) = armour(text, &marker, "-----BEGIN ") {
        body_among(
            text,
            runs(text, header.end..text.len().min(header.end + REACH)),
            false,
        )
    } else if let Some(footer) = armour(text, &marker, "-----END ") {
        let before: Vec<_> = runs(text, footer.start.saturating_sub(REACH)..footer.start).collect();
        body_among(text, before.into_iter().rev(), true)
    } else {
        Vec::new()
    }
}

/// Goes through `runs` away from a header or footer, for as long as they look like a body.
fn body_among(
    text: &[u8],
    runs: impl Iterator<Item = Range<usize>>,
    from_footer: bool,
) -> Vec<Range<usize>> {
    let mut body = Vec::new();
    let mut short_last_line = None;
    let mut between = 0;
    for (index, run) in runs.enumerate() {
        let word = text.get(run.clone()).unwrap_or_default();
        if matches!(word, b"END" | b"KEY") || between > MAX_WORDS_BETWEEN {
            break;
        }
        let is_certain = !body.is_empty() && word.len() >= FULL_LINE;
        if is_certain || is_body(word, if index == 0 { SHORTEST_BODY } else { FULL_LINE }) {
            body.push(run);
            between = 0;
        } else {
            if from_footer && index == 0 {
                short_last_line = Some(run);
            }
            between += 1;
        }
    }
    if !body.is_empty() {
        body.extend(short_last_line);
    }
    body
}
