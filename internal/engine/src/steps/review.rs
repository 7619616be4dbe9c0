//! One round of review, or the catching up that ends one.

use galley_contract::{ActivityKind, Agent, Phase, RepoPath, ReviewBackground, SUPERVISOR, count};
use galley_review::Ledger;
use galley_store::write_evidence;
use galley_task::{AgentRun, Event, RunResult, Task};
use galley_work::{EvidenceName, LocalWorker};

use super::env::{Expected, StepEnv, executors_context};
use super::stage::submission_stands;
use super::{remote, watch};
use crate::error::{StepResult, required};
use crate::rounds::{Briefing, Round, RoundRunner, undone_edits_notice};
use crate::services::Services;
use crate::{Result, Summary, spending};

/// Asks whoever is due. The step comes again until nobody is, and then closes the round.
pub(super) fn review(task: &Task, env: &mut StepEnv) -> StepResult {
    // A crash may have come between an answer and the look for a reviewer's edits.
    let edited = env.worktree(task)?.tidy()?;
    let answers = task.review.pending_answers().iter();
    let answered = answers.map(|answer| answer.reviewer.clone()).collect();
    if ask_again(task, env, answered, edited)? || !submission_stands(task, env)? {
        return Ok(());
    }
    let round = open_round(task, env)?;
    // The round does not wait for a verifier that is paused, or that the caps leave no money for.
    let verifier = round
        .due_verifier()?
        .filter(|agent| permit(task, env.services, agent).is_ok());
    if round.plan().due().is_empty() && verifier.is_none() {
        close(task, env, &round)
    } else {
        ask(task, env, &round)
    }
}

/// Enters the answers of a round that some reviewer never finished.
pub(crate) fn close_partial_round(task: &Task, env: &mut StepEnv) -> StepResult {
    if task.review.pending_answers().is_empty() || task.attempt()?.staged().is_none() {
        return Ok(());
    }
    let round = open_round(task, env)?;
    close(task, env, &round)
}

fn open_round<'a>(task: &'a Task, env: &mut StepEnv) -> Result<Round<'a>> {
    let subject = required(task.subject(task.attempt()?), "submission")?;
    // A person who requeues a task wants it looked at again, even if nothing has changed.
    let insist =
        task.review.ledger.round() == task.earlier_rounds && !task.recent_attempts().is_empty();
    let paths = &task.submitted()?.paths;
    Round::open(
        env.repo(task)?,
        task.run_settings()?,
        &task.review,
        subject,
        paths,
        insist,
    )
}

/// Fails unless `agent` may be paid for a run now.
fn permit(task: &Task, services: &Services, agent: &Agent) -> StepResult {
    spending::check_task_caps(&task.run_settings()?.limits, task.usage, Phase::Supervisor)?;
    spending::check_available(services, agent)
}

fn ask(task: &Task, env: &mut StepEnv, round: &Round) -> StepResult {
    let attempt = task.attempt()?.number;
    env.wait_if_disk_is_full(task)?;
    let briefing = briefing(task, env)?;
    let scope = env.workspace.scope().clone();
    let disks = env.workspace.disks.clone();
    let services = env.services;
    let permit = |agent: &Agent| permit(task, services, agent);
    let runner = RoundRunner {
        services,
        progress: env.progress(),
        owner: env.id,
        attempt,
        folder: task.admission()?.folder.clone(),
        evidence_root: env.dir.path(),
        evidence: EvidenceName::attempt(attempt),
        trusted_tree: round.repo.objects()?.tree_of(task.base()?)?,
        whole_patch: &*env.worktree(task)?.patch()?,
        briefing,
        permit: &permit,
    };
    let summary = Summary::of(env.id, task);
    let mut answered = Vec::new();
    let mut event_of = |run: AgentRun, mut result| {
        match result {
            RunResult::Reviewed(_) | RunResult::Verified(_) => answered.push(run.name.clone()),
            RunResult::Unusable(_) if disks.shortage(&services.root, &summary).is_some() => {
                result = RunResult::Void
            }
            _ => {}
        }
        Event::AgentRan {
            attempt,
            run,
            result,
        }
    };
    let asked = if remote::is_in_use(task) {
        remote::with_reviewers(task, env, |worker, record| {
            runner.ask(round, worker, &mut |run, result| {
                record(event_of(run, result))
            })
        })?
    } else {
        let worktree = required(env.workspace.worktree.as_mut(), "worktree")?;
        let worker = LocalWorker::new(worktree, env.dir.path(), &services.config, &scope);
        let worker = worker.with_context(executors_context(task));
        let events = &mut *env.events;
        runner.ask(round, &worker, &mut |run, result| {
            events.record(event_of(run, result))
        })?
    };
    ask_again(task, env, answered, asked.undone)?;
    asked.error.map_or(Ok(()), Err)
}

