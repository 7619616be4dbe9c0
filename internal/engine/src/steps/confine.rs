//! Making sure of the sandbox before a step, and reporting what it refused after one.

use galley_contract::{Confinement, Settings};
use galley_task::{Event, Step, Task};
use galley_vcs::Repo;

use super::env::StepEnv;
use crate::error::StepResult;
use crate::sandboxes;

/// Runs `work`, unless the step needs a sandbox that cannot start, or the kind of sandbox has to be
/// recorded first. The step is then taken again.
pub(super) fn around(
    step: &Step,
    task: &Task,
    env: &mut StepEnv,
    work: impl FnOnce(&mut StepEnv) -> StepResult,
) -> StepResult {
    let is_confined = task.settings().is_some_and(|it| !it.sandbox.is_off());
    if step.takes_time() && *step != Step::Configure {
        let mut sandbox = Confinement::Off;
        if is_confined && let Some(sandboxes) = env.repo(task)?.sandboxes() {
            sandbox = sandboxes.backend()?.confinement();
        }
        if sandbox != task.sandbox {
            return env.record(Event::Confined { sandbox });
        }
    }
    let result = work(env);
    let refusals = env.workspace.take_refusals();
    env.task_notices(task, refusals)?;
    result
}

/// Fails if `settings` ask for a sandbox that cannot start. A task that waits here reads its
/// settings anew at each try.
pub(super) fn check(env: &StepEnv, repo: &Repo, settings: &Settings) -> StepResult {
    let sandboxes = sandboxes::of(&env.services.root, settings, Some(repo))?;
    Ok(sandboxes::check(sandboxes.as_ref(), env.progress())?)
}
