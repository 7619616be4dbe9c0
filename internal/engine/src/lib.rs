//! The steps of a task, the scheduler and the daemon.
//!
//! An [`Engine`] is a root with its settings, and every command is one of its methods. Inside, a task's state is a fold
//! over its journal (`history`); a pure function picks the next step from that state; a step does its work, writes its
//! evidence and appends an event (`steps`). A first run, a resume after a crash and a requeue are the same code, and a
//! [`TaskView`] is a picture of the same state.
//!
//! This crate joins the others together. It never talks to the terminal.

mod actions;
mod activity;
mod claimed;
mod daemon;
mod dependencies;
mod drive;
mod engine;
mod error;
mod facade_additions;
mod history;
mod intake;
mod notifications;
mod own_review;
mod panel;
mod providers;
mod pulls;
mod shell;
mod steps;
mod view;
mod waiting;

pub use actions::{Reclaimed, Requeue};
pub use activity::{Activity, ActivityKind, ActivityReader};
pub use daemon::{DaemonControl, DaemonOptions, DaemonStatus, RECORDED_VARIABLES};
pub use engine::Engine;
pub use error::Error;
pub use facade_additions::{DaemonInfo, Patch, ProviderPause, Stamp, is_task_file_name};
pub use history::Approval;
pub use intake::{Draft, ProfileFiles, ProfileKind};
pub use own_review::{PostedView, ReviewOrder, ReviewView};
pub use view::{AttemptView, CriterionView, FindingView, PrView, Summary, TaskView, words};

type Result<T, E = Error> = std::result::Result<T, E>;
