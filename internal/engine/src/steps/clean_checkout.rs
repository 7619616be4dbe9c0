//! A task's clean checkout: where it lies, and running checks there or in the worktree.

use std::path::PathBuf;

use galley_contract::{
    Check, CheckResult, ChecksCheckout, OrLog, RepoPath, SetupCommand, TaskId, TreeId,
};
use galley_store::{Lock, RunDir};
use galley_task::{Event, Task};
use galley_vcs::{Repo, Site, Start, Worktree};
use galley_work::{CheckJob, EvidenceName, Job, Outcome, ShellSettings};

use super::env::{Expected, StepEnv};
use super::{check_out, remote, set_up, workspace};
use crate::Result;
use crate::checks::{self, CheckoutPlan, CleanCheckout};
use crate::error::{StepResult, wrong_outcome};

const FOLDER: &str = "clean";

/// Whether the task's checks run in a clean checkout.
pub(super) fn is_in_use(task: &Task) -> Result<bool> {
    let settings = task.run_settings()?;
    Ok(!settings.checks.is_empty() && task.checks.checkout(settings) == ChecksCheckout::Clean)
}

/// The task's clean checkout, which is given a place if it has none.
pub(super) fn open<'a, 'env: 'a>(
    task: &'a Task,
    env: &mut StepEnv<'env, '_>,
) -> Result<CleanCheckout<'a>> {
    let site = match checks::recorded_site(env.id, &folder(env)) {
        Some(site) => site,
        None => new_site(task, env)?,
    };
    open_at(task, env, site)
}

/// The task's clean checkout, if it has one.
pub(super) fn open_existing<'a, 'env: 'a>(
    task: &'a Task,
    env: &mut StepEnv<'env, '_>,
) -> Result<Option<CleanCheckout<'a>>> {
    checks::recorded_site(env.id, &folder(env))
        .map(|site| open_at(task, env, site))
        .transpose()
}

fn open_at<'a, 'env: 'a>(
    task: &'a Task,
    env: &mut StepEnv<'env, '_>,
    site: Site,
) -> Result<CleanCheckout<'a>> {
    CleanCheckout::open(CheckoutPlan {
        repo: env.repo(task)?,
        site,
        settings: task.run_settings()?,
        setup: setup_commands(task)?,
        inputs: Some(set_up::inputs(task, false)?),
        first_port: task.first_port(),
        attempt: env.job_key(task, "").attempt,
        evidence: env.dir.path(),
        config: &env.services.config,
        scope: env.workspace.scope().clone(),
        progress: env.progress(),
    })
}

