//! Scratch repositories, scripted agents and stand-in servers for Galley's tests.
//!
//! A [`Scratch`] is a temporary home, repository and root with an environment of its own. An
//! [`Agent`] plays a list of [`Step`]s and records its calls; a [`Task`] puts two of them in a task
//! file. A [`World`] adds the `galley` binary, so that a command test reads as a short story.
//!
//! Everything here panics on failure, and writes only under the system's temporary folder.

mod agent;
mod fleet;
pub mod forge;
mod fuzz;
mod model;
mod running;
mod scratch;
mod task;
mod temporal;
mod tool;
mod wait;
mod world;

pub use agent::{Agent, Call, Step, accept, answer, decline, finding, rate_limited, revise, sh};
pub use fleet::Fleet;
pub use fuzz::fuzz;
pub use model::{ModelRequest, ModelServer, Turn, Wire};
pub use running::{Outcome, Running};
pub use scratch::Scratch;
pub use task::Task;
pub use temporal::{Port, TemporalServer};
pub use tool::tool;
pub use wait::{is_alive, wait_until};
pub use world::World;
