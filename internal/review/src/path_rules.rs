//! The path rules, which nobody can overrule.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use galley_contract::{
    Failure, FailureKind, Permission, Phase, RepoPath, Settings, TreeId, count, some_of,
};

use crate::{Inspected, SecretHit, dependency_folders, redact};

const MAX_NAMED: usize = 20;

/// Proof that a tree passed the path rules. It can't be stored: a resume checks again.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PathsCleared(TreeId);

impl PathsCleared {
    pub fn tree(&self) -> &TreeId {
        &self.0
    }
}

/// As [`check_inspected`], for a change of which only the secrets are known.
pub fn check_paths(
    tree: &TreeId,
    changed: &[RepoPath],
    secrets: &[SecretHit],
    settings: &Settings,
) -> Result<PathsCleared, Failure> {
    let inspected = Inspected {
        secrets: secrets.to_vec(),
        ..Inspected::default()
    };
    check_inspected(tree, changed, &inspected, settings)
}

/// Checks a tree for forbidden paths, secrets, installed packages and too many changes.
///
/// `changed` holds every path in which `tree` differs from the base, with both names of a rename.
/// `inspected` is all that the inspection found; `allow_secrets` is applied here.
///
/// A failure has the kind of the first gate that stopped the tree, and a paragraph for each, so
/// that one more attempt can mend them all.
pub fn check_inspected(
    tree: &TreeId,
    changed: &[RepoPath],
    inspected: &Inspected,
    settings: &Settings,
) -> Result<PathsCleared, Failure> {
    let gates = [
        (FailureKind::ForbiddenPath, forbidden(changed, settings)),
        (
            FailureKind::SecretDetected,
            leaked(&inspected.secrets, settings),
        ),
        (
            FailureKind::TooManyChanges,
            installed(changed, inspected, settings),
        ),
        (
            FailureKind::TooManyChanges,
            too_many(changed, settings.limits.max_changed_paths),
        ),
    ];
    let (kinds, messages): (Vec<_>, Vec<_>) = gates
        .into_iter()
        .filter_map(|(kind, why)| Some((kind, why?)))
        .unzip();
    match kinds.first() {
        None => Ok(PathsCleared(tree.clone())),
        Some(kind) => Err(Failure::new(
            Phase::Gates,
            *kind,
            redact(&messages.join("\n")),
        )),
    }
}

fn forbidden(changed: &[RepoPath], settings: &Settings) -> Option<String> {
    let read_only = settings.permission == Permission::ReadOnly;
    let paths: Vec<_> = changed
        .iter()
        .filter(|path| read_only || settings.forbidden_paths.covers(path))
        .collect();
    let cause = if read_only {
        "The task is read-only, but changed"
    } else {
        "The change touches forbidden paths:"
    };
    let remedy = "Put each back as it is in the base commit, or delete it if it is new.";
    (!paths.is_empty()).then(|| format!("{cause} {}. {remedy}", some_of(paths, MAX_NAMED)))
}

fn leaked(secrets: &[SecretHit], settings: &Settings) -> Option<String> {
    let hits = secrets
        .iter()
        .filter(|hit| !settings.allow_secrets.covers(&hit.path));
    let places: Vec<_> = hits
        .map(|hit| format!("{}:{} ({})", hit.path, hit.line, hit.kind))
        .collect();
    (!places.is_empty()).then(|| {
        format!(
            "The change adds what looks like a secret: {}. Take it out and read it from the \
             environment. If it is test data, the task's owner can list the file under \
             `scope.allow_secrets`.",
            some_of(places, MAX_NAMED)
        )
    })
}

fn installed(changed: &[RepoPath], inspected: &Inspected, settings: &Settings) -> Option<String> {
    let folders: Vec<_> = inspected
        .new_dependency_folders
        .iter()
        .filter(|folder| !dependency_folders::is_named(folder, changed, &settings.allowed_paths))
        .collect();
    (!folders.is_empty()).then(|| {
        format!(
            "The change adds installed packages, or a link to them: {}. Delete each, or list its \
             name in .gitignore with no slash at the end. If it is meant to be committed, the \
             task's owner can name it under `scope.allowed_paths`.",
            some_of(folders, MAX_NAMED)
        )
    })
}

fn too_many(changed: &[RepoPath], limit: usize) -> Option<String> {
    if limit == 0 || changed.len() <= limit {
        return None;
    }
    let folders = biggest_folders(changed);
    let folders: Vec<_> = folders
        .iter()
        .take(5)
        .map(|(name, paths)| format!("{name} ({paths})"))
        .collect();
    Some(format!(
        "The change has {}, and the limit is {limit}. Most are in {}. Delete or ignore what was \
         installed or built. If all of it is meant, the task's owner can raise \
         `execution_policy.max_changed_paths`.",
        count(changed.len(), "path"),
        folders.join(", ")
    ))
}

/// Each top folder, narrowed to the subfolder that holds nearly all of it: `web/node_modules/`, not
/// `web/`.
fn biggest_folders(changed: &[RepoPath]) -> Vec<(String, usize)> {
    let mut sizes: BTreeMap<RepoPath, usize> = BTreeMap::new();
    for folder in changed.iter().flat_map(RepoPath::folders) {
        *sizes.entry(folder).or_default() += 1;
    }
    let mut named: BTreeMap<RepoPath, (&RepoPath, usize)> = BTreeMap::new();
    // A folder sorts before what it holds, so each step goes one level down.
    for (folder, &size) in &sizes {
        let top = folder.folders().next().unwrap_or_else(|| folder.clone());
        let whole = sizes.get(&top).copied().unwrap_or(size);
        let best = named.entry(top).or_insert((folder, size));
        if size * 10 >= whole * 9
            && best.0.file_name() != b"node_modules"
            && folder.folders().count() < 3
        {
            *best = (folder, size);
        }
    }
    let mut folders: Vec<_> = named
        .into_values()
        .map(|(folder, size)| (format!("{folder}/"), size))
        .collect();
    let loose = changed
        .iter()
        .filter(|path| path.folders().next().is_none())
        .count();
    if loose > 0 {
        folders.push(("the repository's root".to_owned(), loose));
    }
    folders.sort_by_key(|(_, size)| Reverse(*size));
    folders
}
