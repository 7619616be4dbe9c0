//! A task's events, the state that they fold to, and the step that follows. Pure.
//!
//! An [`Event`] is one line of a task's journal. [`Task::apply`] folds events into a [`Task`], and
//! [`next`] picks the [`Step`] that the task needs. [`availability`] says which [`Action`]s it
//! allows. A [`ReviewState`] and a [`RoundPlan`] serve a task and a person's branch alike.
//!
//! This crate reads no file and no clock, and starts no program.

mod actions;
mod attempt;
mod checkout;
mod checks;
mod event;
mod fold;
mod forge;
mod instructions;
mod landing;
mod message;
mod models;
mod next;
mod no_change;
mod participants;
mod questions;
mod rejection;
mod remote;
mod repeats;
mod restore;
mod resume;
mod review;
mod rulings;
mod takeover;
mod task;
mod unpushed;
mod work_order;

pub use actions::{Action, Availability, availability};
pub use attempt::{Attempt, AttemptStanding, Author, CheckRun, Execution, Progress, Submission};
pub use checkout::{BranchOwner, Checkout, FolderState, Freshness};
pub use checks::{
    Baseline, CheckState, baseline_checks, is_also_a_criterions, proof_checks, reject_unproved,
};
pub use event::{
    Actor, AdmittedTask, AgentRun, Approval, Cause, CommandReceived, Event, ForgeEvent, Position,
    PullEnding, PullHealth, PullRequestCommand, PullTarget, Rejection, RunResult, Staged,
    WaitReason, WorktreePlan,
};
pub use event::{FastForward, Landed, LandingEvent, Replayed};
pub use event::{Instruction, LeftOut};
pub use forge::{ForgeState, MAX_CI_FIXES, PendingRequests, Pull};
pub use instructions::Instructions;
pub use landing::{Acceptance, Judgement, LandingRun, LandingState};
pub use message::Message;
pub use next::{Step, next};
pub use participants::Participant;
pub use questions::Questions;
pub use remote::{JobEvent, QueuedJob, RemoteJob, RemoteState, StagingNotes};
pub use repeats::Repeats;
pub use review::{Conversations, OpenRound, ReviewState, RoundPlan, RoundState};
pub use takeover::{Takeover, Turn};
pub use task::{
    Configuration, Delivery, Lifecycle, Move, Preparation, Skeletons, SyncScope, Task, Work,
};
pub use unpushed::{Unpushed, Withdrawal};
pub use work_order::work_order;
