//! Telling a check that the change broke from one that the base fails too.

use galley_contract::{
    ActivityKind, Check, CheckResult, Failure, FailureKind, Phase, head_and_tail,
};
use galley_task::{Event, Rejection, Task, is_also_a_criterions};
use galley_work::EvidenceName;

use super::clean_checkout::{self, wait_for_turn};
use super::env::{Expected, StepEnv};
use super::remote::{self, Checks, ChecksKind};
use crate::Result;
use crate::error::{StepError, StepResult};

/// Sends the attempt back, unless one of its failing checks has to be tried on the base first.
pub(super) fn check_on_base(task: &Task, env: &mut StepEnv) -> StepResult {
    let Some(suspect) = suspect(task)? else {
        return env.send_back(task, Rejection::by_checks(task.attempt()?));
    };
    env.emit(
        ActivityKind::Step,
        &format!("Trying {} on the base, as it has failed twice", suspect.id),
    );
    let Some(on_base) = failure_on_base(task, env, suspect)? else {
        return env.record(Event::PassedOnBase {
            check: suspect.id.clone(),
        });
    };
    let message = format!(
        "The check {} (`{}`) fails on the base {} too, so this change is not the cause. Fix the \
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
    let settings = task.run_settings()?;
    let mut checked = task
        .attempts
        .iter()
        .rev()
        .filter(|attempt| attempt.checks().is_some());
    let (Some(latest), Some(earlier)) = (checked.next(), checked.next()) else {
        return Ok(None);
    };
    Ok(settings.checks.iter().find(|check| {
        // One that ran out of time would only do so again.
        task.unwaived_failures(latest)
            .any(|result| check.produced(result) && !result.timed_out)
            && earlier.failed_checks().any(|result| result.id == check.id)
            && !is_also_a_criterions(check, settings)
            && !task.checks.tried_on_base.contains_key(&check.id)
    }))
}

fn failure_on_base(
    task: &Task,
    env: &mut StepEnv,
    suspect: &Check,
) -> StepResult<Option<CheckResult>> {
    // An earlier check may build what this one needs.
    let earlier = task
        .run_settings()?
        .checks
        .iter()
        .take_while(|check| *check != suspect);
    let checks = earlier
        .filter(|check| !check.from_criterion)
        .chain([suspect])
        .cloned()
        .collect();
    let logs = EvidenceName::attempt(task.attempt()?.number).join("checks-on-base");
    let start = clean_checkout::base_start(task, &env.repo(task)?)?;
    let tried = if remote::is_in_use(task) {
        let kind = ChecksKind::Compare;
        remote::check(
            task,
            env,
            Checks {
                start,
                checks,
                logs,
                kind,
            },
        )?
    } else {
        let mut checkout = clean_checkout::open(task, env)?;
        let _turn = wait_for_turn(task, env)?;
        let lender = env.worktree(task)?;
        let tried = checkout.on_other_tree(&start, |checkout, _| {
            checkout.borrow_dependencies(lender)?;
            checkout.check(checks, None, logs)
        })?;
        env.task_notices(task, checkout.notices)?;
        tried
    };
    match tried {
        Ok(mut results) => Ok(results.pop().filter(|result| !result.passed)),
        Err(failure) => {
            env.emit(
                ActivityKind::Warning,
                &format!("The base cannot be set up, so the check stands. {failure}"),
            );
            Ok(None)
        }
    }
}
