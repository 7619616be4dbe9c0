//! The only writer of journals: intake, the scheduler, the driver, requests and views.
//!
//! An [`Engine`] is a root with its settings. Every change that a person or a program asks for is a
//! [`Request`] to [`Engine::handle`]. The driver takes a claimed task from step to step: a step
//! reads the task's state, has a worker run its jobs, and gives events. A first run, a resume after
//! a crash and a requeue are the same code, and a [`TaskView`] is a picture of the same state.
//!
//! This crate joins the others together. It never talks to the terminal.

mod activity;
mod agents;
mod branch_review;
mod checks;
mod claim;
mod daemon;
mod disk_watch;
mod dispatch;
mod driver;
mod engine;
mod error;
mod eval;
mod folders;
mod foreground;
mod gc;
mod hosting;
mod inbox;
mod intake;
mod landing;
mod models;
mod notifications;
mod planning;
mod profiles;
mod pulls;
mod requests;
mod rounds;
mod sandboxes;
mod schedules;
mod scratch;
mod services;
mod spending;
mod steps;
mod tasks;
mod view;
mod waiting;

pub use activity::{Activity, ActivityReader};
pub use branch_review::{PostedView, ReviewOptions, ReviewView};
pub use checks::Trial;
pub use daemon::{DaemonControl, DaemonOptions, DaemonStatus, RECORDED_VARIABLES};
pub use dispatch::WorkersView;
pub use engine::Engine;
pub use eval::{Eval, EvalScore, EvalView, Mean, Share};
pub use galley_contract::ActivityKind;
pub use galley_store::{DaemonInfo, ProviderPause, is_task_file_name};
pub use galley_task::{Action, Actor};
pub use galley_vcs::Patch;
pub use gc::{GcOptions, Reclaimed};
pub use hosting::JobHost;
pub use intake::{Batch, TaskOverrides, TaskSource};
pub use landing::{LandingResult, LandingStatus, LandingView};
pub use planning::{DraftView, PlanOptions, PlanView};
pub use profiles::{ProfileFiles, ProfileKind};
pub use pulls::{address, with_chosen_remotes};
pub use requests::EditsLeftOut;
pub use requests::{Removal, Request, Requeue, Response, TaskRequest};
pub use schedules::ScheduleView;
pub use view::FindingCounts;
pub use view::InstructionView;
pub use view::PlacementView;
pub use view::{
    ApprovalView, AttemptView, CheckView, CriterionView, Earlier, FindingView, Lines, Mark, PrView,
    ProfileView, Remarks, ReportView, ReportedTask, RoundView, RulingView, SettingView, Stamp,
    SubjectView, Summary, TaskFilter, TaskState, TaskView, Totals, parse_past_time, words,
};

type Result<T = (), E = galley_contract::Error> = std::result::Result<T, E>;
