//! Everything about one task.

use std::path::PathBuf;

use galley_contract::{
    CheckResult, CommitId, CriterionStatus, Exclusion, ExecutorAnswer, Failure, FailureKind,
    FindingId, FindingState, Permission, RepoPath, Severity, Status, TreeId, VerdictStatus,
};
use galley_review::{Finding, Ledger, Round, Ruling};
use galley_vcs::Patch;
use jiff::Timestamp;
use serde::Serialize;

use crate::history::{Approval, Attempt, State};
use crate::{Engine, Error, Result, Summary};

#[derive(Debug, Clone, Serialize)]
pub struct TaskView {
    #[serde(flatten)]
    pub summary: Summary,
    pub base: Option<CommitId>,
    /// The last submission.
    pub tree: Option<TreeId>,
    /// The command that most likely comes next.
    pub next: Option<String>,
    /// The step that a running task is on, in words.
    pub doing: Option<String>,
    pub task_file: PathBuf,
    pub run_dir: PathBuf,
    pub executor: Option<String>,
    /// Each reviewer's name and program, the supervisor first.
    pub reviewers: Vec<(String, String)>,
    pub criteria: Vec<CriterionView>,
    pub attempts: Vec<AttemptView>,
    pub findings: Vec<FindingView>,
    pub rounds: Vec<Round>,
    /// The result of a read-only task.
    pub report: Option<String>,
    pub supervisor_summary: Option<String>,
    pub decisions: Vec<String>,
    pub risks: Vec<String>,
    pub discussion_items: Vec<String>,
    pub outside_scope: Vec<RepoPath>,
    pub approval: Option<Approval>,
    /// Why the worktree outlived the task's acceptance.
    pub worktree_kept_because: Option<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct CriterionView {
    pub id: String,
    pub text: String,
    /// `None` until the supervisor, or else the criterion's own check, has ruled.
    pub status: Option<CriterionStatus>,
    pub evidence: String,
}

#[derive(Debug, Clone, Serialize)]
pub struct AttemptView {
    pub number: u32,
    pub dir: PathBuf,
    pub tree: Option<TreeId>,
    pub changed_paths: Vec<RepoPath>,
    pub verdict: Option<VerdictStatus>,
    pub error: Option<Failure>,
    /// Why it was not accepted, whether or not that was an error.
    pub sent_back: Option<String>,
    pub accepted: bool,
    pub started_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    /// The executor's own account: a claim, not evidence.
    pub summary: Option<String>,
    pub checks: Vec<CheckResult>,
    pub excluded: Vec<Exclusion>,
    pub warnings: Vec<String>,
    pub notices: Vec<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct FindingView {
    pub id: FindingId,
    pub state: FindingState,
    pub file: Option<RepoPath>,
    pub line: Option<u32>,
    pub severity: Severity,
    pub category: String,
    pub title: String,
    pub detail: String,
    pub reviewers: Vec<String>,
    pub confidence: f64,
    pub pre_existing: bool,
    pub dispute: Option<String>,
    pub suggested_rule: Option<String>,
    pub history: Vec<Ruling>,
}

impl FindingView {
    pub(crate) fn all(ledger: &Ledger) -> Vec<Self> {
        let view = |finding: &Finding| {
            let suggested_rule = finding.suggested_rule();
            let Finding {
                id,
                state,
                file,
                line,
                severity,
                category,
                title,
                detail,
                reviewers,
                confidence,
                pre_existing,
                dispute,
                history,
                ..
            } = finding.clone();
            Self {
                id,
                state,
                file,
                line,
                severity,
                category,
                title,
                detail,
                reviewers,
                confidence,
                pre_existing,
                dispute,
                suggested_rule,
                history,
            }
        };
        ledger.findings().iter().map(view).collect()
    }
}

impl Engine {
    /// `task` is what [`Self::find`] or [`Self::list`] gave.
    pub fn show(&self, task: &Summary) -> Result<TaskView> {
        let (mut summary, state) = match self.state(&task.id) {
            Ok(state) => (self.brief(&task.id, &state), state),
            Err(Error::Refused(_)) => (task.clone(), State::default()),
            Err(error) => return Err(error),
        };
        self.explain_wait(&mut summary, &self.general_wait());
        let dir = self.root.run(&task.id);
        let (settings, ledger) = (state.settings.as_deref(), &state.ledger);
        let last = state
            .attempts
            .iter()
            .rev()
            .find_map(|attempt| attempt.staged.as_ref());
        let is_report =
            settings.is_some_and(|settings| settings.permission == Permission::ReadOnly);
        Ok(TaskView {
            base: state
                .base
                .clone()
                .or_else(|| state.order.as_ref()?.base.clone()),
            tree: last.map(|staged| staged.tree.clone()),
            next: self
                .unblocking_command(&summary)
                .or_else(|| summary.next_command()),
            doing: (summary.status == Status::Running)
                .then(|| self.doing(&task.id))
                .flatten(),
            task_file: self.file_of(&summary),
            run_dir: dir.path().to_owned(),
            executor: settings.map(|settings| settings.executor.cli.name().to_owned()),
            reviewers: settings.map(crate::panel::seats).unwrap_or_default(),
            criteria: criteria(&state),
            attempts: state
                .attempts
                .iter()
                .map(|attempt| AttemptView::of(attempt, dir.attempt(attempt.number)))
                .collect(),
            findings: FindingView::all(ledger),
            rounds: ledger.rounds().to_vec(),
            report: state
                .answers()
                .next()
                .filter(|_| is_report)
                .map(|answer| answer.summary.clone()),
            supervisor_summary: ledger.supervisor().map(|standing| standing.summary.clone()),
            decisions: each_once(&state, |answer| &answer.decisions, []),
            risks: each_once(&state, |answer| &answer.risks, ledger.residual_risks()),
            discussion_items: ledger
                .discussion_items()
                .into_iter()
                .map(str::to_owned)
                .collect(),
            outside_scope: last
                .zip(settings)
                .map(|(staged, settings)| staged.outside(settings))
                .unwrap_or_default(),
            approval: state.approval.clone(),
            worktree_kept_because: state.kept_because.clone(),
            summary,
        })
    }

