//! Turning the path lists of a task and its profiles into rules.

use std::path::Path;

use galley_contract::{PathRules, RepoPath, RuleError, one_line};

use crate::{Diagnostic, Task, expand_path};

/// The rules for the list at `key`, whose entries start at `folder`.
pub(super) fn path_list(
    key: &str,
    entries: &[String],
    folder: Option<&RepoPath>,
    problems: &mut Vec<Diagnostic>,
) -> PathRules {
    let mut rules = PathRules::default();
    add_each(key, entries, problems, |entry| rules.allow(entry, folder));
    rules
}

/// Adds the list at `key` to the forbidden paths `rules`.
pub(super) fn forbid(
    rules: &mut PathRules,
    key: &str,
    entries: &[String],
    folder: Option<&RepoPath>,
    problems: &mut Vec<Diagnostic>,
) {
    add_each(key, entries, problems, |entry| rules.forbid(entry, folder));
}

fn add_each(
    key: &str,
    entries: &[String],
    problems: &mut Vec<Diagnostic>,
    mut add: impl FnMut(&str) -> Result<(), RuleError>,
) {
    for (index, entry) in entries.iter().enumerate() {
        if let Err(error) = add(entry) {
            let key = format!("{key}[{index}]");
            problems.push(Diagnostic::new(key, error.message, error.fix));
        }
    }
}

/// An error for each entry that is written as a path on this machine.
///
/// A leading slash starts at the repository's root, so such an entry would match nothing.
pub(super) fn machine_paths(task: &Task, folder: Option<&RepoPath>) -> Vec<Diagnostic> {
    let Some(Ok(cwd)) = task.scope.cwd.as_ref().map(|cwd| expand_path(cwd, None)) else {
        return Vec::new();
    };
    let depth = folder.map_or(0, |folder| folder.folders().count() + 1);
    // A root as short as `/app` could just as well be a folder in the repository.
    let Some(root) = cwd
        .ancestors()
        .nth(depth)
        .filter(|root| root.iter().count() > 2)
    else {
        return Vec::new();
    };
    let mut problems = Vec::new();
    for (key, entries) in [
        ("allowed_paths", &task.scope.allowed_paths),
        ("forbidden_paths", &task.scope.forbidden_paths),
    ] {
        for (index, entry) in entries.iter().enumerate() {
            let Ok(inside) = Path::new(entry).strip_prefix(root) else {
                continue;
            };
            let message = format!(
                "`{}` is a path on this machine, but a leading `/` means the repository's root",
                one_line(entry, 80)
            );
            let fix = format!("write `/{}`", inside.display());
            problems.push(Diagnostic::new(
                format!("scope.{key}[{index}]"),
                message,
                fix,
            ));
        }
    }
    problems
}
