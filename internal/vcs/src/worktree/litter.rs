//! Telling the files that guests left behind from the executor's.

use std::collections::BTreeMap;
use std::time::SystemTime;

use galley_contract::RepoPath;

use super::memory::{Litter, Visit};
use super::scan::Scan;
use super::{Guest, Worktree, files};
use crate::Result;
use crate::error::At;

impl Worktree {
    /// Every path that must not be staged, with the reason.
    pub(super) fn left_out(&self) -> BTreeMap<RepoPath, String> {
        let notes = &self.memory.notes;
        let litter = notes.litter.iter().map(|(path, left)| (path.clone(), format!("{} wrote it", left.author)));
        litter.chain(notes.context.clone()).collect()
    }

    pub(super) fn note_litter(&mut self, path: RepoPath, author: Guest) -> Result<()> {
        let fingerprint = self.fingerprint(&path)?;
        self.memory.notes.litter.insert(path, Litter { author, fingerprint });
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
        for path in self.changed_litter()? {
            self.memory.notes.litter.remove(&path);
        }
        let mut differing = scan.differences.present.iter().chain(&scan.differences.gone);
        if !differing.any(|name| name.ends_with(b".gitignore")) {
            return Ok(());
        }
        // Ignored files are too many to list after each guest. When one is uncovered, its time tells who wrote it.
        for path in scan.untracked.iter().filter_map(|name| RepoPath::new(name).ok()) {
            if let Some(author) = self.present_at_last_change(&path).filter(|_| !self.memory.changed.contains(&path)) {
                self.note_litter(path, author)?;
            }
        }
        Ok(())
    }

    pub(super) fn begin_visit(&mut self, guest: Guest) -> Result<()> {
        // A hook's new files may be part of the change.
        if guest != Guest::Hook {
            let from = self.file_clock()?;
            self.memory.notes.visits.push(Visit { guest, from, until: None });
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

    fn present_at_last_change(&self, path: &RepoPath) -> Option<Guest> {
        let found = self.on_disk(path).symlink_metadata().ok().filter(|found| !found.is_dir())?;
        let changed = files::changed_at(&found)?;
        let covers = |visit: &&Visit| visit.until.is_some_and(|until| (visit.from..until).contains(&changed));
        self.memory.notes.visits.iter().find(covers).map(|visit| visit.guest)
    }

    /// Files are stamped by a coarser clock than the one that programs read.
    pub(super) fn file_clock(&self) -> Result<SystemTime> {
        tempfile::tempfile_in(&self.site.private).and_then(|file| file.metadata()?.modified()).at(&self.site.private)
    }

    fn fingerprint(&self, path: &RepoPath) -> Result<String> {
        match self.submodule_head(path)? {
            Some(commit) => Ok(commit.to_string()),
            None => files::fingerprint(&self.on_disk(path)),
        }
    }
}
