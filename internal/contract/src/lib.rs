//! The vocabulary that every other crate shares, and the files that users write.
//!
//! [`RepoPath`], [`TreeId`] and [`FileDiff`] describe changes. A [`Document`] reads a [`Task`], a profile or
//! daemon.yaml with a [`Report`] of its faults, and [`resolve()`] lays them over each other as [`Settings`].
//! An agent gets an [`ExecutorRequest`] or a [`ReviewRequest`] and gives an [`ExecutorAnswer`] or a
//! [`Verdict`]. This crate reads the files that it validates; it writes nothing and starts no program.

mod answer;
mod diff;
mod document;
mod duration;
mod formats;
mod id;
mod path_rules;
mod repo_path;
mod report;
mod request;
mod resolve;
mod schema;
mod settings;
mod status;
mod task_file;
mod text;
mod yaml;

pub use answer::*;
pub use diff::*;
pub use document::*;
pub use duration::*;
pub use formats::*;
pub use id::*;
pub use path_rules::*;
pub use repo_path::*;
pub use report::*;
pub use request::*;
pub use resolve::*;
pub use schema::*;
pub use settings::*;
pub use status::*;
pub use task_file::*;
pub use text::*;
