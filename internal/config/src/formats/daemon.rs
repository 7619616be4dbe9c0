//! daemon.yaml.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::Duration;

use galley_contract::Status;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::resolve::agents;
use crate::{
    AgentSpec, Diagnostic, ExecutorSpec, Format, SupervisorSpec, expand_path, parse_duration,
};

/// Settings of the daemon, for every repository. Every key is optional.
#[derive(Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(title = "Galley daemon settings")]
#[schemars(extend("x-ignored" = ["claim_ttl", "heartbeat_interval"]))]
pub struct DaemonConfig {
    /// The agent that does the work, unless a task or profile names one. Default: claude.
    pub executor: ExecutorSpec,
    /// The agent that rules on the work, unless a task or profile names one. Default: claude.
    pub supervisor: SupervisorSpec,
    /// Default: 2.
    #[schemars(range(min = 1))]
    pub max_concurrent_tasks: Option<usize>,
    /// 0, the default, is no limit.
    pub max_concurrent_per_repo: Option<usize>,
    /// How often to rescan the queue and poll pull requests. Default: 10s.
    pub poll_interval: Option<Interval>,
    /// An agent that is silent this long, outside a tool call, is stopped. Default: 10m.
    pub idle_timeout: Option<Interval>,
    /// How long running steps get to finish when the daemon stops. Default: 5m.
    pub shutdown_timeout: Option<Interval>,
    /// A cap on a day's metered spending. Default: none.
    #[schemars(range(min = 0))]
    pub max_daily_cost_usd: Option<f64>,
    /// Names of shared build servers that may outlive a step.
    #[schemars(extend("x-kind" = "paths"))]
    pub spare_processes: Vec<String>,
    /// What confines agents, set-up, checks and hooks, in every repository.
    pub sandbox: crate::SandboxSpec,
    /// Other machines that run the agents and the checks.
    pub workers: crate::WorkersSpec,
    /// The key for `cli: glm`.
    pub glm_api_key: Option<String>,
    /// The key for `cli: kimi`.
    pub kimi_api_key: Option<String>,
    /// Programs that tasks and profiles can name as their `cli`. One that is called gemini,
    /// opencode or qwen replaces the built-in agent of that name.
    pub agents: BTreeMap<String, NamedAgent>,
    /// A command to run when a task ends.
    pub notifications: Notifications,
    /// The version of this file format.
    #[schemars(range(min = 1, max = 1))]
    pub version: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(extend("x-kind" = "duration"))]
pub struct Interval(pub Duration);

impl serde::Serialize for Interval {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&humantime::format_duration(self.0))
    }
}

impl TryFrom<String> for Interval {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        parse_duration(&text).map(Self)
    }
}

/// A program that is an agent. It has either `command` or `acp`.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct NamedAgent {
    /// The program and its arguments. No shell reads them, and the prompt is on stdin.
    #[schemars(extend("x-kind" = "argv"))]
    pub command: Vec<String>,
    /// The program and the arguments with which it speaks the Agent Client Protocol on stdin and
    /// stdout. No shell reads them.
    #[schemars(extend("x-kind" = "argv"))]
    pub acp: Vec<String>,
}

impl NamedAgent {
    /// What is wrong with the agent's program, if anything is.
    fn problem(&self, name: &str) -> Option<Diagnostic> {
        let (key, program) = match (self.command.first(), self.acp.first()) {
            (Some(_), Some(_)) => {
                return Some(Diagnostic::new(
                    format!("agents.{name}.acp"),
                    format!("`{name}` has both `command` and `acp`"),
                    "keep `acp` if the program speaks the Agent Client Protocol, or else `command`",
                ));
            }
            (None, Some(program)) => ("acp", program.as_str()),
            (program, None) => ("command", program.map_or("", String::as_str)),
        };
        program.trim().is_empty().then(|| {
            Diagnostic::new(
                format!("agents.{name}.{key}"),
                format!("`{name}` names no program"),
                "write `command: [program, arg]`, or `acp: [program, arg]` if it speaks the Agent \
                 Client Protocol",
            )
        })
    }
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Notifications {
    /// Default: true when there is a command.
    pub enabled: Option<bool>,
    /// The statuses to tell of. Default: failed, needs_supervisor_review.
    #[schemars(schema_with = "statuses")]
    pub on: Vec<Status>,
    /// A script, a shell command, or a list of a program and its arguments.
    pub command: Vec<String>,
}

fn statuses(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": "array", "items": {"type": "string", "enum": Status::ALL}})
}

/// The flags of `daemon run` and `daemon start`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct DaemonOverrides {
    pub supervisor: Option<String>,
    pub max_concurrent_tasks: Option<usize>,
    pub max_concurrent_per_repo: Option<usize>,
    pub poll_interval: Option<Duration>,
    pub idle_timeout: Option<Duration>,
    pub shutdown_timeout: Option<Duration>,
}

