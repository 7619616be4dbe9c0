//! One round of review, or the catching up that ends one.

use galley_contract::{ActivityKind, Agent, Phase, SUPERVISOR, count};
use galley_review::Ledger;
use galley_store::write_evidence;
use galley_task::{Event, Task};
use galley_work::{EvidenceName, LocalWorker};

use super::env::{Expected, StepEnv};
use super::stage::{shared_changes, submission_stands};
use crate::error::{StepResult, required};
use crate::rounds::{Briefing, Round, RoundRunner, undone_edits_notice};
use crate::{Result, spending};

/// Asks whoever is due. The step comes again until nobody is, and then closes the round.
pub(super) fn review(task: &Task, env: &mut StepEnv) -> StepResult {
    if !submission_stands(task, env)? {
        return Ok(());
    }
    let round = open_round(task, env)?;
    if round.plan().due().is_empty() {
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

fn ask(task: &Task, env: &mut StepEnv, round: &Round) -> StepResult {
    let settings = task.run_settings()?;
    let attempt = task.attempt()?.number;
    let briefing = briefing(task, env)?;
    let scope = env.workspace.scope().clone();
    let services = env.services;
    let permit = |agent: &Agent| {
        spending::check_task_caps(&settings.limits, task.usage, Phase::Supervisor)?;
        spending::check_available(services, agent)
    };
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
    let worktree = required(env.workspace.worktree.as_mut(), "worktree")?;
    let worker = LocalWorker::new(worktree, env.dir.path(), &services.config, &scope);
    let events = &mut *env.events;
    let asked = runner.ask(round, &worker, &mut |run, result| {
        events.record(Event::AgentRan {
            attempt,
            run,
            result,
        })
    })?;
    if let Some(notice) = undone_edits_notice(&asked.undone) {
        env.notice(task, notice)?;
    }
    asked.error.map_or(Ok(()), Err)
}

/// What every reviewer is told. Nothing that the executor claims is in it, since being told that a
/// finding is fixed invites agreement.
fn briefing(task: &Task, env: &mut StepEnv) -> StepResult<Briefing> {
    let attempt = task.attempt()?;
    let staged = task.submitted()?;
    let mut warnings = [staged.inspected.warnings.as_slice(), &attempt.notices].concat();
    if let Some(notice) = shared_changes(task, env)?.filter(|notice| !warnings.contains(notice)) {
        env.notice(task, notice.clone())?;
        warnings.push(notice);
    }
    // What the checks wrote came after staging.
    let mut late = env.worktree(task)?.exclusions();
    late.retain(|late| staged.excluded.iter().all(|known| known.path != late.path));
    Ok(Briefing {
        goal: task.goal.clone(),
        criteria: task.criteria(),
        report: task.report(attempt).map(str::to_owned),
        inputs: task.inputs().to_vec(),
        skeletons: task.preparation.skeletons.list().to_vec(),
        checks: attempt.checks().unwrap_or_default().to_vec(),
        excluded: [staged.excluded.as_slice(), &late].concat(),
        outside_scope: staged.outside(task.run_settings()?),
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
        env.emit(
            ActivityKind::Note,
            &format!("Score {}, {open}", ledger.score(settings)),
        );
    }
    if settings.supervisor.is_none() && !task.revision_requests.is_empty() {
        let notice =
            "Nobody has judged whether the revision requests were met: the supervisor is `checks`.";
        env.notice(task, notice.to_owned())?;
    }
    let changes = Box::new(ledger.changes_since(&task.review.ledger));
    env.record(Event::RoundClosed { attempt, changes })
}
