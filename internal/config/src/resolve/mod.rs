//! Laying a task over its profiles and daemon.yaml, and checking what the result means. Nothing
//! here reads a disk.

pub(crate) mod agents;
mod guidance;
mod inputs;
mod model;
mod paths;
mod pr;
pub(crate) mod project;
mod sandbox;
pub(crate) mod sources;
mod sparse;
mod workers;

use std::path::PathBuf;

use galley_contract::{
    Agent, Check, ChecksCheckout, Dimension, Limits, PassPolicy, PathRules, PlacedInput, RepoPath,
    ReviewSettings, SUPERVISOR, Settings, SetupCommand, SkeletonSettings, one_line, some_of,
};

use self::paths::{forbid, path_list};
use crate::formats::repeats;
use crate::{
    Checkout, DaemonConfig, Diagnostic, Environment, Quality, Select, Shell, Task, expand_path,
};

/// A repository's profiles, strongest first.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Profiles {
    pub quality: Vec<Quality>,
    pub environment: Vec<Environment>,
}

impl Profiles {
    /// The branch that tasks start from and pull requests go to, if a profile names one.
    pub fn pr_base(&self) -> Option<String> {
        self.environment(|layer| layer.pr.base.clone())
    }

    /// The value from the strongest layer that sets it.
    fn environment<'a, T>(&'a self, key: impl Fn(&'a Environment) -> Option<T>) -> Option<T> {
        self.environment.iter().find_map(key)
    }

    /// The switch from the strongest layer that sets it, or else `default`.
    fn flag(&self, key: impl Fn(&Environment) -> Option<bool>, default: bool) -> bool {
        self.environment(key).unwrap_or(default)
    }

    fn quality<'a, T>(&'a self, key: impl Fn(&'a Quality) -> Option<T>) -> Option<T> {
        self.quality.iter().find_map(key)
    }
}

/// The result of [`resolve`].
#[derive(Debug, Clone)]
pub struct Resolved {
    pub settings: Settings,
    /// One for each of the task's `files`, in order, when there are no problems.
    pub inputs: Vec<PlacedInput>,
    /// The errors, at keys of the task file. A profile's own faults are found when it is read.
    pub problems: Vec<Diagnostic>,
}

/// Lays `task` over its profiles and daemon.yaml.
///
/// `folder` is `scope.cwd` relative to the repository's root, or `None` for the root itself.
pub fn resolve(
    task: &Task,
    folder: Option<&RepoPath>,
    profiles: &Profiles,
    daemon: &DaemonConfig,
) -> Resolved {
    let mut found = task_problems(task, folder);
    let problems = &mut found;
    let allowed_paths = path_list(
        "scope.allowed_paths",
        &task.scope.allowed_paths,
        folder,
        problems,
    );
    let skeleton = &task.preflight.acceptance_skeleton;
    let skeleton_paths = path_list(
        "preflight.acceptance_skeleton.allowed_paths",
        &skeleton.allowed_paths,
        folder,
        problems,
    );
    let mut forbidden_paths = PathRules::default();
    forbid(
        &mut forbidden_paths,
        "scope.forbidden_paths",
        &task.scope.forbidden_paths,
        folder,
        problems,
    );
    for layer in &profiles.environment {
        forbid(
            &mut forbidden_paths,
            "profile.forbidden_paths",
            &layer.forbidden_paths,
            None,
            problems,
        );
    }
    let setup = profiles
        .environment(|layer| layer.setup.commands.as_ref())
        .into_iter()
        .flatten();
    let keep = profiles
        .environment(|layer| layer.worktree.keep.as_ref())
        .into_iter()
        .flatten();
    let mut settings = Settings {
        executor: executor(task, profiles, daemon, problems),
        review: review(task, folder, profiles, daemon, problems),
        checks: checks(task, profiles),
        shell: shell(profiles),
        parallel_checks: profiles.flag(|layer| layer.required_checks.parallel, false),
        setup: setup
            .map(|spec| SetupCommand {
                run: spec.run.clone(),
                why: spec.why.clone(),
                services: spec.services,
            })
            .collect(),
        discover_setup: profiles.flag(|layer| layer.setup.discover, false),
        skeleton: skeleton.enabled.then(|| SkeletonSettings {
            required: skeleton.required.unwrap_or(true),
            allowed_paths: if skeleton_paths.is_empty() {
                allowed_paths.clone()
            } else {
                skeleton_paths
            },
        }),
        allowed_paths,
        forbidden_paths,
        allow_secrets: path_list(
            "scope.allow_secrets",
            &task.scope.allow_secrets,
            folder,
            problems,
        ),
        permission: task.scope.permission,
        network: profiles.flag(|layer| layer.constraints.allows_network(), true),
        limits: limits(task),
        commands: profiles
            .environment
            .iter()
            .rev()
            .flat_map(|layer| layer.commands.clone())
            .collect(),
        guidance: guidance::for_executor(task, profiles),
        pr: profiles.pr(),
        auto_land: profiles.flag(|layer| layer.land.auto, false),
        cleanup_worktree: profiles.flag(|layer| layer.worktree.cleanup, true),
        keep: keep
            .filter_map(|name| kept_folder(name).ok())
            .map(String::from)
            .collect(),
        sparse: sparse::folders(task, folder, profiles, problems),
        checks_checkout: match profiles.environment(|layer| layer.required_checks.checkout) {
            Some(Checkout::Worktree) => ChecksCheckout::Worktree,
            Some(Checkout::Clean) | None => ChecksCheckout::Clean,
        },
        baseline: profiles.flag(|layer| layer.required_checks.baseline, false),
        project: project::environment(profiles),
        teardown: project::teardown(profiles),
        sandbox: sandbox::for_task(task, profiles, daemon),
        workers: workers::for_task(task, profiles, daemon, problems),
    };
    if task.by_model {
        model::limit(task, profiles, daemon, &mut settings, problems);
    }
    let inputs = inputs::place(&task.files, folder, &settings, problems);
    problems.extend(unchecked_criteria(task, &settings));
    problems.extend(project::missing_services(&settings));
    Resolved {
        settings,
        inputs,
        problems: found,
    }
}

