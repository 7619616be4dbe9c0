//! Columns that line up, and text that fits.

use std::io::Write;

use galley_contract::one_line;
use tabwriter::TabWriter;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// One line for each row, with the cells aligned. A cell must be on one line, and may be styled.
pub fn align(rows: impl IntoIterator<Item = Vec<String>>) -> Vec<String> {
    let mut table = TabWriter::new(Vec::new()).minwidth(0).padding(2).ansi(true);
    for row in rows {
        // Writing to memory cannot fail.
        let _ = writeln!(table, "{}", row.join("\t"));
    }
    String::from_utf8_lossy(&table.into_inner().unwrap_or_default()).lines().map(str::to_owned).collect()
}

/// The same, as text in which no line ends in blanks.
pub fn lines(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    align(rows).iter().map(|line| format!("{}\n", line.trim_end())).collect()
}

/// The columns that styled text takes.
pub fn width(text: &str) -> usize {
    anstream::adapter::strip_str(text).map(UnicodeWidthStr::width).sum()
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
    line.chars().take_while(fits).chain((columns > 0).then_some('…')).collect()
}

/// Printable, with every line after `indent` spaces, and on a terminal wrapped to its width.
pub fn paragraph(text: &str, indent: usize) -> String {
    let columns = super::width().map_or(usize::MAX, |columns| columns.min(110).saturating_sub(indent).max(20));
    let mut out = String::new();
    for line in galley_contract::printable(text).trim_end().lines() {
        let mut row = String::new();
        for word in line.split_inclusive(' ') {
            if !row.trim().is_empty() && row.width() + word.trim_end().width() > columns {
                out += &format!("{:indent$}{}\n", "", std::mem::take(&mut row).trim_end());
            }
            row += word;
        }
        out += format!("{:indent$}{row}", "").trim_end();
        out.push('\n');
    }
    out
}
