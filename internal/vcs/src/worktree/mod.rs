//! A task's own checkout.
//!
//! Nothing that an agent can edit is trusted. Galley keeps two private indexes beside the evidence,
//! one of the base and one of the last submission, and a [`WorktreeState`] of whose files are
//! whose. The worktree's real index and HEAD are only ever overwritten from those.

pub(crate) mod admin;
mod checkout;
mod clean;
mod commit;
mod head;
mod hooks;
mod inputs;
mod link;
mod live;
pub(crate) mod pooled;
mod private_index;
mod release;
mod scan;
mod scratch;
mod shared;
mod sparse;
mod stage;
mod state;
mod submodules;
mod tool_output;
mod tools;
mod trust;
mod untracked;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

pub(crate) use admin::MARK;
pub use checkout::Start;
pub use commit::Committed;
use galley_contract::{RepoPath, TaskId, TreeId};
pub(crate) use head::REFLOG_NOTE;
pub use inputs::Input;
pub use stage::Submission;
use state::{Stored, WorktreeState};
pub use tools::Tool;
pub use trust::Restored;

use crate::git::Git;
use crate::{Patch, Repo, Result, disk, files, leftovers};

/// Where a task's worktree is, or will be.
#[derive(Debug, Clone)]
pub struct Site {
    pub task: TaskId,
    pub path: PathBuf,
    /// The task's branch, or `None` for a scratch checkout, whose HEAD stays detached.
    pub branch: Option<String>,
    /// A folder outside the worktree for what Galley knows about it.
    pub private: PathBuf,
}

impl Site {
    fn pooled_folder(&self) -> PathBuf {
        pooled::PooledWorktree::folder_in(self.private.parent().unwrap_or(&self.private))
    }

    /// Deletes `path`, and moves what cannot be deleted beside the worktree.
    fn clear_away(&self, path: &Path) -> Result<()> {
        leftovers::clear_away(path, self.path.parent().unwrap_or(&self.path))?;
        Ok(())
    }
}

/// A task's own checkout, with what Galley knows about who wrote each of its files.
#[derive(Debug)]
pub struct Worktree {
    repo: Repo,
    site: Site,
    state: WorktreeState,
    /// Nothing has run here since the files were last seen to be the submission, so they need no
    /// new scan.
    is_unchanged: bool,
    /// When a folder had last changed, at the time that the last submission was staged or checked
    /// out.
    last_folder_change: Option<SystemTime>,
    /// The patch from the base to the last submission, if staging has just read it.
    patch: Option<Arc<Patch>>,
}

impl Worktree {
    /// The worktree that [`Self::create`] finished making at `site`, repaired if need be; `None` if
    /// it is gone.
    ///
    /// It is `None` too for a scratch checkout that cannot be trusted, and for a worktree whose
    /// state is damaged, once its files have been moved to `rescued/`.
    ///
    /// No program that ran in it may still be alive.
    pub fn open(repo: &Repo, site: Site) -> Result<Option<Self>> {
        let stored = WorktreeState::load(&site.private)?;
        let state = match stored {
            Stored::State(state) => *state,
            Stored::Damaged if site.branch.is_some() && site.path.is_dir() => {
                site.rescue_without_state(repo)?;
                return Ok(None);
            }
            Stored::Damaged | Stored::Nothing => return Ok(None),
        };
        let mut worktree = Self {
            repo: repo.clone(),
            site,
            state,
            is_unchanged: false,
            last_folder_change: None,
            patch: None,
        };
        worktree.resume_restore()?;
        if !worktree.path().is_dir() {
            return Ok(None);
        }
        worktree.follow_repository()?;
        let may_be_damaged = !worktree.is_trusted() || worktree.may_have_lost_files()?;
        if may_be_damaged && worktree.site.branch.is_none() {
            return Ok(None);
        }
        worktree.check_own_folder()?;
        if may_be_damaged {
            worktree.distrust()?;
            worktree.mend_after_cut()?;
        }
        worktree.state.notes.mounting = Some(disk::mounting(worktree.path())?);
        worktree.repair()?;
        Ok(Some(worktree))
    }