/// What is wrong with a task, whatever its profiles say.
fn task_problems(task: &Task, folder: Option<&RepoPath>) -> Vec<Diagnostic> {
    let mut problems = agents::layer_problems(Some(&task.executor), &task.supervisor, folder);
    let ids = task
        .acceptance_criteria
        .iter()
        .map(|criterion| criterion.id.as_deref().unwrap_or_default());
    problems.extend(repeats(ids, |index| {
        format!("acceptance_criteria[{index}].id")
    }));
    for (index, criterion) in task.acceptance_criteria.iter().enumerate() {
        if criterion.prove.is_some() && criterion.check.is_none() {
            problems.push(Diagnostic::new(
                format!("acceptance_criteria[{index}].prove"),
                "`prove` is about a criterion's `check`, and this criterion has none",
                "add `check: your command`, or remove `prove`",
            ));
        }
    }
    if let Some(index) = task
        .depends_on
        .iter()
        .position(|id| Some(id) == task.id.as_ref())
    {
        problems.push(Diagnostic::new(
            format!("depends_on[{index}]"),
            "the task depends on itself",
            "remove its own id",
        ));
    }
    problems.extend(paths::machine_paths(task, folder));
    problems
}

/// What is wrong with an environment profile, whatever the other layers say.
pub(crate) fn profile_problems(profile: &Environment) -> Vec<Diagnostic> {
    let mut problems = agents::layer_problems(Some(&profile.executor), &profile.supervisor, None);
    forbid(
        &mut PathRules::default(),
        "forbidden_paths",
        &profile.forbidden_paths,
        None,
        &mut problems,
    );
    for (index, name) in profile.worktree.keep.iter().flatten().enumerate() {
        if let Err(cause) = kept_folder(name) {
            let message = format!("`{}` {cause}", one_line(name, 80));
            problems.push(Diagnostic::new(
                format!("worktree.keep[{index}]"),
                message,
                "name a folder such as `target`",
            ));
        }
    }
    sparse::list(profile.worktree.sparse.as_deref(), None, &mut problems);
    problems.extend(project::problems(profile));
    problems.extend(pr::problems(&profile.pr));
    problems.extend(profile.sandbox.problems());
    problems.extend(profile.workers.problems());
    problems
}

fn executor(
    task: &Task,
    profiles: &Profiles,
    daemon: &DaemonConfig,
    problems: &mut Vec<Diagnostic>,
) -> Agent {
    let from_profiles = profiles.environment.iter().map(|layer| &layer.executor);
    let layers: Vec<_> = [&task.executor]
        .into_iter()
        .chain(from_profiles)
        .chain([&daemon.executor])
        .collect();
    let specs: Vec<_> = layers.iter().map(|layer| &layer.agent).collect();
    let allow_tools = layers.iter().find_map(|layer| layer.allow_tools.clone());
    let mut agent = agents::choose("executor", &specs, daemon, problems).unwrap_or_default();
    agent.allow_tools = allow_tools.unwrap_or_default();
    for fallback in &mut agent.fallback {
        fallback.allow_tools.clone_from(&agent.allow_tools);
    }
    agent
}

fn kept_folder(name: &str) -> Result<RepoPath, &'static str> {
    inputs::local_path(name.trim_start_matches('/'), None)
}

