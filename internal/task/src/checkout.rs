//! What the journal knows of a task's worktree and branch.

use crate::WorktreePlan;

/// A task's worktree and branch, from the moment that it has chosen them.
#[derive(Debug, Clone)]
pub struct Checkout {
    pub plan: WorktreePlan,
    pub folder: FolderState,
    pub branch: BranchOwner,
}

/// What is at the planned folder.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FolderState {
    /// Nothing there is the task's.
    Absent,
    /// Whatever is there is the task's, even if it is only half a worktree.
    Reserved,
    /// A whole worktree.
    Present {
        /// Whether its files have followed the last move of the branch or the base.
        files: Freshness,
        /// Whether set-up has run for these files and inputs.
        setup: Freshness,
    },
}

/// Whether something that was derived from the task's state still matches it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Freshness {
    Current,
    Outdated,
}

/// Who may move the task's branch.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum BranchOwner {
    Task,
    /// The user may have checked it out, or added to it.
    User {
        /// Why the worktree outlived the handover, if it did.
        worktree_kept_because: Option<String>,
    },
}

impl Checkout {
    /// Whether Galley may remove what is at the planned folder.
    pub fn owns_folder(&self) -> bool {
        self.folder != FolderState::Absent
    }

    pub fn has_worktree(&self) -> bool {
        matches!(self.folder, FolderState::Present { .. })
    }

    /// Whether the worktree's files are from before the last move.
    pub fn files_lag(&self) -> bool {
        matches!(
            self.folder,
            FolderState::Present {
                files: Freshness::Outdated,
                ..
            }
        )
    }

    /// Whether the worktree is on the task's branch, with the files that the task goes on from.
    pub fn is_usable(&self) -> bool {
        self.has_worktree() && !self.is_released() && !self.files_lag()
    }

    pub fn is_set_up(&self) -> bool {
        matches!(
            self.folder,
            FolderState::Present {
                setup: Freshness::Current,
                ..
            }
        )
    }

    /// Whether the branch has been handed to the user.
    pub fn is_released(&self) -> bool {
        self.branch != BranchOwner::Task
    }

    pub fn kept_because(&self) -> Option<&str> {
        match &self.branch {
            BranchOwner::Task => None,
            BranchOwner::User {
                worktree_kept_because,
            } => worktree_kept_because.as_deref(),
        }
    }

    pub(crate) fn check_out(&mut self) {
        self.make_present();
        self.set_files(Freshness::Current);
        self.branch = BranchOwner::Task;
    }

    pub(crate) fn release(&mut self, worktree_kept_because: Option<String>) {
        match worktree_kept_because {
            Some(_) => self.make_present(),
            None => self.folder = FolderState::Absent,
        }
        self.branch = BranchOwner::User {
            worktree_kept_because,
        };
    }

    pub(crate) fn set_files(&mut self, freshness: Freshness) {
        if let FolderState::Present { files, .. } = &mut self.folder {
            *files = freshness;
        }
    }

    pub(crate) fn set_setup(&mut self, freshness: Freshness) {
        if let FolderState::Present { setup, .. } = &mut self.folder {
            *setup = freshness;
        }
    }

    fn make_present(&mut self) {
        if !self.has_worktree() {
            self.folder = FolderState::Present {
                files: Freshness::Outdated,
                setup: Freshness::Outdated,
            };
        }
    }
}
