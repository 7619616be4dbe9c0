//! Runs any program within limits, keeps its output, and ends what it started.
//!
//! A [`ProcessScope`] stands for everything started on behalf of one task. A [`Program`] runs one
//! program in that scope, under a [`Policy`] that says what it may inherit and which sandbox
//! confines it. It reads an [`Input`], sends its output to [`Sink`]s
//! and reports how it ended as [`Finished`], or runs beside its caller as a
//! [`Background`]. Each process inherits a mark of its scope and program, so strays are found even
//! after Galley itself was killed.
//!
//! This crate starts programs, writes the logs it is told to, reads the system's process table, and
//! signals only processes that carry its mark, or have one that does as an ancestor or group
//! leader.

mod awake;
mod background;
mod command_log;
mod ending;
mod find;
mod input;
mod limits;
mod lines;
mod mark;
mod pipes;
mod platform;
mod policy;
mod program;
mod running;
mod scope;
mod sink;
mod sweep;

pub use awake::KeepAwake;
pub use background::Background;
pub use command_log::mask_credentials;
pub use ending::{Ending, Finished};
pub use find::find_program;
pub use input::Input;
pub use limits::Activity;
pub use mark::VARIABLE as MARK_VARIABLE;
pub use policy::Policy;
pub use program::Program;
pub use scope::ProcessScope;
pub use sink::Sink;
