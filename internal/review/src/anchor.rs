//! Following a finding's code from one tree to the next.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use galley_contract::{Change, FileDiff, Hunk, RepoPath, TreeId};
use serde::{Deserialize, Serialize};

use crate::Finding;

/// The contents of files, by tree.
pub trait Source {
    /// `None` if the file is missing, binary or too big to read.
    fn text(&self, tree: &TreeId, path: &RepoPath) -> Option<String>;
}

/// A line with fewer letters and digits than this, such as `}` or `return;`, could be anywhere.
const DISTINCTIVE_CHARS: usize = 10;
const NEIGHBOURS: [isize; 4] = [-2, -1, 1, 2];

/// What is known of the code that a finding is about.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Anchor {
    code: Option<Code>,
    /// The code was not found, and the finding's place is only where its hunk led.
    lost: bool,
    /// The code changed since the finding was dismissed.
    pub changed: bool,
}

/// A line and its neighbours, as hashes, so that the record stays small and holds nothing of the
/// source.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Code {
    line: u32,
    neighbours: [Option<u32>; 4],
    distinctive: bool,
}

/// FNV-1a, which unlike the standard hasher is the same in every release. Spacing does not count.
fn hash(line: &str) -> u32 {
    let bytes = line.bytes().filter(|byte| !byte.is_ascii_whitespace());
    bytes.fold(0x811c_9dc5, |hash, byte| {
        (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)
    })
}

fn neighbours(lines: &[&str], index: usize) -> [Option<u32>; 4] {
    NEIGHBOURS.map(|offset| {
        let line = lines.get(index.checked_add_signed(offset)?)?;
        (!line.trim().is_empty()).then(|| hash(line))
    })
}

/// Notes the code that lies at the finding's place in `tree`. A line past the end becomes the last
/// one.
pub(crate) fn pin(finding: &mut Finding, tree: &TreeId, source: &dyn Source) {
    let (Some(file), Some(line)) = (&finding.file, finding.line) else {
        return;
    };
    let Some(text) = source.text(tree, file) else {
        return;
    };
    let lines: Vec<&str> = text.lines().collect();
    let index = (line as usize).min(lines.len()).saturating_sub(1);
    let Some(code) = lines.get(index) else { return };
    let distinctive = code
        .chars()
        .filter(|character| character.is_alphanumeric())
        .count()
        >= DISTINCTIVE_CHARS;
    finding.line = Some(index as u32 + 1);
    finding.anchor.code = Some(Code {
        line: hash(code),
        neighbours: neighbours(&lines, index),
        distinctive,
    });
    finding.anchor.lost = false;
}

/// Where an old line is now, and whether it was left untouched.
fn map_line(hunks: &[Hunk], line: u32) -> (u32, bool) {
    let Some(hunk) = hunks.iter().rfind(|hunk| hunk.old.start <= line) else {
        return (line, true);
    };
    if line >= hunk.old.end {
        return (hunk.new.end.saturating_add(line - hunk.old.end), true);
    }
    let last = hunk.new.end.saturating_sub(1).max(hunk.new.start);
    let moved = hunk.new.start.saturating_add(line - hunk.old.start);
    (moved.min(last).max(1), false)
}

/// Moves each finding along `diff`, and searches the added lines for code that the diff touched.
pub(crate) fn carry(findings: &mut [Finding], to: &TreeId, diff: &[FileDiff], source: &dyn Source) {
    let mut sought = Vec::new();
    for finding in findings {
        let Some(path) = &finding.file else { continue };
        let mut untouched = true;
        if let Some(file) = diff
            .iter()
            .find(|file| file.change != Change::Added && file.old_path() == path)
        {
            finding.file = Some(file.path.clone());
            if file.change == Change::Deleted || file.binary {
                untouched = false;
            } else if let Some(line) = &mut finding.line {
                (*line, untouched) = map_line(&file.hunks, *line);
            } else {
                untouched = file.hunks.is_empty();
            }
        }
        if !untouched || finding.anchor.lost {
            sought.push(Sought {
                finding,
                touched: !untouched,
                best: None,
            });
        }
    }
    // Code that moved shows as added lines. A twin that was there all along is other code.
    for file in diff {
        let adds_lines = file.hunks.iter().any(|hunk| !hunk.new.is_empty());
        if adds_lines && !file.binary {
            search(&mut sought, to, &file.path, Some(&file.hunks), source);
        }
    }
    for sought in sought {
        sought.settle(to, source);
    }
}

