//! Making a submission of the attempt's files.

use galley_contract::{ActivityKind, ExecutorStatus, count, some_of};
use galley_task::{Event, Task};
use galley_work::{EvidenceName, Job, Outcome, PeoplesWork, StageJob};

use super::env::{Expected, StepEnv};
use super::{set_up, watch};
use crate::error::{StepResult, wrong_outcome};

/// The job that stages the task's files, with its record in the folder `evidence`.
pub(super) fn job(task: &Task, evidence: EvidenceName) -> crate::Result<StageJob> {
    let peoples_paths = &task.forge.peoples_paths;
    let answer = task.latest_attempt().and_then(|attempt| attempt.answer());
    Ok(StageJob {
        base: task.base()?.clone(),
        settings: galley_contract::Settings {
            workers: None,
            ..task.run_settings()?.clone()
        },
        context: set_up::inputs(task, false)?,
        seed: task.work.seed.clone(),
        is_finished: answer.is_some_and(|answer| answer.status != ExecutorStatus::HardStop),
        peoples_work: (task.forge.peoples_tree.clone()).map(|tree| PeoplesWork {
            tree,
            paths: peoples_paths.clone(),
        }),
        evidence,
    })
}

pub(super) fn stage(task: &Task, env: &mut StepEnv) -> StepResult {
    let attempt = task.attempt()?;
    let job = job(task, EvidenceName::attempt(attempt.number))?;
    let name = format!("attempt-{}", attempt.number);
    let Outcome::Staged(mut staged) = env.run_job(task, &name, &Job::Stage(Box::new(job)))? else {
        return Err(wrong_outcome().into());
    };
    if let Some((number, notes)) = &task.remote.staging
        && *number == attempt.number
    {
        notes.add_to(&mut staged);
    }
    let text = match staged.paths.len() {
        0 => "Nothing to stage".to_owned(),
        paths => format!(
            "Staged {} as tree {}",
            count(paths, "path"),
            staged.tree.short()
        ),
    };
    env.emit(ActivityKind::Step, &text);
    for left_out in &staged.excluded {
        env.emit(
            ActivityKind::Note,
            &format!("Left out {}: {}", left_out.path, left_out.reason),
        );
    }
    if staged.hook_refusal.is_some() {
        env.wait_if_disk_is_full(task)?;
    }
    if !staged.ignored.is_empty() {
        let notice = format!(
            "Git ignores these new files, so they are no part of the change: {}.",
            some_of(&staged.ignored, 20)
        );
        env.notice(task, notice)?;
    }
    for change in watch::changes(task, env)? {
        env.notice(task, change)?;
    }
    env.record(Event::Staged {
        attempt: attempt.number,
        staged,
    })
}

/// Whether the worktree still holds the submission. If not, the task goes back to staging.
pub(super) fn submission_stands(task: &Task, env: &mut StepEnv) -> StepResult<bool> {
    if env.worktree(task)?.holds(&task.submitted()?.tree)? {
        return Ok(true);
    }
    env.emit(
        ActivityKind::Note,
        "The files have changed since they were staged",
    );
    env.record(Event::Unstaged {
        attempt: task.attempt()?.number,
        by_hook: false,
    })?;
    Ok(false)
}
