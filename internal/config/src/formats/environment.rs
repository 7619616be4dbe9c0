//! environment.yaml.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use galley_contract::Vendor;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::yaml::did_you_mean;
use crate::{DaemonConfig, Diagnostic, ExecutorSpec, Format, SupervisorSpec};

/// How work is done in a repository. Every key is optional, and paths start at the repository's
/// root.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(title = "Galley environment profile")]
pub struct Environment {
    /// A name for this profile.
    pub id: Option<String>,
    /// The repository that this profile describes. Only `issues` uses it, to find the repository.
    pub cwd: Option<String>,
    /// Useful commands by name, shown to the agents.
    pub commands: BTreeMap<String, String>,
    /// The agent that does the work, unless a task names one.
    pub executor: ExecutorSpec,
    /// The agent that rules on the work, unless a task names one.
    pub supervisor: SupervisorSpec,
    /// How checks and setup commands are run.
    pub required_checks: CheckRunning,
    /// Rules for the executor. Only `network` is enforced, by the sandbox or by Codex.
    pub constraints: Constraints,
    /// What confines agents, set-up, checks and hooks.
    pub sandbox: crate::SandboxSpec,
    /// Never committed, in any task.
    #[schemars(extend("x-kind" = "paths"))]
    pub forbidden_paths: Vec<String>,
    /// Variables for set-up, services, checks and the agents' commands.
    #[schemars(extend("x-kind" = "variables"))]
    pub env: BTreeMap<String, String>,
    /// Folders that are put first on their PATH, such as `.venv/bin`.
    #[schemars(extend("x-kind" = "paths"))]
    pub path: Option<Vec<String>>,
    /// Programs that run during each agent run and each round of checks, such as a database.
    pub services: Option<Vec<ServiceSpec>>,
    /// What prepares a new worktree.
    pub setup: SetupSpec,
    /// Commands that undo what set-up did outside the worktree. They run even after a cancel or a
    /// crash.
    pub teardown: Option<Vec<TeardownSpec>>,
    /// Pull requests for accepted tasks.
    pub pr: PrSpec,
    /// Issues that the daemon queues as tasks. Not allowed in a repository's `.galley/`.
    pub issues: IssuesSpec,
    /// Putting accepted tasks on your own branch. Not allowed in a repository's `.galley/`.
    pub land: LandSpec,
    /// Other machines that run the agents and the checks. Not allowed in a repository's
    /// `.galley/`.
    pub workers: crate::WorkersSpec,
    /// What a worktree holds, and what happens to it after a task.
    pub worktree: WorktreePolicy,
    /// The version of this file format.
    #[schemars(range(min = 1, max = 1))]
    pub version: Option<u32>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CheckRunning {
    /// Default: auto, which is /bin/sh.
    pub shell: Option<Shell>,
    /// A shell that takes `-c`. It wins over `shell`.
    pub shell_path: Option<String>,
    /// Whether several tasks may run their checks at once. Default: false.
    pub parallel: Option<bool>,
    /// Whether the required checks run on the base before any agent does. Default: false.
    pub baseline: Option<bool>,
    /// Where checks run: `clean` (the default) is a checkout in which the executor has never
    /// written, and `worktree` is the executor's own.
    pub checkout: Option<Checkout>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Checkout {
    Clean,
    Worktree,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Shell {
    Auto,
    Sh,
    Bash,
    Zsh,
    Pwsh,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Constraints {
    /// `deny` and `approval_required` leave a sandbox only the model, except during set-up. With no
    /// sandbox they turn Codex's network off, and are guidance for other agents.
    #[schemars(extend("examples" = ["allow", "deny", "approval_required"]))]
    pub network: Option<String>,
    /// Guidance on secrets.
    #[schemars(extend("examples" = ["never_read_env_files"]))]
    pub secrets_policy: Option<String>,
    /// Guidance on destructive commands.
    #[schemars(extend("examples" = ["deny"]))]
    pub destructive_commands: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SetupSpec {
    /// Run in order whenever a task gets a worktree.
    pub commands: Option<Vec<SetupCommandSpec>>,
    /// Whether an agent looks for working commands when these are missing or fail. Default: false.
    pub discover: Option<bool>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("x-shorthand" = "run", "required" = ["run"]))]
pub struct SetupCommandSpec {
    /// A shell command.
    pub run: String,
    /// What it provides.
    pub why: Option<String>,
    /// Whether `services` have to be running for it, as for a migration. Default: false.
    pub services: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("x-shorthand" = "run", "required" = ["run"]))]
pub struct TeardownSpec {
    /// A shell command.
    pub run: String,
    /// What it undoes, as a note to the reader.
    pub why: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("required" = ["name", "run"]))]
pub struct ServiceSpec {
    /// Names the service and its log.
    pub name: String,
    /// A shell command that runs it in the foreground.
    pub run: String,
    /// A shell command that passes once it can be used. Default: it is not waited for.
    pub ready: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PrSpec {
    /// Whether to push the branch and open a pull request. Default: false.
    pub enabled: Option<bool>,
    /// The branch that tasks start from and pull requests go to.
    pub base: Option<String>,
    /// Default: false.
    pub draft: Option<bool>,
    /// `/galley` comments on the pull request.
    pub comments: PrComments,
    /// Whether failing CI on the pull request sends the task back to the executor. Default: false.
    pub fix_ci: Option<bool>,
    /// The kind of forge that the remote is on. Default: the one that its URL suggests.
    pub forge: Option<Vendor>,
    /// The remote that tasks start from and pull requests go to. Default: the one that
    /// `gh repo set-default` chose, or else origin.
    pub remote: Option<String>,
    /// The remote that branches are pushed to. Default: origin, if it is on the same host as
    /// `pr.remote`.
    pub push_remote: Option<String>,
    /// The pattern for the names of tasks' branches, in which `{id}` is the task's id. Default:
    /// `agent/{id}`.
    pub branch: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PrComments {
    /// Whether they are obeyed. Default: true.
    pub enabled: Option<bool>,
    /// Whether they are acknowledged. Default: true.
    pub reply: Option<bool>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct IssuesSpec {
    /// Each open issue that someone with write permission gives this label is queued, once.
    pub label: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LandSpec {
    /// Whether each task lands on the branch that it started from as soon as it is accepted, unless
    /// it gets a pull request. Default: false.
    pub auto: Option<bool>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct WorktreePolicy {
    /// Whether a finished task's worktree is released. Default: true.
    pub cleanup: Option<bool>,
    /// Ignored folders, such as build output, that survive from one task to the next.
    #[schemars(extend("x-kind" = "paths"))]
    pub keep: Option<Vec<String>>,
    /// The only folders to check out. Default: all of them.
    #[schemars(extend("x-kind" = "paths"))]
    pub sparse: Option<Vec<String>>,
}

const NETWORK_OFF: [&str; 9] = [
    "deny",
    "approval_required",
    "denied",
    "off",
    "no",
    "false",
    "none",
    "disabled",
    "offline",
];
const NETWORK_ON: [&str; 6] = ["allow", "allowed", "on", "yes", "true", "enabled"];

impl Constraints {
    fn network_word(&self) -> Option<String> {
        let word = self.network.as_ref()?.to_lowercase();
        Some(word.replace(['-', ' '], "_"))
    }

    pub(crate) fn allows_network(&self) -> Option<bool> {
        self.network_word()
            .map(|word| !NETWORK_OFF.contains(&word.as_str()))
    }

    /// A `network` that means neither on nor off. It is no error, as the Go program takes any text.
    fn unknown_network(&self) -> Option<String> {
        self.network_word().filter(|word| {
            !NETWORK_OFF.contains(&word.as_str()) && !NETWORK_ON.contains(&word.as_str())
        })
    }
}

impl Environment {
    /// The `cli` names in this profile that are neither built in nor under `agents` in daemon.yaml.
    pub fn unknown_agents(&self, daemon: &DaemonConfig) -> Vec<Diagnostic> {
        crate::resolve::agents::unknown_names(Some(&self.executor), &self.supervisor, daemon)
    }

    /// The further errors of a profile that comes with a repository, in `.galley/`. Only the user's
    /// own profile may name folders of the machine, or have their branches moved.
    pub fn shared_profile_faults(&self) -> Vec<Diagnostic> {
        let mut faults = crate::resolve::project::folders_outside(self);
        if self.land.auto.is_some() {
            let message =
                "a repository's own profile cannot decide whether your branches are moved";
            let fix = "move `land` to your own profile for this repository, under Galley's root; \
                       `galley profile resolve` says where";
            faults.push(Diagnostic::new("land.auto", message, fix));
        }
        if self.issues.label.is_some() {
            let message = "a repository's own profile cannot have your daemon queue its issues";
            let fix = "move `issues` to your own profile for this repository, under Galley's root; \
                       `galley profile resolve` says where";
            faults.push(Diagnostic::new("issues.label", message, fix));
        }
        faults.extend(self.sandbox.shared_profile_faults());
        faults.extend(self.workers.shared_profile_fault());
        faults
    }
}

impl Format for Environment {
    fn guide() -> &'static Value {
        static GUIDE: LazyLock<Value> = LazyLock::new(crate::schema::guide::<Environment>);
        &GUIDE
    }

    fn errors(&self) -> Vec<Diagnostic> {
        crate::resolve::profile_problems(self)
    }

    fn warnings(&self) -> Vec<Diagnostic> {
        let mut warnings = crate::resolve::project::warnings(self);
        warnings.extend(self.sandbox.warnings());
        if let Some(word) = self.constraints.unknown_network() {
            let guess = did_you_mean(&word, ["deny", "approval_required"]);
            let message =
                format!("`network: {word}` is only guidance, and leaves the network on{guess}");
            let fix = "use allow, deny or approval_required";
            warnings.push(Diagnostic::new("constraints.network", message, fix));
        }
        warnings
    }
}
