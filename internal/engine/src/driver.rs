//! Taking a claimed task from step to step until it ends or has to wait.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use galley_contract::{
    ActivityKind, ErrorKind, Failure, FailureKind, OrLog, Phase, Status, printable,
};
use galley_store::RunDir;
use galley_task::{Event, Lifecycle, Step, Task, Turn, next};

use crate::claim::ClaimedTask;
use crate::disk_watch::{self, DiskWatch};
use crate::error::{StepError, StepResult};
use crate::inbox::{self, Urgency};
use crate::services::Services;
use crate::steps::{self, StepEnv, Workspace};
use crate::{LandingView, Result, Summary, folders, notifications, waiting};

/// How the owner of a run asks it to end, leaving its tasks to be resumed.
#[derive(Debug, Default)]
pub(crate) struct StopSignal {
    after_this_step: AtomicBool,
    now: AtomicBool,
}

impl StopSignal {
    /// Starts no further step. With `at_once`, running programs are ended too.
    pub fn raise(&self, at_once: bool) {
        self.after_this_step.store(true, Ordering::Relaxed);
        self.now.fetch_or(at_once, Ordering::Relaxed);
    }

    pub fn is_raised(&self) -> bool {
        self.after_this_step.load(Ordering::Relaxed)
    }

    pub fn is_immediate(&self) -> bool {
        self.now.load(Ordering::Relaxed)
    }
}

/// Runs a queued or running task as far as it can go.
///
/// An error means that its journal cannot be written. The task then stays as it is, to be resumed.
pub(crate) fn drive(
    services: &Services,
    claimed: &mut ClaimedTask,
    stop: &Arc<StopSignal>,
) -> Result {
    if !claimed.task.is_active() {
        return folders::refile(&services.root, claimed);
    }
    let _span = tracing::debug_span!("task", id = %claimed.id).entered();
    let dir = claimed.dir.clone();
    let signal = stop.clone();
    let step_yields = Arc::new(AtomicBool::new(false));
    let yields = step_yields.clone();
    let scope = services.new_scope().stop_when(move || {
        signal.is_immediate() || is_interrupted(&dir, yields.load(Ordering::Relaxed))
    });
    claimed.begin_scope(services, &scope)?;
    // A power cut can bring back a lock that git had given up, even while the task was waiting.
    if claimed.task.checkout.is_some() {
        claimed.clear_stale_locks(services);
    }
    folders::remember_file(&services.root, claimed);
    if claimed.task.takeover.is_at_rest && claimed.task.has_worktree() {
        let mut workspace = Workspace::of(claimed, &services.root, &scope.unstoppable());
        // The steps meet the same trouble with the worktree, and report it.
        with_env(services, claimed, &mut workspace, steps::note_hand_edits)
            .map_err(StepError::into_error)
            .or_log("look for a person's edits");
    }
    if claimed.task.lifecycle != Lifecycle::Running {
        claimed.record(Event::Started)?;
    }
    folders::refile(&services.root, claimed)?;
    let mut workspace = Workspace::of(claimed, &services.root, &scope);
    workspace.shutdown = Some(stop.clone());
    let ran = run_steps(services, claimed, &mut workspace, stop, &step_yields);
    drop(workspace);
    claimed.end_scope(&scope);
    ran?;
    let is_being_taken = claimed.task.takeover.turn == Turn::Requested;
    folders::undo_edits(services, claimed)?;
    folders::forget_file(claimed);
    // Whoever saw the task running counts on this reading, so it comes after the last event.
    claimed.read_inbox()?;
    folders::refile(&services.root, claimed)?;
    // Whoever takes a task over needs no word that it has stopped.
    if !is_being_taken {
        report_outcome(services, claimed);
    }
    Ok(())
}

/// Whether a message in the inbox ends the step that is under way.
fn is_interrupted(dir: &RunDir, step_yields: bool) -> bool {
    match inbox::urgency(dir) {
        Urgency::Later => false,
        Urgency::Redirect => step_yields,
        Urgency::Stop => true,
    }
}

/// Whether the inbox is left unread for one more step. An instruction starts a new attempt, and
/// what the reviewers have said of this one should reach the executor with it.
fn is_closing_round(claimed: &ClaimedTask) -> bool {
    let task = &claimed.task;
    !task.review.pending_answers().is_empty()
        && next(task) == Some(Step::Review)
        && inbox::urgency(&claimed.dir) == Urgency::Later
}

fn run_steps(
    services: &Services,
    claimed: &mut ClaimedTask,
    workspace: &mut Workspace,
    stop: &StopSignal,
    step_yields: &AtomicBool,
) -> Result {
    while claimed.task.lifecycle == Lifecycle::Running {
        if !is_closing_round(claimed) {
            claimed.read_inbox()?;
        }
        let Some(step) = next(&claimed.task) else {
            break;
        };
        if step.takes_time() && stop.is_raised() {
            return end_run(services, claimed, workspace, Event::Parked { wait: None });
        }
        let _span = tracing::debug_span!("step", name = <&str>::from(&step)).entered();
        tracing::debug!("starting");
        step_yields.store(step.yields_to_instructions(), Ordering::Relaxed);
        let started = Instant::now();
        let disks = DiskWatch::default();
        workspace.disks = disks.clone();
        let result = with_env(services, claimed, workspace, |task, env| {
            if task.retries.at(task) >= disk_watch::MAX_RETRIES {
                return steps::run(&step, task, env);
            }
            let summary = Summary::of(env.id, task);
            disks.during(&services.root, &summary, || steps::run(&step, task, env))
        });
        let elapsed = started.elapsed();
        folders::undo_edits(services, claimed)?;
        let Err(error) = result else {
            tracing::debug!("finished in {elapsed:.1?}");
            continue;
        };
        tracing::debug!("ended after {elapsed:.1?}: {error:?}");
        match event_for_error(services, claimed, workspace, &step, error) {
            Some(event) => end_run(services, claimed, workspace, event)?,
            None => workspace.start_afresh(),
        }
    }
    Ok(())
}

