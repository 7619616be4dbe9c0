//! The files that users write: reading YAML, the formats, their layering and their schemas.
//!
//! A [`Document`] reads a [`Task`], a profile or daemon.yaml with a [`Report`] of its faults, and
//! [`resolve()`] lays them over each other as settings. This crate reads the files that it
//! validates; it writes nothing and starts no program.

mod document;
mod duration;
mod formats;
mod report;
mod resolve;
mod schema;
mod task_file;
mod yaml;

pub use document::*;
pub use duration::*;
pub use formats::*;
pub use report::*;
pub use resolve::*;
pub use schema::*;
pub use task_file::*;
