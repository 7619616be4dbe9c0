//! Everything that Galley does to a git repository.
//!
//! A [`Repo`] is the user's repository, whose checkout, index, stash and branches are never changed. A [`Worktree`] is
//! one task's own checkout of it. Staging turns the files on disk into a [`Submission`], an immutable tree with its
//! [`Patch`], and [`Worktree::commit`] makes a commit of a tree that the gate accepted, and of no other.
//!
//! This crate may touch the task's worktree, its branch, and refs under `refs/galley/`. Objects are read in process;
//! whatever involves filters, hooks, signing or the network is done by the user's own `git`.

mod config;
mod error;
mod git;
mod hidden_text;
mod merge;
mod objects;
mod old_names;
mod patch;
mod path_set;
mod pool;
mod preflight;
mod remote;
mod repo;
mod snapshot;
mod stale_locks;
mod survey;
mod worktree;

pub use error::Error;
pub use git::Timing;
pub use merge::Merge;
pub use objects::Objects;
pub use old_names::FORGE_TOKENS;
pub use patch::Patch;
pub use pool::Pool;
pub use remote::Pushed;
pub use repo::Repo;
pub use snapshot::Snapshot;
pub use worktree::{Committed, Input, Site, Start, Submission, Tool, Worktree};

type Result<T, E = Error> = std::result::Result<T, E>;
