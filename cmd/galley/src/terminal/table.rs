//! Columns that line up, and text that fits.

use std::io::Write;

use galley_contract::one_line;
use tabwriter::TabWriter;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// With less room than this beside its lead, text goes under it.
const LEAST_ROOM: usize = 24;
const SMALL_INDENT: usize = 8;

/// One line for each row, with the cells aligned. A cell must be on one line, and may be styled.
pub fn align(rows: impl IntoIterator<Item = Vec<String>>) -> Vec<String> {
    let mut table = TabWriter::new(Vec::new()).minwidth(0).padding(2).ansi(true);
    for row in rows {
        // Writing to memory cannot fail.
        let _ = writeln!(table, "{}", row.join("\t"));
    }
    String::from_utf8_lossy(&table.into_inner().unwrap_or_default())
        .lines()
        .map(str::to_owned)
        .collect()
}

/// The same, as text in which no line ends in blanks.
pub fn lines(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    align(rows)
        .iter()
        .map(|line| format!("{}\n", line.trim_end()))
        .collect()
}

/// The columns that styled text takes.
pub fn width(text: &str) -> usize {
    anstream::adapter::strip_str(text)
        .map(UnicodeWidthStr::width)
        .sum()
}

/// `text`, printable and on one line, cut to `columns`.
pub fn fit(text: &str, columns: usize) -> String {
    let line = one_line(text, columns.saturating_add(1));
    if line.width() <= columns {
        return line;
    }
    let mut used = 1;
    let fits = |character: &char| {
        used += character.width().unwrap_or(0);
        used <= columns
    };
    let mut shortened: String = line.chars().take_while(fits).collect();
    if columns > 0 {
        shortened.push('…');
    }
    shortened
}

/// Printable, with every line after `indent` spaces, and on a terminal wrapped to its width.
pub fn paragraph(text: &str, indent: usize) -> String {
    match galley_contract::printable(text).trim_end() {
        "" => String::new(),
        text => hang(&" ".repeat(indent), text),
    }
}

/// `text` after `lead`, with its later lines under its first. Both must be printable already, and
/// may be styled.
pub fn hang(lead: &str, text: &str) -> String {
    let indent = width(lead);
    let columns = super::width().map_or(usize::MAX, |columns| {
        columns.min(110).saturating_sub(indent)
    });
    if columns < LEAST_ROOM && indent > SMALL_INDENT {
        return format!(
            "{}\n{}",
            lead.trim_end(),
            hang(&" ".repeat(SMALL_INDENT), text)
        );
    }
    let rows = text.split('\n').flat_map(|line| wrap(line, columns));
    let leads = std::iter::once(lead.to_owned()).chain(std::iter::repeat(" ".repeat(indent)));
    leads
        .zip(rows)
        .map(|(lead, row)| format!("{}\n", (lead + &row).trim_end()))
        .collect()
}

/// A command in backticks stays on one row if it can, so that it can be copied.
fn wrap(line: &str, columns: usize) -> Vec<String> {
    let mut is_quoted = false;
    let ends_phrase = |character| {
        is_quoted ^= character == '`';
        character == ' ' && !is_quoted
    };
    let mut rows = Vec::new();
    let mut row = String::new();
    for phrase in line.split_inclusive(ends_phrase) {
        let is_too_long = width(phrase.trim_end()) > columns;
        for piece in phrase.split_inclusive(|character| is_too_long && character == ' ') {
            if columns < usize::MAX
                && !row.trim().is_empty()
                && width(&row) + width(piece.trim_end()) > columns
            {
                rows.push(std::mem::take(&mut row));
            }
            row += piece;
        }
    }
    rows.push(row);
    rows
}

#[cfg(test)]
mod tests {
    use super::wrap;

    #[test]
    fn a_command_is_broken_only_if_no_row_could_hold_it() {
        let advice = "then run `galley daemon start` again";
        assert_eq!(
            wrap(advice, 24),
            ["then run ", "`galley daemon start` ", "again"]
        );
        assert_eq!(
            wrap(advice, 16),
            ["then run `galley ", "daemon start` ", "again"]
        );
    }
}
