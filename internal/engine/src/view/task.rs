//! Everything about one task.

use std::collections::HashSet;
use std::path::PathBuf;

use galley_contract::{
    ActivityKind, AnsweredQuestions, ChecksCheckout, CommitId, Criterion, CriterionStatus,
    Exclusion, ExecutorQuestion, Failure, FailureKind, Proof, RepoPath, Status, TreeId,
    VerdictStatus, digest,
};
use galley_review::Subject;
use galley_store::RunDir;
use galley_task::{Action, Approval, Attempt, Task, availability};
use jiff::Timestamp;
use serde::Serialize;

use super::people::{self, InstructionView};
use super::{CheckView, FindingView, RoundView};
use crate::services::Services;
use crate::{ActivityReader, EditsLeftOut, Result, Summary, rounds, waiting};

/// All that there is to know of a task.
#[derive(Debug, Clone, Serialize)]
pub struct TaskView {
    #[serde(flatten)]
    pub summary: Summary,
    pub base: Option<CommitId>,
    /// The last submission.
    pub tree: Option<TreeId>,
    /// The command that most likely comes next.
    pub next: Option<String>,
    /// What an interface should offer to do with the task.
    pub actions: Vec<Action>,
    /// The step that a running task is on, in words.
    pub doing: Option<String>,
    pub task_file: PathBuf,
    pub run_dir: PathBuf,
    pub executor: Option<String>,
    /// Each reviewer's name and program, the supervisor first.
    pub reviewers: Vec<(String, String)>,
    /// The agents that have really run.
    pub ran: Vec<galley_task::Participant>,
    /// A program that both wrote and reviewed.
    pub same_vendor: Option<String>,
    /// How its programs were last confined. `None` until its settings have been read.
    pub sandbox: Option<galley_contract::Confinement>,
    pub criteria: Vec<CriterionView>,
    /// What the executor has asked, and nobody has answered yet.
    pub questions: Vec<ExecutorQuestion>,
    pub answers: Vec<AnsweredQuestions>,
    pub instructions: Vec<InstructionView>,
    /// The paths that people have edited in the worktree, as far as Galley has seen.
    pub edited_by_hand: Vec<RepoPath>,
    pub attempts: Vec<AttemptView>,
    /// Where the last checks ran, if any have.
    pub checks_checkout: Option<ChecksCheckout>,
    /// How the checks of the last submission went without the change.
    pub proof: Vec<Proof>,
    /// What the user should know that is about no one attempt.
    pub notices: Vec<String>,
    pub findings: Vec<FindingView>,
    pub rounds: Vec<RoundView>,
    /// The result of a read-only task.
    pub report: Option<String>,
    pub supervisor_summary: Option<String>,
    pub decisions: Vec<String>,
    pub risks: Vec<String>,
    pub discussion_items: Vec<String>,
    pub outside_scope: Vec<RepoPath>,
    pub approval: Option<ApprovalView>,
    /// Why the worktree outlived the task's acceptance.
    pub worktree_kept_because: Option<String>,
}

/// One thing that must be true, and whether it is.
#[derive(Debug, Clone, Serialize)]
pub struct CriterionView {
    pub id: String,
    pub text: String,
    /// `None` until the supervisor, or else the criterion's own check, has ruled.
    pub status: Option<CriterionStatus>,
    pub evidence: String,
}

/// One try at a task.
#[derive(Debug, Clone, Serialize)]
pub struct AttemptView {
    pub number: u32,
    /// `executor`, `person`, or `merge` for one that git made alone.
    pub author: &'static str,
    pub dir: PathBuf,
    pub tree: Option<TreeId>,
    pub changed_paths: Vec<RepoPath>,
    pub verdict: Option<VerdictStatus>,
    pub error: Option<Failure>,
    /// Why it was not accepted, whether or not that was an error.
    pub sent_back: Option<String>,
    pub accepted: bool,
    /// Whether it is an accepted patch on a newer base, which was checked but not reviewed again.
    pub same_patch: bool,
    pub started_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    /// The executor's own account, which is a claim and not evidence.
    pub summary: Option<String>,
    pub checks: Vec<CheckView>,
    pub excluded: Vec<Exclusion>,
    pub warnings: Vec<String>,
    pub notices: Vec<String>,
}