    /// The repository that this is a checkout of.
    pub fn repo(&self) -> &Repo {
        &self.repo
    }

    /// The top folder of the checkout.
    pub fn path(&self) -> &Path {
        &self.site.path
    }

    /// The last submission's tree.
    pub fn tree(&self) -> &TreeId {
        &self.state.tree
    }

    /// The patch from the base to the last submission.
    pub fn patch(&self) -> Result<Arc<Patch>> {
        if let Some(patch) = &self.patch {
            return Ok(patch.clone());
        }
        let base = self.repo.objects()?.tree_of(&self.state.base)?;
        Ok(Arc::new(self.repo.diff(&base, &self.state.tree)?))
    }

    fn on_disk(&self, path: &RepoPath) -> PathBuf {
        self.site.path.join(path.as_path())
    }

    /// Writes the state to disk. The files may change from now on, so they no longer count as
    /// synced.
    fn save_state(&self) -> Result<()> {
        files::remove(&self.synced_mark())?;
        self.state.save(&self.site.private)
    }

    fn base_index(&self) -> PathBuf {
        self.site.private.join("base.index")
    }

    /// The private index of `tree`. It is named after its tree, so that a crash cannot leave the
    /// state describing another index.
    fn index_of(&self, tree: &TreeId) -> PathBuf {
        self.site.private.join(format!("{tree}.index"))
    }

    fn submission_index(&self) -> PathBuf {
        self.index_of(&self.state.tree)
    }

    fn real_index(&self) -> PathBuf {
        self.state.admin.join("index")
    }

    /// Makes each index that is missing or damaged again, from its tree.
    fn repair_indexes(&self) -> Result<()> {
        let trees = [
            (self.base_index(), self.state.base.as_str()),
            (self.submission_index(), self.state.tree.as_str()),
        ];
        for (index, tree) in trees {
            if files::is_whole_index(&index)? {
                continue;
            }
            let draft = self.empty_draft_index()?;
            self.git(&draft).args(["read-tree", tree]).execute()?;
            self.mark_left_out(&draft)?;
            // This notes which files are unchanged. Git may refuse, as some of them are not.
            self.git(&draft)
                .args(["update-index", "-q", "--refresh"])
                .try_run()?;
            disk::sync(&draft)?;
            fs_err::rename(&draft, &index)?;
        }
        if files::metadata(&self.real_index()).is_none() {
            files::copy_index(&self.submission_index(), &self.real_index())?;
        }
        Ok(())
    }

    /// A place for a new index.
    fn empty_draft_index(&self) -> Result<PathBuf> {
        let draft = self.site.private.join("draft.index");
        files::remove(&draft.with_extension("index.lock"))?;
        files::remove(&draft)?;
        Ok(draft)
    }

    /// A copy of `index` to work on.
    fn draft_index(&self, index: &Path) -> Result<PathBuf> {
        let draft = self.empty_draft_index()?;
        files::copy_index(index, &draft)?;
        Ok(draft)
    }

    /// Git on this worktree and `index`, wherever the `.git` file points and whatever settings
    /// would hide a change.
    fn git(&self, index: &Path) -> Git<'_> {
        let pinned = [
            ("core.fileMode", self.state.file_mode),
            ("core.symlinks", self.state.symlinks),
            ("core.trustctime", true),
            ("core.ignoreCase", false),
            ("core.ignoreStat", false),
            ("core.sparseCheckout", self.is_sparse()),
            ("sparse.expectFilesOutsideOfPatterns", false),
            ("core.splitIndex", false),
            ("core.untrackedCache", false),
            ("index.sparse", false),
            ("index.skipHash", false),
            ("submodule.recurse", false),
        ];
        let git = self
            .repo
            .runner
            .git(&self.site.path)
            .filtering(&self.repo, &self.site.path)
            .set("core.checkStat", "default");
        pinned
            .iter()
            .fold(git, |git, (key, value)| git.set(key, value.to_string()))
            .env("GIT_DIR", &self.state.admin)
            .env("GIT_WORK_TREE", &self.site.path)
            .env("GIT_INDEX_FILE", index)
    }
}
