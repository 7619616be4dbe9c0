//! The task file.

use std::collections::HashSet;
use std::sync::LazyLock;

use galley_contract::{Criterion, Permission, TaskId, is_unprintable};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::prose;
use crate::{Diagnostic, ExecutorSpec, Format, SupervisorSpec};

const MAX_TAG_LENGTH: usize = 60;

/// One piece of work for a coding agent. Only `goal` is required.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(title = "Galley task", extend("required" = ["goal"]))]
#[schemars(extend("x-ignored" = [
    "mode",
    "status",
    "attempts",
    "verification",
    "pr",
    "review_progress",
    "discussion_items",
]))]
pub struct Task {
    /// What to do.
    pub goal: String,
    /// Names the task and its branch. Default: from the file's name.
    pub id: Option<TaskId>,
    /// What must be true for the work to be accepted. Default: the goal.
    pub acceptance_criteria: Vec<CriterionSpec>,
    /// Files to copy into the worktree before the work starts.
    pub files: Vec<InputFile>,
    /// Where the task works, and what it may touch.
    pub scope: Scope,
    /// Limits on attempts, time and spending.
    pub execution_policy: ExecutionPolicy,
    /// The base, branch and folder of the task's git worktree.
    pub worktree: WorktreeSpec,
    /// The agent that does the work.
    pub executor: ExecutorSpec,
    /// The agent that rules on the work.
    pub supervisor: SupervisorSpec,
    /// Where the agents and the checks run. Default: on the workers, if there are any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_on: Option<crate::RunOn>,
    /// Steps before the first attempt.
    pub preflight: Preflight,
    /// Default: the executor's, else one made from the goal.
    pub commit_message: Option<String>,
    /// Tasks that must be accepted first. This one starts from their work.
    pub depends_on: Vec<TaskId>,
    /// Higher runs first. Default: 0.
    pub priority: i64,
    /// Names by which commands choose several tasks, as in `galley task wait --tag nightly`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    /// Only for a file in the root's `schedules/`: the times at which it is queued, as in cron.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("examples" = ["30 2 * * mon-fri", "@daily"]))]
    pub schedule: Option<String>,
    /// The issue that the goal came from. The pull request closes it, and stops are posted there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub issue: Option<IssueSpec>,
    /// Set by `galley mcp`: a model wrote this task. It then cannot loosen the profiles, and only a
    /// person lands it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub by_model: bool,
    /// Choices already made, passed to the executor.
    pub decisions: Vec<Value>,
    /// Known risks, passed to the executor.
    pub risks: Vec<Value>,
    /// Changes asked for, passed to the executor: text, or `{text, status}`. An `addressed` one is
    /// left out.
    pub revision_requests: Vec<Value>,
    /// The version of this file format.
    #[schemars(range(min = 1, max = 1))]
    pub version: Option<u32>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("x-shorthand" = "text", "x-ignored" = ["status"], "required" = ["text"]))]
pub struct CriterionSpec {
    /// Something that can be observed.
    pub text: String,
    /// Default: AC1, AC2 and so on.
    pub id: Option<String>,
    /// How to tell, in prose for the agents.
    pub verification: Option<String>,
    /// A shell command that Galley runs in the task's folder. It must exit 0.
    #[schemars(extend("x-kind" = "check"))]
    pub check: Option<String>,
    /// With true, the work goes back if `check` also passes without the change. With false, that is
    /// not tried. Default: it is tried and reported.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prove: Option<bool>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("required" = ["source", "destination"]))]
pub struct InputFile {
    /// The file to copy: absolute, under `~`, or relative to the task file.
    pub source: String,
    /// Where it goes, relative to `scope.cwd`.
    pub destination: String,
    /// What it is, for the agents.
    pub description: Option<String>,
    /// Whether it is part of the commit. Default: false, so it is only there to be read.
    pub commit: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("required" = ["number"]))]
