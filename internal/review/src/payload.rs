//! The diff that a reviewer is sent: bounded, with nothing dropped silently.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use galley_contract::{Change, DiffMode, DiffPayload, FileDiff, OmittedFile, RepoPath};

use crate::file_kind::is_generated;
use crate::{Ledger, redact};

/// The most bytes of diff that one request holds.
pub const MAX_DIFF_BYTES: usize = 128 * 1024;

impl Ledger {
    /// The diff to send to `reviewer`. `shown` is the diff for `mode`, and `whole` the one from the
    /// base. `read` gives a file's section of the patch of `shown`; it is called only for text
    /// files that may fit, and a file for which it gives nothing is omitted.
    ///
    /// A file that this reviewer was not shown earlier and never opened stays in `omitted` until it
    /// opens it.
    pub fn payload(
        &self,
        reviewer: &str,
        mode: DiffMode,
        shown: &[FileDiff],
        whole: &[FileDiff],
        full_patch: PathBuf,
        mut read: impl FnMut(&FileDiff) -> String,
    ) -> DiffPayload {
        let size = |file: &FileDiff| {
            if file.binary {
                0
            } else {
                file.span.end.saturating_sub(file.span.start)
            }
        };
        let mut files: Vec<&FileDiff> = match mode {
            DiffMode::Unchanged => Vec::new(),
            DiffMode::Full | DiffMode::Delta => shown.iter().collect(),
        };
        files.sort_by_cached_key(|file| (is_generated(&file.path), size(file)));

        let mut text = String::new();
        let mut omitted = BTreeMap::new();
        for file in files {
            let room = MAX_DIFF_BYTES - text.len();
            let section = if file.binary {
                binary_line(file)
            } else if size(file) <= room as u64 {
                read(file)
            } else {
                String::new()
            };
            let section = redact(&section);
            let ending = if section.ends_with('\n') { "" } else { "\n" };
            if section.is_empty() || section.len() + ending.len() > room {
                omitted.insert(&file.path, omit(file));
            } else {
                text.extend([&section, ending]);
            }
        }

        if mode != DiffMode::Full
            && let Some(standing) = self.standings.get(reviewer)
        {
            let unopened: BTreeSet<&RepoPath> = standing.unopened.iter().collect();
            let owed = whole.iter().filter(|file| unopened.contains(&file.path));
            omitted.extend(owed.map(|file| (&file.path, omit(file))));
        }
        // What the delta takes back out of the change is named, but there is nothing left of it to
        // open.
        let in_change: BTreeSet<&RepoPath> = whole.iter().map(|file| &file.path).collect();
        for file in omitted.values_mut() {
            file.must_open &= in_change.contains(&file.path);
        }
        DiffPayload {
            mode,
            text,
            omitted: omitted.into_values().collect(),
            full_patch,
        }
    }
}

fn omit(file: &FileDiff) -> OmittedFile {
    let must_open = !is_generated(&file.path);
    OmittedFile {
        path: file.path.clone(),
        added: file.added,
        removed: file.removed,
        must_open,
    }
}

fn binary_line(file: &FileDiff) -> String {
    let what = match file.change {
        Change::Added => "added".to_owned(),
        Change::Deleted => "deleted".to_owned(),
        Change::Modified => "changed".to_owned(),
        Change::Renamed => format!("renamed from {}", file.old_path()),
    };
    format!("Binary file {} was {what}\n", file.path)
}
