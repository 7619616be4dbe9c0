//! What the executor is told.

use galley_contract::{Check, EarlierWork, ExecutorRequest, PlannedCheck, Settings, TaskId};

use crate::{AdmittedTask, Attempt, Task};

/// The work order for the attempt that `task` has started, or for its first one. The caller adds
/// the parents.
pub fn work_order(
    id: &TaskId,
    task: &Task,
    admitted: &AdmittedTask,
    settings: &Settings,
) -> ExecutorRequest {
    let budget = settings.limits.loop_budget;
    let used = task.recent_attempts().len().max(1) as u32;
    let mut revision_requests = admitted.spec.revision_requests();
    revision_requests.extend(task.revision_requests.iter().cloned());
    ExecutorRequest {
        task_id: id.to_string(),
        attempt: task.attempts.len().max(1) as u32,
        attempts_left: (budget > 0).then(|| budget.saturating_sub(used)),
        goal: admitted.spec.goal.clone(),
        by_model: admitted.spec.by_model,
        acceptance_criteria: admitted.spec.criteria(),
        folder: admitted.folder.clone(),
        permission: settings.permission,
        allowed_paths: settings.allowed_paths.describe(),
        forbidden_paths: settings.forbidden_paths.describe(),
        inputs: task.inputs().to_vec(),
        checks: settings
            .checks
            .iter()
            .filter_map(|check| check.commands.first().cloned())
            .collect(),
        planned_checks: settings
            .checks
            .iter()
            .map(|check| planned(check, task, admitted))
            .collect(),
        parents: Vec::new(),
        earlier_work: task
            .answers()
            .find(|answer| !answer.summary.is_empty())
            .map(|answer| EarlierWork {
                summary: answer.summary.clone(),
                decisions: task.decisions().to_vec(),
            }),
        commands: settings.commands.clone(),
        guidance: guidance(task, settings),
        skeletons: task.preparation.skeletons.list().to_vec(),
        conflicts: task
            .work
            .position()
            .map(|at| at.conflicts.clone())
            .unwrap_or_default(),
        open_findings: task.review.ledger.open_findings(&settings.review),
        revision_requests,
        new_requests: (task.instructions.unheard().iter())
            .map(|told| told.attributed_text())
            .collect(),
        answers: task.questions.answered.clone(),
        hand_edits: task.takeover.edits.clone(),
        feedback: feedback(task),
    }
}

fn planned(check: &Check, task: &Task, admitted: &AdmittedTask) -> PlannedCheck {
    let on_base = task.checks.tried_on_base.get(&check.id).copied();
    PlannedCheck {
        id: check.id.clone(),
        command: check.commands.first().cloned().unwrap_or_default(),
        required: check.required,
        folder: admitted.folder.clone().filter(|_| check.from_criterion),
        passes_on_base: on_base.filter(|_| !check.from_criterion),
    }
}

fn guidance(task: &Task, settings: &Settings) -> Vec<String> {
    let mut guidance = settings.guidance.clone();
    if task.allows_no_change() {
        guidance.push(
            "There may be nothing to do. If so, change nothing, and say why in your summary."
                .to_owned(),
        );
    }
    for path in &task.forge.peoples_paths {
        if settings.forbidden_paths.covers(path) {
            guidance.push(format!(
                "A person changed {path} on this branch. Keep their version, not the base's."
            ));
        }
    }
    guidance
}

/// Why the last attempt came back.
fn feedback(task: &Task) -> Vec<String> {
    let last_attempt = task
        .attempts
        .iter()
        .rfind(|attempt| attempt.execution().is_some());
    let last = last_attempt.and_then(Attempt::rejection);
    // A crash or an empty attempt does not answer what the checks or reviewers said before it.
    let unanswered = task
        .last_objection()
        .filter(|objection| Some(*objection) != last);
    let rejections = last.into_iter().chain(unanswered);
    let mut feedback: Vec<String> = rejections
        .flat_map(|rejection| rejection.feedback.clone())
        .collect();
    feedback.extend(task.incoming_commits());
    feedback.extend(task.ci_logs.iter().cloned());
    if let Some(saved_as) = &task.work.lost_run {
        feedback.push(format!(
            "An earlier run of this attempt was cut short, and its files may be damaged, so the \
worktree was put back. What was found is saved in the git ref {saved_as}. Take from \
it whatever is whole and useful."
        ));
    }
    feedback
}
