//! What a worker is given, and what it gives back.

use std::path::{Component, Path, PathBuf};

use galley_agent::Run;
use galley_contract::{ActivityKind, CheckResult, RepoPath, TaskId};
use galley_task::Staged;
use serde::{Deserialize, Serialize};

use crate::{AgentCall, CheckJob, Reply, Result, ReviewJob, SetUpJob, StageJob, TearDownJob};

/// One piece of work on a checkout.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Job {
    /// Places the inputs, and runs the project's set-up.
    SetUp(SetUpJob),
    /// Runs an agent that may write.
    Execute(Box<AgentCall>),
    /// Turns the files into a tree.
    Stage(Box<StageJob>),
    /// Runs the project's checks on a tree.
    Check(CheckJob),
    /// Puts a tree before some reviewers, side by side.
    Review(ReviewJob),
    /// Undoes what set-up did outside the checkout.
    TearDown(TearDownJob),
}

/// What came of a [`Job`].
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    SetUp {
        /// The command that failed, with its output.
        failure: Option<String>,
        /// What the user should know, each with its cause and its remedy.
        notices: Vec<String>,
    },
    Executed(Box<Run<Reply>>),
    Staged(Box<Staged>),
    Checked {
        /// Each result's `log` is relative to the folder of evidence.
        results: Vec<CheckResult>,
        /// What the user should know, each with its cause and its remedy.
        notices: Vec<String>,
    },
    /// Each reviewer's run has gone to [`JobIo::reviewer_finished`].
    Reviewed {
        /// The paths in which a reviewer's edits were undone.
        undone: Vec<RepoPath>,
    },
    TornDown {
        /// Each command that failed, with its output.
        notices: Vec<String>,
    },
}

/// The name of a job. An agent's run that has finished under the same key is never repeated.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobKey {
    /// The task, or the review of a branch, that the job belongs to.
    pub owner: TaskId,
    /// The number of the attempt or round, or 0 before the first.
    pub attempt: u32,
    pub name: String,
}

/// Runs jobs.
pub trait Worker {
    /// An error means that the job could not be done. A check or an agent that fails is an outcome.
    fn run(&self, key: &JobKey, job: &Job, io: &dyn JobIo) -> Result<Outcome>;
}

/// How a running job reaches whoever asked for it.
pub trait JobIo: Sync {
    /// Reports progress, in words for the user.
    fn emit(&self, kind: ActivityKind, text: &str);

    /// Hands over one reviewer's run as soon as it ends, so that a crash while the others are at
    /// work does not cost its answer.
    fn reviewer_finished(&self, call: &AgentCall, run: Run<Reply>) -> Result;
}

/// A file or folder among the owner's evidence, by a relative name that cannot leave it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "PathBuf")]
pub struct EvidenceName(PathBuf);

impl EvidenceName {
    pub fn new(name: impl AsRef<Path>) -> Self {
        Self::default().join(name)
    }

    /// The folder of a task's attempt.
    pub fn attempt(number: u32) -> Self {
        Self::new(format!("attempt-{number}"))
    }

    #[must_use]
    pub fn join(&self, name: impl AsRef<Path>) -> Self {
        let parts = name.as_ref().components();
        let mut joined = self.0.clone();
        joined.extend(parts.filter(|part| matches!(part, Component::Normal(_))));
        Self(joined)
    }
}

impl From<PathBuf> for EvidenceName {
    fn from(name: PathBuf) -> Self {
        Self::new(name)
    }
}

impl AsRef<Path> for EvidenceName {
    fn as_ref(&self) -> &Path {
        &self.0
    }
}

/// One of a task's `files`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct JobInput {
    /// The copy that was made when the task was queued.
    pub copy: EvidenceName,
    pub destination: RepoPath,
    /// Whether it is part of the change, or only context.
    pub commit: bool,
}
