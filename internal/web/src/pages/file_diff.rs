//! One file's lines, coloured, with its findings between them.

use galley_contract::{Change, FileDiff, OrLog, RepoPath, printable};
use galley_engine::Patch;
use galley_engine::{FindingView, TaskView};
use maud::{Markup, html};

use super::findings;
use super::parts::prose;
use crate::app::App;
use crate::changes::{self, Kind, Line};
use crate::highlight::Highlighter;

/// More than a browser lays out in good time.
const MAX_BYTES: u64 = 2_000_000;
const MAX_LINES: u64 = 20_000;
const MAX_LINE: usize = 2000;

/// A finding, and its line in the last submission.
pub struct Placed<'a> {
    pub finding: &'a FindingView,
    pub line: Option<u32>,
}

pub fn body(
    app: &App,
    task: &TaskView,
    patch: &Patch,
    path: &RepoPath,
    diff: Option<&FileDiff>,
    placed: &[Placed],
) -> Markup {
    let (section, remark) = match diff.map(|diff| section(task, patch, diff)).transpose() {
        Ok(section) => {
            let section = section.unwrap_or_default();
            let remark = mode_change(&section);
            (section, remark)
        }
        Err(why) => (String::new(), Some(why)),
    };
    let mut lines = changes::parse(&section);
    let is_shown = |lines: &[Line], number| lines.iter().any(|line| line.is_at(number));
    let outside: Vec<u32> = placed
        .iter()
        .filter_map(|it| it.line)
        .filter(|&line| !is_shown(&lines, line))
        .collect();
    let wants_source = !outside.is_empty() && diff.is_none_or(|diff| !diff.binary);
    let mut source = Vec::new();
    if wants_source {
        let file = app.engine().submitted_file(task, path);
        source = file
            .or_log("read a submitted file")
            .flatten()
            .unwrap_or_default();
    }
    let source = String::from_utf8_lossy(&source);
    for line in outside {
        changes::reveal(&mut lines, &source, line);
    }

    let unplaced: Vec<_> = placed
        .iter()
        .filter(|it| !it.line.is_some_and(|line| is_shown(&lines, line)))
        .collect();
    let remark = match (remark, diff) {
        (None, Some(diff)) if lines.is_empty() => Some(why_no_lines(diff).to_owned()),
        (remark, _) => remark,
    };
    html! {
        @if let Some(remark) = remark { p.remark { (prose(&remark)) } }
        @if has_mixed_ends(&lines) {
            p.remark { "The line ends differ. Lines that end in CRLF are marked, and others end in LF." }
        }
        @if !unplaced.is_empty() { div.findings { @for it in unplaced {
            (findings::finding(task, it.finding, html! {
                @if let Some(line) = it.line { span { "line " (line) } }
            }))
        } } }
        @if !lines.is_empty() { (table(task, path, &lines, placed)) }
    }
}

/// The file's part of the patch, or why it is not shown.
fn section(task: &TaskView, patch: &Patch, diff: &FileDiff) -> Result<String, String> {
    if diff.binary {
        Err("A binary file.".to_owned())
    } else if diff.span.end - diff.span.start > MAX_BYTES || diff.added + diff.removed > MAX_LINES {
        Err(format!(
            "This is too large for a page. `galley task diff {}` prints all of it.",
            task.summary.id
        ))
    } else {
        patch
            .text(diff)
            .map_err(|cause| format!("This file's diff cannot be read: {cause}"))
    }
}

/// What changed about a file besides its lines. Git shows a change of type as two files of one name.
fn mode_change(section: &str) -> Option<String> {
    // No line of content can look like these, since each starts with a sign or a space.
    let header = |name| section.lines().find_map(|line| line.strip_prefix(name));
    let kind = |mode| match mode {
        "120000" => "a symbolic link",
        "160000" => "a submodule",
        _ => "a regular file",
    };
    if let Some((old, new)) = header("old mode ").zip(header("new mode ")) {
        return Some(format!("The mode changed from {old} to {new}."));
    }
    match (header("deleted file mode "), header("new file mode ")) {
        (Some(old), Some(new)) => Some(format!("It was {}, and is now {}.", kind(old), kind(new))),
        (Some("120000"), _) | (_, Some("120000")) => Some("A symbolic link.".to_owned()),
        _ if header("index ")?.ends_with(" 120000") => Some("A symbolic link.".to_owned()),
        _ => None,
    }
}

/// Whether some lines end in CRLF and others in LF. The page would show no difference otherwise.
fn has_mixed_ends(lines: &[Line]) -> bool {
    let is_crlf = |line: &Line| line.text.ends_with('\r');
    lines.iter().any(is_crlf) && lines.iter().any(|it| !is_crlf(it) && !it.lacks_newline)
}

fn why_no_lines(diff: &FileDiff) -> &'static str {
    if diff.change == Change::Renamed {
        "Its content is the same."
    } else {
        "An empty file."
    }
}

fn table(task: &TaskView, path: &RepoPath, lines: &[Line], placed: &[Placed]) -> Markup {
    let fresh = Highlighter::for_file(path.file_name());
    let mut before = fresh;
    let mut after = fresh;
    let mut expected = 1;
    let marks_ends = has_mixed_ends(lines);
    let mut row = |line: &Line| {
        let skipped = line.new.saturating_sub(expected);
        if skipped > 0 {
            before = fresh;
            after = fresh;
        }
        expected = line.next().1;
        let (text, cut) = visible(line.text);
        let (class, code) = match line.kind {
            Kind::Added => (Some("added"), after.line(&text)),
            Kind::Removed => (Some("removed"), before.line(&text)),
            Kind::Same => {
                before.line(&text);
                (None, after.line(&text))
            }
        };
        let here: Vec<_> = placed
            .iter()
            .filter(|it| it.line.is_some_and(|number| line.is_at(number)))
            .collect();
        html! {
            @if skipped > 0 { tr.gap { td colspan="2" { "⋯" } td { (visible(line.heading).0) } } }
            tr class=[class] {
                th { @if line.kind != Kind::Added { (line.old) } }
                th { @if line.kind != Kind::Removed { (line.new) } }
                td {
                    (code)
                    @if cut > 0 { small { " … " (cut) " more bytes" } }
                    @if marks_ends && line.text.ends_with('\r') { small.ending { "CRLF" } }
                    @if line.lacks_newline { small { " no newline at the end" } }
                }
            }
            @for it in here {
                tr.said id={ "at-" (it.finding.id) } {
                    td colspan="3" { (findings::finding(task, it.finding, html! {})) }
                }
            }
        }
    };
    html! {
        table.code { colgroup { col; col; col; } tbody { @for line in lines { (row(line)) } } }
    }
}

/// The line with what would hide or reorder code spelled out, and how many bytes were cut from its
/// end.
fn visible(line: &str) -> (String, usize) {
    let line = line.strip_suffix('\r').unwrap_or(line);
    let (kept, cut) = line.split_at(line.floor_char_boundary(MAX_LINE));
    if printable(kept) == kept {
        return (kept.to_owned(), cut.len());
    }
    let spelled = |it: char| {
        if printable(&it.to_string()).is_empty() {
            it.escape_unicode().to_string()
        } else {
            it.into()
        }
    };
    (kept.chars().map(spelled).collect(), cut.len())
}
