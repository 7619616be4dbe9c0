//! Which step comes next.

use galley_contract::{Failure, FailureKind, Phase, Settings, count, head_and_tail};

use crate::rejection::reject_before_checks;
use crate::takeover::{self, Turn};
use crate::{
    Attempt, Baseline, Cause, Checkout, Delivery, Freshness, Lifecycle, Progress, Rejection,
    Skeletons, SyncScope, Task, baseline_checks, proof_checks, reject_unproved,
};

/// With no loop budget, how often the same tree may meet the same closed gate.
const MAX_REFUSALS: usize = 3;

/// How often the daemon may die in one step before the task stops for a person.
const MAX_DEATHS: u32 = 10;

/// How much of an idle executor's summary is shown.
const MAX_LAST_WORDS_BYTES: usize = 1500;

/// One unit of a task's work. Each can be run again after a crash.
#[derive(Debug, Clone, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Step {
    /// Chooses the base, and reads the profiles.
    Configure,
    CheckOut,
    /// Takes in what people pushed, and the base if that was asked for. After a refused push, it
    /// first takes the unpushed commits back.
    Sync,
    SetUp,
    /// Runs the required checks on the base, before any agent is paid.
    Baseline,
    WriteSkeletons,
    StartAttempt,
    Execute,
    Stage,
    Check,
    /// Finds out whether a required check that failed also fails on the base.
    CheckOnBase,
    /// Tries the checks without the change.
    Prove,
    Review,
    /// Asks the gate, and commits if it passes.
    Conclude,
    /// Accepts a submission that has passed its checks and changes nothing.
    AcceptUnchanged,
    CommitApproved,
    Publish,
    /// Replays the commit on a local branch, or moves that branch up to it.
    Land,
    /// Hands the branch to the user.
    Release,
    Finish,
    SendBack(Rejection),
    /// Saves the work and stops, in the given phase.
    Cancel(Phase),
    Stop(Failure),
}

impl Step {
    /// How the task stops if the step meets an error.
    pub fn failure_kind(&self) -> (Phase, FailureKind) {
        match self {
            Self::Configure | Self::CheckOut | Self::Sync => {
                (Phase::Workspace, FailureKind::WorkspaceFailed)
            }
            Self::SetUp | Self::WriteSkeletons => (Phase::Setup, FailureKind::SetupFailed),
            Self::StartAttempt | Self::Execute | Self::SendBack(_) => {
                (Phase::Executor, FailureKind::ExecutorFailed)
            }
            Self::Stage => (Phase::ReviewStaging, FailureKind::ReviewStagingFailed),
            Self::Baseline | Self::Check | Self::CheckOnBase | Self::Prove => {
                (Phase::Checks, FailureKind::WorkspaceFailed)
            }
            Self::AcceptUnchanged => (Phase::Finalize, FailureKind::FinalizeFailed),
            Self::Review => (Phase::Supervisor, FailureKind::SupervisorFailed),
            Self::Conclude | Self::CommitApproved | Self::Land | Self::Release | Self::Finish => {
                (Phase::Finalize, FailureKind::FinalizeFailed)
            }
            Self::Publish => (Phase::Publish, FailureKind::PublishFailed),
            Self::Cancel(phase) => (*phase, FailureKind::Cancelled),
            Self::Stop(failure) => (failure.phase, failure.kind),
        }
    }

    /// Whether an urgent instruction cuts the step short. These write or judge a tree, which the
    /// instruction has put out of date.
    pub fn yields_to_instructions(&self) -> bool {
        matches!(
            self,
            Self::Execute | Self::Check | Self::CheckOnBase | Self::Prove | Self::Review
        )
    }

    /// Whether a shutdown should come before the step, and not wait for it.
    pub fn takes_time(&self) -> bool {
        !matches!(
            self,
            Self::SendBack(_) | Self::Cancel(_) | Self::Stop(_) | Self::Finish
        )
    }
}

/// The step that a task needs now, or `None` if it is not running.
pub fn next(task: &Task) -> Option<Step> {
    if task.lifecycle != Lifecycle::Running {
        return None;
    }
    let step = next_of_running(task);
    let (phase, _) = step.failure_kind();
    if task.cancellation.is_some() {
        return Some(Step::Cancel(phase));
    }
    if task.takeover.turn == Turn::Requested {
        return Some(Step::Stop(takeover::taken(phase)));
    }
    if task.deaths.count() >= MAX_DEATHS {
        let message = format!(
            "Galley has died {MAX_DEATHS} times during this task's step `{}`, so the task may be what \
 ends it, for example by using up the memory. Look at the task's logs, and requeue it \
 to try again.",
            task.deaths.step()
        );
        return Some(Step::Stop(Failure::new(
            phase,
            FailureKind::HumanDecision,
            message,
        )));
    }
    Some(step)
}

