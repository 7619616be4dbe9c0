//! Keeping text from users and models as text.

/// Whether this is a control character, or a mark that reorders what a reader sees.
pub fn is_unprintable(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` without terminal escape sequences or control characters. Newlines and tabs stay.
pub fn printable(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    let mut rest = text.chars().peekable();
    while let Some(character) = rest.next() {
        match character {
            '\x1b' if rest.next_if_eq(&'[').is_some() => {
                rest.find(|c| !(' '..='?').contains(c));
            }
            '\x1b' if rest.next_if_eq(&']').is_some() => {
                while rest.next_if(|c| !c.is_control()).is_some() {}
            }
            '\x1b' => {
                rest.next_if_eq(&'\\');
            }
            '\n' | '\t' => out.push(character),
            _ if is_unprintable(character) => {}
            _ => out.push(character),
        }
    }
    out
}

/// `text` made printable, on one line of at most `width` characters.
pub fn one_line(text: &str, width: usize) -> String {
    let line = printable(text)
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    if line.chars().count() <= width {
        return line;
    }
    line.chars()
        .take(width.saturating_sub(1))
        .chain(['…'])
        .collect()
}

/// The first line of a script, with a mark if there are more. Joined, its lines would read as
/// another command.
pub fn first_line(script: &str) -> String {
    match script.trim().split_once('\n') {
        Some((first, _)) => format!("{} …", first.trim_end()),
        None => script.trim().to_owned(),
    }
}

/// The start and the end of `text` in about `limit` bytes, with the cut named between them.
pub fn head_and_tail(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    let head = text.floor_char_boundary(limit / 3);
    let tail = text.ceil_char_boundary(text.len() - (limit - limit / 3));
    format!(
        "{}\n[… {} bytes left out …]\n{}",
        &text[..head],
        tail - head,
        &text[tail..]
    )
}

/// A number with its noun, as in "1 file" and "2 files".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first `most` items with commas between them, and how many more there are.
pub fn some_of<T: ToString>(items: impl IntoIterator<Item = T>, most: usize) -> String {
    let mut items = items.into_iter();
    let named = items
        .by_ref()
        .take(most)
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(", ");
    match items.count() {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_sequences_never_survive() {
        assert_eq!(
            printable("\x1b[31mred\x1b[0m \x1b]0;title\x07a\x1b]8;;x\x1b\\b\r\u{9b}\u{202e}\n"),
            "red ab\n"
        );
    }

    #[test]
    fn cuts_are_named_and_fall_between_characters() {
        assert_eq!(
            head_and_tail(&"é".repeat(50), 10),
            "é\n[… 92 bytes left out …]\nééé"
        );
        assert_eq!(one_line("a\n  b c d", 5), "a b …");
        assert_eq!(some_of(1..=5, 2), "1, 2 and 3 more");
    }
}
