//! Fixing the base and the settings, and finding what would fail later before any model is paid.

use galley_config::{Resolved, resolve};
use galley_contract::{
    ActivityKind, CommitId, Failure, FailureKind, Permission, Phase, PrSettings, Settings, TreeId,
};
use galley_task::{AdmittedTask, Event, SyncScope, Task};
use galley_vcs::Repo;

use super::destination;
use super::env::{Expected, StepEnv};
use super::upstream::{self, Upstream, first_seen_base};
use crate::error::{StepError, StepResult};
use crate::{Result, agents, checks, profiles, rounds, spending};

pub(super) fn configure(task: &Task, env: &mut StepEnv) -> StepResult {
    // This comes before anything that can stop the task, since a stop is posted on its issue.
    if task.issue().is_some() {
        crate::pulls::follow(&env.services.root, env.id)?;
    }
    let admitted = task.admission()?;
    let has_started = task.has_worktree() || !task.attempts.is_empty();
    let kept_base = task.work.base.as_ref().filter(|_| has_started);
    let (mut repo, base) = match kept_base {
        Some(base) => (env.repo(task)?, base.clone()),
        None => choose_base(task, env)?,
    };
    let source = profile_source(admitted, &repo, &base)?;
    let resolved = read_settings(env, admitted, &repo, &source)?;
    if kept_base.is_some() {
        repo = destination::choose(task, env, &resolved.settings.pr)?;
    }
    warn_of_other_profiles(env, admitted, &repo, &base, &source, &resolved.settings.pr)?;
    if !task.is_accepted() {
        let tree = repo.objects()?.tree_of(&base)?;
        check_usable(env, admitted, &repo, &tree, &resolved.settings)?;
    }
    // No worktree is made for a task that could not use it yet.
    if task.checkout.is_none() {
        spending::check_available(env.services, &resolved.settings.executor)?;
    }
    // A person who takes a task over needs no worker.
    if let Some(workers) = &resolved.settings.workers
        && task.checkout.is_none()
        && env.workspace.shutdown.is_some()
    {
        crate::dispatch::wait_for_workers(workers)?;
    }
    super::confine::check(env, &repo, &resolved.settings)?;
    destination::check(task, env, &repo, &base, &resolved.settings)?;
    super::check_out::rename_refused_branch(task, env, &repo, &resolved.settings.pr)?;
    // Others know that the ports are taken from the lock's file, once the lock is dropped.
    let first_port = match task.first_port() {
        Some(port) if task.has_worktree() => port,
        _ => checks::reserve_ports(env.services, env.id)?.0,
    };
    env.record(configured(&repo, base, resolved, Some(first_port))?)
}

/// Reads the profiles for an approval. No agent will run, so none has to be ready.
pub(crate) fn read_profiles_again(task: &Task, env: &mut StepEnv) -> StepResult {
    let admitted = task.admission()?;
    let base = task.base()?;
    let repo = env.repo(task)?;
    let resolved = read_settings(
        env,
        admitted,
        &repo,
        &profile_source(admitted, &repo, base)?,
    )?;
    env.record(configured(
        &repo,
        base.clone(),
        resolved,
        task.first_port(),
    )?)
}

fn configured(
    repo: &Repo,
    base: CommitId,
    resolved: Resolved,
    first_port: Option<u16>,
) -> Result<Event> {
    let rules = rounds::rules_digest(repo, &repo.objects()?.tree_of(&base)?)?;
    let settings = Box::new(resolved.settings);
    Ok(Event::Configured {
        base,
        settings,
        inputs: resolved.inputs,
        rules: Some(rules),
        first_port,
    })
}

fn read_settings(
    env: &StepEnv,
    admitted: &AdmittedTask,
    repo: &Repo,
    source: &CommitId,
) -> StepResult<Resolved> {
    let invalid = |message: String| {
        Err(StepError::Stop(Failure::new(
            Phase::Intake,
            FailureKind::InvalidTask,
            message,
        )))
    };
    let (layers, report) = profiles::read(&env.services.root, repo, Some(source))?;
    if !report.is_valid() {
        return invalid(report.to_string());
    }
    let resolved = resolve(
        &admitted.spec,
        admitted.folder.as_ref(),
        &layers,
        &env.services.config,
    );
    match resolved.problems.first() {
        Some(problem) => invalid(format!(
            "{}: {}. {}",
            problem.path, problem.message, problem.fix
        )),
        None => Ok(resolved),
    }
}

