//! Scratch repositories, scripted agents and stand-in servers for Galley's tests.

mod tool;
mod wait;

pub use tool::tool;
pub use wait::{is_alive, wait_until};
