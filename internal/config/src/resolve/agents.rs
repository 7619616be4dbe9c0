//! Who executes, supervises and reviews.

use galley_contract::{AcpProgram, Agent, Cli, RepoPath, Reviewer, SUPERVISOR, one_line, slug};

use super::paths::path_list;
use crate::formats::repeats;
use crate::yaml::did_you_mean;
use crate::{AgentSpec, DaemonConfig, Diagnostic, ExecutorSpec, SupervisorSpec, expand_path};

/// The names that no agent in daemon.yaml may take. It may take that of an [`AcpProgram`].
const RESERVED: [&str; 7] = [
    "claude", "codex", "glm", "kimi", "grok", "command", "checks",
];
const VERIFIER_KEY: &str = "supervisor.verifier";
pub(crate) const SAFE_NAME: &str =
    "use up to 60 letters, digits, `.`, `_` and `-`, with a letter or digit at each end";

pub(crate) fn is_reserved(name: &str) -> bool {
    RESERVED
        .iter()
        .any(|known| known.eq_ignore_ascii_case(name))
}

impl DaemonConfig {
    /// The agents that a task can choose by name alone: the user's own, then the built-in ones.
    pub fn agent_names(&self) -> Vec<&str> {
        let needs_no_more = |name: &&str| !["command", "checks"].contains(name);
        let mut names: Vec<&str> = self.agents.keys().map(String::as_str).collect();
        let built_in = RESERVED.into_iter().filter(needs_no_more);
        for name in built_in.chain(AcpProgram::ALL.map(AcpProgram::name)) {
            if !names.iter().any(|own| own.eq_ignore_ascii_case(name)) {
                names.push(name);
            }
        }
        names
    }
}

/// Whether `name` is fit to be part of a file's name.
pub(crate) fn is_safe_name(name: &str) -> bool {
    (1..=60).contains(&name.len()) && slug(name) == name && !name.contains("..")
}

/// `argv` with a `~` at the start of the program's path expanded, as no shell is there to do it.
pub(crate) fn with_home(argv: &[String]) -> Vec<String> {
    let mut argv = argv.to_vec();
    if let Some(program) = argv.first_mut().filter(|program| program.starts_with("~/"))
        && let Ok(path) = expand_path(program, None)
    {
        *program = path.to_string_lossy().into_owned();
    }
    argv
}

/// The `cli` of one layer, in lower case. A `command` with no `cli` can only mean `cli: command`.
fn cli_name(spec: &AgentSpec) -> Option<String> {
    match &spec.cli {
        Some(name) => Some(name.to_lowercase()),
        None if spec.command.is_empty() => None,
        None => Some("command".into()),
    }
}

/// Every agent that one file names, with its key.
fn specs(executor: Option<&ExecutorSpec>, supervisor: &SupervisorSpec) -> Vec<(String, AgentSpec)> {
    let reviewers = supervisor.reviewers.iter().flatten().enumerate();
    let mut specs = Vec::new();
    if let Some(executor) = executor {
        specs.push(("executor".to_owned(), &executor.agent));
    }
    specs.push((SUPERVISOR.to_owned(), &supervisor.agent));
    for (index, reviewer) in reviewers {
        specs.push((format!("supervisor.reviewers[{index}]"), &reviewer.agent));
    }
    if let Some(verifier) = &supervisor.verifier {
        specs.push((VERIFIER_KEY.to_owned(), &verifier.agent));
    }
    let mut all = Vec::new();
    for (key, spec) in specs {
        let fallbacks = spec.fallback.iter().flatten().enumerate();
        all.push((key.clone(), spec.clone()));
        all.extend(fallbacks.map(|(index, it)| (format!("{key}.fallback[{index}]"), it.into())));
    }
    all
}

/// The agent that daemon.yaml defines as `name`, or else the built-in ACP agent of that name.
fn named_agent(name: &str, daemon: &DaemonConfig) -> Option<Cli> {
    let mut defined = daemon.agents.iter();
    let Some((name, agent)) = defined.find(|(known, _)| known.eq_ignore_ascii_case(name)) else {
        return AcpProgram::named(name).map(AcpProgram::cli);
    };
    let name = name.clone();
    Some(if agent.acp.is_empty() {
        let argv = with_home(&agent.command);
        Cli::Command { name, argv }
    } else {
        let argv = with_home(&agent.acp);
        Cli::Acp { name, argv }
    })
}