/// Does `work` while the clean checkout is made and set up, so that the checks need not wait for it.
pub(super) fn prepare_during(
    task: &Task,
    env: &mut StepEnv,
    work: impl FnOnce(&mut StepEnv) -> StepResult,
) -> StepResult {
    // Its services would take the ports on which the executor's listen.
    let needs_services = setup_commands(task)?.iter().any(|command| command.services);
    if !is_in_use(task)? || needs_services || remote::is_in_use(task) {
        return work(env);
    }
    let start = base_start(task, &env.repo(task)?)?;
    // Whatever goes wrong here is met again by the checks, and is no reason to hold the work up.
    let opened = open(task, env).or_log("open the checks' checkout");
    let Some(mut checkout) = opened.filter(|checkout| !checkout.is_set_up()) else {
        return work(env);
    };
    let span = tracing::Span::current();
    let (worked, prepared) = std::thread::scope(|threads| {
        let prepare = || {
            span.in_scope(|| {
                checkout
                    .prepare(&start)
                    .or_log("prepare the checks' checkout")
            })
        };
        let thread = std::thread::Builder::new()
            .spawn_scoped(threads, prepare)
            .or_log("start a thread");
        let worked = work(env);
        let prepared = thread.and_then(|thread| {
            thread
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        (worked, prepared)
    });
    worked?;
    env.task_notices(task, checkout.notices)?;
    match prepared {
        Some(Some(failure)) if env.wait_if_disk_is_full(task).is_ok() => {
            give_up(task, env, &failure)
        }
        _ => Ok(()),
    }
}

/// A worktree that the user placed has its clean checkout beside it, so that `../sibling` is found.
fn new_site(task: &Task, env: &mut StepEnv) -> Result<Site> {
    let plan = &task.planned()?.plan;
    let folder = folder(env);
    fs_err::create_dir_all(&folder)?;
    // No task's id has a `+`.
    let path = if plan.user_placed {
        let mut path = plan.path.clone().into_os_string();
        path.push("+checks");
        PathBuf::from(path)
    } else {
        let repo = env.repo(task)?;
        let wish = check_out::FolderWish {
            owner: env.id,
            keep: super::release::kept_folders(task),
            suffix: "+checks",
        };
        let pool = env.services.check_pool();
        check_out::pooled_folder(&env.services.root, &wish, &repo, &pool, &folder)?
    };
    let private = folder.join("git");
    // With its private folder there, it is a checkout whose record was damaged.
    if !private.exists() {
        Worktree::check_vacant(&path)?;
    }
    Ok(Site {
        task: env.id.clone(),
        path,
        branch: None,
        private,
    })
}

/// Removes the task's clean checkout, and hands its files to the pool.
pub(super) fn remove(task: &Task, env: &mut StepEnv) -> StepResult {
    // Version 0.1.0 tried a check on the base here, and a crash may have left that behind.
    let old = Site {
        task: env.id.clone(),
        path: env
            .services
            .root
            .worktrees()
            .join(format!("{}+base", env.id)),
        branch: None,
        private: env.dir.path().join("on-base/git"),
    };
    if old.private.exists() {
        Worktree::discard(&env.repo(task)?, &old)?;
    }
    let Some(checkout) = open_existing(task, env)? else {
        return Ok(());
    };
    let notices = checkout.remove_all(!task.planned()?.plan.user_placed)?;
    env.task_notices(task, notices)?;
    let repo = env.repo(task)?;
    Ok(env.services.check_pool().put(&repo, &folder(env))?)
}

/// The folder for what Galley knows about the clean checkout.
fn folder(env: &StepEnv) -> PathBuf {
    env.dir.path().join(FOLDER)
}

/// Where the task's clean checkout is, if it has one.
pub(crate) fn recorded_path(id: &TaskId, dir: &RunDir) -> Option<PathBuf> {
    checks::recorded_site(id, &dir.path().join(FOLDER)).map(|site| site.path)
}

/// The commands that set a checkout up: those that an agent found, or else the profile's.
pub(super) fn setup_commands(task: &Task) -> Result<&[SetupCommand]> {
    match &task.preparation.setup_plan {
        Some(plan) if !plan.is_empty() => Ok(plan),
        _ => Ok(&task.run_settings()?.setup),
    }
}

/// The base, with nothing of the task's.
pub(super) fn base_start(task: &Task, repo: &Repo) -> Result<Start> {
    let tree = repo.objects()?.tree_of(task.base()?)?;
    on_base(task, tree)
}

/// `tree`, as a change to the base.
pub(super) fn on_base(task: &Task, tree: TreeId) -> Result<Start> {
    let base = task.base()?.clone();
    Ok(Start {
        head: base.clone(),
        base,
        tree,
        conflicts: Vec::new(),
    })
}

/// The latest attempt's submission, with HEAD where the executor's worktree has it.
pub(super) fn submission_start(task: &Task, repo: &Repo) -> Result<Start> {
    let tree = task.submitted()?.tree.clone();
    Ok(Start {
        tree,
        conflicts: Vec::new(),
        ..workspace::start(task, repo)?
    })
}

/// Sends the checks to the executor's worktree, since set-up passed there and not here.
pub(super) fn give_up(task: &Task, env: &mut StepEnv, failure: &str) -> StepResult {
    let notice = format!(
        "Set-up passed for the executor and failed in a second checkout of the same base, so the \
         checks run in the executor's worktree, where they can pass on files that the commit lacks. \
         Make set-up fit to run twice (GALLEY_CHECKOUT says which checkout it is in), or set \
         `required_checks.checkout: worktree`. {}",
        galley_contract::head_and_tail(failure, 1500)
    );
    env.task_notices(task, [notice])?;
    env.record(Event::CleanCheckoutFailed)
}

/// Runs `checks` in the executor's worktree, on the tree that it holds.
pub(super) fn check_in_worktree(
    task: &Task,
    env: &mut StepEnv,
    checks: Vec<Check>,
    logs: EvidenceName,
) -> StepResult<Vec<CheckResult>> {
    if remote::is_in_use(task) {
        return remote::check_in_worktree(task, env, checks, logs);
    }
    let job = CheckJob {
        tree: env.worktree(task)?.tree().clone(),
        checks,
        folder: task_folder(task)?,
        shell: ShellSettings::of(task.run_settings()?),
        logs,
    };
    let Outcome::Checked { results, notices } = env.run_job(task, "checks", &Job::Check(job))?
    else {
        return Err(wrong_outcome().into());
    };
    env.task_notices(task, notices)?;
    Ok(results)
}

pub(super) fn task_folder(task: &Task) -> Result<Option<RepoPath>> {
    Ok(task.admission()?.folder.clone())
}

pub(super) fn wait_for_turn(task: &Task, env: &mut StepEnv) -> Result<Option<Lock>> {
    // Each worker has its own turns.
    if remote::is_in_use(task) {
        return Ok(None);
    }
    let repo = env.repo(task)?;
    checks::wait_for_turn(
        env.services,
        &repo,
        task.run_settings()?,
        env.workspace.scope(),
        env.progress(),
    )
}
