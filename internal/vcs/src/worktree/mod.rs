//! A task's own checkout.
//!
//! Nothing that an agent can edit is trusted. Galley keeps two private indexes beside the evidence, one of the base and
//! one of the last submission, and a [`Memory`] of whose files are whose. The worktree's real index and HEAD are only
//! ever overwritten from those.

mod checkout;
mod commit;
pub(crate) mod files;
mod guests;
mod head;
mod inputs;
mod link;
mod litter;
mod memory;
mod release;
mod scan;
mod scrub;
mod shared;
pub(crate) mod spare;
mod stage;
mod submodules;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use checkout::Start;
pub use commit::Committed;
use galley_contract::{RepoPath, TaskId, TreeId};
pub use guests::Tool;
pub use inputs::Input;
use memory::Memory;
pub use stage::Submission;

use crate::git::Git;
use crate::{Patch, Repo, Result};

/// Where a task's worktree is, or will be.
#[derive(Debug, Clone)]
pub struct Site {
    pub task: TaskId,
    pub path: PathBuf,
    /// `None` for a scratch checkout, whose HEAD stays detached.
    pub branch: Option<String>,
    /// A folder outside the worktree for what Galley knows about it.
    pub private: PathBuf,
}

impl Site {
    fn spare(&self) -> PathBuf {
        spare::Spare::folder_in(self.private.parent().unwrap_or(&self.private))
    }
}

#[derive(Debug)]
pub struct Worktree {
    repo: Repo,
    site: Site,
    memory: Memory,
    /// Nothing has run here since the files were last seen to be the submission, so they need no new scan.
    settled: bool,
    /// From the base to the last submission, if staging has just read it.
    patch: Option<Arc<Patch>>,
}

impl Worktree {
    /// The worktree that [`Self::create`] finished making at `site`, repaired if need be; `None` if it is gone.
    ///
    /// No program that ran in it may still be alive.
    pub fn open(repo: &Repo, site: Site) -> Result<Option<Self>> {
        let Some(memory) = Memory::load(&site.private)?.filter(|_| site.path.is_dir()) else {
            return Ok(None);
        };
        let mut worktree = Self {
            repo: repo.clone(),
            site,
            memory,
            settled: false,
            patch: None,
        };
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
        &self.memory.tree
    }

    /// From the base to the last submission.
    pub fn patch(&self) -> Result<Arc<Patch>> {
        let anew = || {
            self.repo
                .diff(
                    &self.repo.objects()?.tree_of(&self.memory.base)?,
                    &self.memory.tree,
                )
                .map(Arc::new)
        };
        self.patch.clone().map_or_else(anew, Ok)
    }

    fn on_disk(&self, path: &RepoPath) -> PathBuf {
        self.site.path.join(path.as_path())
    }

    fn remember(&self) -> Result<()> {
        self.memory.save(&self.site.private)
    }

    fn base_index(&self) -> PathBuf {
        self.site.private.join("base.index")
    }

    /// Named after its tree, so that a crash cannot leave the memory describing another index.
    fn index_of(&self, tree: &TreeId) -> PathBuf {
        self.site.private.join(format!("{tree}.index"))
    }

    fn submission_index(&self) -> PathBuf {
        self.index_of(&self.memory.tree)
    }

    fn real_index(&self) -> PathBuf {
        self.memory.admin.join("index")
    }

    /// A copy of `index` to work on.
    fn draft_index(&self, index: &Path) -> Result<PathBuf> {
        let draft = self.site.private.join("draft.index");
        files::remove(&draft.with_extension("index.lock"))?;
        files::copy_index(index, &draft)?;
        Ok(draft)
    }

    /// Git on this worktree and `index`, wherever the `.git` file points and whatever settings would hide a change.
    fn git(&self, index: &Path) -> Git<'_> {
        let pinned = [
            ("core.fileMode", self.memory.file_mode),
            ("core.symlinks", self.memory.symlinks),
            ("core.trustctime", true),
            ("core.ignoreCase", false),
            ("core.ignoreStat", false),
            ("core.sparseCheckout", false),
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
            .set("core.checkStat", "default");
        pinned
            .iter()
            .fold(git, |git, (key, value)| git.set(key, value.to_string()))
            .env("GIT_DIR", &self.memory.admin)
            .env("GIT_WORK_TREE", &self.site.path)
            .env("GIT_INDEX_FILE", index)
    }
}
