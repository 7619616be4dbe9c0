//! Finding out whether checks that pass would have passed without the change too.

use galley_contract::{
    ActivityKind, Check, CheckResult, ChecksCheckout, Proof, ProofResult, RepoPath, some_of,
};
use galley_review::{files_run_by, is_test_file};
use galley_task::{Event, Task, baseline_checks, proof_checks};
use galley_vcs::Repo;
use galley_work::EvidenceName;

use super::clean_checkout::{self, task_folder, wait_for_turn};
use super::env::{Expected, StepEnv};
use super::remote::{self, Checks, ChecksKind};
use crate::Result;
use crate::error::{StepResult, required};

/// The exit codes by which a shell says that it could not run a program.
const COULD_NOT_RUN: [i32; 2] = [126, 127];

/// Runs the checks on the base plus the change's test files.
pub(super) fn prove(task: &Task, env: &mut StepEnv) -> StepResult {
    let attempt = task.attempt()?;
    let staged = task.submitted()?;
    let checks = proof_checks(task.run_settings()?, staged);
    let run = required(attempt.check_run(), "check results")?;
    let all = |result, reason: Option<&str>| {
        checks
            .iter()
            .map(|check| proof(check, result, reason))
            .collect()
    };
    let proof: Vec<Proof> = if run.checkout != Some(ChecksCheckout::Clean) {
        all(
            ProofResult::Inconclusive,
            Some("the checks ran in the executor's worktree"),
        )
    } else if !run.lent.is_empty() {
        all(
            ProofResult::Inconclusive,
            Some("the checks ran with the executor's dependencies"),
        )
    } else if staged.test_files() == staged.paths {
        // The change is nothing but tests, and the checks have just passed on those.
        all(ProofResult::PassesWithoutChange, None)
    } else {
        match try_without_change(task, env, &checks)? {
            Ok(results) => {
                let repo = env.repo(task)?;
                let judged = checks.iter().zip(&results);
                judged
                    .map(|(check, result)| judge(task, &repo, check, result))
                    .collect::<Result<_>>()?
            }
            Err(failure) => {
                env.emit(ActivityKind::Note, &failure);
                all(
                    ProofResult::Inconclusive,
                    Some("set-up fails without the change"),
                )
            }
        }
    };
    for one in &proof {
        let is_empty = one.result == ProofResult::PassesWithoutChange;
        let kind = if is_empty {
            ActivityKind::Warning
        } else {
            ActivityKind::Note
        };
        env.emit(kind, &format!("{} {one}", one.check));
    }
    env.record(Event::Proved {
        attempt: attempt.number,
        proof,
    })
}

/// One result for each of `checks`, or else the set-up command that failed.
fn try_without_change(
    task: &Task,
    env: &mut StepEnv,
    checks: &[&Check],
) -> StepResult<Result<Vec<CheckResult>, String>> {
    env.emit(ActivityKind::Step, "Trying the checks without the change");
    let settings = task.run_settings()?;
    let staged = task.submitted()?;
    let tree = env
        .worktree(task)?
        .base_with(&staged.tree, &staged.test_files())?;
    let logs = EvidenceName::attempt(task.attempt()?.number).join("proof");
    let start = clean_checkout::on_base(task, tree)?;
    // The profile's checks may build what a criterion's needs, which is out of the way there.
    let with_builders = |needs_builders: bool| -> Vec<Check> {
        let mut all = if needs_builders {
            baseline_checks(settings)
        } else {
            Vec::new()
        };
        all.retain(|check| !checks.contains(check));
        all.extend(checks);
        // Failing is what is hoped for, so there is nothing to retry.
        let once = |check: &Check| Check {
            retries: 0,
            ..check.clone()
        };
        all.into_iter().map(once).collect()
    };
    let results = if remote::is_in_use(task) {
        // Only the worker that ran the checks would know whether they built anything.
        let checks = Checks {
            start,
            checks: with_builders(true),
            logs,
            kind: ChecksKind::Prove,
        };
        remote::check(task, env, checks)?
    } else {
        let mut checkout = clean_checkout::open(task, env)?;
        let _turn = wait_for_turn(task, env)?;
        checkout.on_other_tree(&start, |checkout, had_built| {
            checkout.check_quietly(with_builders(had_built), task_folder(task)?, logs)
        })?
    };
    let results = results.map(|mut all| all.split_off(all.len().saturating_sub(checks.len())));
    env.wait_if_disk_is_full(task)?;
    Ok(results)
}

fn judge(task: &Task, repo: &Repo, check: &Check, result: &CheckResult) -> Result<Proof> {
    let staged = task.submitted()?;
    let inconclusive = |reason: &str| Ok(proof(check, ProofResult::Inconclusive, Some(reason)));
    let inline_tests = &staged.inspected.inline_tests;
    if result.passed && !inline_tests.is_empty() {
        return inconclusive(&format!(
            "the tests in {} cannot be parted from the source",
            some_of(inline_tests, 5)
        ));
    }
    if result.passed {
        return Ok(proof(check, ProofResult::PassesWithoutChange, None));
    }
    if result.timed_out {
        return inconclusive("it ran past the time limit");
    }
    if result
        .exit_code
        .is_none_or(|code| COULD_NOT_RUN.contains(&code))
    {
        return inconclusive("it could not run without the change");
    }
    let folder = if check.from_criterion {
        task.admission()?.folder.as_ref()
    } else {
        None
    };
    match own_script(task, repo, folder, &result.command)? {
        Some(script) => inconclusive(&format!("it runs {script}, which the change adds")),
        None => Ok(proof(check, ProofResult::FailsWithoutChange, None)),
    }
}

/// A file that `command` runs, and that was not there since it is a new one of the change's source.
fn own_script(
    task: &Task,
    repo: &Repo,
    folder: Option<&RepoPath>,
    command: &str,
) -> Result<Option<RepoPath>> {
    let prefix = folder
        .map(|folder| format!("{folder}/"))
        .unwrap_or_default();
    let objects = repo.objects()?;
    let base = objects.tree_of(task.base()?)?;
    for script in files_run_by(command)
        .into_iter()
        .flat_map(|word| format!("{prefix}{word}").parse())
    {
        let is_source = task.submitted()?.paths.contains(&script) && !is_test_file(&script);
        if is_source && !objects.has(&base, &script)? {
            return Ok(Some(script));
        }
    }
    Ok(None)
}

fn proof(check: &Check, result: ProofResult, reason: Option<&str>) -> Proof {
    Proof {
        check: check.id.clone(),
        result,
        reason: reason.map(str::to_owned),
    }
}
