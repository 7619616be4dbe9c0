//! The root on disk: queue folders, claims, journals and evidence.
//!
//! A [`Root`] hands out each task's [`RunDir`]. Only the holder of its [`Claim`] may append to the task's journal or
//! move its file; anyone may read. The operating system drops a claim when its owner dies, so nothing has to expire.
//!
//! This crate touches nothing outside the root, and does not know what the events in a journal mean.

mod daemons;
mod disk;
mod error;
mod journal;
mod limits;
mod queue;
mod root;
mod run_dir;

pub use daemons::{DaemonInfo, Presence};
pub use disk::{read_versioned, write_atomic, write_evidence, write_versioned};
pub use error::{At, Error};
pub use journal::{Entry, Journal};
pub use limits::ProviderPause;
pub use queue::{Place, is_task_file_name};
pub use root::{Root, repo_key};
pub use run_dir::{Claim, RunDir};

type Result<T, E = Error> = std::result::Result<T, E>;

/// The version of every format that this crate stores.
const VERSION: u32 = 1;
