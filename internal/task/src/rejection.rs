//! The reasons to send an attempt back that need no program to find.

use galley_contract::{
    ChecksCheckout, ExecutorStatus, Failure, FailureKind, Phase, Settings, one_line, some_of,
};
use galley_review::{PathsCleared, check_inspected};

use crate::{Attempt, Cause, Rejection, Staged, Task};

impl Rejection {
    /// A rejection whose message is all that the executor needs to hear.
    pub fn new(cause: Cause, failure: Failure) -> Self {
        Self {
            cause,
            feedback: vec![failure.message.clone()],
            failure,
        }
    }

    /// For a commit hook that refused the change, and printed `output`.
    pub fn by_hook(output: &str) -> Self {
        let message = format!("A commit hook refused the change. {output}");
        let failure = Failure::new(Phase::Finalize, FailureKind::LoopBudgetExhausted, message);
        Self::new(Cause::Hook, failure)
    }

    /// For the required checks that failed in `attempt`.
    pub fn by_checks(attempt: &Attempt) -> Self {
        let mut headings = Vec::new();
        let mut feedback = Vec::new();
        for check in attempt.failed_checks() {
            let heading = format!("The check {} failed: {}", check.id, check.command);
            feedback.push(format!("{heading}\n{}", check.output));
            headings.push(heading);
        }
        feedback.extend(what_the_checks_lacked(attempt));
        let message = headings.join("\n");
        let failure = Failure::new(Phase::Checks, FailureKind::LoopBudgetExhausted, message);
        Self {
            cause: Cause::Check,
            failure,
            feedback,
        }
    }
}

/// Tells an executor, for whom the checks may pass, what its worktree has that the commit lacks.
fn what_the_checks_lacked(attempt: &Attempt) -> Option<String> {
    if attempt.check_run()?.checkout != Some(ChecksCheckout::Clean) {
        return None;
    }
    let mut text =
        "The checks ran in a clean checkout of your submission, after the project's set-up. \
Packages that you installed and edits to ignored or input files are not there."
            .to_owned();
    let ignored = &attempt.staged()?.ignored;
    if !ignored.is_empty() {
        text += &format!(
            " Git ignores these files of yours, so they are not there either: {}. If the change \
needs one, add it with `git add -f` or fix the ignore rule.",
            some_of(ignored, 20)
        );
    }
    Some(text)
}

impl Staged {
    /// Puts the tree through the path rules. Their proof is never stored, so each user asks anew.
    pub fn check_paths(&self, settings: &Settings) -> Result<PathsCleared, Failure> {
        check_inspected(&self.tree, &self.paths, &self.inspected, settings)
    }
}

/// What sends a submission back before any check or reviewer sees it.
pub(crate) fn reject_before_checks(
    task: &Task,
    attempt: &Attempt,
    staged: &Staged,
    settings: &Settings,
) -> Option<Rejection> {
    let closed_gate = staged.check_paths(settings).err();
    if let Some(Err(crash)) = attempt.execution() {
        let ended_early = format!(
            "Your last run ended early, and its work is still in the worktree. {}",
            crash.message
        );
        let mut feedback = vec![ended_early];
        feedback.extend(closed_gate.map(|gate| gate.message));
        return Some(Rejection {
            cause: Cause::Crash,
            failure: crash.clone(),
            feedback,
        });
    }
    if let Some(answer) = attempt.answer()
        && answer.status == ExecutorStatus::HardStop
    {
        let message = match one_line(&answer.summary, 2000) {
            summary if summary.is_empty() => "The executor stopped, and gave no reason.".to_owned(),
            summary => format!("The executor stopped: {summary}"),
        };
        let failure = Failure::new(Phase::Executor, FailureKind::HardStop, message);
        return Some(Rejection::new(Cause::Escalation, failure));
    }
    if let Some(failure) = closed_gate {
        let mut rejection = Rejection::new(Cause::Gate, failure);
        rejection
            .feedback
            .extend(task.remote.withheld_edits(attempt.number));
        return Some(rejection);
    }
    if let Some(unresolved) = &staged.unresolved {
        let failure = Failure::new(Phase::Gates, FailureKind::MergeConflict, unresolved);
        return Some(Rejection::new(Cause::Gate, failure));
    }
    // Once the checks have run this is settled: a dispute that made the attempt new may have been
    // heard by then.
    if attempt.checks().is_none()
        && let Some(message) = lack_of_progress(task, attempt, staged)
    {
        let failure = Failure::new(Phase::Gates, FailureKind::NoProgress, message);
        return Some(Rejection::new(Cause::NoProgress, failure));
    }
    staged.hook_refusal.as_deref().map(Rejection::by_hook)
}

fn lack_of_progress(task: &Task, attempt: &Attempt, staged: &Staged) -> Option<&'static str> {
    let report = task.report(attempt).map(str::trim);
    if task.is_read_only() {
        if report.is_none_or(str::is_empty) {
            return Some(
                "There is no report. This task is read-only, so its result is the answer's \
                 `summary`.",
            );
        }
    } else if task.work.merged().is_empty()
        && !task.is_allowed_no_change(attempt)
        && (staged.paths.is_empty() || task.work.is_seed(&staged.tree))
    {
        return Some("The attempt changed nothing that can be submitted.");
    }
    let commit_message = |attempt: &Attempt| attempt.answer()?.commit_message.clone();
    let is_same_work = |earlier: &&Attempt| {
        earlier.tree() == Some(&staged.tree) && task.report(earlier).map(str::trim) == report
    };
    let mut same_work = task.recent_attempts().iter().filter(is_same_work);
    same_work.find_map(|earlier| match earlier.cause()? {
        // No reviewer hears a dispute while a check fails.
        Cause::Review if task.review.ledger.has_new_dispute() => None,
        // The answer may be that the work is right as it is.
        Cause::Review if task.questions.last_answered_in == Some(attempt.number) => None,
        Cause::Check | Cause::Review => {
            Some("The attempt left the work exactly as it was when it was last sent back.")
        }
        Cause::Hook => {
            let message = commit_message(attempt);
            let is_repeated = message.is_none() || message == commit_message(earlier);
            is_repeated.then_some(
                "The attempt changed neither the files nor the commit message that a hook refused.",
            )
        }
        _ => None,
    })
}
