//! Agents that speak the Agent Client Protocol: JSON-RPC, one message a line, on stdin and stdout.
//!
//! [`Client`] is the driver. It opens a session, sends the prompt, and collects the reply in a
//! [`Turn`](turn::Turn), while [`Rules`](permission::Rules) answer each request for permission.
//! What it sends depends only on what it has read, so reading a run's log again gives the same
//! report.

mod client;
mod connection;
mod failure;
mod greeting;
mod permission;
pub(crate) mod programs;
mod session;
mod turn;
mod usage;

pub(super) use self::client::Client;
pub use self::greeting::greet;
