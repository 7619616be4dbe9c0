//! The steps of a task.
//!
//! A step is a function from the task's state to events. It cannot change the state that it was
//! given, so a step that needs to see its own event returns, and is taken again. Steps share nothing
//! but the journal and git, and each is safe to run again after a crash.

mod baseline;
mod by_hand;
mod check_on_base;
mod check_out;
mod checks;
mod clean_checkout;
mod commit_message;
mod conclude;
mod configure;
mod confine;
mod destination;
mod env;
mod execute;
mod land;
mod prove;
mod publish;
mod refused_push;
mod release;
mod remote;
mod review;
mod set_up;
mod skeletons;
mod stage;
mod sync;
mod upstream;
mod watch;
mod wind_down;
mod workspace;

use galley_task::{Event, Step, Task};

pub(crate) use self::by_hand::{
    holds_nothing_new, left_out_by_approval, note_hand_edits, save_hand_edits,
};
pub(crate) use self::check_out::{FolderWish, pooled_folder, wanted_folder};
pub(crate) use self::clean_checkout::recorded_path as clean_checkout_path;
pub(crate) use self::commit_message::TRAILER;
pub(crate) use self::conclude::overrule;
pub(crate) use self::configure::read_profiles_again;
pub(crate) use self::env::StepEnv;
pub(crate) use self::release::{discard, irreplaceable_work, release, release_finished};
pub(crate) use self::review::close_partial_round;
pub(crate) use self::wind_down::{cancel, wind_down};
pub(crate) use self::workspace::{Workspace, confined, live_tree, missing_repository};
use crate::error::{StepError, StepResult};

/// Takes one step.
pub(crate) fn run(step: &Step, task: &Task, env: &mut StepEnv) -> StepResult {
    confine::around(step, task, env, |env| take(step, task, env))
}

fn take(step: &Step, task: &Task, env: &mut StepEnv) -> StepResult {
    if let Step::Cancel(phase) = step {
        return cancel(task, env, *phase);
    }
    if wind_down::reconcile(task, env)? {
        return Ok(());
    }
    match step {
        Step::Configure => configure::configure(task, env),
        Step::CheckOut => check_out::check_out(task, env),
        Step::Sync => sync::sync(task, env),
        Step::SetUp => set_up::set_up(task, env),
        Step::Baseline => baseline::check_baseline(task, env),
        Step::WriteSkeletons => skeletons::write_skeletons(task, env),
        Step::StartAttempt => execute::start_attempt(task, env),
        Step::Execute => execute::execute(task, env),
        Step::Stage => stage::stage(task, env),
        Step::Check => checks::check(task, env),
        Step::CheckOnBase => check_on_base::check_on_base(task, env),
        Step::Prove => prove::prove(task, env),
        Step::Review => review::review(task, env),
        Step::Conclude => conclude::conclude(task, env),
        Step::AcceptUnchanged => conclude::accept_unchanged(task, env),
        Step::CommitApproved => conclude::commit_approved(task, env),
        Step::Publish => publish::publish(task, env),
        Step::Land => land::land(task, env),
        Step::Release => release_finished(task, env, task.forge.open_pull().is_some()),
        Step::Finish => env.record(Event::Finished),
        Step::SendBack(rejection) => env.send_back(task, rejection.clone()),
        Step::Cancel(phase) => cancel(task, env, *phase),
        Step::Stop(failure) => Err(StepError::Stop(failure.clone())),
    }
}
