//! Setting Galley up: `init`, `doctor`, drafts of tasks, and the plugin with its hooks.
//!
//! A [`Survey`] is what `init` finds in a repository, and it makes a [`Proposal`] for each file
//! that could be written. [`diagnose`] gives a [`Diagnosis`] for each thing that a task needs, and
//! [`new_draft`] starts a task file. A [`PluginHost`] installs the plugin, whose hooks then arrive
//! as [`HookEvent`]s. A [`ServiceEnvironment`] holds the variables that the daemon needs as a
//! service.
//!
//! This crate sits above the engine. It writes no journal and never talks to the terminal.

mod detect;
mod doctor;
mod draft;
mod files;
mod hook;
mod init;
mod plugin;
mod sandbox;
mod service;
mod sharing;
mod templates;

pub use detect::{Project, ProjectCheck, SkippedCommand};
pub use doctor::{Diagnosis, Health, daemon_environment, diagnose, diagnose_by_running};
pub use draft::new_draft;
pub use files::{stale_schemas, write_file, write_schemas_to};
pub use hook::HookEvent;
pub use init::{FileState, Proposal, Survey, propose_profiles, survey};
pub use plugin::{PluginHost, install_plugin};
pub use sandbox::TrialSandbox;
pub use service::ServiceEnvironment;

type Result<T, E = galley_contract::Error> = std::result::Result<T, E>;
