//! Pushing the accepted commit, and opening its pull request or bringing that up to date.

use galley_contract::{ActivityKind, CommitId, Error, ErrorKind, Failure, FailureKind, Phase};
use galley_forge::{Forge, Options, Proposal, PullState};
use galley_task::{Event, ForgeEvent, PullTarget, Task};
use galley_vcs::{Pushed, Repo};

use super::env::{Expected, StepEnv};
use super::release::catch_up_with_commit;
use super::{refused_push, sync, upstream};
use crate::error::{StepError, StepResult, required};
use crate::pulls;

pub(super) fn publish(task: &Task, env: &mut StepEnv) -> StepResult {
    let repo = env.repo(task)?;
    let settings = &task.run_settings()?.pr;
    let branch = &task.planned()?.plan.branch;
    let commit = required(task.commit(), "commit")?;
    catch_up_with_commit(task, env)?;
    if pull_has_ended(task, env, &repo, commit)? {
        return Ok(());
    }
    if pulls::stack_has_merged(&env.services.tasks, task) {
        return env.record(Event::SyncWanted { update: true });
    }
    let base = match &task.forge.target {
        Some(target) => target.branch.clone(),
        None => upstream::trunk(&repo, settings)?,
    };
    if *branch == base || Some(branch) == settings.base.as_ref() {
        let message = format!("{branch} is the base branch, which Galley never pushes to");
        return Err(Error::invalid(message).into());
    }
    pass_gates_again(task, env)?;
    match push(task, env, &repo, commit)? {
        Pushed::Done => {}
        Pushed::Behind => return env.record(Event::SyncWanted { update: false }),
        Pushed::RefusedByHook(output) => return refused_push::by_hook(task, env, &output),
        Pushed::Refused(why) => return refused_push::stop(task, env, &repo.remotes().push, &why),
    }
    env.record(Event::Forge(ForgeEvent::Pushed {
        commit: commit.clone(),
    }))?;
    // This comes before there is a pull request, so that none is ever missing from the index.
    pulls::follow(&env.services.root, env.id)?;
    let forge = connect(task, env, &repo)?;
    let proposal = Proposal {
        branch,
        head: commit,
        base: &base,
        title: &pulls::title(task),
        draft: settings.draft,
        description: &pulls::description(env.id, task, &repo, &*forge)?,
    };
    let pull =
        galley_forge::publish(&*forge, &proposal).map_err(|error| forge_failed(env, error))?;
    // One that was opened just before a crash has missed any change of target since.
    if task.forge.pull.is_none()
        && pull.state == PullState::Open
        && pull.base_branch != base
        && task.forge.targeted.contains(&pull.base_branch)
    {
        let retargeted = forge.retarget(pull.number, &base);
        retargeted.map_err(|error| forge_failed(env, error))?;
    }
    env.emit(
        ActivityKind::Note,
        &format!("The pull request is {}", pull.url),
    );
    let published = ForgeEvent::Published {
        number: pull.number,
        url: pull.url,
        commit: commit.clone(),
    };
    env.record(Event::Forge(published))?;
    pulls::reply_to_all(&*forge, task, commit);
    match pulls::ending(&pull.state) {
        Some(ending) => env.record(Event::Forge(ForgeEvent::Ended(ending))),
        None => Ok(()),
    }
}

/// Whether people merged or closed the pull request while the revision was being made. That is
/// their decision, so no other is opened.
fn pull_has_ended(
    task: &Task,
    env: &mut StepEnv,
    repo: &Repo,
    commit: &CommitId,
) -> StepResult<bool> {
    let Some(known) = task.forge.open_pull() else {
        return Ok(false);
    };
    let forge = connect(task, env, repo)?;
    let pull = forge
        .pull_request(known.number)
        .map_err(|error| forge_failed(env, error))?;
    let Some(ending) = pulls::ending(&pull.state) else {
        return Ok(false);
    };
    if pull.head != *commit {
        let notice = format!(
            "The pull request was {} without commit {}, which stays on {}.",
            ending.status(),
            commit.short(),
            task.planned()?.plan.branch
        );
        env.notice(task, notice)?;
    }
    env.record(Event::Forge(ForgeEvent::Ended(ending)))?;
    Ok(true)
}

