//! Laying a task over its profiles and daemon.yaml, and checking what the result means. Nothing here reads a disk.

pub(crate) mod agents;
mod guidance;
mod inputs;

use std::path::PathBuf;

use crate::formats::repeats;
use crate::{DaemonConfig, Environment, Problem, Quality, Select, Shell, Task, expand_path};
use galley_contract::{
    Check, Dimension, Limits, PassPolicy, PathRules, PlacedInput, PrSettings, RepoPath,
    ReviewSettings, SUPERVISOR, Settings, SetupCommand, SkeletonSettings, one_line,
};

/// A repository's profiles, strongest first.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Profiles {
    pub quality: Vec<Quality>,
    pub environment: Vec<Environment>,
}

impl Profiles {
    pub fn pr_base(&self) -> Option<String> {
        self.environment(|layer| layer.pr.base.clone())
    }

    /// The value from the strongest layer that sets it.
    fn environment<'a, T>(&'a self, key: impl Fn(&'a Environment) -> Option<T>) -> Option<T> {
        self.environment.iter().find_map(key)
    }

    fn quality<'a, T>(&'a self, key: impl Fn(&'a Quality) -> Option<T>) -> Option<T> {
        self.quality.iter().find_map(key)
    }
}

#[derive(Debug, Clone)]
pub struct Resolved {
    pub settings: Settings,
    /// One for each of the task's `files`, in order, when there are no problems.
    pub inputs: Vec<PlacedInput>,
    /// At keys of the task file. A profile's own faults are found when it is read.
    pub problems: Vec<Problem>,
}

/// `folder` is `scope.cwd` relative to the repository's root, or `None` for the root itself.
pub fn resolve(
    task: &Task,
    folder: Option<&RepoPath>,
    profiles: &Profiles,
    daemon: &DaemonConfig,
) -> Resolved {
    let mut found = task_problems(task, folder);
    let problems = &mut found;
    let executors = [&task.executor]
        .into_iter()
        .chain(profiles.environment.iter().map(|layer| &layer.executor));
    let executors: Vec<_> = executors.map(|spec| &spec.agent).collect();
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
    let settings = Settings {
        executor: agents::choose("executor", &executors, daemon, problems).unwrap_or_default(),
        review: review(task, folder, profiles, daemon, problems),
        checks: checks(task, profiles),
        shell: shell(profiles),
        parallel_checks: profiles
            .environment(|layer| layer.required_checks.parallel)
            .unwrap_or(false),
        setup: setup
            .map(|spec| SetupCommand {
                run: spec.run.clone(),
                why: spec.why.clone(),
            })
            .collect(),
        discover_setup: profiles
            .environment(|layer| layer.setup.discover)
            .unwrap_or(false),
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
        network: profiles
            .environment(|layer| layer.constraints.allows_network())
            .unwrap_or(true),
        limits: limits(task),
        commands: profiles
            .environment
            .iter()
            .rev()
            .flat_map(|layer| layer.commands.clone())
            .collect(),
        guidance: guidance::for_executor(task, profiles),
        pr: PrSettings {
            enabled: profiles
                .environment(|layer| layer.pr.enabled)
                .unwrap_or(false),
            base: profiles.pr_base(),
            draft: profiles
                .environment(|layer| layer.pr.draft)
                .unwrap_or(false),
            comments: profiles
                .environment(|layer| layer.pr.comments.enabled)
                .unwrap_or(true),
            reply: profiles
                .environment(|layer| layer.pr.comments.reply)
                .unwrap_or(true),
            fix_ci: profiles
                .environment(|layer| layer.pr.fix_ci)
                .unwrap_or(false),
        },
        cleanup_worktree: profiles
            .environment(|layer| layer.worktree.cleanup)
            .unwrap_or(true),
        keep: keep
            .filter_map(|name| kept_folder(name).ok())
            .map(String::from)
            .collect(),
    };
    let inputs = inputs::place(&task.files, folder, &settings, problems);
    problems.extend(nothing_decides(task, &settings));
    Resolved {
        settings,
        inputs,
        problems: found,
    }
}