fn review(
    task: &Task,
    folder: Option<&RepoPath>,
    profiles: &Profiles,
    daemon: &DaemonConfig,
    problems: &mut Vec<Diagnostic>,
) -> ReviewSettings {
    let from_profiles = profiles.environment.iter().map(|layer| &layer.supervisor);
    let layers: Vec<_> = [&task.supervisor]
        .into_iter()
        .chain(from_profiles)
        .chain([&daemon.supervisor])
        .collect();
    let supervisors: Vec<_> = layers.iter().map(|layer| &layer.agent).collect();
    let dimensions = profiles
        .quality(|layer| layer.review_dimensions.clone())
        .into_iter()
        .flatten();
    let default = PassPolicy::default();
    ReviewSettings {
        supervisor: agents::choose(SUPERVISOR, &supervisors, daemon, problems),
        reviewers: agents::reviewers(&layers, folder, daemon, problems),
        verifier: agents::verifier(&layers, daemon, problems),
        auto_select: layers.iter().find_map(|layer| layer.select) == Some(Select::Auto),
        dimensions: dimensions
            .map(|spec| Dimension {
                id: spec.id,
                weight: spec.weight.unwrap_or(1.0),
                required: spec.required,
                pass: spec.pass,
            })
            .collect(),
        policy: PassPolicy {
            blocking_severities: profiles
                .quality(|layer| {
                    Some(layer.pass_policy.blocking_severities.clone())
                        .filter(|list| !list.is_empty())
                })
                .unwrap_or(default.blocking_severities),
            min_score: profiles
                .quality(|layer| layer.pass_policy.min_score)
                .unwrap_or(default.min_score),
            required_dimensions_must_pass: profiles
                .quality(|layer| layer.pass_policy.required_dimensions_must_pass)
                .unwrap_or(default.required_dimensions_must_pass),
            unresolved_high_findings_allowed: profiles
                .quality(|layer| layer.pass_policy.unresolved_high_findings_allowed)
                .unwrap_or(default.unresolved_high_findings_allowed),
        },
        guidance: guidance::for_reviewers(profiles),
    }
}

fn checks(task: &Task, profiles: &Profiles) -> Vec<Check> {
    let specs = profiles
        .quality(|layer| layer.required_checks.clone())
        .into_iter()
        .flatten();
    let from_profile = specs
        .filter(|spec| !spec.preferred_commands.is_empty())
        .map(|spec| Check {
            id: spec.id,
            commands: spec.preferred_commands,
            required: spec.required.unwrap_or(true),
            retries: spec.retries.unwrap_or(1),
            from_criterion: false,
            prove: None,
        });
    let from_criteria = task.criteria().into_iter().filter_map(|criterion| {
        Some(Check {
            id: criterion.id,
            commands: vec![criterion.check?],
            required: true,
            retries: 0,
            from_criterion: true,
            prove: criterion.prove,
        })
    });
    from_profile.chain(from_criteria).collect()
}

/// An error if the `checks` supervisor has a criterion that no check covers, as it would then
/// accept anything.
fn unchecked_criteria(task: &Task, settings: &Settings) -> Option<Diagnostic> {
    let has_profile_check = settings
        .checks
        .iter()
        .any(|check| check.required && !check.from_criterion);
    if settings.review.supervisor.is_some() || has_profile_check {
        return None;
    }
    let mut unchecked = task.criteria();
    unchecked.retain(|criterion| criterion.check.is_none());
    if unchecked.is_empty() {
        return None;
    }
    let ids = some_of(unchecked.iter().map(|criterion| &criterion.id), 5);
    let message = format!("the `checks` supervisor has no check for {ids}");
    let fix = "give every acceptance criterion a `check`, \
               or add `required_checks` to the quality profile";
    Some(Diagnostic::new("supervisor.cli", message, fix))
}

fn shell(profiles: &Profiles) -> PathBuf {
    let chosen = profiles.environment(|layer| {
        if let Some(path) = &layer.required_checks.shell_path {
            // A bare name is no path, and is looked for on PATH.
            return Some(expand_path(path, None).unwrap_or_else(|_| path.into()));
        }
        let program = match layer.required_checks.shell? {
            Shell::Auto | Shell::Sh => "/bin/sh",
            Shell::Bash => "bash",
            Shell::Zsh => "zsh",
            Shell::Pwsh => "pwsh",
        };
        Some(program.into())
    });
    chosen.unwrap_or_else(|| "/bin/sh".into())
}

fn limits(task: &Task) -> Limits {
    let policy = &task.execution_policy;
    let default = Limits::default();
    Limits {
        loop_budget: policy.loop_budget.unwrap_or(default.loop_budget),
        timeout_ms: policy.timeout_ms.unwrap_or(default.timeout_ms),
        max_cost_usd: policy.max_cost_usd,
        max_tokens: policy.max_tokens,
        allow_no_change: policy.allow_no_change,
        max_changed_paths: policy
            .max_changed_paths
            .map_or(default.max_changed_paths, |most| most as usize),
    }
}
