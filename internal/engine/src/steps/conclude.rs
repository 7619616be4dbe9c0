//! The gate, and the commit of what passes it.

use galley_contract::{ActivityKind, CommitId, Error, Failure, FailureKind, Phase, head_and_tail};
use galley_review::{AcceptedTree, Decision, Gate, PathsCleared};
use galley_task::{Attempt, Cause, Event, LandingEvent, Rejection, Task, reject_unproved};
use galley_vcs::{Committed, Start};

use super::commit_message::commit_message;
use super::env::{Expected, StepEnv};
use super::workspace;
use crate::error::{StepError, StepResult, required};

/// A hook that changes the tree on every run would otherwise have it reviewed for ever.
const MAX_REWRITES: u32 = 2;

/// What came of trying to commit an accepted tree.
enum CommitResult {
    /// The journal says how the task goes on.
    Recorded,
    /// A hook refused, and printed this.
    Refused(String),
    /// A hook changed the files.
    Rewritten,
}

pub(super) fn conclude(task: &Task, env: &mut StepEnv) -> StepResult {
    let attempt = task.attempt()?;
    let escalation = |kind, message: String| {
        Rejection::new(
            Cause::Escalation,
            Failure::new(Phase::Supervisor, kind, message),
        )
    };
    let rejection = match at_gate(task, attempt, |gate, cleared| {
        decide(task, attempt, gate, cleared)
    })? {
        Decision::CatchUp(reviewers) => return env.record(Event::CatchUpWanted { reviewers }),
        Decision::HardStop(message) => escalation(FailureKind::HardStop, message),
        Decision::NeedsPerson(message) => escalation(FailureKind::HumanDecision, message),
        Decision::Revise { feedback } => {
            let message = head_and_tail(&feedback.join("\n"), 3000);
            let failure =
                Failure::new(Phase::Supervisor, FailureKind::LoopBudgetExhausted, message);
            Rejection {
                cause: Cause::Review,
                failure,
                feedback,
            }
        }
        Decision::Accept(accepted) => match commit(task, env, attempt, &accepted)? {
            CommitResult::Recorded => return Ok(()),
            CommitResult::Rewritten => return review_again(env, attempt),
            CommitResult::Refused(output) => {
                let message = commit_message(env.id, task, task.admission()?);
                let mut rejection = Rejection::by_hook(&output);
                rejection.feedback.push(format!(
                    "If the hook objects to the commit message, answer with a new \
                     `commit_message`. It was:\n{message}"
                ));
                rejection
            }
        },
    };
    env.send_back(task, rejection)
}

/// A replayed patch keeps its review, and a person's waiver of the checks that it failed then.
fn decide(task: &Task, attempt: &Attempt, gate: Gate, cleared: &PathsCleared) -> Decision {
    let Some(judgement) = task.carried_judgement(attempt) else {
        return gate.decide(cleared);
    };
    let mut checks = gate.checks.to_vec();
    checks.retain(|check| !judgement.waived.iter().any(|result| check.produced(result)));
    let mut results = gate.results.to_vec();
    results.retain(|result| !judgement.waives(result));
    Gate {
        checks: &checks,
        results: &results,
        ..gate
    }
    .decide_replayed(cleared)
}

fn review_again(env: &mut StepEnv, attempt: &Attempt) -> StepResult {
    if attempt.rewrites < MAX_REWRITES {
        return env.record(Event::Unstaged {
            attempt: attempt.number,
            by_hook: true,
        });
    }
    let error = Error::needs_user(
        "A commit hook changes the files every time it runs, or adds one that is left out, so no \
         reviewed tree can be committed",
    );
    Err(error
        .hint("Make the hook leave its own output and those files alone")
        .into())
}

/// Ends a task that found nothing to do. With no commit to make, it needs no gate.
pub(super) fn accept_unchanged(task: &Task, env: &mut StepEnv) -> StepResult {
    env.record(Event::Accepted {
        attempt: task.attempt()?.number,
        tree: task.submitted()?.tree.clone(),
        commit: None,
    })
}