fn task_problems(task: &Task, folder: Option<&RepoPath>) -> Vec<Problem> {
    let mut problems = agents::layer_problems(Some(&task.executor), &task.supervisor, folder);
    let ids = task
        .acceptance_criteria
        .iter()
        .map(|criterion| criterion.id.as_deref().unwrap_or_default());
    problems.extend(repeats(ids, |index| {
        format!("acceptance_criteria[{index}].id")
    }));
    if let Some(index) = task
        .depends_on
        .iter()
        .position(|id| Some(id) == task.id.as_ref())
    {
        problems.push(Problem::new(
            format!("depends_on[{index}]"),
            "the task depends on itself",
            "remove its own id",
        ));
    }
    // A leading slash starts at the repository's root, so a path on this machine would match nothing.
    let cwd = task
        .scope
        .cwd
        .as_ref()
        .and_then(|cwd| expand_path(cwd, None).ok());
    let depth = folder.map_or(0, |folder| folder.folders().count() + 1);
    if let Some(root) = cwd
        .as_ref()
        .and_then(|cwd| cwd.ancestors().nth(depth))
        .filter(|root| root.iter().count() > 2)
    {
        for (key, entries) in [
            ("allowed_paths", &task.scope.allowed_paths),
            ("forbidden_paths", &task.scope.forbidden_paths),
        ] {
            for (index, entry) in entries.iter().enumerate() {
                if let Ok(inside) = std::path::Path::new(entry).strip_prefix(root) {
                    let message = format!(
                        "`{}` is a path on this machine, but a leading `/` means the repository's root",
                        one_line(entry, 80)
                    );
                    problems.push(Problem::new(
                        format!("scope.{key}[{index}]"),
                        message,
                        format!("write `/{}`", inside.display()),
                    ));
                }
            }
        }
    }
    problems
}

pub(crate) fn profile_problems(profile: &Environment) -> Vec<Problem> {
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
            problems.push(Problem::new(
                format!("worktree.keep[{index}]"),
                message,
                "name a folder such as `target`",
            ));
        }
    }
    problems
}

fn kept_folder(name: &str) -> Result<RepoPath, &'static str> {
    inputs::local_path(name.trim_start_matches('/'), None)
}

fn path_list(
    key: &str,
    entries: &[String],
    folder: Option<&RepoPath>,
    problems: &mut Vec<Problem>,
) -> PathRules {
    let mut rules = PathRules::default();
    add_each(key, entries, problems, |entry| rules.allow(entry, folder));
    rules
}

fn forbid(
    rules: &mut PathRules,
    key: &str,
    entries: &[String],
    folder: Option<&RepoPath>,
    problems: &mut Vec<Problem>,
) {
    add_each(key, entries, problems, |entry| rules.forbid(entry, folder));
}

fn add_each(
    key: &str,
    entries: &[String],
    problems: &mut Vec<Problem>,
    mut add: impl FnMut(&str) -> Result<(), (String, &'static str)>,
) {
    for (index, entry) in entries.iter().enumerate() {
        problems.extend(
            add(entry)
                .err()
                .map(|(message, fix)| Problem::new(format!("{key}[{index}]"), message, fix)),
        );
    }
}

fn review(
    task: &Task,
    folder: Option<&RepoPath>,
    profiles: &Profiles,
    daemon: &DaemonConfig,
    problems: &mut Vec<Problem>,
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
        });
    let from_criteria = task.criteria().into_iter().filter_map(|criterion| {
        Some(Check {
            id: criterion.id,
            commands: vec![criterion.check?],
            required: true,
            retries: 0,
            from_criterion: true,
        })
    });
    from_profile.chain(from_criteria).collect()
}

/// A `checks` supervisor with a criterion that no check covers would accept anything.
fn nothing_decides(task: &Task, settings: &Settings) -> Option<Problem> {
    if settings.review.supervisor.is_some()
        || settings
            .checks
            .iter()
            .any(|check| check.required && !check.from_criterion)
    {
        return None;
    }
    let unchecked: Vec<_> = task
        .criteria()
        .into_iter()
        .filter(|criterion| criterion.check.is_none())
        .map(|criterion| criterion.id)
        .collect();
    (!unchecked.is_empty()).then(|| {
        Problem::new(
            "supervisor.cli",
            format!("the `checks` supervisor has no check for {}", galley_contract::some_of(&unchecked, 5)),
            "give every acceptance criterion a `check`, or add `required_checks` to the quality profile",
        )
    })
}

fn shell(profiles: &Profiles) -> PathBuf {
    let chosen = profiles.environment(|layer| {
        match (
            &layer.required_checks.shell_path,
            layer.required_checks.shell,
        ) {
            (Some(path), _) => Some(expand_path(path, None).unwrap_or_else(|_| path.into())),
            (None, shell) => Some(PathBuf::from(match shell? {
                Shell::Auto | Shell::Sh => "/bin/sh",
                Shell::Bash => "bash",
                Shell::Zsh => "zsh",
                Shell::Pwsh => "pwsh",
            })),
        }
    });
    chosen.unwrap_or_else(|| "/bin/sh".into())
}

fn limits(task: &Task) -> Limits {
    let (policy, default) = (&task.execution_policy, Limits::default());
    Limits {
        loop_budget: policy.loop_budget.unwrap_or(default.loop_budget),
        timeout_ms: policy.timeout_ms.unwrap_or(default.timeout_ms),
        max_cost_usd: policy.max_cost_usd,
        max_tokens: policy.max_tokens,
        max_changed_paths: policy
            .max_changed_paths
            .map_or(default.max_changed_paths, |most| most as usize),
    }
}
