//! Finding what differs between the files on disk and one of Galley's own indexes.

mod survey;

use std::collections::{BTreeSet, HashMap};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use bstr::ByteSlice;
use galley_contract::{RepoPath, TreeId};

use self::survey::{RULE_FILES, Survey};
use super::Worktree;
use crate::git::fields;
use crate::path_set::{Differences, PathSet};
use crate::{Error, Objects, Result, files, objects, threads};

/// More new files than this go into a pack. It is where git itself stops unpacking what it fetches.
const MAX_LOOSE_OBJECTS: usize = 100;

/// A larger file goes into a pack.
const MAX_LOOSE_BYTES: u64 = 32 << 20;

const GITLINK: &[u8] = b"160000";

/// The paths in which the disk differs from an index.
#[derive(Debug, Default)]
pub(super) struct Scan {
    /// Tracked files among these may only have been touched; staging them tells.
    pub differences: Differences,
    /// The part of `differences.present` that the index lacks.
    pub untracked: BTreeSet<Vec<u8>>,
    /// What git does not report. Nothing that is unreadable is among the differences.
    pub survey: Survey,
}

impl Scan {
    /// Each path with `changed`, `untracked` or `deleted`.
    pub fn status(&self) -> Vec<(String, &'static str)> {
        let state = |name: &Vec<u8>| {
            if self.untracked.contains(name) {
                "untracked"
            } else {
                "changed"
            }
        };
        let present = self
            .differences
            .present
            .iter()
            .map(|name| (name, state(name)));
        let gone = self.differences.gone.iter().map(|name| (name, "deleted"));
        present
            .chain(gone)
            .map(|(name, state)| (name.to_str_lossy().into_owned(), state))
            .collect()
    }
}

impl Worktree {
    /// Compares the disk with `index`. Unlike `git status`, this reads neither HEAD nor any setting
    /// that hides files.
    pub(super) fn scan(&self, index: &Path) -> Result<Scan> {
        let mut scan = self.ask_git(index, self.survey()?)?;
        if self.drop_unreadable(&mut scan)? {
            scan = self.ask_git(index, scan.survey)?;
            self.drop_unreadable(&mut scan)?;
        }
        Ok(scan)
    }

    /// Whether the files are still the last submission's. Git need not list any folder for this, so
    /// it is faster than a scan, and it says no if a folder has changed at all.
    pub(super) fn is_untouched(&self) -> Result<bool> {
        let Some(known) = self.last_folder_change else {
            return Ok(false);
        };
        let survey = self.survey()?;
        if survey.last_folder_change != Some(known) || !survey.unreadable.is_empty() {
            return Ok(false);
        }
        let compare = ["diff-files", "--quiet", "--ignore-submodules=dirty"];
        let compared = self.git(&self.submission_index()).args(compare).try_run()?;
        Ok(compared.is_some())
    }

    /// Like [`Self::scan`], but it renames nothing and makes nothing readable.
    pub(super) fn scan_as_it_is(&self, index: &Path) -> Result<Scan> {
        self.ask_git(index, Survey::default())
    }

    /// Makes the differing files readable, and takes out of the differences those that stay
    /// unreadable. The answer is true if git can now read rules that it could not read before.
    pub(super) fn drop_unreadable(&self, scan: &mut Scan) -> Result<bool> {
        let Differences { present, gone } = &mut scan.differences;
        let survey = &mut scan.survey;
        let mut has_new_rules = false;
        for path in present.iter().filter_map(|name| RepoPath::new(name).ok()) {
            if survey.hides(path.as_bytes()) {
                continue;
            }
            match self.make_file_readable(&path) {
                Ok(opened) => has_new_rules |= opened && RULE_FILES.contains(&path.file_name()),
                Err(error) => survey.note_failure(path, error)?,
            }
        }
        present.retain(|name| !survey.hides(name));
        gone.retain(|name| !survey.hides(name));
        Ok(has_new_rules)
    }

    fn ask_git(&self, index: &Path, survey: Survey) -> Result<Scan> {
        let tracked = [
            "diff-files",
            "-z",
            "--raw",
            "--no-renames",
            "--ignore-submodules=dirty",
        ];
        let untracked = ["ls-files", "-z", "--others", "--exclude-standard"];
        let (tracked, untracked) = threads::both(
            || self.git(index).args(tracked).run(),
            || self.git(index).args(untracked).run(),
        );
        let tracked = tracked?;
        let untracked = untracked?;

        let mut scan = Scan {
            untracked: fields(&untracked).map(<[u8]>::to_vec).collect(),
            survey,
            ..Scan::default()
        };
        for nested in
            fields(&untracked).filter_map(|name| RepoPath::new(name.strip_suffix(b"/")?).ok())
        {
            if self.is_submodule(&nested)? {
                scan.untracked.remove(&[nested.as_bytes(), b"/"].concat());
                scan.untracked.insert(nested.as_bytes().to_vec());
            }
        }
        let Differences { present, gone } = &mut scan.differences;
        present.extend(scan.untracked.iter().cloned());
        let objects = self.repo.objects()?;
        let mut records = fields(&tracked);
        let mut unconverted = Vec::new();
        while let Some(record) = records.next()
            && let Some(name) = records.next()
        {
            let path = RepoPath::new(name).map_err(Error::unreadable)?;
            let old_mode = record.get(1..7);
            let new_mode = record.get(8..14);
            let was_gitlink = old_mode == Some(GITLINK);
            let is_gitlink = new_mode == Some(GITLINK);
            if old_mode == new_mode && self.is_as_stored(&objects, &path, record)? {
                unconverted.push(name.to_vec());
            } else if was_gitlink && is_gitlink || files::is_stageable(&self.site.path, &path) {
                present.push(name.to_vec());
            } else {
                gone.push(name.to_vec());
                if is_gitlink {
                    present.push([name, b"/"].concat());
                }
            }
        }
        // Those files count after all if the executor changed the attributes to convert them.
        if present
            .iter()
            .chain(gone.iter())
            .any(|name| name.ends_with(b".gitattributes"))
        {
            present.extend(unconverted);
        }
        if self.state.ignore_case && !scan.untracked.is_empty() {
            gone.extend(self.respelled(index, &scan.untracked)?);
        }
        Ok(scan)
    }