impl DaemonConfig {
    /// These settings, with each flag that was given in place of its key.
    #[must_use]
    pub fn with(mut self, flags: &DaemonOverrides) -> Self {
        if flags.supervisor.is_some() && flags.supervisor != self.supervisor.agent.cli {
            self.supervisor.agent = AgentSpec {
                cli: flags.supervisor.clone(),
                ..AgentSpec::default()
            };
        }
        self.max_concurrent_tasks = flags.max_concurrent_tasks.or(self.max_concurrent_tasks);
        self.max_concurrent_per_repo = flags
            .max_concurrent_per_repo
            .or(self.max_concurrent_per_repo);
        self.poll_interval = flags.poll_interval.map(Interval).or(self.poll_interval);
        self.idle_timeout = flags.idle_timeout.map(Interval).or(self.idle_timeout);
        self.shutdown_timeout = flags
            .shutdown_timeout
            .map(Interval)
            .or(self.shutdown_timeout);
        self
    }

    /// What is wrong with these settings. Reading a file checks this; call it again after
    /// [`with`](Self::with).
    pub fn problems(&self) -> Vec<Diagnostic> {
        let executor = Some(&self.executor);
        let mut problems = agents::unknown_names(executor, &self.supervisor, self);
        problems.extend(agents::layer_problems(executor, &self.supervisor, None));
        problems.extend(self.sandbox.problems());
        problems.extend(self.workers.problems());
        for (key, interval) in [
            ("poll_interval", self.poll_interval),
            ("idle_timeout", self.idle_timeout),
        ] {
            if interval.is_some_and(|interval| interval.0.is_zero()) {
                problems.push(Diagnostic::new(
                    key,
                    format!("`{key}` cannot be zero"),
                    "write a length of time such as 10m",
                ));
            }
        }
        for (name, agent) in &self.agents {
            let key = format!("agents.{name}");
            if agents::is_reserved(name) {
                problems.push(Diagnostic::new(
                    key,
                    format!("`{name}` is a built-in cli"),
                    "give the agent another name",
                ));
            } else if !agents::is_safe_name(name) {
                problems.push(Diagnostic::new(
                    key,
                    format!("`{name}` cannot name an agent"),
                    agents::SAFE_NAME,
                ));
            } else {
                problems.extend(agent.problem(name));
            }
        }
        if self.notifications.enabled == Some(true) && self.notifications.command.is_empty() {
            let message = "notifications are enabled, but have no command";
            problems.push(Diagnostic::new(
                "notifications.command",
                message,
                "add `command`, or set `enabled: false`",
            ));
        }
        problems
    }

    pub fn max_concurrent_tasks(&self) -> usize {
        self.max_concurrent_tasks.unwrap_or(2).max(1)
    }

    /// How many tasks may run at once in one repository. 0 is no limit.
    pub fn max_concurrent_per_repo(&self) -> usize {
        self.max_concurrent_per_repo.unwrap_or(0)
    }

    pub fn poll_interval(&self) -> Duration {
        self.poll_interval
            .map_or(Duration::from_secs(10), |interval| interval.0)
    }

    pub fn idle_timeout(&self) -> Duration {
        self.idle_timeout
            .map_or(Duration::from_secs(600), |interval| interval.0)
    }

    pub fn shutdown_timeout(&self) -> Duration {
        self.shutdown_timeout
            .map_or(Duration::from_secs(300), |interval| interval.0)
    }

    /// The program and arguments that tell of `status`, if any should. One string that is not a
    /// file goes to a shell.
    pub fn notify_command(&self, status: Status) -> Option<Vec<String>> {
        let Notifications {
            enabled,
            on,
            command,
        } = &self.notifications;
        let on = if on.is_empty() {
            &[Status::Failed, Status::NeedsSupervisorReview]
        } else {
            on.as_slice()
        };
        if *enabled == Some(false) || !on.contains(&status) {
            return None;
        }
        match command.as_slice() {
            [] => None,
            [line] => match expand_path(line, None) {
                Ok(script) if script.is_file() => Some(vec![script.to_string_lossy().into_owned()]),
                _ => Some(vec!["/bin/sh".into(), "-c".into(), line.clone()]),
            },
            argv => Some(agents::with_home(argv)),
        }
    }
}

/// Leaves out the keys, and the commands that might hold one.
impl std::fmt::Debug for DaemonConfig {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("DaemonConfig")
            .field("executor", &self.executor.agent.cli)
            .field("supervisor", &self.supervisor.agent.cli)
            .field("max_concurrent_tasks", &self.max_concurrent_tasks())
            .field("max_concurrent_per_repo", &self.max_concurrent_per_repo())
            .field("poll_interval", &self.poll_interval())
            .field("idle_timeout", &self.idle_timeout())
            .field("shutdown_timeout", &self.shutdown_timeout())
            .field("max_daily_cost_usd", &self.max_daily_cost_usd)
            .field("spare_processes", &self.spare_processes)
            .field("agents", &self.agents.keys())
            .field("notifications.on", &self.notifications.on)
            .finish_non_exhaustive()
    }
}

impl Format for DaemonConfig {
    fn guide() -> &'static Value {
        static GUIDE: LazyLock<Value> = LazyLock::new(crate::schema::guide::<DaemonConfig>);
        &GUIDE
    }

    fn errors(&self) -> Vec<Diagnostic> {
        self.problems()
    }

    fn warnings(&self) -> Vec<Diagnostic> {
        self.sandbox.warnings()
    }
}
