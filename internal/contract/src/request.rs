//! What agents are asked, as data. Every list is always present.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{
    CommitId, Criterion, Dimension, ExecutorQuestion, FindingId, Permission, RepoPath, Severity,
    Skeleton, TreeId,
};

/// The work order for one attempt.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ExecutorRequest {
    pub task_id: String,
    pub attempt: u32,
    /// Attempts left after this one; `None` is unlimited.
    pub attempts_left: Option<u32>,
    pub goal: String,
    /// Whether a model wrote the goal and the criteria.
    #[serde(default)]
    pub by_model: bool,
    pub acceptance_criteria: Vec<Criterion>,
    /// The task's folder, if it is not the repository's root.
    pub folder: Option<RepoPath>,
    pub permission: Permission,
    pub allowed_paths: Vec<String>,
    pub forbidden_paths: Vec<String>,
    pub inputs: Vec<PlacedInput>,
    /// The commands that Galley will run on the result.
    pub checks: Vec<String>,
    /// The same checks, with what is known of each.
    pub planned_checks: Vec<PlannedCheck>,
    /// The tasks that this one depends on.
    pub parents: Vec<ParentTask>,
    /// What the last attempt said of itself, for an agent that does not remember it.
    pub earlier_work: Option<EarlierWork>,
    /// The project's own commands, by purpose.
    pub commands: BTreeMap<String, String>,
    /// Constraints, decisions and risks from the task and the profile, a sentence each.
    pub guidance: Vec<String>,
    pub skeletons: Vec<Skeleton>,
    /// Files in which a merge of the base left conflict markers.
    pub conflicts: Vec<RepoPath>,
    pub open_findings: Vec<OpenFinding>,
    pub revision_requests: Vec<String>,
    /// Those of the requests that a person sent while the task was under way, and that no finished
    /// run has seen.
    pub new_requests: Vec<String>,
    pub answers: Vec<AnsweredQuestions>,
    pub hand_edits: Vec<HandEdit>,
    /// Why the last attempt came back: the supervisor's summary, unmet criteria, the output of a
    /// gate, check or hook.
    pub feedback: Vec<String>,
}

/// A check that Galley will run on the executor's result.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlannedCheck {
    pub id: String,
    pub command: String,
    pub required: bool,
    /// Where it runs, unless that is the repository's root.
    pub folder: Option<RepoPath>,
    /// `None` if it has not been run on the base.
    pub passes_on_base: Option<bool>,
}

/// A task that was finished before this one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ParentTask {
    pub id: String,
    pub goal: String,
    /// Its executor's own account.
    pub summary: String,
}

/// An executor's account of its last attempt.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct EarlierWork {
    pub summary: String,
    pub decisions: Vec<String>,
}

/// What helps a reviewer to weigh a change, and is no part of it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ReviewBackground {
    /// The ids of the profile's checks that fail on the base too.
    pub failing_on_base: Vec<String>,
    /// The executor's reasons for leaving the expected area, which nobody has verified.
    pub scope_reasons: Vec<String>,
    /// The base's AGENTS.md or CLAUDE.md.
    pub project_notes: Option<String>,
    /// Whether the change is a person's own, with no task and no executor.
    pub is_own_work: bool,
    /// Whether a model wrote the task, or asked for the review.
    pub by_model: bool,
    /// The messages of a person's commits, oldest first.
    pub commit_messages: Vec<String>,
}

/// What the executor asked in one run, and what a person said to it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct AnsweredQuestions {
    pub questions: Vec<ExecutorQuestion>,
    /// `None` if the person had the task go on without one.
    pub answer: Option<String>,
}

/// What a person changed in a task's worktree while the task was stopped.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct HandEdit {
    pub paths: Vec<RepoPath>,
    /// The start of the patch, with any secrets masked.
    pub patch: String,
}

/// One of a task's input files, at its place in the worktree.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlacedInput {
    pub path: RepoPath,
    pub description: Option<String>,
    pub commit: bool,
}