    /// An attempt's submission (the last one's by default) against the base, or against attempt `since`.
    pub fn diff(&self, task: &TaskView, attempt: Option<u32>, since: Option<u32>) -> Result<Patch> {
        let id = &task.summary.id;
        let tree_of = |number: u32| {
            let tree = task
                .attempts
                .iter()
                .find(|attempt| attempt.number == number)
                .and_then(|attempt| attempt.tree.clone());
            tree.ok_or_else(|| {
                Error::Refused(format!(
                    "{id} has no submission from attempt {number}. `galley task show {id}` lists its attempts"
                ))
            })
        };
        let (Some(repo), Some(base), Some(last)) = (&task.summary.repo, &task.base, &task.tree)
        else {
            return Err(Error::Refused(format!(
                "{id} has submitted nothing yet. `galley task show {id}` says where it stands"
            )));
        };
        let repo = self.repo_at(repo)?;
        let from = since.map_or_else(|| Ok(repo.objects()?.tree_of(base)?), tree_of)?;
        Ok(repo.diff(&from, &attempt.map_or(Ok(last.clone()), tree_of)?)?)
    }
}

impl AttemptView {
    fn of(attempt: &Attempt, dir: PathBuf) -> Self {
        let (staged, setback) = (
            attempt.staged.as_ref(),
            attempt.setback.as_ref().map(|setback| &setback.failure),
        );
        Self {
            number: attempt.number,
            dir,
            tree: attempt.tree().cloned(),
            changed_paths: staged
                .map(|staged| staged.paths.clone())
                .unwrap_or_default(),
            verdict: attempt.verdict,
            error: attempt.failure.clone().or(setback
                .filter(|it| it.kind != FailureKind::LoopBudgetExhausted)
                .cloned()),
            sent_back: setback.map(|failure| failure.message.clone()),
            accepted: attempt.accepted,
            started_at: attempt.started,
            ended_at: attempt.ended,
            summary: attempt
                .answer()
                .map(|answer| answer.summary.clone())
                .filter(|summary| !summary.is_empty()),
            checks: attempt.checks.clone().unwrap_or_default(),
            excluded: staged
                .map(|staged| staged.excluded.clone())
                .unwrap_or_default(),
            warnings: staged
                .map(|staged| staged.seen.warnings.clone())
                .unwrap_or_default(),
            notices: attempt.notices.clone(),
        }
    }
}

fn criteria(state: &State) -> Vec<CriterionView> {
    let checks = state
        .attempts
        .iter()
        .rev()
        .find_map(|attempt| attempt.checks.as_deref())
        .unwrap_or_default();
    let view = |criterion: galley_contract::Criterion| {
        let check = checks
            .iter()
            .rfind(|check| check.id == criterion.id && criterion.check.is_some());
        let by_check = check.map(|check| match check.passed {
            true => (
                CriterionStatus::Satisfied,
                format!("`{}` passed", check.command),
            ),
            false => (
                CriterionStatus::NotSatisfied,
                format!("`{}` failed", check.command),
            ),
        });
        let ruling = state
            .ledger
            .acceptance()
            .iter()
            .find(|ruling| ruling.id.eq_ignore_ascii_case(&criterion.id));
        let ruling = ruling
            .filter(|_| check.is_none_or(|check| check.passed))
            .map(|it| (it.status, it.evidence.clone()));
        let (status, evidence) = ruling.or(by_check).unzip();
        CriterionView {
            id: criterion.id,
            text: criterion.text,
            status,
            evidence: evidence.unwrap_or_default(),
        }
    };
    state.criteria().into_iter().map(view).collect()
}

/// What the executor listed over all its attempts, oldest first, and then `more`.
fn each_once<'a>(
    state: &'a State,
    list: fn(&ExecutorAnswer) -> &Vec<String>,
    more: impl IntoIterator<Item = &'a str>,
) -> Vec<String> {
    let listed = state
        .attempts
        .iter()
        .filter_map(Attempt::answer)
        .flat_map(list)
        .map(String::as_str);
    let mut seen = std::collections::HashSet::new();
    listed
        .chain(more)
        .filter(|item| seen.insert(*item))
        .map(str::to_owned)
        .collect()
}
