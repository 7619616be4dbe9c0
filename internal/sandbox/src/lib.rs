//! Confines the programs that run an agent's code.
//!
//! [`Backend::choose`] finds the way of confining that works on this machine. A [`Spec`] lists what
//! one run may reach. [`Sandbox::start`] makes the sandbox from the two, and [`Sandbox::confine`]
//! turns any number of commands into ones that run in it, with one home, one temporary folder and
//! one loopback between them. Dropping the sandbox removes it. [`Sandboxes`] holds what all the
//! sandboxes of one task share, and starts them.
//!
//! Part of the work has to be done in other processes. The [`Helper`] is the program that does it,
//! by calling [`helper_main`].

#![forbid(unsafe_code)]

mod backend;
mod folder;
mod helper;
#[cfg(target_os = "linux")]
mod linux;
mod mounts;
mod network;
mod private_git;
mod sandbox;
mod sandboxes;
mod seatbelt;
mod spec;
mod toolchains;
mod variables;

pub use backend::{Backend, Unavailable, remedy};
pub use folder::{abandoned_folders, remove_folder};
pub use helper::{Helper, helper_main};
pub use network::{PACKAGE_HOSTS, Refusal, RefusalReason, is_host_pattern};
pub use sandbox::Sandbox;
pub use sandboxes::{Refusals, Sandboxes};
pub use spec::{GitFolders, HomeMount, Spec};