    /// Whether the file has exactly the bytes that are stored for it.
    ///
    /// Git calls a file modified if it was committed in a form that today's attributes would
    /// convert. `record` names the index's blob.
    fn is_as_stored(&self, objects: &Objects, path: &RepoPath, record: &[u8]) -> Result<bool> {
        let file = self.on_disk(path);
        let Some(found) = files::metadata(&file) else {
            return Ok(false);
        };
        if !found.is_file() || !files::is_stageable(self.path(), path) {
            return Ok(false);
        }
        let Some(blob) = record.split_str(" ").nth(2) else {
            return Ok(false);
        };
        let blob = objects::id(&blob.to_str_lossy())?;
        let Some(stored) = objects.blob_of_length(blob, found.len())? else {
            return Ok(false);
        };
        // Any other file was only touched, and staging it refreshes the index.
        let made = self.checked_out_at();
        let is_suspect = files::changed_at(&found) < made || stored.contains(&b'\r');
        Ok(is_suspect && files::read(&file) == Some(stored))
    }

    /// Tracked names that now differ in letter case. A file system that ignores case still finds
    /// the old ones.
    fn respelled(&self, index: &Path, untracked: &BTreeSet<Vec<u8>>) -> Result<Vec<Vec<u8>>> {
        let folded = |name: &[u8]| name.to_str_lossy().to_lowercase();
        let inode = |name: &[u8]| {
            let file = self.site.path.join(name.to_path().ok()?);
            files::metadata(&file).map(|found| found.ino())
        };
        let new: HashMap<String, &Vec<u8>> =
            untracked.iter().map(|name| (folded(name), name)).collect();
        let tracked = self.git(index).args(["ls-files", "-z"]).run()?;
        let old = fields(&tracked).filter(|old| {
            new.get(&folded(old))
                .is_some_and(|new| inode(new) == inode(old))
        });
        Ok(old.map(<[u8]>::to_vec).collect())
    }

    /// Stages the set's paths, and no others, in `index`.
    pub(super) fn write_tree(&self, index: &Path, set: &PathSet) -> Result<TreeId> {
        // Removals go first, so that a file can take a folder's place and the other way round.
        if !set.remove.is_empty() {
            self.git(index)
                .args(["update-index", "--force-remove", "-z", "--stdin"])
                .paths(&set.remove)
                .run()?;
        }
        if !set.update.is_empty() {
            let update = [
                "update-index",
                "--add",
                "--remove",
                "--replace",
                "-z",
                "--stdin",
            ];
            // Git streams files over the threshold into one pack. That bounds its memory for a huge
            // file; for many small ones it makes one file to create and sync in place of thousands.
            let is_crowd = set.update.len() > MAX_LOOSE_OBJECTS;
            let threshold = if is_crowd { 1 } else { MAX_LOOSE_BYTES };
            let is_big = |path: &RepoPath| {
                files::metadata(&self.on_disk(path)).is_some_and(|file| file.len() > threshold)
            };
            // One sync for all is faster, but git fails if it then starts a pack.
            let makes_pack = is_crowd || set.update.iter().any(is_big);
            let method = if makes_pack { "fsync" } else { "batch" };
            self.git(index)
                .set("core.fsyncMethod", method)
                .set("core.bigFileThreshold", threshold.to_string())
                .set("pack.compression", "1")
                // `write-tree` writes the index again, with its checksum.
                .set("index.skipHash", "true")
                // Else glibc hands zlib's buffers back to the kernel after every file, which takes
                // 40% of the time.
                .env("MALLOC_TOP_PAD_", "4194304")
                .args(update)
                .paths(&set.update)
                .run()?;
        }
        self.git(index).arg("write-tree").parse()
    }

    /// The files in the real index that the base lacks. An index that cannot be read has none.
    pub(super) fn added_to_real_index(&self) -> Result<BTreeSet<RepoPath>> {
        let added = [
            "diff-index",
            "--cached",
            "-z",
            "--name-only",
            "--no-renames",
            "--diff-filter=A",
        ];
        let listing = self
            .git(&self.real_index())
            .args(added)
            .args([self.state.base.as_str(), "--"])
            .try_run()?
            .unwrap_or_default();
        Ok(fields(&listing)
            .filter_map(|name| RepoPath::new(name).ok())
            .collect())
    }

    /// If sparse checkout was turned on, brings back the files that it hid, which were never
    /// deleted.
    pub(super) fn undo_sparse_checkout(&self) -> Result<()> {
        let patterns = self.state.admin.join("info/sparse-checkout");
        if !patterns.exists() {
            return Ok(());
        }
        self.survey()?;
        let git = || self.git(&self.real_index());
        let listing = git().args(["ls-files", "-z", "-t"]).run()?;
        let hidden =
            fields(&listing).filter_map(|entry| RepoPath::new(entry.strip_prefix(b"S ")?).ok());
        let hidden: Vec<RepoPath> = hidden
            .filter(|path| files::metadata(&self.on_disk(path)).is_none())
            .collect();
        git()
            .args([
                "checkout-index",
                "--ignore-skip-worktree-bits",
                "-z",
                "--stdin",
            ])
            .paths(&hidden)
            .run()?;
        files::remove(&patterns)
    }
}