fn unknown_name(key: &str, name: &str, daemon: &DaemonConfig) -> Diagnostic {
    if name == "acp" {
        return Diagnostic::new(
            format!("{key}.cli"),
            "`acp` is a protocol, and names no agent",
            "use gemini, opencode or qwen, or write `agents: {NAME: {acp: [program, arg]}}` in \
             daemon.yaml and use NAME",
        );
    }
    let mut known = daemon.agent_names();
    known.push("command");
    if key == SUPERVISOR {
        known.push("checks");
    }
    let guess = did_you_mean(name, known.iter().copied());
    let fix = format!(
        "use one of {}, or define it under `agents` in daemon.yaml",
        known.join(", ")
    );
    Diagnostic::new(
        format!("{key}.cli"),
        format!("unknown cli `{}`{guess}", one_line(name, 60)),
        fix,
    )
}

/// An error for each `cli` that is neither built in nor under `agents` in daemon.yaml.
pub(crate) fn unknown_names(
    executor: Option<&ExecutorSpec>,
    supervisor: &SupervisorSpec,
    daemon: &DaemonConfig,
) -> Vec<Diagnostic> {
    let is_known = |name: &str| is_reserved(name) || named_agent(name, daemon).is_some();
    let unknown = |(key, spec): (String, AgentSpec)| {
        cli_name(&spec)
            .filter(|name| !is_known(name))
            .map(|name| unknown_name(&key, &name, daemon))
    };
    specs(executor, supervisor)
        .into_iter()
        .filter_map(unknown)
        .collect()
}

/// What is wrong with the agents of one file, whatever the other layers say.
pub(crate) fn layer_problems(
    executor: Option<&ExecutorSpec>,
    supervisor: &SupervisorSpec,
    folder: Option<&RepoPath>,
) -> Vec<Diagnostic> {
    let mut problems = Vec::new();
    for (key, spec) in specs(executor, supervisor) {
        let cli = format!("{key}.cli");
        let command = format!("{key}.command");
        problems.extend(match (cli_name(&spec).as_deref(), spec.command.first()) {
            (Some("checks"), _) if key != SUPERVISOR => Some(Diagnostic::new(
                cli,
                "only a supervisor can be `checks`",
                "name an agent, or `command`",
            )),
            (Some("command"), Some(program)) if program.trim().is_empty() => Some(Diagnostic::new(
                command,
                "the command's program is empty",
                "put the program first in the list",
            )),
            (Some(name), Some(_)) if name != "command" => Some(Diagnostic::new(
                command,
                format!("`cli: {name}` would not run this command"),
                "write `cli: command`, or remove `command`",
            )),
            _ => None,
        });
    }
    let reviewers = || supervisor.reviewers.iter().flatten();
    let key = |index| format!("supervisor.reviewers[{index}].name");
    problems.extend(repeats(reviewers().map(|reviewer| &*reviewer.name), key));
    for (index, reviewer) in reviewers().enumerate() {
        if reviewer.name.eq_ignore_ascii_case(SUPERVISOR) {
            problems.push(Diagnostic::new(
                key(index),
                "a reviewer cannot be named `supervisor`",
                "name it after its focus",
            ));
        } else if !is_safe_name(&reviewer.name) {
            problems.push(Diagnostic::new(
                key(index),
                format!("`{}` cannot name a reviewer", one_line(&reviewer.name, 60)),
                SAFE_NAME,
            ));
        }
        path_list(
            &format!("supervisor.reviewers[{index}].paths"),
            &reviewer.paths,
            folder,
            &mut problems,
        );
    }
    problems
}

