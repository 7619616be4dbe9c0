//! Giving the task a worktree on its branch.

use std::path::{Component, Path, PathBuf};

use galley_config::expand_path;
use galley_contract::{
    ActivityKind, Error, OrLog, PrSettings, RepoPath, Status, TaskId, digest, slug,
};
use galley_store::Root;
use galley_task::{AdmittedTask, Event, Task, WorktreePlan};
use galley_vcs::{Pool, Repo, Worktree};

use super::env::{Expected, StepEnv};
use super::release::{kept_folders, release};
use super::{sync, workspace};
use crate::error::{StepResult, required};
use crate::{Result, Summary};

const WHOLE_CHECKOUT: &str = "Your clone is sparse, but the task's worktree holds every file, which \
    may mean a large download. To check out less, list the folders that it needs in `worktree.sparse`.";

/// Records a plan, then any commits that the user added to the branch, and only then makes the
/// worktree. The step comes again after each of those.
pub(super) fn check_out(task: &Task, env: &mut StepEnv) -> StepResult {
    let repo = env.repo(task)?;
    if task.work.tree.is_none()
        && let Some(wanted) = changed_wish(task, env, &task.run_settings()?.pr)?
    {
        return plan_worktree(task, env, &repo, wanted);
    }
    let checkout = task.planned()?;
    let plan = &checkout.plan;
    if !checkout.owns_folder() {
        let mut plan = plan.clone();
        if !plan.user_placed {
            plan.path = choose_folder(task, env, &repo)?;
        }
        Worktree::check_vacant(&plan.path)?;
        return env.record(Event::WorktreePlanned(plan));
    }
    if task.work.tree.is_some() || checkout.is_released() {
        repo.check_not_checked_out(&plan.branch, &plan.path)?;
        if let Some(moved) = follow_branch(task, env, &repo)? {
            return env.record(moved);
        }
    }
    // Just before the commit of a replay, only the branch moves, and no file changes.
    let is_rebase = task.landing.replay.is_some() && !task.awaits_rebase();
    if !is_rebase || !checkout.has_worktree() {
        let text = format!("Checking out {} from {}", plan.branch, task.base()?.short());
        env.emit(ActivityKind::Step, &text);
    }
    let start = workspace::start(task, &repo)?;
    match env.workspace.open_worktree(env.id, env.dir, task)? {
        Some(worktree) => worktree.switch(&start)?,
        None => {
            let site = workspace::site(env.id, env.dir, task)?;
            let sparse = &task.run_settings()?.sparse;
            if sparse.is_empty() && repo.is_sparse()? {
                env.task_notices(task, [WHOLE_CHECKOUT.to_owned()])?;
            }
            env.workspace.worktree = Some(Worktree::create_sparse(&repo, site, &start, sparse)?);
        }
    }
    env.record(Event::CheckedOut)
}

/// Gives the work of a task whose first push was refused the branch that is now asked for.
pub(super) fn rename_refused_branch(
    task: &Task,
    env: &mut StepEnv,
    repo: &Repo,
    pr: &PrSettings,
) -> StepResult {
    if !task.unpushed.is_refused || task.forge.has_pushed() {
        return Ok(());
    }
    let old = &task.planned()?.plan.branch;
    let Some(wish) = changed_wish(task, env, pr)?.filter(|wish| wish.branch != *old) else {
        return Ok(());
    };
    repo.check_branch_free(&wish.branch)?;
    env.emit(
        ActivityKind::Note,
        &format!("Renaming {old} to {}", wish.branch),
    );
    plan_worktree(task, env, repo, wish)?;
    // It stays if someone has added to it, or has it checked out.
    let head = required(task.work.head(), "base")?;
    repo.delete_branch(old, head)
        .or_log("delete a renamed branch");
    Ok(())
}

/// The branch, and the folder if any, that the task's file asks for.
struct Wish {
    branch: String,
    path: Option<PathBuf>,
}

/// The folder that the task's file names for its worktree, if it names one.
pub(crate) fn wanted_folder(admitted: &AdmittedTask) -> Result<Option<PathBuf>> {
    let Some(path) = &admitted.spec.worktree.path else {
        return Ok(None);
    };
    let mut cwd = admitted.repo.clone();
    cwd.extend(admitted.folder.as_ref().map(|folder| folder.as_path()));
    let path = expand_path(path, Some(&cwd)).map_err(Error::invalid)?;
    Ok(Some(resolved(&path)))
}

/// What the task's file asks for, unless that is already the plan.
fn changed_wish(task: &Task, env: &StepEnv, pr: &PrSettings) -> Result<Option<Wish>> {
    let admitted = task.admission()?;
    let wanted = &admitted.spec.worktree;
    let wish = Wish {
        path: wanted_folder(admitted)?,
        branch: wanted
            .branch
            .clone()
            .unwrap_or_else(|| pr.branch_for(env.id)),
    };
    let is_planned = task.checkout.as_ref().is_some_and(|checkout| {
        let plan = &checkout.plan;
        let users_path = if plan.user_placed {
            Some(&plan.path)
        } else {
            None
        };
        plan.branch == wish.branch && users_path == wish.path.as_ref()
    });
    Ok(if is_planned { None } else { Some(wish) })
}