/// Validation saw the profiles of the base as it was first seen, so a difference would go unnoticed.
fn warn_of_other_profiles(
    env: &StepEnv,
    admitted: &AdmittedTask,
    repo: &Repo,
    base: &CommitId,
    used: &CommitId,
    pr: &PrSettings,
) -> Result {
    let first_seen = first_seen_base(admitted)?;
    if first_seen == base
        || profiles::committed(repo, base)? == profiles::committed(repo, first_seen)?
    {
        return Ok(());
    }
    let mut text = format!(
        "The profiles in .galley/ differ between the base {} and {}, where the task was queued. \
         Those of {} apply",
        base.short(),
        first_seen.short(),
        used.short()
    );
    if pr.enabled {
        text += ". Push or pull to bring them in line";
    }
    env.emit(ActivityKind::Warning, &text);
    Ok(())
}

/// Checks that git can work on `tree`, and that every agent can be started.
fn check_usable(
    env: &StepEnv,
    admitted: &AdmittedTask,
    repo: &Repo,
    tree: &TreeId,
    settings: &Settings,
) -> StepResult {
    repo.check_usable(tree, settings.permission != Permission::ReadOnly)?;
    // Workers have their own programs and logins, and check them before each job.
    if settings.workers.is_some() {
        return Ok(());
    }
    for (_, agent, permission) in agents::all_agents(settings) {
        galley_agent::check_ready(agent, &env.services.config, permission).map_err(|missing| {
            StepError::Stop(Failure::new(
                Phase::Setup,
                FailureKind::SetupFailed,
                missing,
            ))
        })?;
    }
    let folder = admitted.folder.as_ref();
    let scratch = env.dir.path().join("base");
    Ok(galley_work::check_reviewer_programs(
        &settings.review,
        repo,
        tree,
        folder,
        &scratch,
    )?)
}

/// The profiles at the base as it was first seen say whether a newer one is to be fetched.
fn choose_base(task: &Task, env: &mut StepEnv) -> StepResult<(Repo, CommitId)> {
    let admitted = task.admission()?;
    let first_seen = first_seen_base(admitted)?;
    let repo = env.repo(task)?;
    let pr = read_settings(env, admitted, &repo, first_seen)?.settings.pr;
    let repo = destination::choose(task, env, &pr)?;
    if pr.enabled {
        let text = format!("Fetching the base from {}", repo.remotes().base);
        env.emit(ActivityKind::Step, &text);
    }
    // A task that stopped before it had a worktree may need the newer base to get past this step.
    let is_update = task.work.sync == Some(SyncScope::BranchAndBase);
    let Upstream { parts, target } = upstream::find(env.services, admitted, &repo, &pr, is_update)?;
    if let Some(target) = target {
        super::publish::aim_at(task, env, target)?;
    }
    if parts.iter().all(|part| part.commit == *first_seen) {
        return Ok((repo, first_seen.clone()));
    }
    for part in &parts {
        env.emit(
            ActivityKind::Note,
            &format!("Starting from {} at {}", part.name, part.commit.short()),
        );
    }
    let base = upstream::join(env, &repo, &parts)?;
    Ok((repo, base))
}

/// The commit whose `.galley/` applies. A fetched base that has yet to get that folder must not
/// switch off the gates that the task was queued under.
fn profile_source(admitted: &AdmittedTask, repo: &Repo, base: &CommitId) -> Result<CommitId> {
    // A dependency's commit may have other profiles, and a model must not choose its own.
    if admitted.spec.by_model && !admitted.spec.depends_on.is_empty() {
        return Ok(first_seen_base(admitted)?.clone());
    }
    if let Some(first_seen) = &admitted.base
        && first_seen != base
        && profiles::committed(repo, base)?.is_empty()
        && !profiles::committed(repo, first_seen)?.is_empty()
        && !repo.is_ancestor(first_seen, base)?
    {
        return Ok(first_seen.clone());
    }
    Ok(base.clone())
}
