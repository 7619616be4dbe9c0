//! Reading git's patch into an outline of its files and hunks, while it is copied to disk.

use std::io::{self, BufRead, Read, Write};

use bstr::ByteSlice;
use galley_contract::{Change, ChangedLine, FileDiff, Hunk, RepoPath};

use crate::{Error, Result};

/// A longer line is read in pieces, which overlap so that nothing short is split unseen.
const PIECE: u64 = 1 << 20;
const OVERLAP: usize = 4096;

/// A file as git's own record names it, and how many sections of the patch are its.
pub(crate) struct Record {
    diff: FileDiff,
    sections: u8,
}

/// Reads the `--raw` records, which an empty field separates from the patch.
pub(crate) fn read_records(output: &mut impl BufRead) -> Result<Vec<Record>> {
    let mut field = || {
        let mut field = Vec::new();
        output
            .read_until(0, &mut field)
            .map_err(Error::unreadable)?;
        field.pop();
        Ok::<_, Error>(field)
    };
    let mut records = Vec::new();
    while let Some(&status) = field()?.rsplit_str(" ").next().and_then(<[u8]>::first) {
        let mut path = || RepoPath::new(field()?).map_err(Error::unreadable);
        let renamed_from = (status == b'R').then(&mut path).transpose()?;
        let change = match status {
            b'A' => Change::Added,
            b'D' => Change::Deleted,
            b'R' => Change::Renamed,
            _ => Change::Modified,
        };

        let diff = FileDiff {
            path: path()?,
            renamed_from,
            change,
            binary: false,
            added: 0,
            removed: 0,
            hunks: Vec::new(),
            span: 0..0,
        };
        // Git writes a change of type as a deletion and then an addition.
        records.push(Record {
            diff,
            sections: if status == b'T' { 2 } else { 1 },
        });
    }
    Ok(records)
}

/// Fills the records in from the patch text, which lists the same files in the same order.
pub(crate) struct Outline<'a> {
    waiting: std::vec::IntoIter<Record>,
    files: Vec<FileDiff>,
    sections_left: u8,
    /// The next old and new line numbers, inside a hunk.
    next: Option<(u32, u32)>,
    inspect: &'a mut dyn FnMut(ChangedLine),
}

impl<'a> Outline<'a> {
    pub fn new(records: Vec<Record>, inspect: &'a mut dyn FnMut(ChangedLine)) -> Self {
        Self {
            waiting: records.into_iter(),
            files: Vec::new(),
            sections_left: 0,
            next: None,
            inspect,
        }
    }

    /// Reads the patch `text`, and writes it to `copy` unchanged.
    pub fn read(
        mut self,
        mut text: impl BufRead,
        mut copy: impl Write,
    ) -> io::Result<Vec<FileDiff>> {
        let mut line = Vec::new();
        let mut offset = 0;
        let mut changed = None;
        loop {
            let kept = line.len();
            let read = text.by_ref().take(PIECE).read_until(b'\n', &mut line)?;
            if read == 0 {
                break;
            }
            copy.write_all(&line[kept..])?;
            if kept == 0 {
                changed = self.begin_line(&line, offset);
            }
            offset += read as u64;
            let Some(file) = self.files.last_mut() else {
                break;
            };
            file.span.end = offset;
            if let Some((added, number)) = changed {
                let content = &line[1..];
                let text = content.strip_suffix(b"\n").unwrap_or(content);
                (self.inspect)(ChangedLine {
                    path: &file.path,
                    added,
                    number,
                    text,
                });
            }
            let keep = if line.ends_with(b"\n") {
                0
            } else {
                OVERLAP.min(line.len())
            };
            line.drain(..line.len() - keep);
        }
        copy.flush()?;
        match self.waiting.next() {
            Some(missing) => Err(io::Error::other(format!(
                "git's patch has no section for {}",
                missing.diff.path
            ))),
            None => Ok(self.files),
        }
    }

    /// Takes in the start of a line. For a changed one, gives whether it was added and its number.
    fn begin_line(&mut self, line: &[u8], offset: u64) -> Option<(bool, u32)> {
        if line.starts_with(b"diff --git ") {
            if self.sections_left == 0 {
                let record = self.waiting.next()?;
                self.files.push(FileDiff {
                    span: offset..offset,
                    ..record.diff
                });
                self.sections_left = record.sections;
            }
            self.sections_left -= 1;
            self.next = None;
            return None;
        }
        let file = self.files.last_mut()?;
        if line.starts_with(b"@@ ") {
            self.next = hunk_start(line);
            return None;
        }
        let Some((old, new)) = &mut self.next else {
            file.binary |= line == b"GIT binary patch\n";
            return None;
        };
        let added = match line.first()? {
            b'+' => true,
            b'-' => false,
            b' ' => {
                *old = old.saturating_add(1);
                *new = new.saturating_add(1);
                return None;
            }
            _ => return None,
        };
        let continues = |hunk: &Hunk| hunk.old.end == *old && hunk.new.end == *new;
        if !file.hunks.last().is_some_and(continues) {
            file.hunks.push(Hunk {
                old: *old..*old,
                new: *new..*new,
            });
        }
        let hunk = file.hunks.last_mut()?;
        let (number, range, total) = if added {
            (new, &mut hunk.new, &mut file.added)
        } else {
            (old, &mut hunk.old, &mut file.removed)
        };
        let this = std::mem::replace(number, number.saturating_add(1));
        range.end = *number;
        *total += 1;
        Some((added, this))
    }
}

/// The first old and new line of `@@ -1,3 +1,4 @@`. Git numbers an empty side by the line before
/// it.
fn hunk_start(header: &[u8]) -> Option<(u32, u32)> {
    let mut sides = header.split_str(" ").skip(1).map(|side| {
        let side = side.get(1..)?.to_str().ok()?;
        let (start, length) = side.split_once(',').unwrap_or((side, "1"));
        start
            .parse::<u32>()
            .ok()?
            .checked_add(u32::from(length == "0"))
    });
    Some((sides.next()??, sides.next()??))
}
