//! Taking in what has happened elsewhere: commits that people pushed, and a base that has moved on.

use galley_contract::{ActivityKind, CommitId, Error, count, some_of};
use galley_task::{Delivery, Event, ForgeEvent, ForgeState, Position, PullTarget, SyncScope, Task};
use galley_vcs::Repo;

use super::env::{Expected, StepEnv};
use super::upstream::{self, Upstream};
use super::{publish, set_up, workspace};
use crate::Result;
use crate::error::StepResult;

/// Only works out where the task stands. The files follow in the next step.
pub(super) fn sync(task: &Task, env: &mut StepEnv) -> StepResult {
    if task.is_due_to_withdraw() {
        return super::refused_push::withdraw(task, env);
    }
    let repo = env.repo(task)?;
    let mut before = position(task, &repo)?;
    if !task.is_accepted() {
        before.tree = env.worktree(task)?.save()?;
        before.holds_work = !task.work.is_seed(&before.tree);
    }
    if task.run_settings()?.pr.enabled {
        let text = format!("Fetching from {}", repo.remotes().push);
        env.emit(ActivityKind::Step, &text);
    }
    let mut after = before.clone();
    let mut forge = task.forge.clone();
    if task.run_settings()?.pr.enabled
        && let Some(pushed) = keep_peoples_commits(task, env, &repo, &mut after)?
    {
        forge.apply(pushed.clone());
        env.record(Event::Forge(pushed))?;
    }
    if task.work.sync == Some(SyncScope::BranchAndBase) {
        merge_base(task, env, &repo, &forge, &mut after)?;
    }
    // Accepted work that the branch already holds stays as it was judged.
    let is_settled = task.is_accepted() && after.merged.is_empty() && !after.holds_work;
    if after != before && !is_settled {
        if !after.conflicts.is_empty() {
            if !task.planned()?.is_set_up() {
                // Set-up runs while the files have no markers in them. This step then comes again.
                return set_up::set_up(task, env);
            }
            let files = count(after.conflicts.len(), "file");
            let text = format!("Conflicts in {files}: {}", some_of(&after.conflicts, 10));
            env.emit(ActivityKind::Note, &text);
        }
        env.record(Event::Moved(after))?;
    }
    env.record(Event::Synced)
}

/// Moves `position` onto what people pushed to the branch. If they did, the answer records it.
fn keep_peoples_commits(
    task: &Task,
    env: &StepEnv,
    repo: &Repo,
    position: &mut Position,
) -> StepResult<Option<ForgeEvent>> {
    let branch = &task.planned()?.plan.branch;
    let Some(tip) = repo.fetch_pushed(branch)? else {
        return Ok(None);
    };
    // With nothing of Galley's left to push, the remote's branch is the truth, even if rewritten.
    let all_pushed = task.forge.last_published() == Some(&position.head);
    let is_publishing = task.is_accepted() && !matches!(task.delivery, Delivery::Delivered(_));
    let lost_tip = if !all_pushed || is_publishing {
        rewritten_tip(task, repo, &tip)?
    } else {
        None
    };
    if tip == position.head || (!all_pushed && lost_tip.is_none() && holds(repo, position, &tip)?) {
        return Ok(None);
    }
    let fork = repo.fork_point(&position.head, &tip)?.ok_or_else(|| {
        Error::conflict(format!(
            "{}'s {branch} shares no history with this task",
            repo.remotes().push
        ))
        .hint("Rename or delete it there")
    })?;
    let aimed_at = task.forge.target.as_ref().map(|it| it.branch.clone());
    let base_tip = match publish::changed_base(task, env, repo)?.or(aimed_at) {
        Some(base) => repo.fetch(&format!("refs/heads/{base}"))?,
        None => None,
    };
    let text = format!(
        "Keeping the commits that were pushed to {branch}, up to {}",
        tip.short()
    );
    env.emit(ActivityKind::Note, &text);
    repo.pin(env.id, &format!("commits/{tip}"), &tip)?;
    position.taken_in = Some(tip.clone());
    if let Some(lost_tip) = lost_tip {
        repo.pin(
            env.id,
            &format!("commits/{}", position.head),
            &position.head,
        )?;
        move_onto_rewrite(task, repo, position, &lost_tip, &tip)?;
    } else if all_pushed || fork == position.head {
        let head = std::mem::replace(&mut position.head, tip.clone());
        replay(repo, position, &head, &tip)?;
        retain_parents(repo, position, &tip)?;
    } else {
        replay(repo, position, &fork, &tip)?;
        add_parent(
            repo,
            position,
            &tip,
            format!("Merge what was pushed to {branch}"),
        )?;
    }
    // They may have merged the base in, or rebased onto it. That is not the task's change.
    if let Some(base_tip) = base_tip
        && let Some(base) = repo.fork_point(&tip, &base_tip)?
        && (repo.is_ancestor(&position.base, &base)? || !holds(repo, position, &position.base)?)
    {
        position.base = base;
    }
    let objects = repo.objects()?;
    let tree = objects.tree_of(&tip)?;
    let mut theirs = task.forge.peoples_paths.clone();
    theirs.extend(repo.changed_paths(&objects.tree_of(&fork)?, &tree)?);
    let mut paths = repo.changed_paths(&objects.tree_of(&position.base)?, &tree)?;
    paths.retain(|path| theirs.contains(path));
    Ok(Some(ForgeEvent::PeoplePushed { tree, paths }))
}

