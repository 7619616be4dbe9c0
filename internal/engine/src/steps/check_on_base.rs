//! Telling a check that the change broke from one that the base fails too.

use galley_contract::{
    ActivityKind, Check, CheckResult, Failure, FailureKind, Phase, SetupCommand, head_and_tail,
};
use galley_task::{Event, Rejection, Task};
use galley_vcs::{Site, Start, Worktree};
use galley_work::{
    CheckJob, EvidenceName, Job, LocalWorker, Outcome, SetUpJob, ShellSettings, Worker,
};

use super::checks::wait_for_turn;
use super::env::{Expected, StepEnv};
use super::set_up;
use crate::Result;
use crate::activity::Progress;
use crate::error::{StepError, StepResult, wrong_outcome};

/// Sends the attempt back, unless one of its failing checks has to be tried on the base first.
pub(super) fn check_on_base(task: &Task, env: &mut StepEnv) -> StepResult {
    let Some(suspect) = suspect(task)? else {
        let failed: Vec<&CheckResult> = task.attempt()?.failed_checks().collect();
        return env.send_back(task, Rejection::by_checks(&failed));
    };
    let text = format!("Trying {} on the base, as it has failed twice", suspect.id);
    env.emit(ActivityKind::Step, &text);
    let _turn = wait_for_turn(task, env)?;
    let failure = failure_on_base(task, env, suspect);
    discard_base_checkout(task, env)?;
    let failure = failure?;
    set_up_again(task, env)?;
    let Some(on_base) = failure else {
        return env.record(Event::PassedOnBase {
            check: suspect.id.clone(),
        });
    };
    let message = format!(
        "The check {} (`{}`) fails on the base {} too, so this change is not the cause. Mend the \
         check, or waive it by approving the task.\n{}",
        suspect.id,
        on_base.command,
        task.base()?.short(),
        head_and_tail(&on_base.output, 2000)
    );
    Err(StepError::Stop(Failure::new(
        Phase::Checks,
        FailureKind::CheckFailsOnBase,
        message,
    )))
}

/// A profile's check that has failed twice running, and so may have nothing to do with the change.
fn suspect(task: &Task) -> Result<Option<&Check>> {
    let checks = &task.run_settings()?.checks;
    let mut checked = task
        .attempts
        .iter()
        .rev()
        .filter(|attempt| attempt.checks().is_some());
    let (Some(latest), Some(earlier)) = (checked.next(), checked.next()) else {
        return Ok(None);
    };
    let is_a_criterions = |command: &String| {
        checks
            .iter()
            .any(|check| check.from_criterion && check.commands.contains(command))
    };
    Ok(checks.iter().find(|check| {
        latest.failed_checks().any(|result| check.produced(result))
            && earlier.failed_checks().any(|result| result.id == check.id)
            && !check.commands.iter().any(is_a_criterions)
            && !task.passes_on_base.contains(&check.id)
    }))
}

/// Tries `suspect` in a checkout of its own, since the task's holds ignored files that were built
/// from the change.
fn failure_on_base(task: &Task, env: &mut StepEnv, suspect: &Check) -> Result<Option<CheckResult>> {
    let settings = task.run_settings()?;
    let repo = env.repo(task)?;
    let base = task.base()?;
    let tree = repo.objects()?.tree_of(base)?;
    let start = Start {
        base: base.clone(),
        head: base.clone(),
        tree: tree.clone(),
        conflicts: Vec::new(),
    };
    let mut checkout = Worktree::create(&repo, base_site(env), &start)?;
    checkout.run_checkout_hook()?;

    let worker = LocalWorker::new(
        &mut checkout,
        env.dir.path(),
        &env.services.config,
        env.workspace.scope(),
    );
    let key = env.job_key(task, "checks-on-base");
    let logs = EvidenceName::attempt(key.attempt).join("checks-on-base");
    let silence = Progress {
        reporter: &env.services.reporter.muted(),
        task: None,
    };
    let set_up = SetUpJob {
        inputs: Some(set_up::inputs(task, false)?),
        commands: setup_commands(task)?.to_vec(),
        shell: ShellSettings::of(settings),
        logs: logs.clone(),
    };
    if let Outcome::SetUp {
        failure: Some(failure),
        ..
    } = worker.run(&key, &Job::SetUp(set_up), &silence)?
    {
        let text = format!("The base cannot be set up, so the check stands. {failure}");
        env.emit(ActivityKind::Warning, &text);
        return Ok(None);
    }
    // An earlier check may build what this one needs.
    let earlier = settings.checks.iter().take_while(|check| *check != suspect);
    let checks = earlier
        .filter(|check| !check.from_criterion)
        .chain([suspect])
        .cloned()
        .collect();
    let job = CheckJob {
        tree,
        checks,
        folder: None,
        shell: ShellSettings::of(settings),
        logs,
    };
    let Outcome::Checked { mut results, .. } = worker.run(&key, &Job::Check(job), &silence)? else {
        return Err(wrong_outcome());
    };
    Ok(results.pop().filter(|result| !result.passed))
}

/// Set-up may have pointed something shared, such as a hook or an editable install, at the base's
/// folder. It need not be fit to run twice, so a command that fails now is no fault.
fn set_up_again(task: &Task, env: &mut StepEnv) -> Result {
    for (command, number) in setup_commands(task)?.chunks(1).zip(1..) {
        let job = set_up::commands_job(task, command, &format!("setup-after-base/{number}"))?;
        if let Some(failure) = set_up::run(task, env, job)? {
            tracing::debug!("set-up did not run a second time: {failure}");
        }
    }
    Ok(())
}

fn setup_commands(task: &Task) -> Result<&[SetupCommand]> {
    match &task.preparation.setup_plan {
        Some(plan) if !plan.is_empty() => Ok(plan),
        _ => Ok(&task.run_settings()?.setup),
    }
}

/// Removes the checkout of the base, which a crash may also have left behind.
pub(super) fn discard_base_checkout(task: &Task, env: &mut StepEnv) -> Result {
    let site = base_site(env);
    if site.private.exists() {
        Worktree::discard(&env.repo(task)?, &site)?;
    }
    Ok(())
}

fn base_site(env: &StepEnv) -> Site {
    Site {
        task: env.id.clone(),
        // No task's id has a `+`.
        path: env
            .services
            .root
            .worktrees()
            .join(format!("{}+base", env.id)),
        branch: None,
        private: env.dir.path().join("on-base/git"),
    }
}
