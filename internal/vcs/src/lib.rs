//! Everything that Galley does to a git repository.
//!
//! A [`Repo`] is the user's repository, whose checkout, index, stash and branches are never
//! changed, except by [`UserBranch`] when a task lands. A [`Worktree`] is one task's own checkout
//! of it. Staging turns the files on disk into a [`Submission`], an immutable tree with its
//! [`Patch`], and [`Worktree::commit`] makes a commit of a tree that the gate accepted, and of no
//! other. A [`Pool`] keeps the files of released worktrees for later tasks.
//!
//! A question has `false` or `None` for its answer only when git said so. If git crashed, ran out
//! of time or found the repository damaged, the result is an [`Error`].
//!
//! This crate may touch the task's worktree, its branch, and refs under `refs/galley/`. Objects are
//! read in process; whatever involves filters, hooks, signing or the network is done by the user's
//! own `git`.

mod branches;
mod config;
mod confined;
mod confined_hooks;
mod disk;
mod error;
mod excerpt;
mod files;
mod git;
mod hidden_text;
mod history;
mod leftovers;
mod merge;
mod objects;
mod outline;
mod parcel;
mod patch;
mod path_set;
mod pins;
mod pool;
mod preflight;
mod probe;
mod remote;
mod repo;
mod revision;
mod snapshot;
mod stale_locks;
mod threads;
mod user_branch;
mod worktree;

pub use error::Error;
pub use excerpt::Excerpt;
pub use files::remove as remove_all;
pub use git::Timing;
pub use history::{Change, LoggedCommit};
pub use leftovers::{leftovers, remove_leftover};
pub use merge::Merge;
pub use objects::Objects;
pub use parcel::ParcelFiles;
pub use patch::Patch;
pub use pool::Pool;
pub use remote::Pushed;
pub use repo::Repo;
pub use snapshot::Snapshot;
pub use user_branch::UserBranch;
pub use worktree::{Committed, Input, Restored, Site, Start, Submission, Tool, Worktree};

type Result<T, E = Error> = std::result::Result<T, E>;
