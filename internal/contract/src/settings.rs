//! What a task runs with, once its file, the profiles and daemon.yaml are laid over each other.
//!
//! Settings are recorded in the task's journal, so they hold no keys, and a new field needs a
//! default.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{CheckResult, Cli, PathRules, Severity};
use crate::{ChecksCheckout, ProjectEnvironment};

/// Everything that a task runs with, with every default filled in.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub executor: Agent,
    pub review: ReviewSettings,
    /// The profile's checks, then each criterion's.
    pub checks: Vec<Check>,
    /// The program that runs setup commands and checks with `-c`.
    pub shell: PathBuf,
    pub parallel_checks: bool,
    pub setup: Vec<SetupCommand>,
    pub discover_setup: bool,
    pub allowed_paths: PathRules,
    pub forbidden_paths: PathRules,
    pub allow_secrets: PathRules,
    pub permission: Permission,
    /// False under `constraints.network: deny` or `approval_required`.
    pub network: bool,
    pub limits: Limits,
    pub commands: BTreeMap<String, String>,
    /// Constraints, decisions and risks for the executor, a sentence each.
    pub guidance: Vec<String>,
    pub skeleton: Option<SkeletonSettings>,
    pub pr: PrSettings,
    /// Whether a task lands on its branch as soon as it is accepted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub auto_land: bool,
    pub cleanup_worktree: bool,
    /// Ignored folders that survive in a worktree from one task to the next.
    pub keep: Vec<String>,
    /// The folders that are checked out. With none, all are.
    pub sparse: Vec<crate::RepoPath>,
    pub checks_checkout: ChecksCheckout,
    /// Whether the required checks run on the base before any agent is paid.
    pub baseline: bool,
    pub project: ProjectEnvironment,
    /// The commands that undo what set-up did outside the checkout.
    pub teardown: Vec<String>,
    #[serde(skip_serializing_if = "crate::SandboxSettings::is_off")]
    pub sandbox: crate::SandboxSettings,
    /// Where its jobs go, unless they run on this machine.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workers: Option<crate::WorkersSettings>,
}

/// One agent program, and how to ask it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Agent {
    pub cli: Cli,
    pub model: Option<String>,
    pub effort: Option<String>,
    /// A cap on one run, where the program can keep one.
    pub max_budget_usd: Option<f64>,
    /// Tools that it may use besides those of its permission.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allow_tools: Vec<String>,
    /// The agents that take its place while it is paused, in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fallback: Vec<Agent>,
    /// For a fallback, the [`Self::label`] of the agent whose place it takes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stands_in_for: Option<String>,
}

impl Agent {
    /// The agent, and then its fallbacks.
    pub fn with_fallbacks(&self) -> impl Iterator<Item = &Agent> {
        std::iter::once(self).chain(&self.fallback)
    }

    /// Its program's name, and its model if one is set.
    pub fn label(&self) -> String {
        match &self.model {
            Some(model) => format!("{} {model}", self.cli.name()),
            None => self.cli.name().to_owned(),
        }
    }
}

/// Who reviews a change, and what it takes to pass.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ReviewSettings {
    /// `None` is the `checks` supervisor: no model, it accepts when every check passes.
    pub supervisor: Option<Agent>,
    pub reviewers: Vec<Reviewer>,
    /// The agent that checks new findings that block.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verifier: Option<Agent>,
    pub auto_select: bool,
    pub dimensions: Vec<Dimension>,
    pub policy: PassPolicy,
    /// The profile's evidence requirements, a sentence each.
    pub guidance: Vec<String>,
}

impl ReviewSettings {
    /// The supervisor, if it is an agent, the reviewers and the verifier, with their fallbacks.
    pub fn agents(&self) -> impl Iterator<Item = &Agent> {
        let reviewers = self.reviewers.iter().map(|reviewer| &reviewer.agent);
        let named = self
            .supervisor
            .iter()
            .chain(reviewers)
            .chain(&self.verifier);
        named.flat_map(Agent::with_fallbacks)
    }
}

/// The name under which the supervisor's findings and rulings are recorded. No other reviewer may
/// take it.
pub const SUPERVISOR: &str = "supervisor";

/// An agent that reviews beside the supervisor.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reviewer {
    pub name: String,
    pub agent: Agent,
    pub focus: Option<String>,
    /// Empty means every change.
    pub paths: PathRules,
}

/// A category of findings, and its share of the score.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Dimension {
    pub id: String,
    pub weight: f64,
    pub required: bool,
    /// What passing means.
    pub pass: String,
}

/// Which open findings stop a change.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct PassPolicy {
    pub blocking_severities: Vec<Severity>,
    pub min_score: u32,
    pub required_dimensions_must_pass: bool,
    pub unresolved_high_findings_allowed: u32,
}