/// The rules may have changed since a commit was made, and a push takes every unpushed commit.
fn pass_gates_again(task: &Task, env: &mut StepEnv) -> StepResult {
    let unpushed = task.attempts.iter().skip(task.published_attempts);
    let committed = unpushed.filter(|attempt| {
        let is_kept = task.unpushed.commits.contains_key(&attempt.number);
        is_kept || (attempt.was_accepted() && !task.unpushed.withdrawn.contains(&attempt.number))
    });
    for attempt in committed {
        let staged = required(attempt.staged(), "submission")?;
        if let Err(gate) = staged.check_paths(task.run_settings()?) {
            env.record(Event::PushRefused { rejection: None })?;
            let message = format!(
                "Nothing was pushed, as the commit of attempt {} breaks today's rules. Change the \
                 rule, or requeue the task with a revision request, which rewrites that commit. {}",
                attempt.number, gate.message
            );
            return Err(StepError::Stop(Failure::new(
                Phase::Publish,
                gate.kind,
                message,
            )));
        }
    }
    Ok(())
}

/// The answer is `Behind` only if people have pushed something that has to be taken in first.
fn push(task: &Task, env: &StepEnv, repo: &Repo, commit: &CommitId) -> StepResult<Pushed> {
    let plan = &task.planned()?.plan;
    let branch = &plan.branch;
    env.emit(
        ActivityKind::Step,
        &format!("Pushing {} to {branch}", commit.short()),
    );
    // After a rewind this push would be a fast-forward, and publish again what was taken back.
    if task.forge.remote_tip.is_some()
        && let Some(tip) = repo.fetch_pushed(branch)?
        && sync::rewritten_tip(task, repo, &tip)?.is_some()
    {
        return Ok(Pushed::Behind);
    }
    let log = env.dir.attempt(task.attempt()?.number).join("push.log");
    let pushed = repo.push(&plan.path, commit, branch, task.time_limit()?, &log)?;
    if pushed != Pushed::Behind {
        return Ok(pushed);
    }
    match repo.fetch_pushed(branch)? {
        // An earlier push got through, and people have built on it.
        Some(tip) if repo.is_ancestor(commit, &tip)? => Ok(Pushed::Done),
        Some(tip) if !repo.is_ancestor(&tip, commit)? => Ok(Pushed::Behind),
        _ => {
            let error = Error::needs_user(format!(
                "{} refused {branch}, yet has nothing new on it",
                repo.remotes().push
            ));
            Err(error.hint(format!("See {}", log.display())).into())
        }
    }
}

/// The base of the task's open pull request, if someone has changed it from Galley's choice.
pub(super) fn changed_base(task: &Task, env: &StepEnv, repo: &Repo) -> StepResult<Option<String>> {
    let (Some(known), Some(target)) = (task.forge.open_pull(), &task.forge.target) else {
        return Ok(None);
    };
    let pull = connect(task, env, repo)?.pull_request(known.number);
    let base = pull.map_err(|error| forge_failed(env, error))?.base_branch;
    Ok((base != target.branch).then_some(base))
}

/// Records the branch that the pull request goes to, if that is news.
pub(super) fn aim_at(task: &Task, env: &mut StepEnv, target: PullTarget) -> StepResult {
    if task.forge.target.as_ref() == Some(&target) {
        return Ok(());
    }
    env.record(Event::Forge(ForgeEvent::Targeted(target)))
}

pub(super) fn connect(task: &Task, env: &StepEnv, repo: &Repo) -> StepResult<Box<dyn Forge>> {
    let vendor = task.settings().and_then(|settings| settings.pr.forge);
    let located = pulls::locate(repo, vendor, env.workspace.scope(), Options::default());
    Ok(located.map_err(|error| forge_failed(env, error))?.forge)
}

pub(super) fn forge_failed(env: &StepEnv, error: impl Into<Error>) -> StepError {
    if env.workspace.scope().should_stop() {
        return StepError::Interrupted;
    }
    let error: Error = error.into();
    if error.kind() == ErrorKind::Transient {
        return error.into();
    }
    let message =
        format!("The work is safe on its branch, and a requeue goes on from here, but {error}");
    StepError::Stop(Failure::new(
        Phase::Publish,
        FailureKind::PublishFailed,
        message,
    ))
}
