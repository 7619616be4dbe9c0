//! One try at a task, and what became of it.

use galley_contract::{
    CheckResult, ChecksCheckout, ExecutorAnswer, Failure, FailureKind, Proof, RepoPath, Settings,
    TreeId, VerdictStatus,
};
use jiff::Timestamp;

use crate::{Cause, Rejection, Staged};

/// One try at a task. It ends in a tree that is accepted or sent back.
#[derive(Debug, Clone)]
pub struct Attempt {
    /// Counts from 1.
    pub number: u32,
    pub author: Author,
    pub progress: Progress,
    pub standing: AttemptStanding,
    pub started_at: Timestamp,
    /// When it was sent back, and why. A person may still approve it.
    pub sent_back: Option<(Timestamp, Rejection)>,
    pub accepted_at: Option<Timestamp>,
    /// What the supervisor said of it.
    pub verdict: Option<VerdictStatus>,
    pub notices: Vec<String>,
    /// How often a hook has changed the tree at the moment of the commit.
    pub rewrites: u32,
    /// What stopped the task during this attempt.
    pub failure: Option<Failure>,
}

/// Who made an attempt's files.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Author {
    Executor,
    /// Git, by a merge that had no conflicts.
    Merge,
    /// Someone who edited the worktree, and submitted it.
    Person,
}

/// The author's account of its work, or how it crashed.
pub type Execution = Result<ExecutorAnswer, Failure>;

/// How far an attempt has got.
#[derive(Debug, Clone)]
pub enum Progress {
    Executing,
    /// The files are written, and not staged.
    Executed(Execution),
    Submitted(Execution, Box<Submission>),
}

/// A staged tree, and how its checks went once they have run.
#[derive(Debug, Clone)]
pub struct Submission {
    pub staged: Staged,
    pub checks: Option<CheckRun>,
}

/// One run of all the checks on a submission.
#[derive(Debug, Clone)]
pub struct CheckRun {
    pub results: Vec<CheckResult>,
    /// Where they ran, if that was recorded.
    pub checkout: Option<ChecksCheckout>,
    /// The dependency folders that the executor's worktree lent them.
    pub lent: Vec<RepoPath>,
    /// How they went without the change, once that has been tried.
    pub proof: Option<Vec<Proof>>,
}

/// Whether the task goes on from an attempt.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AttemptStanding {
    Current,
    /// New instructions came, so a new attempt follows whatever state this one is in.
    Superseded,
    /// It submitted nothing, and a person approved an earlier attempt.
    Abandoned,
}

impl Attempt {
    pub(crate) fn new(number: u32, author: Author, started_at: Timestamp) -> Self {
        Self {
            number,
            author,
            progress: Progress::Executing,
            standing: AttemptStanding::Current,
            started_at,
            sent_back: None,
            accepted_at: None,
            verdict: None,
            notices: Vec::new(),
            rewrites: 0,
            failure: None,
        }
    }

    /// `None` while its author is at work.
    pub fn execution(&self) -> Option<&Execution> {
        match &self.progress {
            Progress::Executing => None,
            Progress::Executed(execution) | Progress::Submitted(execution, _) => Some(execution),
        }
    }

    pub fn answer(&self) -> Option<&ExecutorAnswer> {
        self.execution()?.as_ref().ok()
    }

    pub fn submission(&self) -> Option<&Submission> {
        match &self.progress {
            Progress::Submitted(_, submission) => Some(submission),
            Progress::Executing | Progress::Executed(_) => None,
        }
    }

    pub fn staged(&self) -> Option<&Staged> {
        self.submission().map(|submission| &submission.staged)
    }

    pub fn tree(&self) -> Option<&TreeId> {
        self.staged().map(|staged| &staged.tree)
    }

    /// `None` until the checks have run on its submission.
    pub fn checks(&self) -> Option<&[CheckResult]> {
        self.check_run().map(|run| run.results.as_slice())
    }

    pub fn check_run(&self) -> Option<&CheckRun> {
        self.submission()?.checks.as_ref()
    }

    /// How its checks went without the change.
    pub fn proof(&self) -> &[Proof] {
        self.check_run()
            .and_then(|run| run.proof.as_deref())
            .unwrap_or_default()
    }

    /// Whether its executor, or one of its required checks, ran past the time limit.
    pub fn timed_out(&self) -> bool {
        let crash = self
            .execution()
            .and_then(|execution| execution.as_ref().err());
        crash.is_some_and(|crash| crash.kind == FailureKind::Timeout)
            || self.failed_checks().any(|check| check.timed_out)
    }

    /// The required checks that failed.
    pub fn failed_checks(&self) -> impl Iterator<Item = &CheckResult> {
        let checks = self.checks().unwrap_or_default();
        checks
            .iter()
            .filter(|check| check.required && !check.passed)
    }

    pub fn rejection(&self) -> Option<&Rejection> {
        self.sent_back.as_ref().map(|(_, rejection)| rejection)
    }

    pub fn cause(&self) -> Option<Cause> {
        self.rejection().map(|rejection| rejection.cause)
    }

    pub fn was_accepted(&self) -> bool {
        self.accepted_at.is_some()
    }

    pub fn ended_at(&self) -> Option<Timestamp> {
        self.accepted_at
            .or(self.sent_back.as_ref().map(|(at, _)| *at))
    }

    pub(crate) fn submit(&mut self, staged: Staged) {
        if let Some(execution) = self.execution() {
            let submission = Submission {
                staged,
                checks: None,
            };
            self.progress = Progress::Submitted(execution.clone(), Box::new(submission));
        }
    }

    pub(crate) fn unstage(&mut self) {
        if let Some(execution) = self.execution() {
            self.progress = Progress::Executed(execution.clone());
        }
    }

    pub(crate) fn set_checks(&mut self, run: Option<CheckRun>) {
        if let Progress::Submitted(_, submission) = &mut self.progress {
            submission.checks = run;
        }
    }

    pub(crate) fn set_proof(&mut self, proof: Vec<Proof>) {
        if let Progress::Submitted(_, submission) = &mut self.progress
            && let Some(run) = &mut submission.checks
        {
            run.proof = Some(proof);
        }
    }
}

impl Staged {
    /// The changed paths that lie outside the area where the task expected them.
    pub fn outside(&self, settings: &Settings) -> Vec<RepoPath> {
        let allowed = &settings.allowed_paths;
        if allowed.is_empty() {
            return Vec::new();
        }
        self.paths
            .iter()
            .filter(|path| !allowed.covers(path))
            .cloned()
            .collect()
    }
}