/// Stops or parks a task, once its worktree is fit to be left.
fn end_run(
    services: &Services,
    claimed: &mut ClaimedTask,
    workspace: &mut Workspace,
    ending: Event,
) -> Result {
    let has_ended = matches!(ending, Event::Stopped { .. });
    let left = with_env(services, claimed, workspace, |task, env| {
        steps::wind_down(task, env, has_ended)
    });
    left.map_err(StepError::into_error)
        .or_log("leave the worktree");
    claimed.record(ending)
}

/// What becomes of a task whose step did not finish. With `None`, its inbox says.
fn event_for_error(
    services: &Services,
    claimed: &ClaimedTask,
    workspace: &Workspace,
    step: &Step,
    error: StepError,
) -> Option<Event> {
    let was_interrupted = workspace.scope().should_stop();
    let (phase, kind) = step.failure_kind();
    let mut is_transient = false;
    let failure = match error {
        StepError::Wait(reason) => return Some(Event::Parked { wait: Some(reason) }),
        StepError::Stop(failure) => failure,
        StepError::Failed(error) if !was_interrupted => {
            let wait = crate::sandboxes::wait_for(services, &claimed.summary(), &error);
            if wait.is_some() && step.takes_time() {
                return Some(Event::Parked { wait });
            }
            is_transient = error.kind() == ErrorKind::Transient;
            if is_transient {
                Failure::new(phase, kind, error.message())
            } else {
                Failure::new(phase, kind, error)
            }
        }
        StepError::Failed(_) | StepError::Interrupted => {
            let by_message = is_interrupted(&claimed.dir, step.yields_to_instructions());
            return (!by_message).then_some(Event::Parked { wait: None });
        }
    };
    if matches!(step, Step::Stop(_) | Step::Cancel(_)) {
        return Some(stopped(failure));
    }
    let task = &claimed.task;
    if let Some(gone) = task
        .admitted
        .as_ref()
        .and_then(|it| steps::missing_repository(&it.repo))
    {
        return Some(stopped(Failure::new(
            Phase::Workspace,
            FailureKind::WorkspaceFailed,
            gone,
        )));
    }
    // On a full disk every task would fail in turn, and each would need a requeue in the morning.
    if waiting::full_disk(&services.root, &claimed.summary()).is_some() {
        let text = format!("The step failed: {}", failure.message);
        services
            .reporter
            .emit(Some(&claimed.id), ActivityKind::Warning, &text);
        return Some(Event::Parked { wait: None });
    }
    let shortage = workspace.disks.shortage(&services.root, &claimed.summary());
    if is_transient || shortage.is_some() {
        let wait = waiting::retry_later(task.retries.at(task), &failure.message);
        return Some(Event::Parked { wait: Some(wait) });
    }
    Some(stopped(failure))
}

/// The event for a failure, whose message may quote any program.
pub(crate) fn stopped(failure: Failure) -> Event {
    let message = printable(&galley_review::redact(&failure.message));
    Event::Stopped {
        failure: Failure { message, ..failure },
    }
}

/// Does a step's work on a claimed task outside a run, after ending what a dead daemon left in it.
pub(crate) fn outside_run<T>(
    services: &Services,
    claimed: &mut ClaimedTask,
    work: impl FnOnce(&Task, &mut StepEnv) -> StepResult<T>,
) -> Result<T> {
    let scope = services.new_scope();
    claimed.begin_scope(services, &scope)?;
    // No event says that such work was cut short, so no recovery comes before it.
    claimed.clear_stale_locks(services);
    let mut workspace = Workspace::of(claimed, &services.root, &scope);
    let output = with_env(services, claimed, &mut workspace, work);
    claimed.end_scope(&scope);
    output.map_err(StepError::into_error)
}

fn with_env<T>(
    services: &Services,
    claimed: &mut ClaimedTask,
    workspace: &mut Workspace,
    work: impl FnOnce(&Task, &mut StepEnv) -> T,
) -> T {
    let id = claimed.id.clone();
    let dir = claimed.dir.clone();
    claimed.with_recorder(|task, events| {
        work(
            task,
            &mut StepEnv {
                id: &id,
                dir: &dir,
                services,
                workspace,
                events,
            },
        )
    })
}

/// Tells the log, and the user's notification command, how a task was left.
pub(crate) fn report_outcome(services: &Services, claimed: &ClaimedTask) {
    let summary = claimed.summary();
    let mut text = match (&summary.error, &summary.commit, &summary.branch) {
        (Some(failure), ..) => format!("Stopped, {}: {}", failure.kind, failure.message),
        _ if summary.status == Status::Queued => match waiting::explain(services, &summary) {
            Some(wait) => format!("Back in the queue: {}", wait.text),
            None => "Back in the queue: it goes on when a daemon next runs".to_owned(),
        },
        (None, Some(commit), Some(branch)) => {
            format!("Accepted: commit {} on {branch}", commit.short())
        }
        _ => "Accepted".to_owned(),
    };
    if let Some(headline) = summary.landed().and_then(LandingView::headline) {
        text = headline;
    } else if summary.accepted
        && let Some(why) = summary.why_not_landed()
    {
        text += &format!(". {why}");
    }
    if let (Status::PrOpened, Some(pr)) = (summary.status, &summary.pr) {
        text += &format!(", at {}", pr.url);
    }
    services
        .reporter
        .emit(Some(&claimed.id), ActivityKind::Outcome, &text);
    notifications::notify(services, &summary);
}
