//! Running the checks on a submission.

use galley_contract::{ActivityKind, Settings};
use galley_process::ProcessScope;
use galley_store::{Lock, repo_key, write_evidence};
use galley_task::{Event, Task};
use galley_vcs::Repo;
use galley_work::{CheckJob, EvidenceName, Job, Outcome, ShellSettings};
use serde_json::json;

use super::env::{Expected, StepEnv};
use super::stage::submission_stands;
use crate::activity::Progress;
use crate::error::{StepResult, wrong_outcome};
use crate::services::Services;
use crate::{CheckView, Result};

pub(super) fn check(task: &Task, env: &mut StepEnv) -> StepResult {
    let settings = task.run_settings()?;
    let attempt = task.attempt()?.number;
    if settings.checks.is_empty() {
        return env.record(Event::Checked {
            attempt,
            results: Vec::new(),
        });
    }
    if !submission_stands(task, env)? {
        return Ok(());
    }
    let job = CheckJob {
        tree: task.submitted()?.tree.clone(),
        checks: settings.checks.clone(),
        folder: task.admission()?.folder.clone(),
        shell: ShellSettings::of(settings),
        logs: EvidenceName::attempt(attempt).join("checks"),
    };
    let _turn = wait_for_turn(task, env)?;
    let Outcome::Checked { results, .. } = env.run_job(task, "checks", &Job::Check(job))? else {
        return Err(wrong_outcome().into());
    };
    let evidence = json!({"version": 1, "checks": CheckView::all(&results, env.dir.path())});
    write_evidence(&env.dir.attempt(attempt).join("checks.json"), &evidence)?;
    env.record(Event::Checked { attempt, results })
}

pub(super) fn wait_for_turn(task: &Task, env: &mut StepEnv) -> Result<Option<Lock>> {
    let repo = env.repo(task)?;
    wait_to_check(
        env.services,
        &repo,
        task.run_settings()?,
        env.workspace.scope(),
        env.progress(),
    )
}

/// One repository's checks may share ports and databases, so they take turns unless the profile
/// allows more. The turn lasts until the answer is dropped.
pub(crate) fn wait_to_check(
    services: &Services,
    repo: &Repo,
    settings: &Settings,
    scope: &ProcessScope,
    progress: Progress,
) -> Result<Option<Lock>> {
    if settings.parallel_checks {
        return Ok(None);
    }
    let name = format!("checks-{}", repo_key(repo.main_root()));
    let on_wait = || {
        progress.emit(
            ActivityKind::Step,
            "Waiting for other checks in this repository",
        )
    };
    services.wait_for_lock(&name, scope, on_wait).map(Some)
}
