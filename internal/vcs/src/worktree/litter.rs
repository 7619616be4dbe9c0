//! Telling the files that guests left behind from the executor's.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::time::SystemTime;

use galley_contract::{RepoPath, digest};

use super::memory::{Litter, Memory, Visit};
use super::scan::Scan;
use super::{Tool, Worktree, files};
use crate::Result;
use crate::error::At;

/// Litter is no part of any tree, so undoing a reviewer's edit to it takes a copy. An unignored `node_modules` or a
/// built program is not worth one.
const MAX_COPIED: usize = 200;
const LARGEST_COPIED: u64 = 8 << 20;

impl Worktree {
    /// Every path that must not be staged, with the reason.
    pub(super) fn left_out(&self) -> BTreeMap<RepoPath, String> {
        let notes = &self.memory.notes;
        let litter = notes
            .litter
            .iter()
            .map(|(path, left)| (path.clone(), format!("{} wrote it", left.author)));
        litter.chain(notes.context.clone()).collect()
    }

    pub(super) fn note_litter(&mut self, path: RepoPath, author: Tool) -> Result<()> {
        let fingerprint = self.fingerprint(&path)?;
        self.memory.notes.litter.insert(
            path,
            Litter {
                author,
                fingerprint,
            },
        );
        Ok(())
    }

    /// The litter that is no longer as it was left.
    pub(super) fn changed_litter(&self) -> Result<Vec<RepoPath>> {
        let mut changed = Vec::new();
        for (path, left) in &self.memory.notes.litter {
            if self.fingerprint(path)? != left.fingerprint {
                changed.push(path.clone());
            }
        }
        Ok(changed)
    }

    /// Brings the list of litter up to date after the executor: what it changed is its work from now on.
    pub(super) fn sort_litter(&mut self, scan: &Scan) -> Result<()> {
        let adopted = self.changed_litter()?;
        self.memory
            .notes
            .litter
            .retain(|path, _| adopted.binary_search(path).is_err());
        let mut differing = scan
            .differences
            .present
            .iter()
            .chain(&scan.differences.gone);
        let rules_differ = differing.any(|name| name.ends_with(b".gitignore"))
            || adopted.iter().any(|path| path.file_name() == b".gitignore");
        // Ignored files are too many to list after each guest. When one is uncovered or added with force, its time
        // tells who wrote it.
        let Memory { changed, notes, .. } = &self.memory;
        let uncovered = scan
            .untracked
            .iter()
            .filter(|_| rules_differ)
            .filter_map(|name| RepoPath::new(name).ok());
        let new = uncovered.chain(notes.forced.clone()).filter(|it| {
            !changed.contains(it)
                && !notes.placed.contains_key(it)
                && files::is_stageable(self.path(), it)
        });
        let mut written: Vec<_> = new
            .filter_map(|path| Some((self.present_at_last_change(&path)?, path)))
            .collect();
        if !written.is_empty() {
            // A file keeps its time when the executor renames its folder.
            let gone = changed
                .iter()
                .chain(&adopted)
                .filter(|path| !files::is_stageable(self.path(), path))
                .cloned();
            let gone = gone.chain(
                scan.differences
                    .gone
                    .iter()
                    .filter_map(|name| RepoPath::new(name).ok()),
            );
            let moved: BTreeSet<Vec<u8>> = gone.map(|path| path.file_name().to_vec()).collect();
            let was_handled = |folder: RepoPath| self.present_at_last_change(&folder).is_none();
            written.retain(|(_, path)| {
                !(moved.contains(path.file_name()) && path.folders().any(was_handled))
            });
        }
        written
            .into_iter()
            .try_for_each(|(author, path)| self.note_litter(path, author))
    }

