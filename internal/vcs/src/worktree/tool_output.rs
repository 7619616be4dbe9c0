//! Telling the files that tools wrote from the executor's.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use fs_err as fs;
use galley_contract::{OrLog, RepoPath, digest};

use super::scan::Scan;
use super::state::{ToolOutput, ToolRun, WorktreeState};
use super::{Tool, Worktree};
use crate::{Result, files};

/// How many files of output are copied before a reviewer runs.
///
/// Output is no part of any tree, so undoing a reviewer's edit to it takes a copy. An unignored
/// `node_modules` or a built program is not worth one.
const MAX_COPIED_FILES: usize = 200;
const MAX_COPIED_BYTES: u64 = 8 << 20;

impl Worktree {
    /// Every path that must not be staged, with the reason.
    pub(super) fn left_out(&self) -> BTreeMap<RepoPath, String> {
        let notes = &self.state.notes;
        let tool_output = notes
            .tool_output
            .iter()
            .map(|(path, output)| (path.clone(), format!("{} wrote it", output.author)));
        tool_output.chain(notes.context.clone()).collect()
    }

    /// Records the file at `path`, as it is now, as the output of `author`.
    pub(super) fn note_tool_output(&mut self, path: RepoPath, author: Tool) -> Result<()> {
        let fingerprint = self.fingerprint(&path)?;
        self.state.notes.tool_output.insert(
            path,
            ToolOutput {
                author,
                fingerprint,
            },
        );
        Ok(())
    }

    /// The tools' output that is no longer as it was left.
    pub(super) fn changed_tool_output(&self) -> Result<Vec<RepoPath>> {
        let mut changed = Vec::new();
        for (path, output) in &self.state.notes.tool_output {
            if self.fingerprint(path)? != output.fingerprint {
                changed.push(path.clone());
            }
        }
        Ok(changed)
    }