/// Claims a folder and a branch, on the record, before either is touched.
fn plan_worktree(task: &Task, env: &mut StepEnv, repo: &Repo, wish: Wish) -> StepResult {
    release(task, env, None)?;
    if task
        .checkout
        .as_ref()
        .is_none_or(|earlier| earlier.plan.branch != wish.branch)
    {
        repo.check_branch_free(&wish.branch)?;
    }
    let user_placed = wish.path.is_some();
    let path = wish
        .path
        .map_or_else(|| choose_folder(task, env, repo), Ok)?;
    let plan = WorktreePlan {
        path,
        branch: wish.branch,
        user_placed,
    };
    Worktree::check_vacant(&plan.path)?;
    if user_placed {
        let name = format!("the folder {}", plan.path.display());
        reserve(env, &name, |other| {
            other.worktree.as_ref() == Some(&plan.path)
        })?;
    }
    if task.admission()?.spec.worktree.branch.is_some() {
        let name = format!(
            "the branch {} of {}",
            plan.branch,
            repo.main_root().display()
        );
        reserve(env, &name, |other| {
            other.branch.as_ref() == Some(&plan.branch)
        })?;
    }
    env.record(Event::WorktreePlanned(plan))
}

/// Takes the thing called `name` for this task. Two tasks that name it may both find it free.
fn reserve(env: &StepEnv, name: &str, still_holds: impl Fn(&Summary) -> bool) -> Result {
    let root = &env.services.root;
    let _lock = root.lock("reservations")?;
    let file = root.path().join("locks").join(digest(name));
    let holder = if file.exists() {
        fs_err::read_to_string(&file)?.parse().ok()
    } else {
        None
    };
    if let Some(other) = holder.and_then(|id| env.services.tasks.summary_if_readable(&id))
        && other.id != *env.id
    {
        let is_starting = other.status == Status::Running && other.branch.is_none();
        let is_using = other.status != Status::Archived && !other.accepted && still_holds(&other);
        if is_starting || is_using {
            return Err(
                Error::conflict(format!("{name} belongs to the task {}", other.id))
                    .hint("Name another under `worktree`"),
            );
        }
    }
    Ok(fs_err::write(&file, env.id.as_str())?)
}

fn choose_folder(task: &Task, env: &StepEnv, repo: &Repo) -> Result<PathBuf> {
    let services = env.services;
    let wish = FolderWish {
        owner: env.id,
        keep: kept_folders(task),
        suffix: "",
    };
    pooled_folder(
        &services.root,
        &wish,
        repo,
        &services.pool(),
        env.dir.path(),
    )
}

/// What decides the name of a checkout's folder.
pub(crate) struct FolderWish<'a> {
    pub owner: &'a TaskId,
    /// The ignored folders that survive from one task to the next.
    pub keep: Vec<RepoPath>,
    /// How the name ends.
    pub suffix: &'a str,
}

/// A folder for a checkout. An idle one from `pool` is moved into `holder` to fill it, if there is
/// one.
///
/// It is named after the task, unless folders are kept between tasks. Builds and virtual
/// environments record their own path, so such a worktree keeps one that is no task's.
pub(crate) fn pooled_folder(
    root: &Root,
    wish: &FolderWish,
    repo: &Repo,
    pool: &Pool,
    holder: &Path,
) -> Result<PathBuf> {
    let FolderWish {
        owner,
        keep,
        suffix,
    } = wish;
    let worktrees = root.worktrees();
    let former = pool.take(repo, holder, keep)?;
    if keep.is_empty() {
        return Ok(resolved(&worktrees.join(format!("{owner}{suffix}"))));
    }
    let name = slug(
        &repo
            .main_root()
            .file_name()
            .unwrap_or_default()
            .to_string_lossy(),
    );
    let is_shared = |path: &Path| {
        let mark = path
            .strip_prefix(&worktrees)
            .ok()?
            .to_str()?
            .strip_prefix(&name)?
            .strip_prefix('.')?
            .strip_suffix(suffix)?;
        Some(mark.len() == 8 && mark.bytes().all(|byte| byte.is_ascii_hexdigit()))
    };
    let reusable = former.filter(|path| is_shared(path) == Some(true) && !path.exists());
    let mark = digest(format!("{owner} {}", jiff::Timestamp::now()));
    Ok(resolved(&reusable.unwrap_or_else(|| {
        worktrees.join(format!("{name}.{mark:.8}{suffix}"))
    })))
}

/// The move that keeps the commits which the user added to a released branch, if there are any.
fn follow_branch(task: &Task, env: &StepEnv, repo: &Repo) -> Result<Option<Event>> {
    let checkout = task.planned()?;
    let branch = &checkout.plan.branch;
    let head = required(task.work.head(), "base")?;
    let Some(tip) = repo.branch_tip(branch)?.filter(|tip| tip != head) else {
        return Ok(None);
    };
    if !checkout.is_released() {
        repo.pin(env.id, &format!("commits/{tip}"), &tip)?;
        return Ok(None);
    }
    if !repo.is_ancestor(head, &tip)? {
        let message = format!(
            "the branch {branch} no longer holds this task's commit {}, and Galley will not \
             overwrite it",
            head.short()
        );
        return Err(Error::conflict(message).hint(format!(
            "Rename the branch with `git branch -m {branch} NEW-NAME` to go on from the task's own \
             commit"
        )));
    }
    let mut position = sync::position(task, repo)?;
    sync::replay(repo, &mut position, head, &tip)?;
    let text = format!(
        "Keeping the commits that were added to the branch, up to {}",
        tip.short()
    );
    env.emit(ActivityKind::Note, &text);
    position.head = tip;
    Ok(Some(Event::Moved(position)))
}

/// `path` without `..` or links, as git will record it, even though its end does not exist yet.
fn resolved(path: &Path) -> PathBuf {
    let mut so_far = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            so_far.pop();
        } else {
            so_far.push(component);
        }
        so_far = so_far.canonicalize().unwrap_or(so_far);
    }
    so_far
}
