//! Bringing an accepted task onto the tip of a local branch, and then that branch up to it.

use galley_contract::{ActivityKind, CommitId, Error, count, digest, printable, some_of};
use galley_task::{Acceptance, Event, FastForward, LandingEvent, Position, Replayed, Task};
use galley_vcs::{Change, Repo, UserBranch};

use super::env::{Expected, StepEnv};
use super::{check_out, release, set_up, sync};
use crate::Result;
use crate::error::{StepError, StepResult, required};
use crate::landing::{self, OwnCommits};

/// How often one landing follows a branch that keeps moving on.
const MAX_REPLAYS: u32 = 10;

/// The branch that a task is to land on, as it stands.
struct Target<'a> {
    name: &'a str,
    tip: CommitId,
    branch: UserBranch,
}

/// Takes one step towards the branch. Trouble here is no fault of the work, which stays accepted.
pub(super) fn land(task: &Task, env: &mut StepEnv) -> StepResult {
    match advance(task, env) {
        Err(StepError::Failed(error)) if !env.workspace.scope().should_stop() => {
            let reason = printable(&galley_review::redact(&error.to_string()));
            env.record(Event::Landing(LandingEvent::Held { reason }))
        }
        advanced => advanced,
    }
}

fn advance(task: &Task, env: &mut StepEnv) -> StepResult {
    let repo = env.repo(task)?;
    release::catch_up_with_commit(task, env)?;
    if let Some(FastForward { branch, from, to }) = &task.landing.moving {
        take_turn(env, &repo, branch)?;
        UserBranch::open(&repo, branch)?.recover(from, to)?;
        if record_if_merged(task, env, &repo, branch)? {
            return Ok(());
        }
    }
    if !task.may_move_branch(task.run_settings()?) {
        return Err(Error::transient("the landing was interrupted").into());
    }
    let name = landing::target(env.id, task, task.landing.branch.as_deref())?;
    take_turn(env, &repo, name)?;
    if record_if_merged(task, env, &repo, name)? {
        return Ok(());
    }
    let target = Target {
        name,
        tip: landing::tip_of(&repo, name)?,
        branch: UserBranch::open(&repo, name)?,
    };
    landing::check_dependencies(env.services, task, &repo, name, &target.tip)?;
    let accepted = required(task.landing.acceptance.as_ref(), "commit")?;
    let head = own_head(task, &repo, accepted)?;
    let is_next =
        head == accepted.commit && repo.objects()?.parents(&head)? == [target.tip.clone()];
    if is_next && passes_todays_gates(task, accepted)? {
        fast_forward(task, env, &repo, &target, accepted)
    } else {
        replay(task, env, &repo, &target, accepted, head)
    }
}

/// Waits until no other task is landing on `branch`. The turn lasts until this run ends, so that
/// the checks are not run on a tip that is about to be left behind.
fn take_turn(env: &mut StepEnv, repo: &Repo, branch: &str) -> Result {
    let name = format!(
        "land-{}",
        digest(format!("{branch} {}", repo.git_folder().display()))
    );
    if env
        .workspace
        .landing_turn
        .as_ref()
        .is_some_and(|(held, _)| *held == name)
    {
        return Ok(());
    }
    env.workspace.landing_turn = None;
    let text = format!("Waiting for another task to land on {branch}");
    let on_wait = || env.emit(ActivityKind::Step, &text);
    let lock = env
        .services
        .wait_for_lock(&name, env.workspace.scope(), on_wait)?;
    env.workspace.landing_turn = Some((name, lock));
    Ok(())
}

fn record_if_merged(task: &Task, env: &mut StepEnv, repo: &Repo, branch: &str) -> StepResult<bool> {
    let tip = landing::tip_of(repo, branch)?;
    let Some(landed) = landing::find_merged(repo, env.id, task, branch, &tip)? else {
        return Ok(false);
    };
    env.record(Event::Landing(LandingEvent::Landed(landed)))?;
    Ok(true)
}

/// The tip of the task's branch, to which the user may have added since it was handed over.
fn own_head(task: &Task, repo: &Repo, accepted: &Acceptance) -> Result<CommitId> {
    let checkout = task.planned()?;
    let users = if checkout.is_released() {
        repo.branch_tip(&checkout.plan.branch)?
    } else {
        None
    };
    Ok(users
        .or(task.work.tip.clone())
        .unwrap_or_else(|| accepted.commit.clone()))
}

/// Whether the profiles ask nothing of the commit that they did not when it was accepted.
fn passes_todays_gates(task: &Task, accepted: &Acceptance) -> Result<bool> {
    let settings = task.run_settings()?;
    let attempt = task.attempt()?;
    let results = attempt.checks().unwrap_or_default();
    let mut required = settings.checks.iter().filter(|check| check.required);
    let all_ran = required.all(|check| {
        results
            .iter()
            .any(|result| check.produced(result) && (result.passed || result.required))
    });
    // A person who approved the very tree was told of the checks that had not run.
    let approval = accepted.judgement.approval.as_ref();
    let is_approved = approval.is_some_and(|approval| approval.tree == accepted.tree);
    Ok((all_ran || is_approved) && task.submitted()?.check_paths(settings).is_ok())
}