/// A person's decision to commit a submission that the gate had not passed.
#[derive(Debug, Clone, Serialize)]
pub struct ApprovalView {
    pub by: String,
    pub reason: Option<String>,
    pub tree: TreeId,
    /// What stood in the way, a sentence each.
    pub overruled: Vec<String>,
    pub left_out: Option<EditsLeftOut>,
}

impl ApprovalView {
    pub(crate) fn of(approval: &Approval) -> Self {
        Self {
            by: approval.by.clone(),
            reason: approval.reason.clone(),
            tree: approval.tree.clone(),
            overruled: approval.overruled.clone(),
            left_out: approval.left_out.as_ref().map(EditsLeftOut::of),
        }
    }
}

pub(crate) fn show(services: &Services, listed: &Summary) -> Result<TaskView> {
    let id = &listed.id;
    let task = services.tasks.load(id)?.unwrap_or_default();
    let mut summary = if task.exists() {
        services.tasks.summarize(id, &task)
    } else {
        listed.clone()
    };
    waiting::fill_in(services, std::slice::from_mut(&mut summary));
    let dir = services.root.run(id);
    let ledger = &task.review.ledger;
    let is_offered =
        |action: &Action| availability(id, &task, summary.status, *action).is_offered();
    let last_report = task
        .attempts
        .iter()
        .rev()
        .find_map(|attempt| task.report(attempt));
    Ok(TaskView {
        base: task
            .work
            .base
            .clone()
            .or_else(|| task.admitted.as_ref()?.base.clone()),
        tree: task.last_submitted().and_then(Attempt::tree).cloned(),
        next: waiting::unblocking_command(services, &summary)
            .or_else(|| super::decision::command(&summary, &task))
            .or_else(|| summary.next_command()),
        actions: Action::ALL.iter().copied().filter(is_offered).collect(),
        doing: if summary.status == Status::Running {
            doing(&summary, &dir)
        } else {
            None
        },
        task_file: services.root.file(&summary.place()),
        run_dir: dir.path().to_owned(),
        executor: task
            .settings()
            .map(|settings| settings.executor.cli.name().to_owned()),
        reviewers: task
            .settings()
            .map(rounds::reviewer_programs)
            .unwrap_or_default(),
        criteria: criteria(&task),
        questions: task.questions.open.clone(),
        answers: task.questions.answered.clone(),
        edited_by_hand: task.takeover.paths(),
        instructions: people::instructions(&task, &dir),
        attempts: task
            .attempts
            .iter()
            .map(|attempt| AttemptView::of(&task, attempt, &dir))
            .collect(),
        checks_checkout: task
            .attempts
            .iter()
            .rev()
            .find_map(|attempt| attempt.check_run()?.checkout),
        proof: task.proof().to_vec(),
        sandbox: task.settings().map(|_| task.sandbox),
        notices: [crate::models::notes(&task), task.notices.clone()].concat(),
        ran: task.participants.clone(),
        same_vendor: task.vendor_on_both_sides().map(str::to_owned),
        findings: ledger.findings().iter().map(FindingView::of).collect(),
        rounds: ledger.rounds().iter().map(RoundView::of).collect(),
        report: last_report.map(str::to_owned),
        supervisor_summary: ledger.supervisor().map(|standing| standing.summary.clone()),
        decisions: decisions(&task),
        risks: risks(&task),
        discussion_items: ledger
            .discussion_items()
            .into_iter()
            .map(str::to_owned)
            .collect(),
        outside_scope: outside_scope(&task),
        approval: task.approval.as_ref().map(ApprovalView::of),
        worktree_kept_because: task
            .checkout
            .as_ref()
            .and_then(|checkout| checkout.kept_because())
            .map(str::to_owned),
        summary,
    })
}

/// The step that a task in `tasks/running` is on.
fn doing(task: &Summary, dir: &RunDir) -> Option<String> {
    if task.stuck.is_some() {
        return task.stuck.clone();
    }
    let activity = ActivityReader::new(dir).read_new();
    activity
        .into_iter()
        .rfind(|line| line.kind == ActivityKind::Step)
        .map(|step| step.text)
}

