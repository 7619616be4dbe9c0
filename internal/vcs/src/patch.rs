//! The difference between two trees: a patch on disk that `git apply` takes, and an outline of it in memory.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use bstr::ByteSlice;
use galley_contract::{Change, ChangedLine, FileDiff, Hunk, RepoPath, TreeId};

use crate::error::At;
use crate::git::{self, Git};
use crate::{Error, Repo, Result};

/// A longer line is read in pieces, which overlap so that nothing short is split unseen.
const PIECE: u64 = 1 << 20;
const OVERLAP: usize = 4096;

#[derive(Debug)]
pub struct Patch {
    file: File,
    pub files: Vec<FileDiff>,
}

impl Patch {
    /// Every path that differs, with both names of a rename, in order.
    pub fn changed_paths(&self) -> Vec<RepoPath> {
        let names = self
            .files
            .iter()
            .flat_map(|file| [&file.path, file.old_path()]);
        names
            .collect::<BTreeSet<_>>()
            .into_iter()
            .cloned()
            .collect()
    }

    /// One file's section, as valid UTF-8. Its size is the length of the file's span: check that first.
    pub fn text(&self, file: &FileDiff) -> io::Result<String> {
        let mut section = vec![0; (file.span.end - file.span.start) as usize];
        self.file.read_exact_at(&mut section, file.span.start)?;
        Ok(String::from_utf8_lossy(&section).into_owned())
    }

    /// Writes a copy of the patch to `path`, and makes the folders above it.
    ///
    /// Whatever is at `path` is replaced, and a link there is not followed.
    pub fn save_as(&self, path: &Path) -> io::Result<()> {
        let path = std::path::absolute(path)?;
        let folder = path.parent().unwrap_or(&path);
        fs_err::create_dir_all(folder)?;
        let mut copy = tempfile::NamedTempFile::new_in(folder)?;
        // Reading by offset leaves the file's position alone, which other threads share.
        let mut block = vec![0; 1 << 16];
        let mut offset = 0;
        while let length @ 1.. = self.file.read_at(&mut block, offset)? {
            copy.write_all(&block[..length])?;
            offset += length as u64;
        }
        if path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            fs_err::remove_dir_all(&path)?;
        }
        fs_err::rename(copy.path(), &path)?;
        copy.disable_cleanup(true);
        Ok(())
    }

    /// The whole patch, from its start.
    pub fn into_reader(mut self) -> io::Result<File> {
        self.file.rewind()?;
        Ok(self.file)
    }
}

impl Repo {
    /// The patch from one tree to another, in a file that goes when it is dropped.
    pub fn diff(&self, from: &TreeId, to: &TreeId) -> Result<Patch> {
        self.diff_into(from, to, None, &mut |_| {})
    }

    /// Like [`Self::diff`], keeping the patch at `path`.
    pub fn diff_at(&self, from: &TreeId, to: &TreeId, path: &Path) -> Result<Patch> {
        self.diff_into(from, to, Some(path), &mut |_| {})
    }

    /// Like [`Self::diff`], keeping the patch at `path` and showing each changed line to `inspect`, even in text that
    /// git calls binary.
    pub fn inspect_diff(
        &self,
        from: &TreeId,
        to: &TreeId,
        path: Option<&Path>,
        inspect: &mut dyn FnMut(ChangedLine),
    ) -> Result<Patch> {
        let patch = self.diff_into(from, to, path, inspect)?;
        self.objects()?
            .inspect_hidden_text((from, to), &patch.files, inspect)
            .map(|()| patch)
    }

