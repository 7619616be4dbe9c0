//! Which step comes next.

use galley_contract::{
    ExecutorStatus, Failure, FailureKind, Permission, Phase, Settings, Status, count, one_line,
};
use galley_review::check_paths;

use super::{Attempt, Cause, Setback, Staged, State};

/// With no loop budget, how often the same tree may meet the same closed gate.
const MAX_REFUSALS: usize = 3;

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Step {
    Configure,
    CheckOut,
    /// Takes in what people pushed, and the base if that was asked for.
    Sync,
    SetUp,
    WriteSkeletons,
    StartAttempt,
    Execute,
    Stage,
    Check,
    /// A required check failed: whose fault is it?
    Blame,
    Review,
    /// The gate, and the commit if it passes.
    Conclude,
    CommitApproved,
    Publish,
    Release,
    Finish,
    SendBack(Setback),
    Stop(Failure),
}

/// `None` once the task is not running.
pub(crate) fn next(state: &State) -> Option<Step> {
    if state.status() != Status::Running {
        return None;
    }
    let Some(settings) = state.settings.as_deref().filter(|_| state.configured) else {
        return Some(Step::Configure);
    };
    let is_unpublished = settings.pr.enabled && state.commit.is_some() && !state.delivered;
    Some(
        if state.is_accepted() && !is_unpublished && !state.sync_due {
            if state.released {
                Step::Finish
            } else {
                Step::Release
            }
        } else if !state.has_worktree || state.released || state.files_lag {
            Step::CheckOut
        } else if state.sync_due && (state.tree.is_some() || state.update_due) {
            // Before set-up, since the newer base may be what mends that.
            Step::Sync
        } else if !state.prepared {
            Step::SetUp
        } else if state.is_accepted() {
            Step::Publish
        } else if state.approval.is_some() {
            Step::CommitApproved
        } else if settings.skeleton.is_some()
            && !state.skeletons_accepted
            && state.attempts.is_empty()
        {
            Step::WriteSkeletons
        } else {
            match state.attempts.last().filter(|attempt| !attempt.superseded) {
                None => Step::StartAttempt,
                Some(Attempt {
                    setback: Some(setback),
                    ..
                }) => after(setback, state, settings),
                Some(attempt) => within(attempt, state, settings),
            }
        },
    )
}

fn within(attempt: &Attempt, state: &State, settings: &Settings) -> Step {
    if attempt.executed.is_none() {
        return Step::Execute;
    }
    // Even after a crash, so that the work is saved.
    let Some(staged) = &attempt.staged else {
        return Step::Stage;
    };
    if let Some(setback) = unfit_for_review(attempt, staged, state, settings) {
        Step::SendBack(setback)
    } else if attempt.checks.is_none() {
        Step::Check
    } else if attempt.failed_checks().next().is_some() {
        Step::Blame
    } else if !attempt.review.ruled {
        Step::Review
    } else {
        Step::Conclude
    }
}

/// What sends a submission back before any check or reviewer sees it.
fn unfit_for_review(
    attempt: &Attempt,
    staged: &Staged,
    state: &State,
    settings: &Settings,
) -> Option<Setback> {
    let gates = check_paths(&staged.tree, &staged.paths, &staged.seen.secrets, settings).err();
    if let Some(Err(crash)) = &attempt.executed {
        let told = format!(
            "Your last run ended early, and its work is still in the worktree. {}",
            crash.message
        );
        let feedback = [told]
            .into_iter()
            .chain(gates.map(|gate| gate.message))
            .collect();
        return Some(Setback {
            cause: Cause::Crash,
            failure: crash.clone(),
            feedback,
        });
    }
    if let Some(answer) = attempt
        .answer()
        .filter(|answer| answer.status == ExecutorStatus::HardStop)
    {
        let why = match one_line(&answer.summary, 2000) {
            summary if summary.is_empty() => "The executor stopped, and gave no reason.".to_owned(),
            summary => format!("The executor stopped: {summary}"),
        };
        return Some(Setback::new(
            Cause::Escalation,
            Phase::Executor,
            FailureKind::HardStop,
            why,
        ));
    }
    if let Some(gate) = gates {
        return Some(Setback::new(
            Cause::Gate,
            gate.phase,
            gate.kind,
            gate.message,
        ));
    }
    if let Some(unresolved) = &staged.unresolved {
        return Some(Setback::new(
            Cause::Gate,
            Phase::Gates,
            FailureKind::MergeConflict,
            unresolved.clone(),
        ));
    }
    // Once the checks have run it is settled: a dispute that made the attempt new has been heard by then.
    if let Some(why) =
        lack_of_progress(attempt, staged, state, settings).filter(|_| attempt.checks.is_none())
    {
        return Some(Setback::new(
            Cause::NoProgress,
            Phase::Gates,
            FailureKind::NoProgress,
            why.to_owned(),
        ));
    }
    staged
        .hook_refusal
        .as_ref()
        .map(|output| Setback::by_hook(output))
}

