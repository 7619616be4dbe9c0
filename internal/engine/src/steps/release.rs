//! Saving the work, and giving the worktree and the branch up.

use galley_contract::{ActivityKind, ErrorKind, RepoPath};
use galley_task::{Checkout, Event, Task};
use galley_vcs::Worktree;

use super::env::{Expected, StepEnv};
use super::{clean_checkout, wind_down, workspace};
use crate::Result;
use crate::error::{StepError, StepResult};

/// Releases the branch of an accepted task. The commit is made, so trouble with the worktree is no
/// reason to fail the task. Trouble that passes by itself is waited out.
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
        Err(StepError::Failed(error))
            if error.kind() != ErrorKind::Transient && !env.workspace.scope().should_stop() =>
        {
            env.wait_if_disk_is_full(task)?;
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
    super::remote::recall(task, env);
    catch_up_with_commit(task, env)?;
    wind_down::tear_down(task, env)?;
    // A revision of an open pull request finds its builds warm.
    if keep.is_none() || task.forge.open_pull().is_none() {
        clean_checkout::remove(task, env)?;
    }
    if keep.is_none() {
        save_what_git_lacks(task, env)?;
    }
    let repo = env.repo(task)?;
    let kept = match (env.workspace.worktree.take(), keep) {
        (Some(mut worktree), Some(reason)) => {
            worktree.leave()?;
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

/// Makes sure that nothing outside the worktree needs it, and that no ignored work goes with it.
fn save_what_git_lacks(task: &Task, env: &mut StepEnv) -> StepResult {
    let Some(worktree) = env.workspace.open_worktree(env.id, env.dir, task)? else {
        return Ok(());
    };
    let mut notices = worktree.mend_hooks()?;
    if let Some(folder) = worktree.save_ignored()? {
        notices.push(format!(
            "The executor's new ignored files are saved in {}.",
            folder.display()
        ));
    }
    env.task_notices(task, notices)
}

/// Why a release would leave the worktree in place, if it would.
pub(crate) fn irreplaceable_work(task: &Task, env: &mut StepEnv) -> StepResult<Option<String>> {
    match env.workspace.open_worktree(env.id, env.dir, task)? {
        Some(worktree) => Ok(worktree.irreplaceable_work()?),
        None => Ok(None),
    }
}

/// Removes a worktree that a release has left in place, with whatever could not be saved.
pub(crate) fn discard(task: &Task, env: &mut StepEnv) -> StepResult {
    Worktree::discard(&env.repo(task)?, &workspace::site(env.id, env.dir, task)?)?;
    record_release(task, env, None)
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
