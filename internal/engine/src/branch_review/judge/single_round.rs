//! One round of `galley review`, with no gate and no history, for a caller that measures it.

use std::path::Path;

use galley_contract::{ActivityKind, Settings, Usage};
use galley_process::ProcessScope;
use galley_review::{Answer, Finding, Ledger};
use galley_task::RoundState;
use galley_vcs::Excerpt;

use super::{Effort, Judge, read_change};
use crate::branch_review::{BranchReview, ReviewOptions};
use crate::error::StepResult;
use crate::rounds::Round;
use crate::services::Services;
use crate::{Result, sandboxes};

/// What came of one round, and what it consumed even if it broke off.
pub(crate) struct SingleRound {
    /// The findings that block.
    pub blockers: StepResult<Vec<Finding>>,
    pub answers: Vec<Answer>,
    pub calls: usize,
    pub usage: Usage,
    pub duration_ms: u64,
}

/// The settings that a review on top of HEAD would have, in the repository that holds `folder`.
pub(crate) fn settings_at_head(services: &Services, folder: &Path) -> Result<Settings> {
    let options = ReviewOptions {
        base: Some("HEAD".to_owned()),
        no_history: true,
        // The caller has its own words for settings with no reviewer.
        checks: true,
        ..ReviewOptions::default()
    };
    let (review, _) = BranchReview::open(services, folder, &options, services.new_scope())?;
    review.settings()
}

/// Reviews the `excerpt` in `folder`. Whoever gave one of `answers` is not asked again.
pub(crate) fn single_round(
    services: &Services,
    scope: ProcessScope,
    folder: &Path,
    excerpt: &Excerpt,
    settings: &Settings,
    answers: &[Answer],
) -> Result<SingleRound> {
    let options = ReviewOptions {
        base: Some(excerpt.base.to_string()),
        head: Some(excerpt.head.to_string()),
        no_history: true,
        ..ReviewOptions::default()
    };
    let (mut review, record) = BranchReview::open(services, folder, &options, scope)?;
    let sandboxes = sandboxes::of(&services.root, settings, None)?;
    review.repo = review.repo.confined(sandboxes.clone());
    let change = read_change(&review, settings)?;
    let mut judge = Judge {
        review: &review,
        settings,
        change: &change,
        record,
        effort: Effort::default(),
    };
    judge.bring_ledger_up()?;
    if let RoundState::Open(round) = &mut judge.record.state.round {
        round.answers = answers.to_vec();
    }
    let blockers = ask_everyone(&mut judge).map(|ledger| {
        let ids = ledger.new_blockers(&Ledger::default(), &settings.review);
        let findings = ids.into_iter().filter_map(|id| ledger.finding(id));
        findings.cloned().collect()
    });
    for refusal in sandboxes::take_refusals(sandboxes.as_ref()) {
        review.progress().emit(ActivityKind::Warning, &refusal);
    }
    Ok(SingleRound {
        blockers,
        answers: judge.record.state.pending_answers().to_vec(),
        calls: judge.effort.agent_runs,
        usage: judge.effort.usage,
        duration_ms: judge.effort.duration_ms,
    })
}

/// The ledger once nobody is due. The round stays open, so that its answers can be read.
fn ask_everyone(judge: &mut Judge) -> StepResult<Ledger> {
    let change = judge.change;
    loop {
        let state = judge.record.state.clone();
        let round = Round::open(
            judge.review.repo.clone(),
            judge.settings,
            &state,
            change.subject.clone(),
            &change.paths,
            false,
        )?;
        if round.plan().due().is_empty() && round.due_verifier()?.is_none() {
            return Ok(round.close()?);
        }
        judge.ask(&round)?;
    }
}
