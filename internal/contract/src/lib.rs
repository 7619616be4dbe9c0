//! The vocabulary that every other crate shares, and the files that users write.
//!
//! [`RepoPath`], [`TreeId`] and [`FileDiff`] describe changes. A [`Document`] reads a [`Task`], a profile or
//! daemon.yaml with a [`Report`] of its faults, and [`resolve()`] lays them over each other as [`Settings`].
//! An agent gets an [`ExecutorRequest`] or a [`ReviewRequest`] and gives an [`ExecutorAnswer`] or a
//! [`Verdict`]. This crate reads the files that it validates; it writes nothing and starts no program.

mod activity;
mod answer;
mod diff;
mod error;
mod id;
mod path_rules;
mod repo_path;
mod request;
mod session;
mod settings;
mod status;
mod text;

pub use activity::ActivityKind;
pub use answer::*;
pub use diff::*;
pub use error::*;
pub use id::*;
pub use path_rules::*;
pub use repo_path::*;
pub use request::*;
pub use session::*;
pub use settings::*;
pub use status::*;
pub use text::*;
