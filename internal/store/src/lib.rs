//! The root on disk: queue folders, claims, journals and inboxes.
//!
//! A [`Root`] hands out each task's [`RunDir`]. Only the holder of its [`Claim`] may append to the
//! task's [`Journal`] or move its file; anyone may read, or post to its [`Inbox`]. The operating
//! system drops a claim when its owner dies, so nothing has to expire.
//!
//! This crate touches nothing outside the root, and does not know what a journal's events mean.

mod daemons;
mod disk;
mod error;
mod inbox;
mod journal;
mod limits;
mod queue;
mod root;
mod run_dir;
mod versioned;

pub use daemons::{DaemonInfo, Presence, Slots};
pub use disk::{Lock, names_in, remove_if_present, sync_folder, write_atomic};
pub use error::Error;
pub use inbox::Inbox;
pub use journal::{Entry, Journal};
pub use limits::{ProviderPause, is_full};
pub use queue::{Place, is_task_file_name};
pub use root::{Root, repo_key};
pub use run_dir::{Claim, RunDir};
pub use versioned::{read_versioned, write_evidence, write_versioned};

type Result<T, E = Error> = std::result::Result<T, E>;
