//! The vocabulary that every other crate shares, and the files that users write.
//!
//! [`RepoPath`], [`TreeId`] and [`FileDiff`] describe changes. A [`Task`] and the profiles resolve to
//! [`Settings`]. An agent gets an [`ExecutorRequest`] or a [`ReviewRequest`] and gives an [`ExecutorAnswer`] or a
//! [`Verdict`]. This crate reads the files that it validates; it writes nothing and starts no program.

mod answer;
mod diff;
mod id;
mod path_rules;
mod repo_path;
mod request;
mod settings;
mod status;
mod text;

pub use answer::*;
pub use diff::*;
pub use id::*;
pub use path_rules::*;
pub use repo_path::*;
pub use request::*;
pub use settings::*;
pub use status::*;
pub use text::*;
