//! Choosing where a task's pull request will go, and finding out early if it could not get there.

use galley_contract::{CommitId, Error, ErrorKind, Permission, PrSettings, Remotes, Settings};
use galley_forge::{Located, Options};
use galley_task::{Event, ForgeEvent, Task};
use galley_vcs::Repo;

use super::env::StepEnv;
use crate::error::StepResult;
use crate::{Result, pulls};

/// The repository with the remotes that the task is to use. Once it has pushed, they stay.
pub(super) fn choose(task: &Task, env: &mut StepEnv, pr: &PrSettings) -> StepResult<Repo> {
    let repo = env.repo(task)?;
    let uses_a_forge = pr.enabled || task.issue().is_some();
    if !uses_a_forge || task.forge.has_pushed() {
        return Ok(repo);
    }
    let repo = pulls::with_chosen_remotes(&repo, pr, env.workspace.scope())?;
    if *repo.remotes() != task.forge.remotes {
        env.record(Event::Forge(ForgeEvent::RemotesChosen(
            repo.remotes().clone(),
        )))?;
    }
    Ok(repo)
}

/// Stops a task whose first pull request could not be opened. An outage may be over by then, so it
/// stops nothing.
pub(super) fn check(
    task: &Task,
    env: &mut StepEnv,
    repo: &Repo,
    base: &CommitId,
    settings: &Settings,
) -> StepResult {
    let will_publish = settings.pr.enabled
        && settings.permission != Permission::ReadOnly
        && task.landing.branch.is_none();
    if !will_publish || task.is_accepted() || task.forge.has_pushed() {
        return Ok(());
    }
    let unless_outage = |error: Error| match error.kind() {
        ErrorKind::Transient => Ok(()),
        _ => Err(error.context("no agent was run, since no pull request could follow")),
    };
    let options = Options {
        longest_wait: std::time::Duration::ZERO,
        ..Options::default()
    };
    match pulls::locate(repo, settings.pr.forge, env.workspace.scope(), options) {
        Ok(located) => {
            check_repositories(&located, repo.remotes()).or_else(unless_outage)?;
            env.task_notices(task, fork_notice(&located, repo.remotes(), &settings.pr))?;
        }
        Err(error) => unless_outage(error)?,
    }
    let pushed = repo.check_may_push(base);
    Ok(pushed.or_else(|error| unless_outage(Error::from(error).hint(TRY_A_FORK)))?)
}

const TRY_A_FORK: &str =
    "Get the right to push, or add a fork as a remote and name it in `pr.push_remote`";

fn check_repositories(located: &Located, remotes: &Remotes) -> Result {
    let Located { base, fork, .. } = located;
    let pushed_to = fork.as_ref().unwrap_or(base);
    if pushed_to.is_read_only {
        let message = format!("your login may not push to {}", pushed_to.full_name);
        return Err(Error::needs_user(message).hint(TRY_A_FORK));
    }
    if fork.is_some() && pushed_to.parent.is_none() && base.parent.is_none() {
        let message = format!(
            "{} ({}) is not a fork of {} ({})",
            pushed_to.full_name, remotes.push, base.full_name, remotes.base
        );
        let hint = format!("Set `pr.push_remote` to a fork, or to {}", remotes.base);
        return Err(Error::needs_user(message).hint(hint));
    }
    Ok(())
}

/// What to tell someone who may not know that the pull request stays in their fork.
fn fork_notice(located: &Located, remotes: &Remotes, pr: &PrSettings) -> Option<String> {
    let is_by_default = pr.remote.is_none() && *remotes == Remotes::default();
    let parent = located.base.parent.as_ref().filter(|_| is_by_default)?;
    Some(format!(
        "origin is a fork of {parent}, and the pull request is opened in the fork. To have tasks \
         go to {parent}, name its remote in `pr.remote`. To stay, set `pr.remote: origin`."
    ))
}