    fn diff_into(
        &self,
        from: &TreeId,
        to: &TreeId,
        path: Option<&Path>,
        inspect: &mut dyn FnMut(ChangedLine),
    ) -> Result<Patch> {
        let temp = std::env::temp_dir();
        let shown = path.unwrap_or(&temp);
        let file = match path {
            Some(path) => File::options()
                .read(true)
                .write(true)
                .create(true)
                .truncate(true)
                .open(path),
            None => tempfile::tempfile(),
        };
        let file = file.at(shown)?;
        if from == to {
            return Ok(Patch {
                file,
                files: Vec::new(),
            });
        }
        let scratch =
            tempfile::tempdir_in(path.and_then(Path::parent).unwrap_or(&temp)).at(shown)?;
        let output = scratch.path().join("output");
        let run = |git: Git| {
            let format = [
                "-r",
                "-z",
                "--raw",
                "--patch",
                "--binary",
                "--full-index",
                "--find-renames",
            ];
            let git = git
                .arg("diff-tree")
                .args(format)
                .args([from.as_str(), to.as_str()]);
            git.write_to(File::create(&output).at(&output)?).run()
        };
        if run(self.sealed(scratch.path())?).is_err() {
            // A partial clone may lack blobs, which only a git that knows the remote can fetch.
            run(self.git())?;
            run(self.sealed(scratch.path())?)?;
        }
        let mut output = BufReader::with_capacity(1 << 16, File::open(&output).at(&output)?);
        let records = read_records(&mut output)?;
        let files = Outline::new(records, inspect)
            .read(output, BufWriter::with_capacity(1 << 16, &file))
            .at(shown)?;
        Ok(Patch { file, files })
    }

    /// The paths that differ between two trees, with no search for renames.
    pub fn changed_paths(&self, from: &TreeId, to: &TreeId) -> Result<Vec<RepoPath>> {
        let names = [
            "diff-tree",
            "-r",
            "-z",
            "--name-only",
            "--no-renames",
            "--ignore-submodules=none",
        ];
        git::paths(
            &self
                .git()
                .args(names)
                .args([from.as_str(), to.as_str()])
                .run()?,
        )
    }

    /// A git that sees this repository's objects and nothing else, so that no attribute or setting, the user's or an
    /// agent's, can turn source into "binary" or change the patch's form.
    fn sealed(&self, folder: &Path) -> Result<Git<'_>> {
        let format = if self.sha256 { "sha256" } else { "sha1" };
        let config = format!(
            "[core]\nrepositoryformatversion=1\nbare=true\n[extensions]\nobjectformat={format}\n"
        );
        fs::create_dir_all(folder.join("refs")).at(folder)?;
        fs::write(folder.join("HEAD"), "ref: refs/heads/none\n").at(folder)?;
        fs::write(folder.join("config"), config).at(folder)?;
        let git = self
            .runner
            .git(folder)
            .set("core.attributesFile", "/dev/null")
            .set("core.quotePath", "false");
        Ok(git
            .env("GIT_DIR", folder)
            .env("GIT_OBJECT_DIRECTORY", self.common.join("objects"))
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_ATTR_NOSYSTEM", "1"))
    }
}

/// A file as git's own record names it, and how many sections of the patch are its.
struct Record {
    diff: FileDiff,
    sections: u8,
}

/// Reads the `--raw` records, which an empty field separates from the patch.
fn read_records(output: &mut impl BufRead) -> Result<Vec<Record>> {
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
        let (path, hunks) = (path()?, Vec::new());
        let diff = FileDiff {
            path,
            renamed_from,
            change,
            binary: false,
            added: 0,
            removed: 0,
            hunks,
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
struct Outline<'a> {
    waiting: std::vec::IntoIter<Record>,
    files: Vec<FileDiff>,
    sections_left: u8,
    /// The next old and new line numbers, inside a hunk.
    next: Option<(u32, u32)>,
    inspect: &'a mut dyn FnMut(ChangedLine),
}

impl<'a> Outline<'a> {
    fn new(records: Vec<Record>, inspect: &'a mut dyn FnMut(ChangedLine)) -> Self {
        Self {
            waiting: records.into_iter(),
            files: Vec::new(),
            sections_left: 0,
            next: None,
            inspect,
        }
    }

    fn read(mut self, mut text: impl BufRead, mut copy: impl Write) -> io::Result<Vec<FileDiff>> {
        let (mut line, mut offset, mut changed) = (Vec::new(), 0, None);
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

    /// For a changed line: whether it was added, and its number.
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
                (*old, *new) = (old.saturating_add(1), new.saturating_add(1));
                return None;
            }
            _ => return None,
        };
        if file
            .hunks
            .last()
            .is_none_or(|hunk| (hunk.old.end, hunk.new.end) != (*old, *new))
        {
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

/// The first old and new line of `@@ -1,3 +1,4 @@`. Git numbers an empty side by the line before it.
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
