//! What a daemon and a worker send each other, and the daemon's client for Temporal.
//!
//! A [`JobRequest`] and its [`JobResult`] travel with their trees and evidence as commits, under
//! the one ref that a [`JobRef`] stands for. Temporal carries only a [`Ticket`] that names that
//! commit, a [`Heartbeat`] with the latest lines of a [`LiveLog`], and a [`Receipt`]. [`Temporal`]
//! starts, follows and cancels a job over HTTP.
//!
//! This crate sees no journal, and runs no job.

mod credentials;
mod evidence;
mod job_ref;
mod live_log;
mod temporal;
mod wire;

pub use credentials::Credentials;
pub use evidence::{gather_evidence, gather_inputs, write_files};
pub use job_ref::{JobRef, Parcel};
pub use live_log::LiveLog;
pub use temporal::{ACTIVITY_TYPE, JobState, JobStatus, Temporal, WorkerView};
pub use wire::{
    CheckoutSpec, Fault, FinishedRun, Heartbeat, JobRequest, JobResult, Line, Receipt, Ticket,
    Work, decode, encode,
};

type Result<T = (), E = galley_contract::Error> = std::result::Result<T, E>;