impl AttemptView {
    fn of(task: &Task, attempt: &Attempt, dir: &RunDir) -> Self {
        let staged = attempt.staged();
        let sent_back = attempt.rejection().map(|rejection| &rejection.failure);
        let by_error = sent_back.filter(|failure| failure.kind != FailureKind::LoopBudgetExhausted);
        Self {
            number: attempt.number,
            author: attempt.author.into(),
            dir: dir.attempt(attempt.number),
            tree: attempt.tree().cloned(),
            changed_paths: staged
                .map(|staged| staged.paths.clone())
                .unwrap_or_default(),
            verdict: attempt.verdict,
            error: attempt.failure.clone().or(by_error.cloned()),
            sent_back: sent_back.map(|failure| failure.message.clone()),
            accepted: attempt.was_accepted(),
            same_patch: task.landing.carried.contains(&attempt.number),
            started_at: attempt.started_at,
            ended_at: attempt.ended_at(),
            summary: attempt
                .answer()
                .map(|answer| answer.summary.clone())
                .filter(|text| !text.is_empty()),
            checks: CheckView::all(attempt.checks().unwrap_or_default(), dir.path()),
            excluded: staged
                .map(|staged| staged.excluded.clone())
                .unwrap_or_default(),
            warnings: staged
                .map(|staged| staged.inspected.warnings.clone())
                .unwrap_or_default(),
            notices: attempt.notices.clone(),
        }
    }
}

/// Each criterion, as its own check or else the supervisor ruled on it for the last submission.
pub(crate) fn criteria(task: &Task) -> Vec<CriterionView> {
    let attempt = task.last_submitted();
    let checks = attempt.and_then(Attempt::checks).unwrap_or_default();
    let standing = task.review.ledger.supervisor();
    let is_current = standing
        .zip(attempt)
        .is_some_and(|(standing, attempt)| is_about(task, attempt, &standing.subject));
    let rulings = task.review.ledger.acceptance();
    let view = |Criterion {
                    id, text, check, ..
                }| {
        let result = checks
            .iter()
            .rfind(|result| result.id == id && Some(&result.command) == check.as_ref());
        let ruling = rulings
            .iter()
            .find(|ruling| ruling.id.eq_ignore_ascii_case(&id));
        let (status, evidence) = match (result, ruling) {
            (Some(result), _) if !result.passed => (
                Some(CriterionStatus::NotSatisfied),
                format!("`{}` failed", result.command),
            ),
            (_, Some(ruling)) if is_current => (Some(ruling.status), ruling.evidence.clone()),
            (Some(result), _) => (
                Some(CriterionStatus::Satisfied),
                format!("`{}` passed", result.command),
            ),
            (None, Some(_)) => (
                None,
                "The supervisor has ruled only on an earlier submission.".to_owned(),
            ),
            (None, None) => (None, String::new()),
        };
        CriterionView {
            id,
            text,
            status,
            evidence,
        }
    };
    task.criteria().into_iter().map(view).collect()
}

/// Whether a verdict on `subject` is about `attempt`, or about its patch on an older base.
fn is_about(task: &Task, attempt: &Attempt, subject: &Subject) -> bool {
    let acceptance = task.landing.acceptance.as_ref();
    let accepted = acceptance.filter(|it| it.attempt == attempt.number);
    let carried = task
        .carried_judgement(attempt)
        .or(accepted.map(|it| &it.judgement));
    let tree = carried.map(|judgement| &judgement.tree).or(attempt.tree());
    tree == Some(&subject.tree) && task.report(attempt).map(digest) == subject.report
}

/// The choices that the executor last listed.
pub(crate) fn decisions(task: &Task) -> Vec<String> {
    each_once(task.decisions().iter().map(String::as_str))
}

/// The risks that the executor listed, and then those that the reviewers did.
pub(crate) fn risks(task: &Task) -> Vec<String> {
    let answers = task.attempts.iter().filter_map(Attempt::answer);
    let executors = answers.flat_map(|answer| &answer.risks).map(String::as_str);
    each_once(executors.chain(task.review.ledger.residual_risks()))
}

/// The paths of the last submission that lie outside the expected area.
pub(crate) fn outside_scope(task: &Task) -> Vec<RepoPath> {
    match (
        task.last_submitted().and_then(Attempt::staged),
        task.settings(),
    ) {
        (Some(staged), Some(settings)) => staged.outside(settings),
        _ => Vec::new(),
    }
}

fn each_once<'a>(texts: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut seen = HashSet::new();
    texts
        .filter(|text| seen.insert(*text))
        .map(str::to_owned)
        .collect()
}