fn next_of_running(task: &Task) -> Step {
    if let Some(failure) = task.questions.stop() {
        return Step::Stop(failure);
    }
    let settings = match &task.configuration {
        Some(current) if current.freshness == Freshness::Current => &*current.settings,
        _ => return Step::Configure,
    };
    let is_local = task.landing.branch.is_some() || task.landing.landed.is_some();
    let is_unpublished =
        settings.pr.enabled && !is_local && matches!(task.delivery, Delivery::Committed(_));
    if task.is_accepted() && !is_unpublished && task.work.sync.is_none() {
        let is_released = task.checkout.as_ref().is_some_and(Checkout::is_released);
        return if task.is_due_to_land(settings) {
            Step::Land
        } else if is_released {
            Step::Finish
        } else {
            Step::Release
        };
    }
    if let Some(step) = prepare_worktree(task) {
        return step;
    }
    if task.is_accepted() {
        return Step::Publish;
    }
    if task.approval.is_some() {
        return Step::CommitApproved;
    }
    if task.attempts.is_empty() && settings.baseline && !baseline_checks(settings).is_empty() {
        match &task.checks.baseline {
            Baseline::NotRun => return Step::Baseline,
            Baseline::Red(failure) => return Step::Stop(failure.clone()),
            Baseline::Settled => {}
        }
    }
    let has_skeletons = matches!(task.preparation.skeletons, Skeletons::Accepted(_));
    if settings.skeleton.is_some() && !has_skeletons && task.attempts.is_empty() {
        return Step::WriteSkeletons;
    }
    let is_persons = task.takeover.turn == Turn::Person;
    let attempt = match task.current_attempt() {
        Some(attempt) => attempt,
        None if is_persons => return Step::Stop(task.conflicts_for_person()),
        None => return Step::StartAttempt,
    };
    match attempt.rejection() {
        Some(rejection) if is_persons => Step::Stop(takeover::sent_back_to_person(rejection)),
        Some(rejection) => after_rejection(task, rejection, settings),
        None => within_attempt(task, attempt, settings),
    }
}

/// What the worktree needs before anything else can happen in it.
fn prepare_worktree(task: &Task) -> Option<Step> {
    let Some(checkout) = &task.checkout else {
        return Some(Step::CheckOut);
    };
    if !checkout.is_usable() {
        return Some(Step::CheckOut);
    }
    if task.is_due_to_withdraw() {
        return Some(Step::Sync);
    }
    // A sync comes before set-up, since the newer base may be what mends that.
    match task.work.sync {
        Some(SyncScope::BranchAndBase) => Some(Step::Sync),
        Some(SyncScope::Branch) if task.work.tree.is_some() => Some(Step::Sync),
        _ if !checkout.is_set_up() => Some(Step::SetUp),
        _ => None,
    }
}

fn within_attempt(task: &Task, attempt: &Attempt, settings: &Settings) -> Step {
    let submission = match &attempt.progress {
        Progress::Executing => return Step::Execute,
        // This comes even after a crash, so that the work is saved.
        Progress::Executed(_) => return Step::Stage,
        Progress::Submitted(_, submission) => submission,
    };
    if let Some(rejection) = reject_before_checks(task, attempt, &submission.staged, settings) {
        return Step::SendBack(rejection);
    }
    let Some(checks) = &submission.checks else {
        return Step::Check;
    };
    if task.unwaived_failures(attempt).next().is_some() {
        return Step::CheckOnBase;
    }
    if task.carried_judgement(attempt).is_some() {
        return Step::Conclude;
    }
    if task.leaves_nothing_to_review(attempt) {
        return Step::AcceptUnchanged;
    }
    let needs_proof = checks.proof.is_none() && !task.is_allowed_no_change(attempt);
    if needs_proof && !proof_checks(settings, &submission.staged).is_empty() {
        return Step::Prove;
    }
    match reject_unproved(attempt, settings) {
        Some(rejection) => Step::SendBack(rejection),
        None if task.review.open_round().is_some() => Step::Review,
        None => Step::Conclude,
    }
}

/// Another attempt, or the end.
fn after_rejection(task: &Task, rejection: &Rejection, settings: &Settings) -> Step {
    let recent = task.recent_attempts();
    if let [.., earlier, last] = recent
        && earlier.timed_out()
        && last.timed_out()
        && rejection.cause == Cause::Check
    {
        let message = format!(
            "Two attempts in a row ran past the time limit. Raise `execution_policy.timeout_ms` if \
 the work takes longer. {}",
            rejection.failure.message
        );
        return Step::Stop(Failure::new(Phase::Checks, FailureKind::Timeout, message));
    }
    let in_a_row = recent
        .iter()
        .rev()
        .take_while(|attempt| attempt.cause() == Some(rejection.cause));
    let budget = settings.limits.loop_budget as usize;
    let is_hopeless = match rejection.cause {
        Cause::Escalation => true,
        Cause::Crash
            if recent
                .iter()
                .rev()
                .take_while(|attempt| attempt.timed_out())
                .count()
                >= 2 =>
        {
            true
        }
        Cause::Crash | Cause::NoProgress => in_a_row.count() >= 2,
        Cause::Gate if budget == 0 => {
            let unchanged =
                in_a_row.take_while(|attempt| attempt.tree() == task.work.tree.as_ref());
            unchanged.count() >= MAX_REFUSALS
        }
        _ => false,
    };
    if !is_hopeless && (budget == 0 || recent.len() < budget) {
        return Step::StartAttempt;
    }
    let mut failure = rejection.failure.clone();
    if failure.kind == FailureKind::LoopBudgetExhausted {
        let attempts = count(recent.len(), "attempt");
        failure.message = format!("Not accepted after {attempts}. {}", failure.message);
    } else if rejection.cause == Cause::NoProgress {
        if let Some(objection) = task.last_objection() {
            failure.message += &format!(" Before that: {}", objection.failure.message);
        }
        if let Some(words) = last_words(task) {
            failure.message += &format!("\nThe executor's last words: {words}");
        }
    }
    Step::Stop(failure)
}

/// What the executor last said in the attempts that changed nothing. It is often a question.
fn last_words(task: &Task) -> Option<String> {
    let attempts = task.recent_attempts().iter().rev();
    let idle = attempts.take_while(|attempt| attempt.cause() == Some(Cause::NoProgress));
    let mut summaries = idle.filter_map(|attempt| Some(attempt.answer()?.summary.trim()));
    let words = summaries.find(|summary| !summary.is_empty())?;
    Some(head_and_tail(words, MAX_LAST_WORDS_BYTES))
}