impl Default for PassPolicy {
    fn default() -> Self {
        Self {
            blocking_severities: vec![Severity::Critical, Severity::High, Severity::Medium],
            min_score: 0,
            required_dimensions_must_pass: true,
            unresolved_high_findings_allowed: 0,
        }
    }
}

/// A command that Galley itself runs on each submission.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Check {
    /// The profile's id for it, or the criterion's.
    pub id: String,
    /// Tried in order; the first to pass counts.
    pub commands: Vec<String>,
    pub required: bool,
    pub retries: u32,
    /// A criterion's check is expected to fail on the base, and runs in the task's folder.
    pub from_criterion: bool,
    /// Its criterion's `prove`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prove: Option<bool>,
}

impl Check {
    /// Whether `result` came from running this check. The id alone does not say, because a
    /// profile's check and a criterion may share one.
    pub fn produced(&self, result: &CheckResult) -> bool {
        self.id == result.id && self.commands.contains(&result.command)
    }
}

/// Something that must be true for the work to be accepted.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Criterion {
    pub id: String,
    pub text: String,
    pub verification: Option<String>,
    pub check: Option<String>,
    /// With `true`, the check has to fail without the change. With `false`, that is not tried.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prove: Option<bool>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SetupCommand {
    /// A shell command.
    pub run: String,
    /// What it provides.
    #[serde(default)]
    pub why: Option<String>,
    /// Whether the profile's services have to be running for it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[schemars(skip)]
    pub services: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Permission {
    ReadOnly,
    #[default]
    Edit,
    SandboxFullAccess,
}

/// The limits on attempts, time, spending and the size of a change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Limits {
    /// Executor attempts; 0 is unlimited.
    pub loop_budget: u32,
    pub timeout_ms: u64,
    pub max_cost_usd: Option<f64>,
    pub max_tokens: Option<u64>,
    pub max_changed_paths: usize,
    /// Whether a change may be empty.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub allow_no_change: bool,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            loop_budget: 5,
            timeout_ms: 3_600_000,
            max_cost_usd: None,
            max_tokens: None,
            max_changed_paths: 2000,
            allow_no_change: false,
        }
    }
}

/// The rules for the test skeletons that are written before the first attempt.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SkeletonSettings {
    /// Every criterion must get one.
    pub required: bool,
    pub allowed_paths: PathRules,
}

/// Whether and how an accepted task becomes a pull request.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct PrSettings {
    pub enabled: bool,
    pub base: Option<String>,
    pub draft: bool,
    /// Whether `/galley` comments are obeyed.
    pub comments: bool,
    /// Whether they are acknowledged.
    pub reply: bool,
    pub fix_ci: bool,
    /// The vendor, where the remote's URL is not to decide it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forge: Option<Vendor>,
    /// The remote that pull requests go to, if a profile names it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remote: Option<String>,
    /// The remote that branches are pushed to, if a profile names it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub push_remote: Option<String>,
    /// The pattern for the names of branches, if a profile gives one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
}

impl PrSettings {
    /// What stands for the task's id in [`Self::branch`].
    pub const ID: &str = "{id}";

    /// The branch of a task whose file names none.
    pub fn branch_for(&self, id: &crate::TaskId) -> String {
        let pattern = self.branch.as_deref().unwrap_or("agent/{id}");
        pattern.replace(Self::ID, id.as_str())
    }
}

/// The names of the git remotes that a task uses. They differ when it works from a fork.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Remotes {
    /// The remote that has the base branch, and gets the pull request.
    pub base: String,
    /// The remote that gets the task's branch.
    pub push: String,
}

impl Remotes {
    /// The remote that is used unless another is named.
    pub const ORIGIN: &str = "origin";

    /// Whether the branch goes to another remote than the pull request.
    pub fn differ(&self) -> bool {
        self.base != self.push
    }
}

impl Default for Remotes {
    fn default() -> Self {
        Self {
            base: Self::ORIGIN.to_owned(),
            push: Self::ORIGIN.to_owned(),
        }
    }
}

/// The maker of a forge.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Vendor {
    GitHub,
    GitLab,
    Gitea,
    #[serde(rename = "azure-devops")]
    AzureDevOps,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_belongs_to_the_check_with_its_id_and_its_command() {
        let check = Check {
            prove: None,
            id: "lint".into(),
            commands: vec!["make lint".into(), "ruff".into()],
            required: false,
            retries: 0,
            from_criterion: false,
        };
        let result = |id: &str, command: &str| CheckResult {
            timed_out: false,
            id: id.into(),
            command: command.into(),
            required: false,
            passed: true,
            flaky: false,
            failed_commands: Vec::new(),
            output: String::new(),
            duration_ms: 0,
            log: PathBuf::new(),
            exit_code: None,
        };
        assert!(check.produced(&result("lint", "ruff")));
        assert!(!check.produced(&result("lint", "test -f done")));
        assert!(!check.produced(&result("style", "ruff")));
    }
}
