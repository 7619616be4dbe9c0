//! Galley's drivers for agent programs, and their prompts.
//!
//! An [`Invocation`] says who runs, where and within which limits. [`execute`], [`review`],
//! [`select`], [`discover_setup`] and [`write_skeletons`] each put one kind of question to it and
//! give a [`Run`]: an [`Outcome`], what it consumed, and a [`Session`](galley_contract::Session) to
//! resume. They fail only when Galley's own I/O does.
//!
//! A run leaves its evidence in [`Invocation::dir`]. Asked again with the same folder and key,
//! these functions give the finished run and start nothing. Besides that folder, the crate touches
//! only a private temporary folder for each run, and the empty folders that an interrupted Codex
//! leaves behind.
//!
//! A confined run needs an [`AgentSandbox`], which lends it the user's settings and login.

mod activity;
mod answer;
mod cli;
mod environment;
mod evidence;
mod files;
mod guard;
mod interactive;
mod invocation;
mod launch;
mod limit;
mod pacer;
pub mod paths;
mod project;
mod prompt;
mod question;
mod ready;
mod run;
mod sandbox;
#[cfg(test)]
mod tests;

use std::io;

use galley_contract::{
    ExecutorAnswer, ExecutorRequest, PlanAnswer, PlanRequest, ReviewRequest, Selection, SetupPlan,
    SkeletonAnswer, Verdict, VerifierAnswer, VerifierRequest,
};

pub use crate::cli::acp::greet;
use crate::environment::Environment;
pub use crate::guard::Guard;
pub use crate::interactive::Interactive;
pub use crate::invocation::{
    Invocation, Outcome, ProjectVariables, Run, SelectionRequest, SetupRequest, SkeletonRequest,
};
pub use crate::limit::{Limit, LimitKind};
use crate::question::Question;
pub use crate::ready::{
    Billing, billing, check_ready, codex_sandbox_probe, readiness, required_flags,
};
pub use crate::sandbox::{AgentSandbox, SandboxRequest};

/// One attempt at a task. A run that ends well with no answer has completed, and its last words are
/// the summary.
pub fn execute(
    invocation: &Invocation,
    request: &ExecutorRequest,
) -> io::Result<Run<ExecutorAnswer>> {
    Question::execute(request).ask(invocation, &Environment::current())
}

/// One reviewer's ruling, or the supervisor's if that is the invocation's role. Read-only, whatever
/// the invocation's permission.
pub fn review(invocation: &Invocation, request: &ReviewRequest) -> io::Result<Run<Verdict>> {
    Question::review(invocation, request).ask(invocation, &Environment::current())
}

/// Picks among reviewers, with a cheap model where the program has one. Read-only.
pub fn select(invocation: &Invocation, request: &SelectionRequest) -> io::Result<Run<Selection>> {
    Question::select(request).ask(invocation, &Environment::current())
}

/// Looks for the commands that prepare a worktree.
pub fn discover_setup(
    invocation: &Invocation,
    request: &SetupRequest,
) -> io::Result<Run<SetupPlan>> {
    Question::discover_setup(request).ask(invocation, &Environment::current())
}

/// Writes a test skeleton for each criterion.
pub fn write_skeletons(
    invocation: &Invocation,
    request: &SkeletonRequest,
) -> io::Result<Run<SkeletonAnswer>> {
    Question::write_skeletons(request).ask(invocation, &Environment::current())
}

/// Checks a round's new findings. Read-only.
pub fn verify(
    invocation: &Invocation,
    request: &VerifierRequest,
) -> io::Result<Run<VerifierAnswer>> {
    Question::verify(invocation, request).ask(invocation, &Environment::current())
}

/// Splits a goal into tasks. Read-only.
pub fn plan(invocation: &Invocation, request: &PlanRequest) -> io::Result<Run<PlanAnswer>> {
    Question::plan(request).ask(invocation, &Environment::current())
}

/// The prompt that [`execute`] sends.
pub fn work_order(request: &ExecutorRequest) -> String {
    prompt::work_order(&prompt::without_secrets(request))
}
