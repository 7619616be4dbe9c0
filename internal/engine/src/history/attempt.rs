//! One run of the executor, and what became of its work.

use std::collections::BTreeMap;

use galley_contract::{
    CheckResult, ExecutorAnswer, Failure, RepoPath, Settings, TreeId, VerdictStatus,
};
use galley_review::Answer;
use jiff::Timestamp;

use super::{Cause, Setback, Staged};

#[derive(Debug, Clone, Default)]
pub(crate) struct Attempt {
    pub number: u32,
    pub started: Timestamp,
    pub ended: Option<Timestamp>,
    /// The executor's answer, or how it crashed.
    pub executed: Option<Result<ExecutorAnswer, Failure>>,
    pub staged: Option<Staged>,
    pub checks: Option<Vec<CheckResult>>,
    pub review: Review,
    pub verdict: Option<VerdictStatus>,
    pub notices: Vec<String>,
    /// How often a hook has changed the tree at the moment of the commit.
    pub rewrites: u32,
    pub setback: Option<Setback>,
    /// What stopped the task during this attempt.
    pub failure: Option<Failure>,
    pub accepted: bool,
    /// A requeue brought new instructions, so a new attempt follows whatever state this one is in.
    pub superseded: bool,
}

/// The review of the attempt's submission, as far as it has got.
#[derive(Debug, Clone, Default)]
pub(crate) struct Review {
    /// Answers that the ledger does not hold yet.
    pub answers: Vec<Answer>,
    /// What was wrong with each reviewer's answers so far.
    pub faults: BTreeMap<String, Vec<String>>,
    pub catch_up: Vec<String>,
    pub ruled: bool,
}

impl Attempt {
    pub fn answer(&self) -> Option<&ExecutorAnswer> {
        self.executed.as_ref()?.as_ref().ok()
    }

    pub fn tree(&self) -> Option<&TreeId> {
        self.staged.as_ref().map(|staged| &staged.tree)
    }

    pub fn cause(&self) -> Option<Cause> {
        self.setback.as_ref().map(|setback| setback.cause)
    }

    pub fn failed_checks(&self) -> impl Iterator<Item = &CheckResult> {
        self.checks
            .iter()
            .flatten()
            .filter(|check| check.required && !check.passed)
    }
}

impl Staged {
    /// The changed paths that lie outside the area where the task expected them.
    pub fn outside(&self, settings: &Settings) -> Vec<RepoPath> {
        let allowed = &settings.allowed_paths;
        self.paths
            .iter()
            .filter(|path| !allowed.is_empty() && !allowed.covers(path))
            .cloned()
            .collect()
    }
}
