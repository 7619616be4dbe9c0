//! Making a worktree, and moving it to another tree.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use fs_err::{self as fs, File};
use galley_contract::{CommitId, RepoPath, TreeId};
use galley_process::Ending;

use super::pooled::{self, Checkout, PooledWorktree};
use super::state::{Notes, VERSION, WorktreeState};
use super::{Site, Worktree, admin};
use crate::git::message;
use crate::{Repo, Result, disk, files};

/// After a checkout this long, waiting for the next second costs less than reading its last files
/// in every scan.
const LONG_CHECKOUT: Duration = Duration::from_secs(1);
const CLOCK_TICK: Duration = Duration::from_millis(10);

/// What a worktree is to hold.
#[derive(Debug, Clone)]
pub struct Start {
    /// The commit that its change is measured from.
    pub base: CommitId,
    /// The tip of its branch.
    pub head: CommitId,
    /// Its files.
    pub tree: TreeId,
    /// The files with conflict markers that must be gone before a submission counts.
    pub conflicts: Vec<RepoPath>,
}

impl Worktree {
    /// Checks every file out, even from a sparse clone.
    ///
    /// The site must be recorded as the task's own: whatever an interrupted call left there is
    /// removed.
    pub fn create(repo: &Repo, site: Site, start: &Start) -> Result<Self> {
        Self::create_sparse(repo, site, start, &[])
    }

    /// Like [`Self::create`], but checks out only `folders` and the files directly in each folder
    /// above them, unless there is none. The other paths stay as the base has them.
    pub fn create_sparse(
        repo: &Repo,
        site: Site,
        start: &Start,
        folders: &[RepoPath],
    ) -> Result<Self> {
        Self::discard(repo, &site)?;
        fs::create_dir_all(&site.private)?;
        disk::sync_parent(&site.private)?;
        let config = repo.config()?;
        let index = site.private.join("draft.index");
        let conditions = pooled::conditions(repo, &site.private, folders)?;
        let pooled = PooledWorktree::move_in(repo, &site, &start.tree, &conditions, &index)?;
        let state = WorktreeState {
            version: VERSION,
            admin: admin::attach(repo, &site.path, start.head.as_str())?,
            file_mode: config.flag("core.filemode").unwrap_or(true),
            symlinks: config.flag("core.symlinks").unwrap_or(true),
            ignore_case: config.flag("core.ignorecase").unwrap_or(false),
            base: start.base.clone(),
            head: start.head.clone(),
            tree: start.tree.clone(),
            changed: BTreeSet::new(),
            notes: Notes {
                sparse: folders.to_vec(),
                mounting: Some(disk::mounting(&site.path)?),
                ..Notes::default()
            },
        };
        let mut worktree = Self {
            repo: repo.clone(),
            site,
            state,
            is_unchanged: true,
            last_folder_change: None,
            patch: None,
        };
        let began = Instant::now();
        match &pooled {
            Some(pooled) if pooled.indexed == start.tree && folders.is_empty() => {
                worktree.refill(&index, &pooled.stale)?
            }
            _ => worktree.write_files(&index, start)?,
        }
        if pooled.is_none() && began.elapsed() > LONG_CHECKOUT {
            worktree.redate_index(&index)?;
        }
        worktree.start_from(&index, start, true)?;
        worktree.note_checkout(conditions)?;
        worktree.drop_unignored(&pooled.map(|pooled| pooled.kept).unwrap_or_default())?;
        if worktree.site.branch.is_some() {
            worktree.run_checkout_hook()?;
        } else {
            // No later step may save it, and without its note of the checkout it cannot be pooled.
            worktree.save_state()?;
        }
        Ok(worktree)
    }

    /// Writes the files of `start` into the empty worktree.
    pub(super) fn write_anew(&mut self, start: &Start, moves_branch: bool) -> Result<()> {
        let index = self.empty_draft_index()?;
        self.write_files(&index, start)?;
        if !moves_branch && !self.handed_over().exists() {
            self.attach_head()?;
        }
        self.start_from(&index, start, moves_branch)?;
        let sparse = &self.state.notes.sparse;
        self.note_checkout(pooled::conditions(&self.repo, &self.site.private, sparse)?)
    }

    /// Puts HEAD on the branch, wherever that is.
    fn attach_head(&self) -> Result<()> {
        let Some(branch) = &self.site.branch else {
            return Ok(());
        };
        self.git(&self.real_index())
            .args(["symbolic-ref", "HEAD", &format!("refs/heads/{branch}")])
            .execute()
    }

    /// Records that the files have just been written, for the pool.
    fn note_checkout(&mut self, conditions: String) -> Result<()> {
        self.state.notes.checkout = Some(Checkout {
            tree: self.state.tree.clone(),
            conditions,
            finished: self.file_clock()?,
            folder_mode: fs::metadata(self.path())?.mode(),
        });
        Ok(())
    }