/// Puts only the work since `lost_tip` on top of `tip`. A merge would bring back what people took
/// out.
fn move_onto_rewrite(
    task: &Task,
    repo: &Repo,
    position: &mut Position,
    lost_tip: &CommitId,
    tip: &CommitId,
) -> Result {
    replay(repo, position, lost_tip, tip)?;
    position.head = tip.clone();
    position.merged.clear();
    position.subject = task
        .latest_attempt()
        .and_then(|last| last.answer()?.commit_message.clone());
    position.holds_work = true;
    let base = position.base.clone();
    if !repo.is_ancestor(&base, lost_tip)? && !repo.is_ancestor(&base, tip)? {
        let subject = format!("Merge the base into {}", task.planned()?.plan.branch);
        add_parent(repo, position, &base, subject)?;
    }
    Ok(())
}

/// The tip that the work was built on, if the remote's branch, now at `tip`, has lost it.
pub(super) fn rewritten_tip(task: &Task, repo: &Repo, tip: &CommitId) -> Result<Option<CommitId>> {
    match &task.forge.remote_tip {
        Some(known) if !repo.is_ancestor(known, tip)? => Ok(Some(known.clone())),
        _ => Ok(None),
    }
}

fn merge_base(
    task: &Task,
    env: &mut StepEnv,
    repo: &Repo,
    forge: &ForgeState,
    position: &mut Position,
) -> StepResult {
    let admitted = task.admission()?;
    let pr = &task.run_settings()?.pr;
    let Upstream { mut parts, target } = upstream::find(env.services, admitted, repo, pr, true)?;
    if let Some(target) = target {
        match publish::changed_base(task, env, repo)? {
            None => retarget(task, env, repo, target)?,
            // The base that a person chose stays, and is the one that is merged in.
            Some(chosen) => {
                if chosen != target.branch {
                    parts = vec![upstream::fetch_base(repo, &chosen)?];
                }
                publish::aim_at(task, env, target)?;
            }
        }
    }
    let names = parts
        .iter()
        .map(|part| part.name.as_str())
        .collect::<Vec<_>>()
        .join(" and ");
    let mut holds_all = true;
    for part in &parts {
        holds_all &= holds(repo, position, &part.commit)?;
    }
    if holds_all {
        env.emit(
            ActivityKind::Note,
            &format!("Already up to date with {names}"),
        );
        return Ok(());
    }
    let base = upstream::join(env, repo, &parts)?;
    env.emit(
        ActivityKind::Step,
        &format!("Merging {names} at {}", base.short()),
    );
    // A dependency that was squashed is no ancestor of the new base, but all its work is in there.
    let was_stacked = admitted.spec.worktree.base.is_none() && !admitted.spec.depends_on.is_empty();
    let fork = if was_stacked {
        Some(position.base.clone())
    } else {
        repo.fork_point(&position.base, &base)?
    };
    let fork = fork.ok_or_else(|| {
        Error::conflict(format!("{names} shares no history with this task's base"))
    })?;
    replay(repo, position, &fork, &base)?;
    // The base's changes to a file that people pushed are no more the task's own than theirs are.
    if let Some(pushed) = &forge.peoples_tree {
        let tree = repo.replay(pushed, &fork, &base)?.tree;
        repo.pin_tree(env.id, &tree, &base)?;
        let paths = forge.peoples_paths.iter().cloned().collect();
        env.record(Event::Forge(ForgeEvent::PeoplePushed { tree, paths }))?;
    }
    if position.head == position.base && fork == position.base && position.merged.is_empty() {
        // There is no commit to keep, so the work simply starts from further on.
        position.head = base.clone();
    } else {
        let subject = format!("Merge {names} into {}", task.planned()?.plan.branch);
        add_parent(repo, position, &base, subject)?;
    }
    position.base = base;
    Ok(())
}