    /// Brings the list of tools' output up to date after the executor: what it changed is its work
    /// from now on.
    pub(super) fn update_tool_output(&mut self, scan: &Scan) -> Result<()> {
        let adopted = self.changed_tool_output()?;
        self.state
            .notes
            .tool_output
            .retain(|path, _| adopted.binary_search(path).is_err());
        let mut differing = scan
            .differences
            .present
            .iter()
            .chain(&scan.differences.gone);
        let rules_differ = differing.any(|name| name.ends_with(b".gitignore"))
            || adopted.iter().any(|path| path.file_name() == b".gitignore");
        // Ignored files are too many to list after each tool. When one is uncovered or added with
        // force, its time tells who wrote it.
        let WorktreeState { changed, notes, .. } = &self.state;
        let mut candidates: Vec<RepoPath> = Vec::new();
        if rules_differ {
            candidates.extend(
                scan.untracked
                    .iter()
                    .filter_map(|name| RepoPath::new(name).ok()),
            );
        }
        candidates.extend(notes.forced.iter().cloned());
        let new = candidates.into_iter().filter(|it| {
            !changed.contains(it)
                && !notes.placed.contains_key(it)
                && files::is_stageable(self.path(), it)
        });
        let mut written: Vec<_> = new
            .filter_map(|path| Some((self.tool_at_last_change(&path)?, path)))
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
            let was_handled = |folder: RepoPath| self.tool_at_last_change(&folder).is_none();
            written.retain(|(_, path)| {
                !(moved.contains(path.file_name()) && path.folders().any(was_handled))
            });
        }
        written
            .into_iter()
            .try_for_each(|(author, path)| self.note_tool_output(path, author))
    }

    /// Moves a file that the running tool wrote out of the worktree, with the folders made for it.
    /// The answer is false if it is older, or cannot be moved.
    pub(super) fn set_aside(&self, path: &RepoPath) -> Result<bool> {
        let Some(since) = self.state.notes.tool_runs.last().map(|run| run.from) else {
            return Ok(false);
        };
        let found = |path: &RepoPath| files::metadata(&self.on_disk(path));
        if found(path)
            .and_then(|file| files::changed_at(&file))
            .is_none_or(|changed| changed < since)
        {
            return Ok(false);
        }
        let from = self.on_disk(path);
        let to = self.rescued()?.join("failed-checks").join(path.as_path());
        files::remove(&to)?;
        if move_file(&from, &to)
            .or_log("move a failed check's file out")
            .is_none()
        {
            return Ok(false);
        }
        let is_new = |folder: &RepoPath| {
            found(folder)
                .and_then(|it| it.created().ok())
                .is_some_and(|born| born >= since)
        };
        let made: Vec<RepoPath> = path.folders().filter(is_new).collect();
        files::remove_empty_folders(self.path(), &made);
        Ok(true)
    }

    /// Keeps a copy of the tools' output, so that a reviewer's edit to it can be undone.
    pub(super) fn copy_tool_output(&self) -> Result<()> {
        let folder = self.tool_output_copies();
        files::remove(&folder)?;
        let mut tool_output: Vec<_> = self.state.notes.tool_output.iter().collect();
        tool_output.sort_by_key(|(path, _)| path.folders().count());
        for (path, output) in tool_output.into_iter().take(MAX_COPIED_FILES) {
            let file = self.on_disk(path);
            if files::metadata(&file)
                .is_some_and(|found| found.is_file() && found.len() <= MAX_COPIED_BYTES)
            {
                let copy = folder.join(digest(&output.fingerprint));
                files::remove(&copy)?;
                fs::create_dir_all(&folder)?;
                fs::copy(&file, copy)?;
            }
        }
        Ok(())
    }

    /// Puts the copy of `path` back. The answer is false if there is none, or something is in its
    /// way.
    pub(super) fn restore_tool_output(&self, path: &RepoPath) -> Result<bool> {
        let Some(output) = self.state.notes.tool_output.get(path) else {
            return Ok(false);
        };
        let copy = self.tool_output_copies().join(digest(&output.fingerprint));
        if !copy.is_file() || !self.can_place(path) {
            return Ok(false);
        }
        self.copy_in(&copy, path)?;
        Ok(true)
    }

    fn tool_output_copies(&self) -> PathBuf {
        self.site.private.join("litter")
    }

    pub(super) fn begin_tool_run(&mut self, tool: Tool) -> Result<()> {
        // A hook's new files may be part of the change.
        if tool != Tool::Hook {
            let from = self.file_clock()?;
            self.state.notes.tool_runs.push(ToolRun {
                tool,
                from,
                until: None,
            });
        }
        self.mark_in_use();
        self.state.notes.tool = Some(tool);
        self.save_state()
    }

    pub(super) fn end_tool_run(&mut self) -> Result<()> {
        let now = self.file_clock()?;
        if let Some(run) = self.state.notes.tool_runs.last_mut() {
            run.until.get_or_insert(now);
        }
        self.state.notes.tool = None;
        self.save_state()
    }

    /// The tool that was running when `path` last changed.
    pub(super) fn tool_at_last_change(&self, path: &RepoPath) -> Option<Tool> {
        let found = files::metadata(&self.on_disk(path))?;
        self.tool_at(files::changed_at(&found)?)
    }

    /// Whether `path` was made or last changed after the checkout, while no tool was running.
    pub(super) fn executor_wrote(&self, path: &RepoPath) -> bool {
        let Some(found) = files::metadata(&self.on_disk(path)) else {
            return false;
        };
        // Not every file system knows when a file was made.
        let times = [found.created().ok(), files::changed_at(&found)];
        let mut times = times.into_iter().flatten();
        times.any(|time| Some(time) >= self.checked_out_at() && self.tool_at(time).is_none())
    }

    fn tool_at(&self, time: SystemTime) -> Option<Tool> {
        let covers = |run: &&ToolRun| run.from <= time && run.until.is_none_or(|end| time < end);
        let runs = &self.state.notes.tool_runs;
        runs.iter().find(covers).map(|run| run.tool)
    }

    /// The time by the file system's clock; see [`files::next_stamp`].
    pub(super) fn file_clock(&self) -> Result<SystemTime> {
        Ok(files::next_stamp(&self.site.private)?)
    }

    fn fingerprint(&self, path: &RepoPath) -> Result<String> {
        if self
            .make_file_readable(path)
            .or_log("read a file")
            .is_none()
        {
            return Ok("unreadable".to_owned());
        }
        match self.submodule_head(path)? {
            Some(commit) => Ok(commit.to_string()),
            None => files::fingerprint(&self.on_disk(path)),
        }
    }
}

/// Moves a file, even from a worktree on another file system.
fn move_file(from: &Path, to: &Path) -> io::Result<()> {
    files::create_parent(to)?;
    match fs::rename(from, to) {
        Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {
            fs::copy(from, to)?;
            fs::remove_file(from)
        }
        renamed => renamed,
    }
}