/// Searches the findings' own files and the `changed` ones for each finding's code.
pub(crate) fn carry_by_search(
    findings: &mut [Finding],
    to: &TreeId,
    changed: &[RepoPath],
    source: &dyn Source,
) {
    let own_files = findings.iter().filter_map(|finding| finding.file.clone());
    let paths: BTreeSet<RepoPath> = own_files.chain(changed.iter().cloned()).collect();
    let known = findings
        .iter_mut()
        .filter(|finding| finding.anchor.code.is_some());
    let mut sought: Vec<Sought> = known
        .map(|finding| Sought {
            touched: !finding.anchor.lost,
            finding,
            best: None,
        })
        .collect();
    for path in &paths {
        search(&mut sought, to, path, None, source);
    }
    for sought in sought {
        sought.settle(to, source);
    }
}

/// A finding whose code is being searched for, and the best place so far.
struct Sought<'a> {
    finding: &'a mut Finding,
    touched: bool,
    best: Option<Candidate>,
}

/// A place where sought code may be. Candidates are ordered from the worst to the best.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    matching_neighbours: usize,
    same_file: bool,
    nearness: Reverse<u32>,
    path: RepoPath,
    line: u32,
}

/// Reads one file, and offers each of its lines (or only those that `hunks` added) to every anchor
/// that is sought.
fn search(
    sought: &mut [Sought],
    tree: &TreeId,
    path: &RepoPath,
    hunks: Option<&[Hunk]>,
    source: &dyn Source,
) {
    let wanted: BTreeSet<u32> = sought
        .iter()
        .filter_map(|s| Some(s.finding.anchor.code.as_ref()?.line))
        .collect();
    if wanted.is_empty() {
        return;
    }
    let Some(text) = source.text(tree, path) else {
        return;
    };
    let lines: Vec<&str> = text.lines().collect();
    for (index, line) in lines.iter().enumerate() {
        let number = index as u32 + 1;
        let hash = hash(line);
        let is_new = |hunks: &[Hunk]| {
            hunks
                .get(hunks.partition_point(|hunk| hunk.new.end <= number))
                .is_some_and(|h| h.new.contains(&number))
        };
        if wanted.contains(&hash) && hunks.is_none_or(is_new) {
            let around = neighbours(&lines, index);
            for sought in sought.iter_mut() {
                sought.consider(path, number, hash, around);
            }
        }
    }
}

impl Sought<'_> {
    fn consider(&mut self, path: &RepoPath, line: u32, hash: u32, around: [Option<u32>; 4]) {
        let code = match &self.finding.anchor.code {
            Some(code) if code.line == hash => code,
            _ => return,
        };
        let pairs = code.neighbours.iter().zip(around);
        let matching_neighbours = pairs.filter(|(a, b)| b.is_some() && *a == b).count();
        let same_file = self.finding.file.as_ref() == Some(path);
        let distance = self.finding.line.map_or(0, |old| old.abs_diff(line));
        if code.distinctive || matching_neighbours >= 2 || (same_file && distance <= 3) {
            let nearness = Reverse(distance);
            let candidate = Candidate {
                matching_neighbours,
                same_file,
                nearness,
                path: path.clone(),
                line,
            };
            self.best = self.best.take().max(Some(candidate));
        }
    }

    fn settle(self, tree: &TreeId, source: &dyn Source) {
        let Self {
            finding,
            touched,
            best,
        } = self;
        let anchor = &mut finding.anchor;
        if let Some(found) = best {
            // Lost code that comes back undoes the change, unless it was already gone at the
            // dismissal.
            anchor.changed ^= anchor.lost;
            anchor.lost = false;
            finding.file = Some(found.path);
            finding.line = Some(found.line);
        } else if touched {
            anchor.changed = true;
            anchor.lost = true;
            if let (Some(file), Some(line)) = (&finding.file, &mut finding.line)
                && let Some(text) = source.text(tree, file)
            {
                *line = (*line).min(text.lines().count() as u32).max(1);
            }
        }
    }
}