    /// Moves a file that the present guest wrote out of the worktree, with the folders made for it. False if it is
    /// older, or cannot be moved.
    pub(super) fn set_aside(&self, path: &RepoPath) -> Result<bool> {
        let Some(since) = self.memory.notes.visits.last().map(|visit| visit.from) else {
            return Ok(false);
        };
        let found = |path: &RepoPath| self.on_disk(path).symlink_metadata().ok();
        if found(path)
            .and_then(|file| files::changed_at(&file))
            .is_none_or(|changed| changed < since)
        {
            return Ok(false);
        }
        let (from, to) = (
            self.on_disk(path),
            self.rescued()?.join("failed-checks").join(path.as_path()),
        );
        files::remove(&to)?;
        // A worktree may be on another file system.
        let moved = || {
            fs::rename(&from, &to)
                .or_else(|_| fs::copy(&from, &to).and_then(|_| fs::remove_file(&from)))
        };
        if to
            .parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| moved())
            .is_err()
        {
            return Ok(false);
        }
        let is_new = |folder: &RepoPath| {
            found(folder)
                .and_then(|it| it.created().ok())
                .is_some_and(|born| born >= since)
        };
        let made: Vec<RepoPath> = path.folders().filter(is_new).collect();
        let _ = made
            .iter()
            .rev()
            .try_for_each(|folder| fs::remove_dir(self.on_disk(folder)));
        Ok(true)
    }

    pub(super) fn copy_litter(&self) -> Result<()> {
        let folder = self.litter_copies();
        files::remove(&folder)?;
        let mut litter: Vec<_> = self.memory.notes.litter.iter().collect();
        litter.sort_by_key(|(path, _)| path.folders().count());
        for (path, left) in litter.into_iter().take(MAX_COPIED) {
            let file = self.on_disk(path);
            if file
                .symlink_metadata()
                .is_ok_and(|found| found.is_file() && found.len() <= LARGEST_COPIED)
            {
                let copy = folder.join(digest(&left.fingerprint));
                files::remove(&copy)?;
                fs::create_dir_all(&folder)
                    .and_then(|()| fs::copy(&file, copy))
                    .at(&file)?;
            }
        }
        Ok(())
    }

    /// False if there is no copy, or something is in its way.
    pub(super) fn restore_litter(&self, path: &RepoPath) -> Result<bool> {
        let copy = self
            .memory
            .notes
            .litter
            .get(path)
            .map(|left| self.litter_copies().join(digest(&left.fingerprint)));
        let copy = copy.filter(|copy| copy.is_file() && self.check_destination(path).is_ok());
        copy.map_or(Ok(false), |copy| self.copy_in(&copy, path).map(|()| true))
    }

    fn litter_copies(&self) -> PathBuf {
        self.site.private.join("litter")
    }

    pub(super) fn begin_visit(&mut self, guest: Tool) -> Result<()> {
        // A hook's new files may be part of the change.
        if guest != Tool::Hook {
            let from = self.file_clock()?;
            self.memory.notes.visits.push(Visit {
                guest,
                from,
                until: None,
            });
        }
        self.memory.notes.guest = Some(guest);
        self.remember()
    }

    pub(super) fn end_visit(&mut self) -> Result<()> {
        let now = self.file_clock()?;
        if let Some(visit) = self.memory.notes.visits.last_mut() {
            visit.until.get_or_insert(now);
        }
        self.memory.notes.guest = None;
        self.remember()
    }

    fn present_at_last_change(&self, path: &RepoPath) -> Option<Tool> {
        let found = self.on_disk(path).symlink_metadata().ok()?;
        let changed = files::changed_at(&found)?;
        let covers = |visit: &&Visit| {
            visit
                .until
                .is_some_and(|until| (visit.from..until).contains(&changed))
        };
        self.memory
            .notes
            .visits
            .iter()
            .find(covers)
            .map(|visit| visit.guest)
    }

    /// Files are stamped by a coarser clock than the one that programs read.
    pub(super) fn file_clock(&self) -> Result<SystemTime> {
        tempfile::tempfile_in(&self.site.private)
            .and_then(|file| file.metadata()?.modified())
            .at(&self.site.private)
    }

    fn fingerprint(&self, path: &RepoPath) -> Result<String> {
        match self.submodule_head(path)? {
            Some(commit) => Ok(commit.to_string()),
            None => files::fingerprint(&self.on_disk(path)),
        }
    }
}
