//! One file's part of a patch as numbered lines, and where findings belong among them.

use galley_contract::{FileDiff, RepoPath};

/// Lines shown on each side of a finding that lies outside the hunks.
const CONTEXT: u32 = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Same,
    Added,
    Removed,
}

/// On the side where it does not exist, a line has the number of the one that follows.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Line<'a> {
    pub kind: Kind,
    pub old: u32,
    pub new: u32,
    pub text: &'a str,
    /// For the first line of a hunk, the function that git found it in.
    pub heading: &'a str,
    pub lacks_newline: bool,
}

impl Line<'_> {
    /// The old and new number of the line after this one.
    pub fn next(&self) -> (u32, u32) {
        let step = |number: u32, absent| number.saturating_add(u32::from(self.kind != absent));
        (step(self.old, Kind::Added), step(self.new, Kind::Removed))
    }

    pub fn is_at(&self, new: u32) -> bool {
        self.kind != Kind::Removed && self.new == new
    }
}

pub fn parse(section: &str) -> Vec<Line<'_>> {
    let mut lines = Vec::<Line>::new();
    let mut next = None;
    let mut heading = "";
    for raw in section.split('\n') {
        let Some((mark, text)) = raw.split_at_checked(1) else {
            continue;
        };
        let kind = match mark {
            " " => Kind::Same,
            "+" => Kind::Added,
            "-" => Kind::Removed,
            "\\" => {
                if let Some(last) = lines.last_mut() {
                    last.lacks_newline = true;
                }
                continue;
            }
            _ => {
                let hunk = hunk_start(raw);
                next = hunk.map(|(start, _)| start);
                heading = hunk.map_or("", |(_, heading)| heading);
                continue;
            }
        };
        let Some((old, new)) = next else { continue };
        let line = Line {
            kind,
            old,
            new,
            text,
            heading: std::mem::take(&mut heading),
            lacks_newline: false,
        };
        next = Some(line.next());
        lines.push(line);
    }
    lines
}

/// Reads `@@ -1,3 +1,4 @@ heading`. Git numbers an empty side by the line before it.
fn hunk_start(header: &str) -> Option<((u32, u32), &str)> {
    let (ranges, heading) = header.strip_prefix("@@ -")?.split_once(" @@")?;
    let first = |range: &str| {
        let (start, length) = range.split_once(',').unwrap_or((range, "1"));
        start
            .parse::<u32>()
            .ok()?
            .checked_add(u32::from(length == "0"))
    };
    let (old, new) = ranges.split_once(" +")?;
    Some(((first(old)?, first(new)?), heading.trim()))
}

/// Adds the lines of `source` around line `wanted`, where the hunks do not show them.
pub fn reveal<'a>(lines: &mut Vec<Line<'a>>, source: &'a str, wanted: u32) {
    let around = wanted.saturating_sub(CONTEXT)..=wanted.saturating_add(CONTEXT);
    for (new, text) in (1..=*around.end())
        .zip(source.split_terminator('\n'))
        .filter(|(new, _)| around.contains(new))
    {
        if !lines.iter().any(|line| line.is_at(new)) {
            let at = lines.iter().take_while(|line| line.new < new).count();
            let (next_old, next_new) = lines.iter().take(at).next_back().map_or((1, 1), Line::next);
            let old = next_old.saturating_add(new.saturating_sub(next_new));
            lines.insert(
                at,
                Line {
                    kind: Kind::Same,
                    old,
                    new,
                    text,
                    heading: "",
                    lacks_newline: false,
                },
            );
        }
    }
}

/// Where a line of an earlier tree is after `files` changed. One that was replaced goes to its
/// replacement.
pub fn carry(files: &[FileDiff], path: &RepoPath, line: Option<u32>) -> (RepoPath, Option<u32>) {
    let Some(file) = files.iter().find(|file| file.old_path() == path) else {
        return (path.clone(), line);
    };
    let moved = |line: u32| match file.hunks.iter().rfind(|hunk| hunk.old.start <= line) {
        Some(hunk) if line < hunk.old.end => hunk.new.start,
        Some(hunk) => hunk.new.end.saturating_add(line - hunk.old.end),
        None => line,
    };
    (file.path.clone(), line.map(moved))
}

#[cfg(test)]
mod tests {
    use galley_contract::{Change, Hunk};

    use super::*;

    fn numbered<'a>(lines: &[Line<'a>]) -> Vec<(u32, u32, &'a str)> {
        lines
            .iter()
            .map(|line| (line.old, line.new, line.text))
            .collect()
    }

    #[test]
    fn headers_are_skipped_and_content_that_looks_like_them_is_not() {
        let lines = parse(
            "diff --git a/x b/x\n--- a/x\n+++ b/x\n@@ -4 +4,2 @@ fn f\n--- a\n+++ b\n+@@ c\n\\ No \
             newline\n",
        );
        assert_eq!(
            numbered(&lines),
            [(4, 4, "-- a"), (5, 4, "++ b"), (5, 5, "@@ c")]
        );
        assert_eq!((lines[0].heading, lines[2].lacks_newline), ("fn f", true));
    }

    #[test]
    fn revealed_lines_get_both_numbers_and_none_comes_twice() {
        let mut lines = parse("@@ -1 +1,2 @@\n+a\n b\n");
        reveal(&mut lines, "a\nb\nc\nd\n", 4);
        reveal(&mut lines, "a\nb\nc\nd\n", u32::MAX);
        assert_eq!(
            numbered(&lines),
            [(1, 1, "a"), (1, 2, "b"), (2, 3, "c"), (3, 4, "d")]
        );
    }

    #[test]
    fn a_line_is_carried_through_a_rename_and_the_hunks_above_it() {
        let (old, new): (RepoPath, RepoPath) = ("old".parse().unwrap(), "new".parse().unwrap());
        let hunks = vec![Hunk {
            old: 3..5,
            new: 3..9,
        }];
        let path = new.clone();
        let renamed_from = Some(old.clone());
        let change = Change::Renamed;
        let files = [FileDiff {
            path,
            renamed_from,
            change,
            binary: false,
            added: 6,
            removed: 2,
            hunks,
            span: 0..0,
        }];
        assert_eq!(
            [2, 4, 5].map(|line| carry(&files, &old, Some(line))),
            [2, 3, 9].map(|it| (new.clone(), Some(it)))
        );
    }

    #[test]
    fn any_patch_is_read() {
        let samples = ["--- a/x\n+++ b/x\n@@ -4,2 +4294967295,0 @@ f\n a\n-b\n+c\n\\ No newline\n"];
        galley_testkit::fuzz(&samples, |text| {
            let mut lines = parse(text);
            reveal(&mut lines, text, 2);
        });
    }
}
