//! Running the required checks on the base, before any agent is paid.

use galley_contract::project_files::dependency_folders;
use galley_contract::{
    ActivityKind, Check, CheckResult, Failure, FailureKind, Phase, head_and_tail,
};
use galley_task::{Event, Task, baseline_checks, is_also_a_criterions};
use galley_work::EvidenceName;

use super::clean_checkout::{self, check_in_worktree, setup_commands, wait_for_turn};
use super::env::{Expected, StepEnv};
use super::remote::{self, Checks, ChecksKind};
use crate::Result;
use crate::checks::BaselineCache;
use crate::error::StepResult;

/// Manifests whose packages are installed into a folder of the checkout.
const INSTALLING_MANIFESTS: [&str; 5] = [
    "package.json",
    "pyproject.toml",
    "requirements.txt",
    "Gemfile",
    "composer.json",
];

pub(super) fn check_baseline(task: &Task, env: &mut StepEnv) -> StepResult {
    let settings = task.run_settings()?;
    let Some(results) = results(task, env)? else {
        return Ok(());
    };
    let is_unexpected = |result: &&CheckResult| {
        let is_wanted =
            |check: &Check| check.produced(result) && is_also_a_criterions(check, settings);
        !result.passed && !settings.checks.iter().any(is_wanted)
    };
    let mut stop = None;
    if let Some(red) = results.iter().find(is_unexpected) {
        let heading = format!(
            "The check {} (`{}`) fails on the base {}",
            red.id,
            red.command,
            task.base()?.short()
        );
        if may_lack_dependencies(task, env)? {
            let notice = format!(
                "{heading}. The profile has no set-up, so that may only be for lack of \
                 dependencies, and the task goes on."
            );
            env.task_notices(task, [notice])?;
            // It says nothing about the base, so the check may be tried there again later.
            return env.record(Event::BaselineChecked {
                passed: Vec::new(),
                failed: Vec::new(),
                stop,
            });
        }
        let message = format!(
            "{heading}, so no agent was run. Fix the check or the base; or, if this task is meant \
             to fix it, requeue the task and it goes on regardless.\n{}",
            head_and_tail(&red.output, 2000)
        );
        stop = Some(Failure::new(
            Phase::Checks,
            FailureKind::CheckFailsOnBase,
            message,
        ));
    }
    let ids = |passed: bool| {
        results
            .iter()
            .filter(|result| result.passed == passed)
            .map(|result| result.id.clone())
            .collect()
    };
    env.record(Event::BaselineChecked {
        passed: ids(true),
        failed: ids(false),
        stop,
    })
}

/// How the checks go on the base. `None` if the clean checkout has been given up.
fn results(task: &Task, env: &mut StepEnv) -> StepResult<Option<Vec<CheckResult>>> {
    let settings = task.run_settings()?;
    let repo = env.repo(task)?;
    let start = clean_checkout::base_start(task, &repo)?;
    let cache = BaselineCache::new(
        &env.services.root,
        &repo,
        &start.tree,
        settings,
        setup_commands(task)?,
    );
    if let Some(cached) = cache.read() {
        env.emit(
            ActivityKind::Note,
            "The required checks have been run on this base before",
        );
        return Ok(Some(cached));
    }
    env.emit(
        ActivityKind::Step,
        "Running the required checks on the base",
    );
    let checks = baseline_checks(settings).into_iter().cloned().collect();
    let logs = EvidenceName::new("baseline");
    if remote::is_in_use(task) && clean_checkout::is_in_use(task)? {
        let kind = ChecksKind::Judge;
        return match remote::check(
            task,
            env,
            Checks {
                start,
                checks,
                logs,
                kind,
            },
        )? {
            Ok(results) => {
                cache.write(&results);
                Ok(Some(results))
            }
            Err(failure) => clean_checkout::give_up(task, env, &failure).map(|()| None),
        };
    }
    let mut checkout = None;
    if clean_checkout::is_in_use(task)?
        && let Some(failure) = checkout
            .insert(clean_checkout::open(task, env)?)
            .prepare(&start)?
    {
        env.wait_if_disk_is_full(task)?;
        clean_checkout::give_up(task, env, &failure)?;
        return Ok(None);
    }
    let _turn = wait_for_turn(task, env)?;
    // Another task may have run them while this one waited.
    if let Some(cached) = cache.read() {
        return Ok(Some(cached));
    }
    let results = match checkout {
        Some(mut checkout) => {
            let results = checkout.check(checks, None, logs)?;
            env.task_notices(task, checkout.notices)?;
            results
        }
        None => check_in_worktree(task, env, checks, logs)?,
    };
    if results.iter().any(|result| !result.passed) {
        env.wait_if_disk_is_full(task)?;
    }
    cache.write(&results);
    Ok(Some(results))
}

/// Whether the project installs dependencies into its checkout, and no set-up has done so.
fn may_lack_dependencies(task: &Task, env: &mut StepEnv) -> Result<bool> {
    if !setup_commands(task)?.is_empty() {
        return Ok(false);
    }
    let worktree = env.worktree(task)?;
    let has_manifest = INSTALLING_MANIFESTS
        .iter()
        .any(|name| worktree.path().join(name).exists());
    Ok(has_manifest || worktree.ignores_any_folder(dependency_folders())?)
}
