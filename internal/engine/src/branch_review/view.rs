//! Telling the user, and the pull request, how a review went.

use std::path::{Path, PathBuf};

use galley_contract::{ActivityKind, CommitId, Exclusion, RepoPath, Settings, TreeId, Usage};
use galley_forge::Reviewed;
use galley_task::ReviewState;
use serde::Serialize;

use super::BranchReview;
use super::judge::{Change, Effort};
use crate::{CheckView, FindingView, Result, RoundView, rounds};

/// The result of `galley review`. Its JSON is public.
#[derive(Debug, Clone, Serialize)]
pub struct ReviewView {
    pub passed: bool,
    /// The number of the last round, or 0.
    pub round: u32,
    /// The score, with any dismissals since that round.
    pub score: u32,
    pub findings: Vec<FindingView>,
    pub rounds: Vec<RoundView>,
    /// Why it did not pass.
    pub reasons: Vec<String>,
    /// What was reviewed, such as "the branch fix-login".
    pub subject: String,
    pub base: CommitId,
    pub tree: TreeId,
    pub changed_paths: Vec<RepoPath>,
    pub excluded: Vec<Exclusion>,
    pub checks: Vec<CheckView>,
    /// Whether the reviewers and the checks were confined to a sandbox.
    pub sandboxed: bool,
    /// The supervisor's summary, if it has seen this tree.
    pub summary: Option<String>,
    pub risks: Vec<String>,
    pub discussion_items: Vec<String>,
    /// Each reviewer's name and program, the supervisor first.
    pub reviewers: Vec<(String, String)>,
    /// Whether nothing was new since the last round, so that no model was called.
    pub from_history: bool,
    /// What this run alone consumed.
    pub usage: Usage,
    /// The folder of the record, unless none is kept.
    pub history: Option<PathBuf>,
    pub posted: Option<PostedView>,
    /// The task that `--fix` queued.
    pub fix_task: Option<galley_contract::TaskId>,
}

/// What was written on the pull request.
#[derive(Debug, Clone, Serialize)]
pub struct PostedView {
    pub url: String,
    pub new_threads: usize,
    pub replies: usize,
}

/// Posts the result if that was asked for, and gives its picture.
pub(super) fn conclude(
    review: &BranchReview,
    settings: &Settings,
    change: &Change,
    state: &ReviewState,
    effort: &Effort,
    reasons: Vec<String>,
) -> Result<ReviewView> {
    let ledger = &state.ledger;
    let was_reviewed = was_reviewed(change, state);
    let if_current = |texts: Vec<&str>| {
        if was_reviewed {
            texts.into_iter().map(str::to_owned).collect()
        } else {
            Vec::new()
        }
    };
    let verdict = ledger
        .supervisor()
        .filter(|standing| standing.subject == change.subject);
    let evidence = effort.evidence.as_deref().unwrap_or(Path::new(""));
    Ok(ReviewView {
        posted: post(review, change, state, &reasons)?,
        fix_task: None,
        passed: reasons.is_empty(),
        round: ledger.round(),
        score: ledger.score(&settings.review),
        findings: ledger.findings().iter().map(FindingView::of).collect(),
        rounds: ledger.rounds().iter().map(RoundView::of).collect(),
        reasons,
        subject: review.target.name.clone(),
        base: change.subject.base.clone(),
        tree: change.subject.tree.clone(),
        changed_paths: change.paths.clone(),
        excluded: change.excluded.clone(),
        checks: CheckView::all(&effort.checks, evidence),
        sandboxed: !settings.sandbox.is_off(),
        summary: verdict.map(|standing| standing.summary.clone()),
        risks: if_current(ledger.residual_risks()),
        discussion_items: if_current(ledger.discussion_items()),
        reviewers: rounds::reviewer_programs(settings),
        from_history: was_reviewed && effort.agent_runs == 0 && effort.checks.is_empty(),
        usage: effort.usage,
        history: (!review.options.no_history).then(|| review.target.history.clone()),
    })
}

fn was_reviewed(change: &Change, state: &ReviewState) -> bool {
    state
        .ledger
        .rounds()
        .last()
        .is_some_and(|round| round.subject == change.subject)
}

fn post(
    review: &BranchReview,
    change: &Change,
    state: &ReviewState,
    reasons: &[String],
) -> Result<Option<PostedView>> {
    let target = &review.target;
    let (Some(pull), true) = (&target.pull, review.options.post) else {
        return Ok(None);
    };
    if !was_reviewed(change, state) {
        let reason = reasons.first().and_then(|reason| reason.lines().next());
        let has_summary =
            pull.post_unreviewed(&target.head, reason.unwrap_or("It changes nothing."))?;
        let done = if has_summary {
            "The summary says so"
        } else {
            "Nothing was posted"
        };
        review.progress().emit(
            ActivityKind::Warning,
            &format!("No reviewer has seen this tree. {done}"),
        );
        return Ok(None);
    }
    review
        .progress()
        .emit(ActivityKind::Step, &format!("Posting on {}", target.name));
    let reviewed = Reviewed {
        head: target.head.clone(),
        base: target.base.clone(),
        tree: change.subject.tree.clone(),
        passed: reasons.is_empty(),
        ledger: state.ledger.clone(),
        pick: state.pick.clone(),
    };
    pull.post(&reviewed, &change.patch.files).map(Some)
}
