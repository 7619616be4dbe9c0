//! The jobs that Galley runs on a checkout.
//!
//! A [`Job`] is data: it names trees by id and evidence by [`EvidenceName`], and holds no path of
//! the checkout or the root. A [`Worker`] runs one and gives an [`Outcome`], reporting on the way
//! through a [`JobIo`]. [`LocalWorker`] does so on this machine. [`ShellSettings`] gives a job the
//! project's variables and its services, which never outlive the job.
//!
//! Every program that may run an agent's code starts here, or from a git hook. It is confined if
//! the checkout's repository is. This crate sees no journal, root or engine.

mod agent;
mod check;
mod confine;
mod context;
mod job;
mod local;
mod python;
mod review;
mod reviewer_programs;
mod script;
mod service_files;
mod services;
mod set_up;
mod shell;
mod siblings;
mod stage;
mod tear_down;

pub use agent::{AgentCall, Question, Reply};
pub use check::CheckJob;
pub use confine::{CONVERSATIONS, OUTBOXES, conversation_folder};
pub use context::{CheckoutRole, TaskContext};
pub use job::{EvidenceName, Job, JobInput, JobIo, JobKey, Outcome, Worker};
pub use local::LocalWorker;
pub use review::ReviewJob;
pub use reviewer_programs::check_reviewer_programs;
pub use set_up::SetUpJob;
pub use shell::ShellSettings;
pub use stage::{PeoplesWork, StageJob, leave_out_tracked_folders};
pub use tear_down::TearDownJob;

type Result<T = (), E = galley_contract::Error> = std::result::Result<T, E>;