/// Commits the very tree that a person approved, whatever has happened to the files since.
pub(super) fn commit_approved(task: &Task, env: &mut StepEnv) -> StepResult {
    let attempt = required(task.last_submitted(), "submission")?;
    let (accepted, _) = overrule(task)?;
    let tree = accepted.tree();
    if required(task.approval.as_ref(), "approval")?.tree != *tree {
        let message = format!(
            "attempt {} is not the one that was approved",
            attempt.number
        );
        return Err(Error::conflict(message).into());
    }
    let start = Start {
        tree: tree.clone(),
        ..workspace::start(task, &env.repo(task)?)?
    };
    let worktree = env.worktree(task)?;
    if worktree
        .finished_commit(tree, task.work.merged())?
        .is_none()
        && !worktree.holds(tree)?
    {
        worktree.switch(&start)?;
    }
    let error = match commit(task, env, attempt, &accepted)? {
        CommitResult::Recorded => return Ok(()),
        CommitResult::Refused(output) => {
            Error::needs_user(format!("A commit hook refused the change. {output}"))
        }
        CommitResult::Rewritten => Error::needs_user("A commit hook changed the approved files")
            .hint("Requeue the task to have them reviewed"),
    };
    Err(error.into())
}

/// The last submission as a person may accept it, and what that would overrule. The path rules
/// still hold.
pub(crate) fn overrule(task: &Task) -> StepResult<(AcceptedTree, Vec<String>)> {
    let attempt = required(task.last_submitted(), "submission")?;
    let (accepted, mut overruled) = at_gate(task, attempt, |gate, cleared| gate.overrule(cleared))?;
    overruled.extend(
        reject_unproved(attempt, task.run_settings()?).map(|unproved| unproved.failure.message),
    );
    Ok((accepted, overruled))
}

fn at_gate<T>(
    task: &Task,
    attempt: &Attempt,
    decide: impl FnOnce(Gate, &PathsCleared) -> T,
) -> StepResult<T> {
    let settings = task.run_settings()?;
    let staged = required(attempt.staged(), "submission")?;
    let cleared = staged.check_paths(settings).map_err(StepError::Stop)?;
    let gate = Gate {
        ledger: &task.review.ledger,
        subject: &required(task.subject(attempt), "submission")?,
        panel: &task.review.panel(&settings.review, &staged.paths),
        criteria: &task.criteria(),
        checks: &settings.checks,
        results: attempt.checks().unwrap_or_default(),
        since_round: task.earlier_rounds,
    };
    Ok(decide(gate, &cleared))
}

fn commit(
    task: &Task,
    env: &mut StepEnv,
    attempt: &Attempt,
    accepted: &AcceptedTree,
) -> StepResult<CommitResult> {
    let tree = accepted.tree();
    let merged = task.work.merged();
    let repo = env.repo(task)?;
    let accept = |env: &mut StepEnv, commit: Option<CommitId>| {
        env.record(Event::Accepted {
            attempt: attempt.number,
            tree: tree.clone(),
            commit,
        })?;
        Ok(CommitResult::Recorded)
    };
    if task.is_read_only() || task.is_allowed_no_change(attempt) {
        return accept(env, None);
    }
    if task.awaits_rebase() {
        env.record(Event::Landing(LandingEvent::Rebased))?;
        return Ok(CommitResult::Recorded);
    }
    // A person's force-push may have left the revision nothing to add.
    if let Some(tip) = &task.work.tip
        && merged.is_empty()
        && repo.objects()?.tree_of(tip)? == *tree
    {
        return accept(env, Some(tip.clone()));
    }
    let message = commit_message(env.id, task, task.admission()?);
    let log = env.dir.attempt(attempt.number).join("commit.log");
    env.emit(
        ActivityKind::Step,
        &format!("Committing tree {}", tree.short()),
    );
    let worktree = env.worktree(task)?;
    let committed = match worktree.finished_commit(tree, merged)? {
        Some(commit) => Committed::Made(commit),
        // After a `git clean -x`, git would commit without husky's hooks.
        None if worktree.check_hooks_present().is_err() => {
            env.emit(
                ActivityKind::Note,
                "The commit hooks were deleted, so set-up runs again",
            );
            env.record(Event::HooksLost)?;
            return Ok(CommitResult::Recorded);
        }
        None => {
            let author = task
                .landing
                .replay
                .as_ref()
                .and_then(|replay| replay.author.as_deref());
            worktree.commit_as(author, accepted, &message, merged, task.time_limit()?, &log)?
        }
    };
    match committed {
        Committed::Made(commit) => {
            repo.pin(env.id, "accepted", &commit)?;
            accept(env, Some(commit))
        }
        Committed::Rejected(output) => {
            env.wait_if_disk_is_full(task)?;
            Ok(CommitResult::Refused(output))
        }
        _ => Ok(CommitResult::Rewritten),
    }
}