fn lack_of_progress(
    attempt: &Attempt,
    staged: &Staged,
    state: &State,
    settings: &Settings,
) -> Option<&'static str> {
    let is_report = settings.permission == Permission::ReadOnly;
    let report = |attempt: &Attempt| {
        attempt
            .answer()
            .filter(|_| is_report)
            .map(|answer| answer.summary.trim().to_owned())
    };
    if is_report && report(attempt).is_none_or(|report| report.is_empty()) {
        return Some(
            "There is no report. This task is read-only, so its result is the answer's `summary`.",
        );
    }
    if !is_report
        && state.merged().is_empty()
        && (staged.paths.is_empty() || state.seed.as_ref() == Some(&staged.tree))
    {
        return Some("The attempt changed nothing that can be submitted.");
    }
    let message = |attempt: &Attempt| {
        attempt
            .answer()
            .and_then(|answer| answer.commit_message.clone())
    };
    let same = |earlier: &&Attempt| {
        earlier.tree() == Some(&staged.tree) && report(earlier) == report(attempt)
    };
    state.recent_attempts().iter().filter(same).find_map(|earlier| match earlier.cause()? {
        // No reviewer hears a dispute while a check fails.
        Cause::Review if state.ledger.has_new_dispute() => None,
        Cause::Check | Cause::Review => Some("The attempt left the work exactly as it was when it was last sent back."),
        Cause::Hook if message(attempt).is_none() || message(earlier) == message(attempt) => {
            Some("The attempt changed neither the files nor the commit message that a hook refused.")
        }
        _ => None,
    })
}

/// Another attempt, or the end.
fn after(setback: &Setback, state: &State, settings: &Settings) -> Step {
    let recent = state.recent_attempts();
    let in_a_row = recent
        .iter()
        .rev()
        .take_while(|attempt| attempt.cause() == Some(setback.cause));
    let budget = settings.limits.loop_budget as usize;
    let is_hopeless = match setback.cause {
        Cause::Escalation => true,
        Cause::Crash | Cause::NoProgress => in_a_row.count() >= 2,
        Cause::Gate if budget == 0 => {
            in_a_row
                .take_while(|attempt| attempt.tree() == state.tree.as_ref())
                .count()
                >= MAX_REFUSALS
        }
        _ => false,
    };
    if !is_hopeless && (budget == 0 || recent.len() < budget) {
        return Step::StartAttempt;
    }
    let mut failure = setback.failure.clone();
    if failure.kind == FailureKind::LoopBudgetExhausted {
        failure.message = format!(
            "Not accepted after {}. {}",
            count(recent.len(), "attempt"),
            failure.message
        );
    } else if let (Cause::NoProgress, Some(last)) = (setback.cause, state.last_objection()) {
        failure.message = format!("{} Before that: {}", failure.message, last.failure.message);
    }
    Step::Stop(failure)
}

impl Setback {
    /// One whose message is all that the executor needs to hear.
    pub fn new(cause: Cause, phase: Phase, kind: FailureKind, message: String) -> Self {
        Self {
            cause,
            feedback: vec![message.clone()],
            failure: Failure {
                phase,
                kind,
                message,
            },
        }
    }

    pub fn by_hook(output: &str) -> Self {
        let message = format!("A commit hook refused the change. {output}");
        Self::new(
            Cause::Hook,
            Phase::Finalize,
            FailureKind::LoopBudgetExhausted,
            message,
        )
    }
}

impl State {
    /// The last thing that a check, a reviewer or a hook had against the work since it was last accepted.
    pub fn last_objection(&self) -> Option<&Setback> {
        let setbacks = self
            .attempts
            .iter()
            .rev()
            .take_while(|attempt| !attempt.accepted);
        let mut setbacks = setbacks.filter_map(|attempt| attempt.setback.as_ref());
        setbacks.find(|setback| {
            matches!(
                setback.cause,
                Cause::Check | Cause::Review | Cause::Hook | Cause::Escalation
            )
        })
    }
}
