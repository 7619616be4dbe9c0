//! How tasks, profiles and daemon.yaml name agents.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AgentSpec {
    /// claude, codex, glm, kimi, grok, gemini, opencode, qwen, command, or a name under `agents` in
    /// daemon.yaml. A supervisor may be `checks`.
    #[schemars(extend("examples" = [
        "claude", "codex", "glm", "kimi", "grok", "gemini", "opencode", "qwen", "command",
    ]))]
    pub cli: Option<String>,
    /// For `cli: command`: the program and its arguments. No shell reads them.
    #[schemars(extend("x-kind" = "argv"))]
    pub command: Vec<String>,
    /// Default: the CLI's own.
    pub model: Option<String>,
    /// Reasoning effort, in the CLI's own words. Default: the CLI's own.
    #[schemars(extend("examples" = ["low", "medium", "high"]))]
    pub effort: Option<String>,
    /// A cap in dollars on one run, where the CLI can keep one. 0 is no cap.
    #[schemars(range(min = 0))]
    pub max_budget_usd: Option<f64>,
    /// The agents that take its place while its provider is paused, in order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fallback: Option<Vec<FallbackSpec>>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("x-shorthand" = "cli"))]
pub struct FallbackSpec {
    /// Default: that of the agent whose place it takes.
    pub cli: Option<String>,
    /// For `cli: command`: the program and its arguments. No shell reads them.
    #[schemars(extend("x-kind" = "argv"))]
    pub command: Vec<String>,
    /// Default: the CLI's own.
    pub model: Option<String>,
    /// Reasoning effort, in the CLI's own words. Default: the CLI's own.
    pub effort: Option<String>,
}

impl From<&FallbackSpec> for AgentSpec {
    fn from(spec: &FallbackSpec) -> Self {
        let FallbackSpec {
            cli,
            command,
            model,
            effort,
        } = spec.clone();
        Self {
            cli,
            command,
            model,
            effort,
            ..Self::default()
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("x-shorthand" = "cli"))]
#[schemars(extend("x-aliases" = {"default_cli": "cli"}))]
#[schemars(extend("x-ignored" = ["prompt_profile", "prompt_mode"]))]
pub struct ExecutorSpec {
    #[serde(flatten)]
    pub agent: AgentSpec,
    /// Tools that it may use besides those of `scope.permission`, in Claude Code's own words or as
    /// ACP's kinds of tool. A list, even an empty one, replaces a profile's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allow_tools: Option<Vec<String>>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("x-shorthand" = "cli"))]
#[schemars(extend("x-aliases" = {"default_cli": "cli"}))]
#[schemars(extend("x-ignored" = ["review_iterations"]))]
pub struct SupervisorSpec {
    #[serde(flatten)]
    pub agent: AgentSpec,
    /// `all` (the default) runs every eligible reviewer; with `auto`, one model call picks among
    /// them.
    pub select: Option<Select>,
    /// Reviewers that run beside the supervisor. A list, even an empty one, replaces a profile's.
    pub reviewers: Option<Vec<ReviewerSpec>>,
    /// An agent that checks each new finding that blocks. Default: none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verifier: Option<VerifierSpec>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("x-shorthand" = "cli"))]
pub struct VerifierSpec {
    #[serde(flatten)]
    pub agent: AgentSpec,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Select {
    All,
    Auto,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("x-shorthand" = "name", "required" = ["name"]))]
pub struct ReviewerSpec {
    /// A built-in focus, or a name of your own. Without a `cli` the reviewer runs on the
    /// supervisor's.
    #[schemars(extend("examples" = [
        "correctness", "tests", "security", "performance", "simplicity", "readability",
    ]))]
    pub name: String,
    #[serde(flatten)]
    pub agent: AgentSpec,
    /// What to look for.
    pub focus: Option<String>,
    /// It reviews only changes that touch these paths. Default: every change.
    #[schemars(extend("x-kind" = "paths"))]
    pub paths: Vec<String>,
}
