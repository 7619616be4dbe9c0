//! Galley's drivers for agent programs, and their prompts.
//!
//! A [`Job`] says who runs, where and within which limits. [`execute`], [`review`], [`select`], [`discover_setup`]
//! and [`write_skeletons`] each put one kind of question to it and give a [`Run`]: an [`Outcome`], what it consumed,
//! and a [`Session`] to resume. They fail only when Galley's own I/O does.
//!
//! A run leaves its evidence in [`Job::dir`]. Asked again with the same folder and key, these functions give the
//! finished run and start nothing. Besides that folder, the crate touches only a private temporary folder for each
//! run, and the empty folders that an interrupted Codex leaves behind.

mod activity;
mod answer;
mod cli;
mod environment;
mod evidence;
mod guard;
mod job;
mod launch;
mod limit;
mod prompt;
mod ready;
mod run;
#[cfg(test)]
mod tests;

use std::io;

use galley_contract::{
    ExecutorAnswer, ExecutorRequest, ReviewRequest, Selection, SetupPlan, SkeletonAnswer, Verdict,
};

use crate::environment::Environment;
pub use crate::guard::Guard;
pub use crate::job::{Job, Outcome, Run, SelectionRequest, SetupRequest, SkeletonRequest};
pub use crate::limit::{Limit, LimitKind};
pub use crate::ready::{Billing, billing, check_ready};
use crate::run::Question;
pub use galley_contract::Session;

/// One attempt at a task. A run that ends well with no answer has completed, and its last words are the summary.
pub fn execute(job: &Job, request: &ExecutorRequest) -> io::Result<Run<ExecutorAnswer>> {
    Question::execute(request).ask(job, &Environment::current())
}

/// One reviewer's ruling, or the supervisor's if that is the job's role. Read-only, whatever the job's permission.
pub fn review(job: &Job, request: &ReviewRequest) -> io::Result<Run<Verdict>> {
    Question::review(job, request).ask(job, &Environment::current())
}

/// Picks among reviewers, with a cheap model where the program has one. Read-only.
pub fn select(job: &Job, request: &SelectionRequest) -> io::Result<Run<Selection>> {
    Question::select(request).ask(job, &Environment::current())
}

/// Looks for the commands that prepare a worktree.
pub fn discover_setup(job: &Job, request: &SetupRequest) -> io::Result<Run<SetupPlan>> {
    Question::discover_setup(request).ask(job, &Environment::current())
}

/// Writes a test skeleton for each criterion.
pub fn write_skeletons(job: &Job, request: &SkeletonRequest) -> io::Result<Run<SkeletonAnswer>> {
    Question::write_skeletons(request).ask(job, &Environment::current())
}

/// The prompt that [`execute`] sends.
pub fn work_order(request: &ExecutorRequest) -> String {
    prompt::work_order(&prompt::without_secrets(request))
}