/// One role's agent from its layers, strongest first. `None` is `checks`.
pub(super) fn choose(
    key: &str,
    layers: &[&AgentSpec],
    daemon: &DaemonConfig,
    problems: &mut Vec<Diagnostic>,
) -> Option<Agent> {
    let naming_layer = layers
        .iter()
        .enumerate()
        .find_map(|(index, spec)| Some((index, cli_name(spec)?)));
    // A model's name means nothing to another CLI, so nothing is inherited from beneath the layer
    // that names one.
    let own = || {
        layers.iter().take(
            naming_layer
                .as_ref()
                .map_or(usize::MAX, |(index, _)| index + 1),
        )
    };
    let cli = match naming_layer.as_ref().map_or("claude", |(_, name)| name) {
        "checks" => return None,
        "claude" => Cli::Claude,
        "codex" => Cli::Codex,
        "glm" => Cli::Glm,
        "kimi" => Cli::Kimi,
        "grok" => Cli::Grok,
        "command" => {
            let argv = layers
                .iter()
                .map(|spec| &spec.command)
                .find(|argv| !argv.is_empty());
            if argv.is_none() {
                let fix = "add `command: [program, arg]`";
                problems.push(Diagnostic::new(
                    format!("{key}.command"),
                    format!("`{key}` has `cli: command` but no `command`"),
                    fix,
                ));
            }
            Cli::Command {
                name: "command".into(),
                argv: argv.map(|argv| with_home(argv)).unwrap_or_default(),
            }
        }
        name => match named_agent(name, daemon) {
            Some(cli) => cli,
            None => {
                let mut problem = unknown_name(key, name, daemon);
                if naming_layer.as_ref().is_some_and(|(index, _)| *index > 0) {
                    problem
                        .message
                        .insert_str(0, "a profile or the daemon's settings name an ");
                }
                problems.push(problem);
                Cli::Command {
                    name: name.into(),
                    argv: Vec::new(),
                }
            }
        },
    };
    let mut agent = Agent {
        cli,
        model: own().find_map(|spec| spec.model.clone()),
        effort: own().find_map(|spec| spec.effort.as_ref().map(|effort| effort.to_lowercase())),
        max_budget_usd: layers
            .iter()
            .find_map(|spec| spec.max_budget_usd)
            .filter(|cap| *cap > 0.0),
        ..Agent::default()
    };
    let fallbacks = layers.iter().find_map(|spec| spec.fallback.as_ref());
    for (index, spec) in fallbacks.into_iter().flatten().enumerate() {
        let spec = AgentSpec::from(spec);
        let Some(own) = choose(
            &format!("{key}.fallback[{index}]"),
            &[&spec],
            daemon,
            problems,
        ) else {
            continue;
        };
        agent.fallback.push(Agent {
            cli: if cli_name(&spec).is_some() {
                own.cli
            } else {
                agent.cli.clone()
            },
            max_budget_usd: agent.max_budget_usd,
            stands_in_for: Some(agent.label()),
            ..own
        });
    }
    Some(agent)
}

/// The reviewers of the strongest layer that lists any. The first layer is the task, whose paths
/// start at `folder`.
pub(super) fn reviewers(
    layers: &[&SupervisorSpec],
    folder: Option<&RepoPath>,
    daemon: &DaemonConfig,
    problems: &mut Vec<Diagnostic>,
) -> Vec<Reviewer> {
    let Some((layer, specs)) = layers
        .iter()
        .enumerate()
        .find_map(|(index, spec)| Some((index, spec.reviewers.as_ref()?)))
    else {
        return Vec::new();
    };
    let mut reviewers = Vec::new();
    for (index, spec) in specs.iter().enumerate() {
        let key = format!("supervisor.reviewers[{index}]");
        let agent = beside_supervisor(&key, &spec.agent, layers, layer, daemon, problems);
        let paths_start = if layer == 0 { folder } else { None };
        // A faulty path has been reported with the file that holds it.
        let paths = path_list("", &spec.paths, paths_start, &mut Vec::new());
        reviewers.extend(agent.map(|agent| Reviewer {
            name: spec.name.clone(),
            agent,
            focus: spec.focus.clone(),
            paths,
        }));
    }
    reviewers
}

/// The verifier of the strongest layer that names one.
pub(super) fn verifier(
    layers: &[&SupervisorSpec],
    daemon: &DaemonConfig,
    problems: &mut Vec<Diagnostic>,
) -> Option<Agent> {
    let mut numbered = layers.iter().enumerate();
    let (layer, spec) =
        numbered.find_map(|(index, spec)| Some((index, spec.verifier.as_ref()?)))?;
    beside_supervisor(VERIFIER_KEY, &spec.agent, layers, layer, daemon, problems)
}

/// The agent that `spec` names in the given layer, or else the supervisor's.
fn beside_supervisor(
    key: &str,
    spec: &AgentSpec,
    layers: &[&SupervisorSpec],
    layer: usize,
    daemon: &DaemonConfig,
    problems: &mut Vec<Diagnostic>,
) -> Option<Agent> {
    if cli_name(spec).is_some() {
        return choose(key, &[spec], daemon, problems);
    }
    // It takes the cli that its own file names, since that is what its model was chosen for.
    let inherit_from = if cli_name(&layers[layer].agent).is_some() {
        layer
    } else {
        0
    };
    let mut stack = vec![spec];
    stack.extend(layers.iter().skip(inherit_from).map(|layer| &layer.agent));
    // A fault in what it inherits is the supervisor's, and is reported there.
    let agent = choose(key, &stack, daemon, &mut Vec::new());
    if agent.is_none() {
        let fix = if key == VERIFIER_KEY {
            "give it a `cli`"
        } else {
            "give it a `cli`, or write `reviewers: []` in the task"
        };
        problems.push(Diagnostic::new(
            format!("{key}.cli"),
            format!("`{key}` has no cli, and the `checks` supervisor has none to lend"),
            fix,
        ));
    }
    agent
}
