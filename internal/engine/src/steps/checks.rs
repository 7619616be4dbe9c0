//! Running the checks on a submission.

use galley_contract::{CheckResult, ChecksCheckout, RepoPath, some_of};
use galley_store::write_evidence;
use galley_task::{Event, Task};
use galley_work::EvidenceName;
use serde_json::json;

use super::clean_checkout::{self, check_in_worktree, task_folder, wait_for_turn};
use super::env::{Expected, StepEnv};
use super::remote::{self, Checks, ChecksKind};
use super::stage::submission_stands;
use crate::CheckView;
use crate::error::StepResult;

pub(super) fn check(task: &Task, env: &mut StepEnv) -> StepResult {
    let settings = task.run_settings()?;
    let attempt = task.attempt()?.number;
    if settings.checks.is_empty() {
        return env.record(Event::Checked {
            attempt,
            results: Vec::new(),
            checkout: None,
            lent: Vec::new(),
        });
    }
    if !submission_stands(task, env)? {
        return Ok(());
    }
    let logs = EvidenceName::attempt(attempt).join("checks");
    let checkout = task.checks.checkout(settings);
    let (results, lent) = match checkout {
        ChecksCheckout::Clean if remote::is_in_use(task) => {
            match check_on_worker(task, env, logs)? {
                Some(results) => (results, Vec::new()),
                None => return Ok(()),
            }
        }
        ChecksCheckout::Clean => match check_in_clean_checkout(task, env, logs)? {
            Some(checked) => checked,
            None => return Ok(()),
        },
        ChecksCheckout::Worktree => {
            let _turn = wait_for_turn(task, env)?;
            (
                check_in_worktree(task, env, settings.checks.clone(), logs)?,
                Vec::new(),
            )
        }
    };
    if results.iter().any(|result| !result.passed) {
        env.wait_if_disk_is_full(task)?;
    }
    let evidence = json!({"version": 1, "checks": CheckView::all(&results, env.dir.path())});
    write_evidence(&env.dir.attempt(attempt).join("checks.json"), &evidence)?;
    env.record(Event::Checked {
        attempt,
        results,
        checkout: Some(checkout),
        lent,
    })
}

/// The results, and the folders that were lent. `None` if the clean checkout has been given up.
fn check_in_clean_checkout(
    task: &Task,
    env: &mut StepEnv,
    logs: EvidenceName,
) -> StepResult<Option<(Vec<CheckResult>, Vec<RepoPath>)>> {
    let repo = env.repo(task)?;
    let mut checkout = clean_checkout::open(task, env)?;
    if let Some(failure) = checkout.prepare(&clean_checkout::submission_start(task, &repo)?)? {
        env.wait_if_disk_is_full(task)?;
        let result = broken_setup(env, &failure, &logs)?;
        if let Some(on_base) = checkout.prepare(&clean_checkout::base_start(task, &repo)?)? {
            clean_checkout::give_up(task, env, &on_base)?;
            return Ok(None);
        }
        return Ok(Some((vec![result], Vec::new())));
    }
    let lent = checkout.borrow_dependencies(env.worktree(task)?)?;
    if !lent.is_empty() {
        let notice = format!(
            "The profile has no set-up, so the checks were lent what the executor installed: {}. \
             They may pass on packages that the commit does not ask for. Add `setup.commands` to \
             the environment profile.",
            some_of(&lent, 10)
        );
        env.notice(task, notice)?;
    }
    let _turn = wait_for_turn(task, env)?;
    let results = checkout.check(
        task.run_settings()?.checks.clone(),
        task_folder(task)?,
        logs,
    )?;
    env.task_notices(task, checkout.notices)?;
    Ok(Some((results, lent)))
}

/// Like [`check_in_clean_checkout`], on a worker. Nothing is lent there.
fn check_on_worker(
    task: &Task,
    env: &mut StepEnv,
    logs: EvidenceName,
) -> StepResult<Option<Vec<CheckResult>>> {
    let repo = env.repo(task)?;
    let on_submission = Checks {
        start: clean_checkout::submission_start(task, &repo)?,
        checks: task.run_settings()?.checks.clone(),
        logs: logs.clone(),
        kind: ChecksKind::Judge,
    };
    let failure = match remote::check(task, env, on_submission)? {
        Ok(results) => return Ok(Some(results)),
        Err(failure) => failure,
    };
    let only_setup = Checks {
        start: clean_checkout::base_start(task, &repo)?,
        checks: Vec::new(),
        logs: logs.clone(),
        kind: ChecksKind::Judge,
    };
    match remote::check(task, env, only_setup)? {
        Ok(_) => Ok(Some(vec![broken_setup(env, &failure, &logs)?])),
        Err(on_base) => clean_checkout::give_up(task, env, &on_base).map(|()| None),
    }
}

/// A set-up that passes on the base and fails on the submission, as a required check that failed.
pub(super) fn broken_setup(
    env: &StepEnv,
    failure: &str,
    logs: &EvidenceName,
) -> crate::Result<CheckResult> {
    // The next run of set-up would write over the log of this one.
    let log = logs.join("setup.log");
    galley_store::write_atomic(&env.dir.path().join(&log), failure.as_bytes())?;
    Ok(CheckResult {
        id: "(set-up)".to_owned(),
        command: "the project's set-up, which passes on the base".to_owned(),
        required: true,
        passed: false,
        flaky: false,
        failed_commands: Vec::new(),
        output: failure.to_owned(),
        duration_ms: 0,
        log: log.as_ref().to_owned(),
        timed_out: false,
        exit_code: None,
    })
}
