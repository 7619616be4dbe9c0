//! What a caller gives and gets.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use galley_config::DaemonConfig;
use galley_contract::{
    Agent, AnsweredQuestions, Criterion, PathRules, Permission, PlacedInput, RepoPath, Role,
    Session, Usage,
};
use galley_process::ProcessScope;
use serde::{Deserialize, Serialize};

use crate::Limit;

/// Who runs, where, and within which limits.
#[derive(Clone)]
pub struct Invocation<'a> {
    pub agent: &'a Agent,
    pub role: Role,
    pub task_id: &'a str,
    pub attempt: u32,
    /// Where the program starts: the worktree, or the task's folder in it.
    pub cwd: &'a Path,
    pub worktree: &'a Path,
    /// The folder for the evidence. Files in it that a run does not write are left alone.
    pub dir: &'a Path,
    /// Names this logical run. One that finished in `dir` under the same key is returned, not
    /// repeated. A run that was stopped, limited or could not resume has not finished.
    pub key: String,
    pub permission: Permission,
    pub network: bool,
    pub timeout: Duration,
    pub daemon: &'a DaemonConfig,
    /// A conversation to go on with. It is ignored if it belongs to another provider or another
    /// `cwd`.
    pub resume: Option<&'a Session>,
    pub forbidden: &'a PathRules,
    pub project: &'a ProjectVariables,
    pub scope: &'a ProcessScope,
    /// `None` only if the user has asked for no sandbox.
    pub sandbox: Option<&'a crate::AgentSandbox>,
    /// Gets one printable line in plain words, such as "Reading src/a.rs". A chatty program's lines
    /// are thinned out.
    pub on_activity: &'a (dyn Fn(&str) + Sync),
}

/// What the project adds to the environment of the commands that an agent runs.
///
/// It never changes how the agent's own program is found or started.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ProjectVariables {
    pub variables: Vec<(String, OsString)>,
    /// Absolute folders that go first on `PATH`.
    pub path: Vec<PathBuf>,
}

/// What came of an [`Invocation`], and what it used.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Run<A> {
    pub outcome: Outcome<A>,
    /// What no earlier `Run` has reported: nothing of a conversation's past, but any start that a
    /// crash cut short.
    pub usage: Usage,
    pub session: Option<Session>,
    pub duration_ms: u64,
    /// What the agent tried and its permission denied, one short line each.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub denied: Vec<String>,
    /// Whether it was found finished in the evidence, and had been given another prompt.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub had_other_prompt: bool,
}

impl<A> Run<A> {
    /// The same run, with its answer, if it has one, passed through `convert`.
    pub fn map<B>(self, convert: impl FnOnce(A) -> B) -> Run<B> {
        let outcome = match self.outcome {
            Outcome::Answered(answer) => Outcome::Answered(convert(answer)),
            Outcome::BadAnswer(fault) => Outcome::BadAnswer(fault),
            Outcome::Limited(limit) => Outcome::Limited(limit),
            Outcome::ResumeFailed(reason) => Outcome::ResumeFailed(reason),
            Outcome::Crashed(reason) => Outcome::Crashed(reason),
            Outcome::TimedOut => Outcome::TimedOut,
            Outcome::Idle => Outcome::Idle,
            Outcome::Stopped => Outcome::Stopped,
        };
        Run {
            outcome,
            usage: self.usage,
            session: self.session,
            duration_ms: self.duration_ms,
            denied: self.denied,
            had_other_prompt: self.had_other_prompt,
        }
    }
}

/// How a run ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome<A> {
    Answered(A),
    /// The program ended well, but its answer cannot be used. The text names the fault.
    BadAnswer(String),
    Limited(Limit),
    /// The conversation could not be taken up again, and no work was done. Run again without it.
    ResumeFailed(String),
    Crashed(String),
    TimedOut,
    Idle,
    Stopped,
}

impl<A> Outcome<A> {
    /// Whether the outcome stands, so that the same invocation is not run again.
    pub(crate) fn is_finished(&self) -> bool {
        !matches!(
            self,
            Self::Stopped | Self::Limited(_) | Self::ResumeFailed(_)
        )
    }
}

/// What an agent needs in order to pick among reviewers.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct SelectionRequest {
    pub goal: String,
    pub answers: Vec<AnsweredQuestions>,
    pub changed_paths: Vec<RepoPath>,
    /// Each one's name and focus. An empty focus means the built-in one of that name.
    pub reviewers: Vec<(String, String)>,
}

/// What an agent needs in order to find the commands that prepare a worktree.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct SetupRequest {
    /// The configured setup command that failed, with its output.
    pub failed: Option<String>,
    /// The project's own commands by purpose, which have to work afterwards.
    pub commands: BTreeMap<String, String>,
    pub answers: Vec<AnsweredQuestions>,
}

/// What an agent needs in order to write test skeletons.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct SkeletonRequest {
    pub goal: String,
    pub acceptance_criteria: Vec<Criterion>,
    pub allowed_paths: Vec<String>,
    pub inputs: Vec<PlacedInput>,
}