/// Has those who `answered` asked once more, if any files were `edited` as they ran. The answer is
/// whether anyone will be.
fn ask_again(
    task: &Task,
    env: &mut StepEnv,
    answered: Vec<String>,
    edited: Vec<RepoPath>,
) -> StepResult<bool> {
    let Some(notice) = undone_edits_notice(&edited) else {
        return Ok(false);
    };
    let reviewers = task.review.answers_to_withdraw(answered);
    let is_anyone_due = !reviewers.is_empty();
    if is_anyone_due {
        env.record(Event::AnswersWithdrawn { reviewers, edited })?;
    }
    env.notice(task, notice)?;
    Ok(is_anyone_due)
}

/// What every reviewer is told. The executor's account of its work is not in it, since being told
/// that a finding is fixed invites agreement.
fn briefing(task: &Task, env: &mut StepEnv) -> StepResult<Briefing> {
    let attempt = task.attempt()?;
    let staged = task.submitted()?;
    let mut warnings = [
        &staged.inspected.warnings[..],
        &task.notices,
        &attempt.notices,
    ]
    .concat();
    if task.is_allowed_no_change(attempt) {
        warnings.push(
            "The change is empty, which this task allows. Judge whether the files meet the \
             criteria as they are."
                .to_owned(),
        );
    }
    for change in watch::changes(task, env)? {
        if !warnings.contains(&change) {
            env.notice(task, change.clone())?;
            warnings.push(change);
        }
    }
    // What the checks wrote came after staging.
    let mut late = env.worktree(task)?.exclusions();
    late.retain(|late| staged.excluded.iter().all(|known| known.path != late.path));
    let outside_scope = staged.outside(task.run_settings()?);
    let answer = attempt.answer().filter(|_| !outside_scope.is_empty());
    let failed_on_base = task
        .checks
        .tried_on_base
        .iter()
        .filter(|(_, passed)| !**passed);
    Ok(Briefing {
        background: ReviewBackground {
            by_model: task.is_by_model(),
            failing_on_base: failed_on_base.map(|(id, _)| id.clone()).collect(),
            scope_reasons: answer
                .map(|it| it.scope_expansions.clone())
                .unwrap_or_default(),
            ..ReviewBackground::default()
        },
        goal: task.goal.clone(),
        criteria: task.criteria(),
        answers: task.questions.answered.clone(),
        edited_by_hand: task.takeover.paths(),
        report: task.report(attempt).map(str::to_owned),
        inputs: task.inputs().to_vec(),
        skeletons: task.preparation.skeletons.list().to_vec(),
        checks: attempt.checks().unwrap_or_default().to_vec(),
        proof: attempt.proof().to_vec(),
        excluded: [staged.excluded.as_slice(), &late].concat(),
        outside_scope,
        warnings,
    })
}

fn close(task: &Task, env: &mut StepEnv, round: &Round) -> StepResult {
    let settings = &task.run_settings()?.review;
    let attempt = task.attempt()?.number;
    let ledger: Ledger = round.close()?;
    let answers = task.review.pending_answers();
    if let Some(answer) = answers.iter().find(|answer| answer.reviewer == SUPERVISOR) {
        write_evidence(
            &env.dir.attempt(attempt).join("supervisor_verdict.json"),
            &answer.verdict,
        )?;
    }
    if !answers.is_empty() {
        let open = count(ledger.open_findings(settings).len(), "open finding");
        let text = match ledger.rounds().last().and_then(|round| round.shown_score()) {
            Some(score) => format!("Score {score}, {open}"),
            None => format!("A criterion is unmet, {open}"),
        };
        env.emit(ActivityKind::Note, &text);
    }
    if settings.supervisor.is_none() && !task.revision_requests.is_empty() {
        let notice =
            "Nobody has judged whether the revision requests were met: the supervisor is `checks`.";
        env.notice(task, notice.to_owned())?;
    }
    let changes = Box::new(ledger.changes_since(&task.review.ledger));
    env.record(Event::RoundClosed { attempt, changes })
}