/// What one reviewer is shown.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ReviewRequest {
    pub round: u32,
    pub reviewer: String,
    /// A built-in focus by name, or the user's own words.
    pub focus: Option<String>,
    pub goal: String,
    /// With people's revision requests among them, as `R1`, `R2`, …
    pub acceptance_criteria: Vec<Criterion>,
    pub answers: Vec<AnsweredQuestions>,
    /// The paths that a person has edited in the task's worktree.
    pub edited_by_hand: Vec<RepoPath>,
    /// The supervisor's own last rulings, so that one that starts afresh can judge from a delta.
    pub earlier_acceptance: Vec<crate::CriterionRuling>,
    pub base: CommitId,
    pub tree: TreeId,
    /// What a read-only task found. It is reviewed in place of a change.
    pub report: Option<String>,
    pub inputs: Vec<PlacedInput>,
    pub skeletons: Vec<Skeleton>,
    pub checks: Vec<CheckResult>,
    /// How the checks went without the change.
    pub proof: Vec<Proof>,
    pub excluded: Vec<Exclusion>,
    pub changed_paths: Vec<RepoPath>,
    pub outside_scope: Vec<RepoPath>,
    pub warnings: Vec<String>,
    /// The repository's review rules, from the base commit.
    pub rules: Option<String>,
    pub dimensions: Vec<Dimension>,
    pub blocking_severities: Vec<Severity>,
    /// What the profile asks of evidence, a sentence each.
    pub guidance: Vec<String>,
    pub diff: DiffPayload,
    pub open_findings: Vec<OpenFinding>,
    pub dismissed_findings: Vec<DismissedFinding>,
    /// What was wrong with this reviewer's last answer, when it is asked once more.
    pub fault: Option<String>,
    #[serde(flatten)]
    pub background: ReviewBackground,
}

/// The part of the diff that a reviewer is given.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct DiffPayload {
    pub mode: DiffMode,
    pub text: String,
    pub omitted: Vec<OmittedFile>,
    /// The whole diff from the base, kept with the evidence.
    pub full_patch: PathBuf,
}

/// Whether a diff starts at the base or at the reviewer's last round.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DiffMode {
    Full,
    Delta,
    Unchanged,
}

/// A changed file whose diff was left out of a payload.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct OmittedFile {
    pub path: RepoPath,
    pub added: u64,
    pub removed: u64,
    /// False for lockfiles and generated files, which a reviewer need not open.
    pub must_open: bool,
}

/// A finding at today's location.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct OpenFinding {
    pub id: FindingId,
    pub file: Option<RepoPath>,
    pub line: Option<u32>,
    pub severity: Severity,
    pub category: String,
    pub title: String,
    pub detail: String,
    pub dispute: Option<String>,
    /// Whether it stands between the change and its acceptance.
    pub blocking: bool,
}

/// A finding that was dismissed, so that reviewers do not raise it again.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct DismissedFinding {
    pub id: FindingId,
    pub title: String,
    pub reason: String,
}

/// A path that differs on disk but is not part of the submission.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Exclusion {
    pub path: RepoPath,
    pub reason: String,
}

/// A check as Galley itself ran it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckResult {
    pub id: String,
    /// The command that decided: the first to pass, else the last one tried.
    pub command: String,
    pub required: bool,
    pub passed: bool,
    /// It failed, then passed when run again.
    pub flaky: bool,
    /// Commands that were tried first and failed.
    pub failed_commands: Vec<String>,
    /// The start and end of what it printed.
    pub output: String,
    pub duration_ms: u64,
    pub log: PathBuf,
    /// Whether it was ended for running past the time limit.
    #[serde(default)]
    pub timed_out: bool,
    /// The exit code of the command that decided, if that exited by itself.
    #[serde(default)]
    pub exit_code: Option<i32>,
}

/// How a check that passes on the submission went on the base, with only the change's tests added.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proof {
    /// The check's id.
    pub check: String,
    pub result: ProofResult,
    /// Why the result is inconclusive.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProofResult {
    /// The check tells the change from its absence.
    FailsWithoutChange,
    /// The check would have passed anyway, so it says nothing about the change.
    PassesWithoutChange,
    /// It could not run, or the tests cannot be parted from the source.
    Inconclusive,
}

/// The end of a sentence about the check, such as "fails without the change".
impl std::fmt::Display for Proof {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (self.result, &self.reason) {
            (ProofResult::FailsWithoutChange, _) => f.write_str("fails without the change"),
            (ProofResult::PassesWithoutChange, _) => f.write_str("passes without the change too"),
            (ProofResult::Inconclusive, Some(reason)) => write!(f, "is inconclusive: {reason}"),
            (ProofResult::Inconclusive, None) => f.write_str("is inconclusive"),
        }
    }
}