/// Points the pull request at `target` now, and not once the merge is accepted, so that nobody
/// merges it into a branch that is done with.
fn retarget(task: &Task, env: &mut StepEnv, repo: &Repo, target: PullTarget) -> StepResult {
    if let Some(pull) = task.forge.open_pull()
        && task
            .forge
            .target
            .as_ref()
            .is_some_and(|old| old.branch != target.branch)
    {
        env.emit(
            ActivityKind::Note,
            &format!("Retargeting the pull request to {}", target.branch),
        );
        let retargeted = publish::connect(task, env, repo)?.retarget(pull.number, &target.branch);
        retargeted.map_err(|error| publish::forge_failed(env, error))?;
    }
    publish::aim_at(task, env, target)
}

/// Where the journal says that the work stands.
pub(super) fn position(task: &Task, repo: &Repo) -> Result<Position> {
    let start = workspace::start(task, repo)?;
    Ok(Position {
        holds_work: !task.work.is_seed(&start.tree),
        merged: task.work.merged().to_vec(),
        subject: task
            .work
            .position()
            .and_then(|position| position.subject.clone()),
        taken_in: None,
        base: start.base,
        head: start.head,
        tree: start.tree,
        conflicts: start.conflicts,
    })
}

/// Whether the next commit will descend from `commit`.
fn holds(repo: &Repo, position: &Position, commit: &CommitId) -> Result<bool> {
    for parent in [&position.head].into_iter().chain(&position.merged) {
        if repo.is_ancestor(commit, parent)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Brings what changed between two commits into the files.
pub(super) fn replay(
    repo: &Repo,
    position: &mut Position,
    from: &CommitId,
    to: &CommitId,
) -> Result {
    let merge = repo.replay(&position.tree, from, to)?;
    position.tree = merge.tree;
    position.conflicts.extend(merge.conflicts);
    position.conflicts.sort();
    position.conflicts.dedup();
    Ok(())
}

fn add_parent(repo: &Repo, position: &mut Position, parent: &CommitId, subject: String) -> Result {
    retain_parents(repo, position, parent)?;
    position.merged.push(parent.clone());
    position.subject = Some(subject);
    Ok(())
}

/// Drops the parents that `newer` descends from. Git would drop them too, and the commit would then
/// not be the one that was expected.
pub(super) fn retain_parents(repo: &Repo, position: &mut Position, newer: &CommitId) -> Result {
    for parent in std::mem::take(&mut position.merged) {
        if !repo.is_ancestor(&parent, newer)? {
            position.merged.push(parent);
        }
    }
    Ok(())
}
