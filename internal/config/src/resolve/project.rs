//! What a project's own commands need: `env`, `path`, `services` and `teardown`.

use galley_contract::{ProjectEnvironment, Service, Settings, is_windows_path, one_line};

use super::Profiles;
use super::agents::{SAFE_NAME, is_safe_name};
use crate::formats::repeats;
use crate::setup_command::no_effect;
use crate::{Diagnostic, Environment, expand_path};

/// These would point a git in the worktree at another repository.
const GIT_LOCATION: [&str; 8] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_NAMESPACE",
    "GIT_PREFIX",
];
/// How a reference to another variable starts. Any other `$` may well be part of a password.
const REFERENCES: [&str; 4] = ["${", "$GALLEY_", "$HOME", "$PWD"];
const ADD_SERVICES: &str = "add `services: [{name, run, ready}]`, or remove `services: true`";

/// The variables of every layer, and the folders and services of the strongest that lists them.
pub(super) fn environment(profiles: &Profiles) -> ProjectEnvironment {
    let weakest_first = profiles.environment.iter().rev();
    let folders = profiles.environment(|layer| layer.path.as_ref());
    let services = profiles.environment(|layer| layer.services.clone());
    let services = services.into_iter().flatten().map(|spec| Service {
        name: spec.name,
        run: spec.run,
        ready: spec.ready,
    });
    ProjectEnvironment {
        env: weakest_first.flat_map(|layer| layer.env.clone()).collect(),
        // A faulty folder has been reported with the profile that holds it.
        path: folders
            .into_iter()
            .flatten()
            .flat_map(|entry| path_folder(entry))
            .collect(),
        services: services.collect(),
    }
}

pub(super) fn teardown(profiles: &Profiles) -> Vec<String> {
    let specs = profiles.environment(|layer| layer.teardown.clone());
    specs.into_iter().flatten().map(|spec| spec.run).collect()
}

/// An error if a set-up command asks for services and no layer has any.
pub(super) fn missing_services(settings: &Settings) -> Option<Diagnostic> {
    if !settings.project.services.is_empty() {
        return None;
    }
    let index = settings.setup.iter().position(|command| command.services)?;
    Some(Diagnostic::new(
        format!("profile.setup.commands[{index}].services"),
        "a set-up command in environment.yaml asks for services, and no profile lists any",
        ADD_SERVICES,
    ))
}

/// What is wrong with these keys in one profile, whatever the other layers say.
pub(super) fn problems(profile: &Environment) -> Vec<Diagnostic> {
    let names = profile.env.keys();
    let mut problems: Vec<_> = names.filter_map(|name| variable_problem(name)).collect();
    for (index, entry) in profile.path.iter().flatten().enumerate() {
        if let Err((message, fix)) = path_folder(entry) {
            problems.push(Diagnostic::new(format!("path[{index}]"), message, fix));
        }
    }
    let names = || profile.services.iter().flatten().map(|spec| &*spec.name);
    let key = |index| format!("services[{index}].name");
    problems.extend(repeats(names(), key));
    for (index, name) in names().enumerate() {
        if !is_safe_name(name) {
            let message = format!("`{}` cannot name a service", one_line(name, 60));
            problems.push(Diagnostic::new(key(index), message, SAFE_NAME));
        }
    }
    problems
}

/// The variables and set-up commands of one profile that will not do what they seem to.
pub(crate) fn warnings(profile: &Environment) -> Vec<Diagnostic> {
    let has_services = profile.services.iter().flatten().next().is_some();
    let mut warnings = Vec::new();
    for (name, value) in &profile.env {
        if REFERENCES.iter().any(|start| value.contains(start)) {
            let shown = one_line(name, 60);
            warnings.push(Diagnostic::new(
                format!("env.{shown}"),
                format!("`{shown}` names another variable, but no shell reads it to fill that in"),
                "set it in the commands that need it, as in `PORT=$GALLEY_PORT make test`",
            ));
        }
    }
    for (index, command) in profile.setup.commands.iter().flatten().enumerate() {
        let key = format!("setup.commands[{index}]");
        if let Some(found) = no_effect(&command.run) {
            let key = format!("{key}.run");
            warnings.push(Diagnostic::new(key, found.cause, found.remedy));
        }
        // It is no error yet, because another layer may list them.
        if command.services && !has_services {
            let message = "this command asks for services, and this profile lists none";
            let key = format!("{key}.services");
            warnings.push(Diagnostic::new(key, message, ADD_SERVICES));
        }
    }
    warnings
}

/// An error for each folder of `path` that does not lie in the worktree.
pub(crate) fn folders_outside(profile: &Environment) -> Vec<Diagnostic> {
    let mut problems = Vec::new();
    for (index, entry) in profile.path.iter().flatten().enumerate() {
        // After a link, even a `..` that seems to stay inside may lead out.
        if entry.starts_with(['/', '~']) || entry.split('/').any(|part| part == "..") {
            let message = format!(
                "`{}` may lie outside the worktree, and a repository's own `path` must stay in it",
                one_line(entry, 80)
            );
            let fix = "name a folder such as `.venv/bin`, or move `path` to your own profile for \
                       this repository, under Galley's root";
            problems.push(Diagnostic::new(format!("path[{index}]"), message, fix));
        }
    }
    problems
}

fn variable_problem(name: &str) -> Option<Diagnostic> {
    let is_name = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let (cause, fix) = if !is_name {
        (
            "cannot name a variable",
            "write `NAME: value`, with a name of letters, digits and `_` that starts with no digit",
        )
    } else if name == "PATH" {
        (
            "cannot be set in `env`",
            "list the folders under `path`, as in `path: [.venv/bin]`",
        )
    } else if name.starts_with("GALLEY_") {
        (
            "cannot be set in `env`: names that start with `GALLEY_` are Galley's own",
            "choose another name",
        )
    } else if GIT_LOCATION.contains(&name) {
        (
            "cannot be set in `env`: it would point git away from the task's worktree",
            "remove it, or set it in the one command that needs it",
        )
    } else {
        return None;
    };
    let shown = one_line(name, 60);
    let message = format!("`{shown}` {cause}");
    Some(Diagnostic::new(format!("env.{shown}"), message, fix))
}

/// An entry of `path` with its `~` expanded, or what is wrong with it and how to mend that.
fn path_folder(entry: &str) -> Result<String, (String, &'static str)> {
    let refuse = |cause: &str, fix| Err((format!("`{}` {cause}", one_line(entry, 80)), fix));
    if is_windows_path(entry) || entry.contains('\\') {
        return refuse("is a Windows path", "write `/` between folders");
    }
    if entry.contains(':') || entry.contains(char::is_control) {
        return refuse(
            "is not one folder",
            "give each folder its own item; the rest of PATH follows them",
        );
    }
    if entry.contains(['$', '*']) {
        return refuse(
            "holds a variable or a pattern, and no shell reads it",
            "write the folder out, relative to the repository's root or starting with `~/`",
        );
    }
    if !entry.starts_with('~') {
        return Ok(entry.to_owned());
    }
    if entry != "~" && !entry.starts_with("~/") {
        return refuse("names another user's home", "write the folder out");
    }
    match expand_path(entry, None) {
        Ok(folder) => Ok(folder.to_string_lossy().into_owned()),
        Err(message) => Err((message, "write the folder out")),
    }
}
