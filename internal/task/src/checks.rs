//! What a task knows of its checks beyond one attempt, and which of them are tried as proof.

use std::collections::BTreeMap;

use galley_contract::{
    Check, ChecksCheckout, Failure, FailureKind, Permission, Phase, ProofResult, RepoPath, Settings,
};
use galley_review::is_test_file;

use crate::{Attempt, Cause, Rejection, Staged};

/// What is known of a task's checks on its present base.
#[derive(Debug, Clone, Default)]
pub struct CheckState {
    pub baseline: Baseline,
    /// Whether each of the profile's checks that has been tried on the base passed there, by id.
    pub tried_on_base: BTreeMap<String, bool>,
    /// Whether set-up has failed in the clean checkout where it passed for the executor.
    pub clean_checkout_failed: bool,
}

/// The run of the required checks on the base that comes before any spend.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Baseline {
    #[default]
    NotRun,
    /// It is red, and the task has yet to stop for that.
    Red(Failure),
    /// It stands in the way no longer.
    Settled,
}

impl CheckState {
    /// Where the checks run.
    pub fn checkout(&self, settings: &Settings) -> ChecksCheckout {
        if self.clean_checkout_failed {
            ChecksCheckout::Worktree
        } else {
            settings.checks_checkout
        }
    }
}

/// The checks that make up the baseline: the profile's required ones.
pub fn baseline_checks(settings: &Settings) -> Vec<&Check> {
    settings
        .checks
        .iter()
        .filter(|check| check.required && !check.from_criterion)
        .collect()
}

/// Whether a criterion has the same command as `check`, so that the task is meant to make it pass.
pub fn is_also_a_criterions(check: &Check, settings: &Settings) -> bool {
    let of_criteria = settings.checks.iter().filter(|other| other.from_criterion);
    of_criteria
        .flat_map(|other| &other.commands)
        .any(|command| check.commands.contains(command))
}

/// The checks to try without the change: each criterion's, or else the required ones if the change
/// touches tests.
pub fn proof_checks<'a>(settings: &'a Settings, staged: &Staged) -> Vec<&'a Check> {
    if settings.permission == Permission::ReadOnly {
        return Vec::new();
    }
    let mut of_criteria: Vec<&Check> = settings
        .checks
        .iter()
        .filter(|check| check.from_criterion)
        .collect();
    if !of_criteria.is_empty() {
        of_criteria.retain(|check| check.prove != Some(false));
        return of_criteria;
    }
    let touches_tests =
        !staged.test_files().is_empty() || !staged.inspected.inline_tests.is_empty();
    if touches_tests {
        baseline_checks(settings)
    } else {
        Vec::new()
    }
}

impl Staged {
    /// The changed paths that are tests, or their fixtures.
    pub fn test_files(&self) -> Vec<RepoPath> {
        self.paths
            .iter()
            .filter(|path| is_test_file(path))
            .cloned()
            .collect()
    }
}

/// The rejection for criteria with `prove: true` whose checks pass without the change.
pub fn reject_unproved(attempt: &Attempt, settings: &Settings) -> Option<Rejection> {
    let mut complaints = Vec::new();
    for check in settings
        .checks
        .iter()
        .filter(|check| check.prove == Some(true))
    {
        let mut proofs = attempt
            .proof()
            .iter()
            .filter(|proof| proof.check == check.id);
        if proofs.any(|proof| proof.result == ProofResult::PassesWithoutChange) {
            complaints.push(format!(
                "The check of {} (`{}`) passes without the change too, so it proves nothing. Add a \
                 test that it runs, which fails on the base and passes with the change.",
                check.id,
                check.commands.join(", ")
            ));
        }
    }
    if complaints.is_empty() {
        return None;
    }
    let failure = Failure::new(
        Phase::Checks,
        FailureKind::LoopBudgetExhausted,
        complaints.join("\n"),
    );
    Some(Rejection::new(Cause::Check, failure))
}
