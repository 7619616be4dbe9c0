//! Going on after a push was refused, by a hook, by the remote or by Galley's own rules.

use galley_contract::{ActivityKind, CommitId, Error, count, head_and_tail};
use galley_task::{Event, Position, Rejection, Task, Withdrawal};
use galley_vcs::Repo;

use super::env::{Expected, StepEnv};
use super::sync;
use crate::Result;
use crate::error::{StepResult, required};

/// How much of a refusal is kept.
const MAX_REFUSAL_BYTES: usize = 8_000;

/// Sends the work back with what the `pre-push` hook printed, or else stops the task with that.
pub(super) fn by_hook(task: &Task, env: &mut StepEnv, output: &str) -> StepResult {
    env.wait_if_disk_is_full(task)?;
    if !task.may_mend_accepted_work() {
        return stop(task, env, "The pre-push hook", output);
    }
    let text = "Not pushed. The pre-push hook refused the change, so it goes back to the executor";
    env.emit(ActivityKind::Warning, text);
    env.record(Event::PushRefused {
        rejection: Some(Rejection::by_push_hook(&shortened(output))),
    })
}

/// Stops the task, because `refuser` turned the push down and said `why`.
pub(super) fn stop(task: &Task, env: &mut StepEnv, refuser: &str, why: &str) -> StepResult {
    env.record(Event::PushRefused { rejection: None })?;
    let branch = &task.planned()?.plan.branch;
    let message = format!(
        "{refuser} refused the push of {branch}:\n{}",
        shortened(why)
    );
    let mut error = Error::needs_user(message).hint(format!(
        "If the files are at fault, say what to change with `galley task requeue {} \
         --revision-request TEXT`, which rewrites the commits that were never pushed",
        env.id
    ));
    if !task.forge.has_pushed() {
        error = error.hint("If the name is, change `worktree.branch` or `pr.branch`, and requeue");
    }
    Err(error.into())
}

fn shortened(output: &str) -> String {
    head_and_tail(&galley_review::redact(output), MAX_REFUSAL_BYTES)
}

/// Takes the branch back to before the task's commits that nobody else has. The files stay.
pub(super) fn withdraw(task: &Task, env: &mut StepEnv) -> StepResult {
    let repo = env.repo(task)?;
    let mut position = sync::position(task, &repo)?;
    let commits = private_commits(task, &repo, &position.head)?;
    let Some(oldest) = commits.first() else {
        return env.record(Event::Withdrawn { withdrawal: None });
    };
    repo.pin(
        env.id,
        &format!("commits/{}", position.head),
        &position.head,
    )?;
    position.tree = env.worktree(task)?.save()?;
    position.holds_work = true;
    let objects = repo.objects()?;
    let before = required(objects.parents(oldest)?.into_iter().next(), "parent")?;
    let logged = repo.commits_since(&before, oldest)?;
    let logged = logged.into_iter().find(|it| it.id == *oldest);
    let mut merged = Vec::new();
    for commit in &commits {
        merged.extend(objects.parents(commit)?.into_iter().skip(1));
    }
    merged.append(&mut position.merged);
    position.head = before;
    merge_again(&repo, &mut position, merged)?;
    let text = format!(
        "Rewriting {} that no push has taken",
        count(commits.len(), "commit")
    );
    env.emit(ActivityKind::Note, &text);
    let withdrawal = Withdrawal {
        commits,
        position,
        message: required(logged, "commit")?.message,
    };
    env.record(Event::Withdrawn {
        withdrawal: Some(withdrawal),
    })
}

/// The task's own commits up to `head` that are on no other branch, here or on the remote. The
/// oldest comes first.
fn private_commits(task: &Task, repo: &Repo, head: &CommitId) -> Result<Vec<CommitId>> {
    let branch = &task.planned()?.plan.branch;
    // A person may have pushed them by hand since.
    let pushed = if task.run_settings()?.pr.enabled {
        repo.fetch_pushed(branch)?
    } else {
        None
    };
    let objects = repo.objects()?;
    let mut commits = Vec::new();
    let mut next = Some(head.clone());
    while let Some(commit) = next.filter(|commit| task.unpushed.holds(commit)) {
        let is_pushed = pushed
            .as_ref()
            .map_or(Ok(false), |tip| repo.is_ancestor(&commit, tip))?;
        if is_pushed || repo.is_on_another_branch(&commit, branch)? {
            break;
        }
        next = objects.parents(&commit)?.into_iter().next();
        commits.insert(0, commit);
    }
    Ok(commits)
}

/// Makes the next commit descend from each of `parents`, as the withdrawn commits did.
fn merge_again(repo: &Repo, position: &mut Position, parents: Vec<CommitId>) -> Result {
    for parent in parents {
        sync::retain_parents(repo, position, &parent)?;
        if repo.is_ancestor(&position.head, &parent)? {
            position.head = parent;
        } else {
            position.merged.push(parent);
        }
    }
    Ok(())
}
