//! An append-only history, one JSON object a line.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::disk::{self, Versioned};
use crate::{At, Result, VERSION};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Entry<E> {
    pub at: Timestamp,
    #[serde(flatten)]
    pub event: E,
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
    pub fn open<E: DeserializeOwned>(path: &Path) -> Result<(Self, Vec<Entry<E>>)> {
        let bytes = disk::read_if_present(path)?.unwrap_or_default();
        let (mut entries, mut length) = (Vec::new(), 0);
        for (number, line) in bytes.split_inclusive(|&byte| byte == b'\n').enumerate() {
            // A power cut can leave the line's end on disk and a hole of zeros before it.
            let is_last = length + line.len() == bytes.len();
            if is_last && (!line.ends_with(b"\n") || line.contains(&0)) {
                break;
            }
            if !line.trim_ascii().is_empty() {
                entries.push(disk::parse_versioned(path, number, line.trim_ascii())?);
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

    /// In bytes. It only grows, so it tells whether a summary of the journal is current.
    pub fn length(&self) -> u64 {
        self.length
    }

    /// Returns once the entry is on disk.
    pub fn append<E: Serialize>(&mut self, entry: &Entry<E>) -> Result<()> {
        let versioned = Versioned {
            version: VERSION,
            content: entry,
        };
        let mut line = serde_json::to_vec(&versioned)
            .map_err(io::Error::from)
            .at(&self.path)?;
        line.push(b'\n');
        let write = || {
            let file = File::options()
                .write(true)
                .create(true)
                .truncate(false)
                .open(&self.path)?;
            if file.metadata()?.len() != self.length {
                file.set_len(self.length)?;
            }
            file.write_all_at(&line, self.length)?;
            file.sync_data()
        };
        write().at(&self.path)?;
        if self.length == 0 {
            self.path
                .ancestors()
                .skip(1)
                .take(2)
                .try_for_each(disk::sync_folder)?;
        }
        self.length += line.len() as u64;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::Error;

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Note {
        text: String,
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
    }
}
