//! Saving the work, and giving the worktree and the branch up.

use galley_contract::{ActivityKind, Failure, FailureKind, Phase, RepoPath};
use galley_task::{Checkout, Event, Task};
use galley_vcs::Worktree;

use super::check_on_base::discard_base_checkout;
use super::env::{Expected, StepEnv};
use super::workspace::{self, Workspace};
use crate::error::{StepError, StepResult};
use crate::{Result, driver};

/// Releases the branch of an accepted task. The commit is made, so trouble with the worktree is no
/// reason to fail the task.
pub(crate) fn release_finished(task: &Task, env: &mut StepEnv, pull_is_open: bool) -> StepResult {
    let checkout = task.planned()?;
    if !checkout.owns_folder() {
        return if checkout.is_released() {
            Ok(())
        } else {
            record_release(task, env, None)
        };
    }
    let keep = if checkout.plan.user_placed {
        Some("`worktree.path` names it")
    } else if pull_is_open {
        Some("its pull request is open")
    } else if !task.run_settings()?.cleanup_worktree {
        Some("`worktree.cleanup` is off")
    } else {
        None
    };
    match release(task, env, keep) {
        Err(StepError::Failed(error)) if !env.workspace.scope().should_stop() => {
            record_release(task, env, Some(format!("it could not be removed: {error}")))
        }
        released => released.map(|_| ()),
    }
}

/// Frees the branch. The worktree goes too, unless there is a reason to `keep` it or it holds work
/// that cannot be saved. The answer is why it stays, if it does.
pub(crate) fn release(
    task: &Task,
    env: &mut StepEnv,
    keep: Option<&str>,
) -> StepResult<Option<String>> {
    let Some(checkout) = task
        .checkout
        .as_ref()
        .filter(|checkout| checkout.owns_folder())
    else {
        return Ok(None);
    };
    discard_base_checkout(task, env)?;
    catch_up_with_commit(task, env)?;
    let repo = env.repo(task)?;
    let kept = match (env.workspace.worktree.take(), keep) {
        (Some(worktree), Some(reason)) => {
            worktree.detach()?;
            Some(reason.to_owned())
        }
        (Some(worktree), None) if checkout.plan.user_placed => worktree.release(None)?,
        (Some(worktree), None) => worktree.release(Some(&kept_folders(task)))?,
        (None, _) => {
            Worktree::discard(&repo, &workspace::site(env.id, env.dir, task)?)?;
            None
        }
    };
    record_release(task, env, kept.clone())?;
    // Until the journal gives the folder up, no other task may be handed its path.
    if let Err(error) = env.services.pool().put(&repo, env.dir.path()) {
        env.emit(
            ActivityKind::Warning,
            &format!("An idle worktree could not be removed: {error}"),
        );
    }
    Ok(kept)
}

/// Why a release would leave the worktree in place, if it would.
pub(crate) fn irreplaceable_work(task: &Task, env: &mut StepEnv) -> StepResult<Option<String>> {
    match env.workspace.open_worktree(env.id, env.dir, task)? {
        Some(worktree) => Ok(worktree.irreplaceable_work()?),
        None => Ok(None),
    }
}

/// Ends the task's programs, saves its work, and stops it.
pub(crate) fn cancel(task: &Task, env: &mut StepEnv, phase: Phase) -> StepResult {
    let message = match save_work(task, env) {
        Ok(true) => format!(
            "Cancelled. The work so far is in its worktree, and saved under refs/galley/{}/.",
            env.id
        ),
        Ok(false) => "Cancelled before it started.".to_owned(),
        Err(error) => {
            format!("Cancelled. The work is still in the worktree, but could not be saved: {error}")
        }
    };
    env.record(driver::stopped(Failure::new(
        phase,
        FailureKind::Cancelled,
        message,
    )))
}

/// Pins whatever the worktree holds, even while the task is being stopped. False if it has none.
fn save_work(task: &Task, env: &mut StepEnv) -> Result<bool> {
    env.workspace.scope().end_all();
    *env.workspace = Workspace::new(&env.workspace.scope().unstoppable());
    discard_base_checkout(task, env)?;
    let Some(worktree) = env.workspace.open_worktree(env.id, env.dir, task)? else {
        return Ok(false);
    };
    worktree.save()?;
    Ok(true)
}

/// Tells the worktree of the task's last commit, which the journal learns of first.
pub(super) fn catch_up_with_commit(task: &Task, env: &mut StepEnv) -> Result {
    if let Some(worktree) = env.workspace.open_worktree(env.id, env.dir, task)?
        && let Some(head) = task.work.head()
        && !task.checkout.as_ref().is_some_and(Checkout::files_lag)
    {
        worktree.advance_to(head)?;
    }
    Ok(())
}

/// The ignored folders that survive in a worktree from one task to the next.
pub(super) fn kept_folders(task: &Task) -> Vec<RepoPath> {
    let names = task.settings().map_or(&[][..], |settings| &settings.keep);
    names.iter().flat_map(|name| name.parse()).collect()
}

fn record_release(task: &Task, env: &mut StepEnv, kept: Option<String>) -> StepResult {
    if let Some(reason) = &kept {
        let path = task.planned()?.plan.path.display();
        env.emit(
            ActivityKind::Note,
            &format!("The worktree {path} stays, as {reason}"),
        );
    }
    env.record(Event::Released { kept })
}