/// The step comes again if the branch turns out to have moved.
fn fast_forward(
    task: &Task,
    env: &mut StepEnv,
    repo: &Repo,
    target: &Target,
    accepted: &Acceptance,
) -> StepResult {
    let Target { name, tip, branch } = target;
    let commit = &accepted.commit;
    branch.check_clear(tip, &accepted.tree)?;
    env.emit(
        ActivityKind::Step,
        &format!("Moving {name} from {} to {}", tip.short(), commit.short()),
    );
    env.record(Event::Landing(LandingEvent::Moving(FastForward {
        branch: (*name).to_owned(),
        from: tip.clone(),
        to: commit.clone(),
    })))?;
    let log = env.dir.attempt(accepted.attempt).join("landing.log");
    let reason = format!("land {}", env.id);
    if branch.skips_merge_hook()? {
        let notice = "Your `post-merge` hook was not run, since it could have run the agent's code \
                      outside the sandbox.";
        env.task_notices(task, [notice.to_owned()])?;
    }
    branch.fast_forward(tip, commit, &reason, task.time_limit()?, &log)?;
    if !repo.is_ancestor(commit, &landing::tip_of(repo, name)?)? {
        return Ok(());
    }
    env.record(Event::Landing(LandingEvent::Landed(galley_task::Landed {
        branch: (*name).to_owned(),
        commit: commit.clone(),
        tree: accepted.tree.clone(),
        by_hand: false,
    })))
}

/// Makes the change at `head` again on the target's tip. The task's other steps take it from there.
fn replay(
    task: &Task,
    env: &mut StepEnv,
    repo: &Repo,
    target: &Target,
    accepted: &Acceptance,
    head: CommitId,
) -> StepResult {
    let Target { name, tip, branch } = target;
    if task.landing.replays >= MAX_REPLAYS {
        let message = format!("{name} has moved on {MAX_REPLAYS} times while the task was landing");
        return Err(Error::busy(message)
            .hint("Land it when the branch is quieter")
            .into());
    }
    let checkout = task.planned()?;
    let own_branch = &checkout.plan.branch;
    repo.check_not_checked_out(own_branch, &checkout.plan.path)?;
    let objects = repo.objects()?;
    let fork = landing::fork_point(repo, &accepted.base, &head, tip)?;
    let tree = objects.tree_of(&head)?;
    let mut position = Position {
        base: tip.clone(),
        head: head.clone(),
        tree: tree.clone(),
        merged: Vec::new(),
        conflicts: Vec::new(),
        holds_work: true,
        subject: None,
        taken_in: None,
    };
    sync::replay(repo, &mut position, &fork, tip)?;
    let is_clean = position.conflicts.is_empty();
    if is_clean && position.tree == objects.tree_of(tip)? {
        return Err(
            Error::conflict(format!("{own_branch} changes nothing on {name}"))
                .hint(format!(
                    "If it is done with, put it away with `galley task archive {}`",
                    env.id
                ))
                .into(),
        );
    }
    // Nobody is paid for a change that could not land.
    branch.check_clear(tip, &position.tree)?;
    if !is_clean {
        // Set-up runs while the files have no markers in them. This step then comes again.
        if !checkout.has_worktree() || checkout.is_released() || checkout.files_lag() {
            return check_out::check_out(task, env);
        }
        if !checkout.is_set_up() {
            return set_up::set_up(task, env);
        }
    }
    let before = Change {
        base: &fork,
        tree: &tree,
    };
    let after = Change {
        base: tip,
        tree: &position.tree,
    };
    let same_patch = is_clean && tree == accepted.tree && repo.is_same_patch(before, after)?;
    let paths = repo.changed_paths(&objects.tree_of(&fork)?, &tree)?;
    let own = OwnCommits::read(repo, env.id, &fork, &head)?;
    repo.pin(env.id, &format!("commits/{head}"), &head)?;
    repo.pin_tree(env.id, &position.tree, tip)?;

    env.emit(
        ActivityKind::Step,
        &format!("Replaying the change on {name} at {}", tip.short()),
    );
    let note = if !is_clean {
        let files = count(position.conflicts.len(), "file");
        format!("Conflicts in {files}: {}", some_of(&position.conflicts, 10))
    } else if same_patch {
        "The patch is the one that was accepted, so only the checks run again".to_owned()
    } else if tree != accepted.tree {
        format!("{own_branch} has been changed since it was accepted, so it is reviewed again")
    } else {
        "The patch has come out differently, so it is reviewed again".to_owned()
    };
    env.emit(ActivityKind::Note, &note);
    env.record(Event::Landing(LandingEvent::Replayed(Box::new(Replayed {
        branch: (*name).to_owned(),
        position,
        same_patch,
        incoming: landing::incoming(repo, &fork, tip, &paths)?,
        message: own.message().unwrap_or_else(|| task.goal.clone()),
        author: own.author(),
    }))))
}
