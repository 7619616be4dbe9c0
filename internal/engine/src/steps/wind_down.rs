//! What happens to a task's checkouts when its run ends and they stay, and when the next begins.

use galley_contract::{ActivityKind, Failure, FailureKind, Phase};
use galley_task::{Checkout, Event, Step, Task, next};
use galley_work::{EvidenceName, Job, Outcome, ShellSettings, TearDownJob};

use super::env::{Expected, StepEnv};
use super::workspace::Workspace;
use super::{clean_checkout, release, watch};
use crate::driver;
use crate::error::{StepError, StepResult};

/// Brings the journal up to date with a worktree that was deleted, or that cannot be trusted. If it
/// has, the answer is true, and the caller's picture of the task is out of date.
pub(super) fn reconcile(task: &Task, env: &mut StepEnv) -> StepResult<bool> {
    if !task.has_worktree() {
        return Ok(false);
    }
    let Some(worktree) = env.workspace.open_worktree(env.id, env.dir, task)? else {
        // A release that was killed leaves half a worktree, which the next one has to remove.
        if next(task) == Some(Step::Release) {
            return Ok(false);
        }
        env.record(Event::WorktreeLost)?;
        return Ok(true);
    };
    if worktree.is_trusted() {
        // An instruction or a takeover can come between a commit and the step that hands it on.
        if task.commit().is_some() && task.commit() == task.work.head() {
            release::catch_up_with_commit(task, env)?;
        }
        return Ok(false);
    }
    let restored = worktree.prepare_restore()?;
    if let Some(saved_as) = &restored.saved_as {
        let notice = format!(
            "The power may have been cut while the worktree was being written, so its files were \
             put back to the last tree that was safely stored. What was found is saved as {saved_as}."
        );
        env.task_notices(task, [notice])?;
    }
    env.record(Event::WorktreeRestored {
        saved_as: restored.saved_as,
        lost_run: restored.lost_run,
    })?;
    env.worktree(task)?.restore()?;
    Ok(true)
}

/// Ends the task's programs, and leaves its worktree saved, with only reviewed commits on the
/// branch. A task that `has_ended` is torn down too. False if it has no worktree.
pub(crate) fn wind_down(task: &Task, env: &mut StepEnv, has_ended: bool) -> StepResult<bool> {
    // This has to be done even while the task is being interrupted.
    env.workspace.scope().end_all();
    *env.workspace = Workspace::new(&env.services.root, &env.workspace.scope().unstoppable());
    if has_ended {
        super::remote::recall(task, env);
    }
    if env
        .workspace
        .open_worktree(env.id, env.dir, task)?
        .is_none()
    {
        return Ok(false);
    }
    if task
        .latest_attempt()
        .is_some_and(|attempt| attempt.submission().is_none())
    {
        for change in watch::changes(task, env)? {
            env.notice(task, change)?;
        }
    }
    if task.checkout.as_ref().is_some_and(Checkout::is_released) {
        return Ok(true);
    }
    let torn_down = if has_ended {
        tear_down(task, env)
    } else {
        Ok(())
    };
    env.worktree(task)?.leave()?;
    torn_down.map(|()| true)
}

/// Runs the profile's teardown in each checkout that has been set up since it last ran.
pub(super) fn tear_down(task: &Task, env: &mut StepEnv) -> StepResult {
    if !task.preparation.owes_teardown {
        return Ok(());
    }
    let settings = task.run_settings()?;
    env.emit(ActivityKind::Step, "Tearing down");
    if let Some(mut checkout) = clean_checkout::open_existing(task, env)? {
        checkout.tear_down()?;
        env.task_notices(task, checkout.notices)?;
    }
    if let Some(worktree) = env.workspace.open_worktree(env.id, env.dir, task)? {
        // The executor's unstaged work must not pass for what the teardown wrote.
        let tree = worktree.save()?;
        worktree.holds(&tree)?;
        let job = TearDownJob {
            commands: settings.teardown.clone(),
            shell: ShellSettings::of(settings),
            logs: EvidenceName::new("teardown"),
        };
        if let Outcome::TornDown { notices } = env.run_job(task, "teardown", &Job::TearDown(job))? {
            env.task_notices(task, notices)?;
        }
    }
    env.record(Event::TornDown)
}

/// Ends the task's programs, saves its work, and stops it.
pub(crate) fn cancel(task: &Task, env: &mut StepEnv, phase: Phase) -> StepResult {
    let message = match wind_down(task, env, true).map_err(StepError::into_error) {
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