pub struct IssueSpec {
    /// Its number on the repository's forge.
    #[schemars(range(min = 1))]
    pub number: u64,
    /// Whether someone without write permission wrote it. If so, the task runs only in a sandbox.
    pub stranger: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Scope {
    /// A repository, or a folder in one. Default: the repository that holds this file, else the
    /// current one.
    pub cwd: Option<String>,
    /// The expected area. A change outside it is pointed out to the supervisor.
    #[schemars(extend("x-kind" = "paths"))]
    pub allowed_paths: Vec<String>,
    /// Never committed. A bare name matches at any depth, and letter case is ignored.
    #[schemars(extend("x-kind" = "paths"))]
    pub forbidden_paths: Vec<String>,
    /// Where text that looks like a key or token may be committed.
    #[schemars(extend("x-kind" = "paths"))]
    pub allow_secrets: Vec<String>,
    /// What the executor may do. Default: edit.
    pub permission: Permission,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ExecutionPolicy {
    /// Executor attempts; 0 is unlimited. Default: 5.
    pub loop_budget: Option<u32>,
    /// Milliseconds for one agent run or one check. Default: 3600000.
    #[schemars(range(min = 1, max = 31_536_000_000_u64))]
    pub timeout_ms: Option<u64>,
    /// A cap on the task's metered spending. Default: none.
    #[schemars(range(min = 0))]
    pub max_cost_usd: Option<f64>,
    /// A cap on the task's tokens, in and out. Default: none.
    pub max_tokens: Option<u64>,
    /// A larger change goes back to the executor. Default: 2000.
    #[schemars(range(min = 1))]
    pub max_changed_paths: Option<u32>,
    /// Accept a run that changes nothing, with no commit, if its checks pass. Default: false.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub allow_no_change: bool,
    /// Guidance: how to choose when nobody can be asked.
    #[schemars(extend("examples" = ["choose-smallest-reversible"]))]
    pub afk_decision_policy: Option<String>,
    /// Guidance: stop rather than do something destructive.
    pub stop_on_destructive_operation: bool,
    /// Guidance: stop when a secret is missing.
    pub stop_on_missing_secret: bool,
    /// Guidance: stop when an outside service is down.
    pub stop_on_external_service_unavailable: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct WorktreeSpec {
    /// The revision to start from. Default: the profile's `pr.base`, else HEAD when the task is
    /// queued.
    pub base: Option<String>,
    /// Default: what the profile's `pr.branch` makes, or else `agent/<id>`.
    pub branch: Option<String>,
    /// The worktree's folder, relative to `scope.cwd`. Default: under Galley's root.
    pub path: Option<String>,
    /// The only folders to check out, relative to `scope.cwd`. A list replaces a profile's, and an
    /// empty one checks out everything.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kind" = "paths"))]
    pub sparse: Option<Vec<String>>,
    /// Can only be true: every task runs in a worktree.
    pub enabled: Option<bool>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Preflight {
    /// Has an agent write a test skeleton for each criterion first.
    pub acceptance_skeleton: SkeletonSpec,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("x-ignored" = ["outputs", "mode"]))]
pub struct SkeletonSpec {
    /// Default: false.
    pub enabled: bool,
    /// Whether every criterion must get one. Default: true.
    pub required: Option<bool>,
    /// Where skeletons may go. Default: `scope.allowed_paths`.
    #[schemars(extend("x-kind" = "paths"))]
    pub allowed_paths: Vec<String>,
}

impl Task {
    /// The text of a task file that reads back as this task. Keys at their default are left out.
    pub fn to_yaml(&self) -> String {
        Self::yaml_of(&serde_json::json!(self))
    }

    /// The criteria with their ids filled in. A task that lists none has its goal as AC1.
    pub fn criteria(&self) -> Vec<Criterion> {
        if self.acceptance_criteria.is_empty() {
            return vec![Criterion {
                id: "AC1".into(),
                text: self.goal.clone(),
                ..Criterion::default()
            }];
        }
        let mut taken: HashSet<String> = self
            .acceptance_criteria
            .iter()
            .filter_map(|spec| Some(spec.id.as_ref()?.to_uppercase()))
            .collect();
        let mut free_id = |from: usize| {
            (from..)
                .map(|number| format!("AC{number}"))
                .find(|id| taken.insert(id.clone()))
        };
        let mut criteria = Vec::new();
        for (index, spec) in self.acceptance_criteria.iter().cloned().enumerate() {
            criteria.push(Criterion {
                id: spec.id.or_else(|| free_id(index + 1)).unwrap_or_default(),
                text: spec.text,
                verification: spec.verification,
                check: spec.check,
                prove: spec.prove,
            });
        }
        criteria
    }

    /// The requests in the file that are still to be met.
    pub fn revision_requests(&self) -> Vec<String> {
        let is_addressed = |request: &Value| {
            request["status"]
                .as_str()
                .is_some_and(|s| s.eq_ignore_ascii_case("addressed"))
        };
        let open = self
            .revision_requests
            .iter()
            .filter(|request| !is_addressed(request));
        open.map(|request| prose(request.get("text").unwrap_or(request)))
            .filter(|text| !text.is_empty())
            .collect()
    }
}

impl Format for Task {
    fn guide() -> &'static Value {
        static GUIDE: LazyLock<Value> = LazyLock::new(crate::schema::guide::<Task>);
        &GUIDE
    }

    /// Most faults of a task depend on the profiles, and are found by [`resolve`](crate::resolve).
    fn errors(&self) -> Vec<Diagnostic> {
        let mut errors = Vec::new();
        if self.worktree.enabled == Some(false) {
            errors.push(Diagnostic::new(
                "worktree.enabled",
                "`worktree.enabled` cannot be false: Galley never works in your own checkout",
                "remove the key",
            ));
        }
        for (index, tag) in self.tags.iter().enumerate() {
            if let Err(message) = parse_tag(tag) {
                let fix = "write a list of short names, such as `tags: [docs, release-2]`";
                errors.push(Diagnostic::new(format!("tags[{index}]"), message, fix));
            }
        }
        errors
    }
}

/// Reads a tag. It has no comma, because a command line puts those between tags.
pub fn parse_tag(text: &str) -> Result<String, String> {
    let tag = text.trim();
    let fault = if tag.is_empty() {
        "be empty"
    } else if tag.contains(',') {
        "hold a comma"
    } else if tag.contains(is_unprintable) {
        "hold a control character"
    } else if tag.chars().count() > MAX_TAG_LENGTH {
        &format!("be over {MAX_TAG_LENGTH} characters long")
    } else {
        return Ok(tag.to_owned());
    };
    Err(format!("a tag cannot {fault}"))
}
