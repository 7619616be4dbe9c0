//! Making a worktree, and moving it to another tree.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use galley_contract::{CommitId, RepoPath, TreeId};
use galley_process::Ending;

use super::memory::{Memory, Notes, VERSION};
use super::spare::{self, Checkout, Spare};
use super::{Site, Worktree, files, link};
use crate::error::At;
use crate::git::message;
use crate::{Error, Repo, Result};

/// After a checkout this long, waiting for the next second costs less than reading its last files in every scan.
const LONG_CHECKOUT: Duration = Duration::from_secs(1);
const CLOCK_TICK: Duration = Duration::from_millis(10);

/// What a worktree is to hold.
#[derive(Debug, Clone)]
pub struct Start {
    /// What its change is measured from.
    pub base: CommitId,
    /// The tip of its branch.
    pub head: CommitId,
    /// Its files.
    pub tree: TreeId,
    /// Those with conflict markers that must be gone before a submission counts.
    pub conflicts: Vec<RepoPath>,
}

impl Worktree {
    /// Checks every file out, even from a sparse clone, since checks must see the tree that will be committed.
    ///
    /// The site must be recorded as the task's own: whatever an interrupted call left there is removed.
    pub fn create(repo: &Repo, site: Site, start: &Start) -> Result<Self> {
        Self::discard(repo, &site)?;
        fs::create_dir_all(&site.private).at(&site.private)?;
        let config = repo.config()?;
        let (index, conditions) = (
            site.private.join("draft.index"),
            spare::conditions(repo, config, &site.private)?,
        );
        let spare = Spare::move_in(repo, &site, &start.tree, &conditions, &index)?;
        let memory = Memory {
            version: VERSION,
            admin: link::attach(repo, &site.path, start.head.as_str())?,
            file_mode: config.flag("core.filemode").unwrap_or(true),
            symlinks: config.flag("core.symlinks").unwrap_or(true),
            ignore_case: config.flag("core.ignorecase").unwrap_or(false),
            base: start.base.clone(),
            head: start.head.clone(),
            tree: start.tree.clone(),
            changed: BTreeSet::new(),
            notes: Notes::default(),
        };
        let mut worktree = Self {
            repo: repo.clone(),
            site,
            memory,
            settled: false,
            patch: None,
        };
        let began = Instant::now();
        match &spare {
            Some(spare) if spare.indexed == start.tree => worktree.refill(&index)?,
            _ => worktree.write_files(&index, &start.tree)?,
        }
        if spare.is_none() && began.elapsed() > LONG_CHECKOUT {
            worktree.outwait_racy_second(&index)?;
        }
        worktree.start_from(&index, start)?;
        let (finished, folder_mode) = (
            worktree.file_clock()?,
            worktree.path().metadata().at(worktree.path())?.mode(),
        );
        worktree.memory.notes.checkout = Some(Checkout {
            tree: start.tree.clone(),
            conditions,
            finished,
            folder_mode,
        });
        worktree.drop_unignored(&spare.map(|spare| spare.kept).unwrap_or_default())?;
        if worktree.site.branch.is_some() {
            worktree.run_checkout_hook()?;
        }
        Ok(worktree)
    }

    /// Replaces the files, base and branch tip, after saving whatever is there now.
    pub fn switch(&mut self, start: &Start) -> Result<()> {
        self.save()?;
        let index = self.draft_index(&self.submission_index())?;
        self.rescue_edited_context()?;
        self.write_files(&index, &start.tree)?;
        self.start_from(&index, start)?;
        // An input that covers a tracked file has just been overwritten.
        self.restore_context(|_| true).map(drop)
    }

    /// Git cannot trust the times of files from the same second as the index, so each scan reads them all again. Once
    /// that second is over and nobody has been here, the index can truthfully be dated later.
    fn outwait_racy_second(&self, index: &Path) -> Result<()> {
        let since_epoch = |time: SystemTime| {
            time.duration_since(SystemTime::UNIX_EPOCH)
                .unwrap_or_default()
        };
        let written = since_epoch(
            index
                .metadata()
                .and_then(|index| index.modified())
                .at(index)?,
        );
        let safe = Duration::from_secs(written.as_secs() + 1) + CLOCK_TICK;
        std::thread::sleep(
            safe.saturating_sub(since_epoch(self.file_clock()?))
                .min(Duration::from_secs(1) + CLOCK_TICK),
        );
        let now = self.file_clock()?;
        File::open(index)
            .and_then(|index| index.set_modified(now))
            .at(index)
    }

    /// Takes `index`, which describes the files on disk, as the state that `start` names.
    fn start_from(&mut self, index: &Path, start: &Start) -> Result<()> {
        let base_tree = self.repo.objects()?.tree_of(&start.base)?;
        files::copy_index(index, &self.base_index())?;
        let mut changed = BTreeSet::new();
        if base_tree != start.tree {
            self.git(&self.base_index())
                .args(["read-tree", "--reset", base_tree.as_str()])
                .run()?;
            changed.extend(self.repo.changed_paths(&base_tree, &start.tree)?);
        }
        (self.memory.base, self.memory.head) = (start.base.clone(), start.head.clone());
        // Any of them may be ignored. The next staging finds out which, and lets the others go.
        self.memory.notes.forced = changed.clone();
        self.memory
            .notes
            .conflicted
            .extend(start.conflicts.iter().cloned());
        self.point_branch()?;
        files::copy_index(index, &self.real_index())?;
        self.populate_submodules()?;
        self.adopt(index, start.tree.clone(), changed)
    }

    /// Makes the files that `index` describes into those of `tree`.
    pub(super) fn write_files(&self, index: &Path, tree: &TreeId) -> Result<()> {
        self.git(index)
            .set("checkout.workers", "0")
            .args(["read-tree", "--reset", "-u", tree.as_str()])
            .run()
            .map(drop)
    }

    /// As `git worktree add` would. What it writes counts as set-up.
    ///
    /// A scratch checkout, which may hold a stranger's change, is made without it.
    pub fn run_checkout_hook(&mut self) -> Result<()> {
        if !self.has_hook(self.repo.config()?, "post-checkout") {
            return Ok(());
        }
        self.admit(super::Tool::Setup)?;
        let head = self.memory.head.as_str();
        let hook = [
            "hook",
            "run",
            "--ignore-missing",
            "post-checkout",
            "--",
            &"0".repeat(head.len()),
            head,
            "1",
        ];
        let log = self.site.private.join("post-checkout.log");
        let ran = self
            .repo
            .runner
            .with_hooks(&self.site.path)
            .args(hook)
            .finish_logged(&log)?;
        if ran.ending != Ending::Exited(0) {
            return Err(Error::needs_user(format!(
                "the post-checkout hook {}:\n{}",
                ran.ending,
                message(&ran.stdout)
            )));
        }
        self.tidy().map(drop)
    }
}
