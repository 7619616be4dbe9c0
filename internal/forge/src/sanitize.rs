//! Keeping text from models and users as text on a forge.

use galley_contract::{head_and_tail, one_line, printable};
use galley_review::redact;

/// A zero-width space: the text reads the same, and no longer means anything to the forge.
const BREAK: char = '\u{200b}';
/// A link to an issue closes it only after one of these words; other links are left working.
const CLOSING: [&str; 4] = ["clos", "fix", "resolv", "implement"];
/// What comes before the number in a link that a forge takes for a reference.
const LINKS: [&str; 4] = ["/issues/", "/work_items/", "/pull/", "/pulls/"];
const CUT: &str = "… (cut)";

/// Markdown of at most `limit` UTF-16 units that holds no secret, and cannot mention anyone, refer
/// to or close an issue, load an image, hold HTML or a marker, give a slash command, or swallow
/// what follows it.
pub fn sanitize(text: &str, limit: usize) -> String {
    let safe = defuse(&redact(&printable(text)));
    let safe = safe.trim();
    let mut room = limit;
    loop {
        let kept = cut(safe, room);
        let whole = match open_fence(&kept) {
            Some(fence) => format!("{kept}\n{fence}"),
            None => kept,
        };
        match length(&whole).saturating_sub(limit) {
            0 => return whole,
            excess => room = room.saturating_sub(excess),
        }
    }
}

/// Breaks only what a forge acts on in a commit: a mention, and a reference after a word that
/// closes it.
pub fn defuse_commit_message(message: &str) -> String {
    let mut closes = false;
    let mut safe = String::new();
    for word in printable(message).split_inclusive(|c: char| c.is_whitespace()) {
        let bare = word
            .trim_start_matches(|c: char| !c.is_alphanumeric() && c != '@')
            .to_ascii_lowercase();
        let is_closing = CLOSING.iter().any(|stem| bare.starts_with(stem));
        let is_reference = word.contains(|c: char| c.is_ascii_digit()) && !word.contains('<');
        let is_live =
            closes && is_reference || bare.starts_with('@') || is_closing && bare.contains(":#");
        safe += &if is_live {
            defuse_as(word, true)
        } else {
            word.to_owned()
        };
        // GitLab closes a whole list, as in "Closes issues #1, #2 and #3".
        let goes_on = is_reference || matches!(bare.trim_end(), "" | "and" | "issue" | "issues");
        closes = is_closing || closes && goes_on;
    }
    safe
}

/// [`sanitize`] for a title, a list item or a table's cell.
pub fn inline(text: &str, limit: usize) -> String {
    let line = defuse(&one_line(&redact(&printable(text)), usize::MAX));
    if line.starts_with("```") || line.starts_with("~~~") {
        cut(&format!("{BREAK}{line}"), limit)
    } else {
        cut(&line, limit)
    }
}

/// [`inline`], shown as code.
pub(crate) fn code(text: &str, limit: usize) -> String {
    format!("`{}`", inline(&text.replace('`', "'"), limit))
}

/// The start and end of a log, printable and with its secrets masked.
pub(crate) fn bounded_log(log: &str, limit: usize) -> String {
    head_and_tail(redact(&printable(log)).trim(), limit)
}

/// The length in UTF-16 units, which is how the forges count.
pub(crate) fn length(text: &str) -> usize {
    text.encode_utf16().count()
}

/// `text` in at most `limit` UTF-16 units, with any cut named.
pub(crate) fn cut(text: &str, limit: usize) -> String {
    if length(text) <= limit {
        return text.to_owned();
    }
    let Some(room) = limit.checked_sub(length(CUT)) else {
        return String::new();
    };
    let mut used = 0;
    let kept = text.chars().take_while(|character| {
        used += character.len_utf16();
        used <= room
    });
    kept.chain(CUT.chars()).collect()
}

fn defuse(text: &str) -> String {
    let lower = text.to_ascii_lowercase();
    defuse_as(text, CLOSING.iter().any(|word| lower.contains(word)))
}

/// Puts a [`BREAK`] into whatever a forge would act on. `may_close` includes links to issues.
fn defuse_as(text: &str, may_close: bool) -> String {
    let lower = text.to_ascii_lowercase();
    let mut out = String::with_capacity(text.len());
    let mut line_start = true;
    for (index, character) in text.char_indices() {
        out.push(character);
        let (before, after) = lower.split_at(index + character.len_utf8());
        let word = || after.trim_start_matches(|c: char| c.is_ascii_alphanumeric());
        let number = after.starts_with(|c: char| c.is_ascii_digit());
        let live = match character {
            '@' => !after.starts_with(BREAK),
            '#' => number,
            '!' => number || after.starts_with('['),
            '-' => number && (before.ends_with("gh-") || before.ends_with("gh\\-")),
            '<' => {
                after.starts_with(|c: char| c.is_ascii_alphabetic() || matches!(c, '!' | '/' | '?'))
            }
            // An entity would become one of the characters above.
            '&' => after.starts_with('#') || word().starts_with(';'),
            // One click would commit such a block, zero-width spaces and all.
            '`' | '~' => after.trim_start_matches(' ').starts_with("suggestion"),
            '/' if line_start => after.starts_with(|c: char| c.is_ascii_alphabetic()),
            '/' => may_close && number && LINKS.iter().any(|link| before.ends_with(link)),
            _ => false,
        };
        if live {
            out.push(BREAK);
        }
        line_start = character == '\n' || (line_start && character.is_whitespace());
    }
    out
}

