//! An append-only history, one JSON object a line.

use std::io;
use std::path::{Path, PathBuf};

use fs_err::os::unix::fs::FileExt;
use galley_contract::Stored;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::versioned::{Versioned, check_version, damaged};
use crate::{Error, Result, disk};

/// One line of a journal: an event, and when it happened.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Entry<E> {
    pub at: Timestamp,
    #[serde(flatten)]
    pub event: E,
}

impl<E: Stored> Stored for Entry<E> {
    const VERSION: u32 = E::VERSION;
}

/// The right to append. Whoever opens it must hold the claim that guards its file.
#[derive(Debug)]
pub struct Journal {
    path: PathBuf,
    /// The end of the last whole line. Anything after it is a write that never finished.
    length: u64,
}

impl Journal {
    /// The entries at `path`, without a torn last line.
    pub fn open<E: Stored + DeserializeOwned>(path: &Path) -> Result<(Self, Vec<Entry<E>>)> {
        Self::open_with(path, Err)
    }

    /// Like [`Self::open`]. `on_damage` gets the error of each damaged line, and may pass over it.
    pub(crate) fn open_with<E: Stored + DeserializeOwned>(
        path: &Path,
        mut on_damage: impl FnMut(Error) -> Result<()>,
    ) -> Result<(Self, Vec<Entry<E>>)> {
        let bytes = disk::read_if_present(path)?.unwrap_or_default();
        let mut entries = Vec::new();
        let mut length = 0;
        for (lines_before, line) in bytes.split_inclusive(|&byte| byte == b'\n').enumerate() {
            // A power cut can leave the line's end on disk and a hole of zeros before it.
            let is_last = length + line.len() == bytes.len();
            // The first line is written whole or not at all, so zeros there are damage.
            let is_wiped = length == 0 && line.contains(&0);
            if is_last && !is_wiped && (!line.ends_with(b"\n") || line.contains(&0)) {
                break;
            }
            if !line.trim_ascii().is_empty() {
                match parse_line(path, lines_before, line.trim_ascii()) {
                    Err(damage @ Error::Damaged { .. }) => on_damage(damage)?,
                    parsed => entries.push(parsed?),
                }
            }
            length += line.len();
        }
        Ok((
            Self {
                path: path.to_owned(),
                length: length as u64,
            },
            entries,
        ))
    }

    /// The size in bytes. It only grows, so it tells whether a summary of the journal is current.
    pub fn length(&self) -> u64 {
        self.length
    }

    /// Returns once the entry is on disk.
    pub fn append<E: Stored + Serialize>(&mut self, entry: &Entry<E>) -> Result<()> {
        let mut line = serde_json::to_vec(&Versioned::new(entry)).map_err(io::Error::from)?;
        line.push(b'\n');
        if self.length == 0 {
            disk::write_atomic(&self.path, &line)?;
            self.path
                .ancestors()
                .skip(1)
                .take(2)
                .try_for_each(disk::sync_folder)?;
        } else {
            let file = fs_err::OpenOptions::new().write(true).open(&self.path)?;
            if file.metadata()?.len() != self.length {
                self.keep_copy()?;
                file.set_len(self.length)?;
            }
            file.write_all_at(&line, self.length)?;
            file.sync_data()?;
        }
        self.length += line.len() as u64;
        Ok(())
    }

    /// Copies the file before its torn end is cut off, in case that was more than one lost write.
    fn keep_copy(&self) -> Result<()> {
        let ending = format!("torn-at-{}", self.length);
        disk::write_atomic(
            &self.path.with_extension(ending),
            &fs_err::read(&self.path)?,
        )
    }
}

fn parse_line<E: Stored + DeserializeOwned>(
    path: &Path,
    lines_before: usize,
    line: &[u8],
) -> Result<Entry<E>> {
    #[derive(Deserialize)]
    struct AnyEvent {}

    check_version(path, line, E::VERSION)?;
    serde_json::from_slice(line).map_err(|cause| {
        // Damage does not leave a line that is whole and dated.
        match serde_json::from_slice::<Entry<AnyEvent>>(line) {
            Ok(_) => Error::UnknownEntry {
                path: path.to_owned(),
                line: lines_before + 1,
            },
            Err(_) => damaged(path, lines_before, &cause),
        }
    })
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Note {
        text: String,
    }

    impl Stored for Note {
        const VERSION: u32 = 1;
    }

    fn append(path: &Path, text: &str) {
        let entry = Entry {
            at: Timestamp::UNIX_EPOCH,
            event: Note { text: text.into() },
        };
        Journal::open::<Note>(path)
            .unwrap()
            .0
            .append(&entry)
            .unwrap();
    }

    fn texts(path: &Path) -> Result<Vec<String>> {
        Ok(Journal::open::<Note>(path)?
            .1
            .into_iter()
            .map(|entry| entry.event.text)
            .collect())
    }

    #[test]
    fn a_line_torn_anywhere_is_dropped_and_written_over() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("events.jsonl");
        append(&path, "one");
        let first = fs::read(&path).unwrap().len();
        append(&path, "two, which is the longer");
        let whole = fs::read(&path).unwrap();
        for cut in first..whole.len() {
            fs::write(&path, &whole[..cut]).unwrap();
            assert_eq!(texts(&path).unwrap(), ["one"]);
            append(&path, "three");
            assert_eq!(texts(&path).unwrap(), ["one", "three"]);
        }
    }

    #[test]
    fn damage_and_newer_formats_are_refused() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("events.jsonl");
        append(&path, "one");
        let line = fs::read_to_string(&path).unwrap();
        fs::write(&path, format!("{line}nonsense\n{line}")).unwrap();
        assert!(matches!(texts(&path), Err(Error::Damaged { line: 2, .. })));
        fs::write(&path, line.replace("\"version\":1", "\"version\":2")).unwrap();
        assert!(matches!(texts(&path), Err(Error::Newer { version: 2, .. })));
        fs::write(&path, vec![0; line.len()]).unwrap();
        assert!(matches!(texts(&path), Err(Error::Damaged { line: 1, .. })));
        fs::write(&path, line.replace("text", "song")).unwrap();
        assert!(matches!(
            texts(&path),
            Err(Error::UnknownEntry { line: 1, .. })
        ));
    }
}