    /// Replaces the files, base and branch tip, after saving whatever is there now.
    pub fn switch(&mut self, start: &Start) -> Result<()> {
        if !self.is_trusted() {
            self.restore()?;
        }
        self.save()?;
        // From here on the files no longer count as synced.
        self.save_state()?;
        let index = self.draft_index(&self.submission_index())?;
        self.rescue_edited_context()?;
        if self.is_unchanged && self.state.base == start.base && self.state.tree == start.tree {
            self.go_on_from(&index, start, true)?;
        } else {
            self.write_files(&index, start)?;
            self.start_from(&index, start, true)?;
        }
        // An input that covers a tracked file has just been overwritten.
        self.restore_context(|_| true)?;
        Ok(())
    }

    /// Waits for the next second, and then dates `index` anew.
    ///
    /// Git cannot trust the times of files from the same second as the index, so each scan reads
    /// them all again. Once that second is over and nobody has been here, the index can truthfully
    /// be dated later.
    fn redate_index(&self, index: &Path) -> Result<()> {
        let since_epoch = |time: SystemTime| {
            time.duration_since(SystemTime::UNIX_EPOCH)
                .unwrap_or_default()
        };
        let written = since_epoch(fs::metadata(index)?.modified()?);
        let safe = Duration::from_secs(written.as_secs() + 1) + CLOCK_TICK;
        let wait = safe.saturating_sub(since_epoch(self.file_clock()?));
        std::thread::sleep(wait.min(Duration::from_secs(1) + CLOCK_TICK));
        Ok(File::open(index)?.set_modified(self.file_clock()?)?)
    }

    /// Takes `index`, which describes the files on disk, as the state that `start` names.
    pub(super) fn start_from(
        &mut self,
        index: &Path,
        start: &Start,
        moves_branch: bool,
    ) -> Result<()> {
        let base_tree = self.repo.objects()?.tree_of(&start.base)?;
        files::copy_index(index, &self.base_index())?;
        if base_tree != start.tree {
            files::remove(&self.base_index().with_extension("index.lock"))?;
            self.git(&self.base_index())
                .args(["read-tree", "--reset", base_tree.as_str()])
                .run()?;
        }
        self.go_on_from(index, start, moves_branch)
    }

    /// Like [`Self::start_from`], where the index of the base is right already.
    pub(super) fn go_on_from(
        &mut self,
        index: &Path,
        start: &Start,
        moves_branch: bool,
    ) -> Result<()> {
        let base_tree = self.repo.objects()?.tree_of(&start.base)?;
        let changed = BTreeSet::from_iter(self.repo.changed_paths(&base_tree, &start.tree)?);
        self.state.base = start.base.clone();
        self.state.head = start.head.clone();
        // An ignored file can only have come into the change by force.
        let is_file = |path: &&RepoPath| files::is_stageable(self.path(), path);
        self.state.notes.forced = self.ignored_among(changed.iter().filter(is_file))?;
        self.state
            .notes
            .conflicted
            .extend(start.conflicts.iter().cloned());
        self.hand_index_to_git(index, || match moves_branch {
            true => self.point_branch(),
            false => Ok(()),
        })?;
        self.populate_submodules(&changed)?;
        self.adopt(index, start.tree.clone(), changed)
    }

    /// Makes the files that `index` describes into those of `start`.
    pub(super) fn write_files(&self, index: &Path, start: &Start) -> Result<()> {
        let mut git = self.git(index).set("checkout.workers", "0");
        if self.is_sparse() {
            // Staging finds the change on disk, so all of it must be there.
            let base = self.repo.objects()?.tree_of(&start.base)?;
            let changed = self.repo.changed_paths(&base, &start.tree)?;
            git = git
                .set("core.sparseCheckoutCone", "true")
                .env("GIT_DIR", self.git_folder_with_patterns(&changed)?);
        }
        git.args(["read-tree", "--reset", "-u", start.tree.as_str()])
            .execute()
    }

    /// Runs the `post-checkout` hook, as `git worktree add` would. What it writes counts as set-up.
    ///
    /// A scratch checkout, which may hold a stranger's change, is made without it.
    pub fn run_checkout_hook(&mut self) -> Result<()> {
        if !self.has_hook(self.repo.config()?, "post-checkout") {
            return Ok(());
        }
        self.admit(super::Tool::Setup)?;
        let head = self.state.head.as_str();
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
        let ran = {
            let sandbox = self.hook_sandbox(self.repo.config()?)?;
            self.git_with_hooks(sandbox.as_ref())
                .args(hook)
                .finish_logged(&log)?
        };
        if ran.ending != Ending::Exited(0) {
            let output = message(&ran.stdout);
            let message = format!("the post-checkout hook {}:\n{output}", ran.ending);
            return Err(galley_contract::Error::needs_user(message).into());
        }
        self.tidy()?;
        Ok(())
    }
}