/// The line that would close a code block that `text` leaves open. In a list item, that is indented
/// as the item is.
fn open_fence(text: &str) -> Option<String> {
    let mut open: Option<(usize, &str)> = None;
    for whole in text.lines().map(str::trim_end) {
        let line = whole.trim_start();
        let line = if open.is_none() {
            after_list_mark(line)
        } else {
            line
        };
        let Some(mark) = line.chars().next().filter(|mark| matches!(mark, '`' | '~')) else {
            continue;
        };
        let (fence, rest) = line.split_at(line.len() - line.trim_start_matches(mark).len());
        open = match open {
            None if fence.len() >= 3 && (mark == '~' || !rest.contains('`')) => {
                Some((whole.len() - line.len(), fence))
            }
            Some((_, opening)) if fence.starts_with(opening) && rest.is_empty() => None,
            unchanged => unchanged,
        };
    }
    open.map(|(indent, fence)| format!("{:indent$}{fence}", ""))
}

fn after_list_mark(line: &str) -> &str {
    let is_number = |mark: &str| {
        mark.strip_suffix(['.', ')'])
            .is_some_and(|number| number.parse::<u32>().is_ok())
    };
    let item = line
        .split_once(' ')
        .filter(|(mark, _)| matches!(*mark, "-" | "*" | "+") || is_number(mark));
    item.map_or(line, |(_, rest)| rest.trim_start())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_forge_would_act_on_is_broken() {
        let shown = |text| sanitize(text, 200).replace(BREAK, "·");
        assert_eq!(
            shown("ask @ops/all, @<1f-2> or &#64;x &commat;y"),
            "ask @·ops/all, @·<1f-2> or &·#·64;x &·commat;y"
        );
        assert_eq!(
            shown("Fixes #1, a/b#2, GH-3, AB#4"),
            "Fixes #·1, a/b#·2, GH-·3, AB#·4"
        );
        assert_eq!(
            shown("closes https://x.test/a/b/issues/5"),
            "closes https://x.test/a/b/issues/·5"
        );
        assert_eq!(shown(" /galley go\n/close"), "/·galley go\n/·close");
        assert_eq!(
            shown("<\x1b[0m!-- galley:summary --> ![](x)"),
            "<·!-- galley:summary --> !·[](x)"
        );
        assert_eq!(shown("```rust\nlet a"), "```rust\nlet a\n```");
        assert_eq!(shown("1. ```sh\n   make"), "1. ```sh\n   make\n   ```");
        assert_eq!(shown("```suggestion\na\n```"), "```·suggestion\na\n```");
        assert!(!shown(&format!("ghp_{}", "a1B2".repeat(9))).contains("a1B2a1B2"));
    }

    #[test]
    fn a_commit_message_loses_only_its_mentions_and_closings() {
        let message = "fix: Vec<u8> as in #3\n\nFixes  #12, closes: o/r#4 \
                       (@team)\nCo-authored-by: A <a@x.test>";
        let safe = "fix: Vec<u8> as in #3\n\nFixes  #·12, closes: o/r#·4 \
                    (@·team)\nCo-authored-by: A <a@x.test>";
        assert_eq!(defuse_commit_message(message).replace(BREAK, "·"), safe);
    }

    #[test]
    fn a_commit_message_closes_nothing_on_gitlab() {
        let safe = defuse_commit_message("Implements issues #1, #2 and #3 like #4");
        assert_eq!(
            safe.replace(BREAK, "·"),
            "Implements issues #·1, #·2 and #·3 like #4"
        );
    }

    #[test]
    fn ordinary_text_is_left_alone() {
        let text = "# Title\n\n- `a && b < c`, see https://x.test/a/b/issues/5\n\n```\n// \
                    code\n```\n\n1. ```\n   b\n   ```";
        assert_eq!(sanitize(text, 200), text);
    }

    #[test]
    fn any_text_comes_out_harmless_and_short_enough() {
        let pieces = [
            "@", "a", "#", "1", "<", "!--", "/galley", "\n", " ", "```", "~~~~", "😀", "\x1b[m",
            "\r", "&", ";",
        ];
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..3_000 {
            let text: String = (0..random.usize(..40))
                .map(|_| pieces[random.usize(..pieces.len())])
                .collect();
            let limit = random.usize(..80);
            for safe in [sanitize(&text, limit), inline(&text, limit)] {
                assert!(
                    length(&safe) <= limit && open_fence(&safe).is_none(),
                    "{text:?} gave {safe:?}"
                );
                assert!(
                    !["@a", "#1", "<!--"].iter().any(|live| safe.contains(live)),
                    "{text:?} gave {safe:?}"
                );
                assert!(
                    !safe.lines().any(|line| line.trim().starts_with("/galley")),
                    "{text:?} gave {safe:?}"
                );
            }
        }
    }
}
