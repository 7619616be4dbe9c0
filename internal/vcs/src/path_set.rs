//! The reviewable path set: which of the paths that differ on disk are staged. Nothing here touches
//! a file.

use std::collections::{BTreeMap, BTreeSet};

use galley_contract::{Exclusion, PathError, RepoPath};

const NESTED_REPOSITORY: &str = "a nested git repository";

/// A folder with more exclusions than this, for one reason, is announced as a whole.
const MAX_NAMED_IN_A_FOLDER: usize = 20;

/// Paths as git reports them. A trailing slash marks a nested repository.
#[derive(Debug, Default)]
pub(crate) struct Differences {
    pub present: Vec<Vec<u8>>,
    pub gone: Vec<Vec<u8>>,
}

/// The paths to stage, and those that are left out with their reasons.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct PathSet {
    pub update: BTreeSet<RepoPath>,
    pub remove: BTreeSet<RepoPath>,
    pub nested: BTreeSet<RepoPath>,
    excluded: BTreeMap<RepoPath, String>,
}

impl PathSet {
    /// A set that stages nothing, and announces `excluded`.
    pub fn excluding(excluded: BTreeMap<RepoPath, String>) -> Self {
        Self {
            excluded,
            ..Self::default()
        }
    }

    /// Sorts `differences` into a set. `left_out` gives the reason for each path that must not be
    /// staged, and covers what lies under it.
    pub fn build(
        differences: &Differences,
        left_out: &BTreeMap<RepoPath, String>,
    ) -> Result<Self, PathError> {
        let mut set = Self::excluding(left_out.clone());
        let is_left_out = |path: &RepoPath| {
            !left_out.is_empty()
                && (left_out.contains_key(path)
                    || path.folders().any(|up| left_out.contains_key(&up)))
        };
        let present = differences.present.iter().map(|raw| (raw, true));
        for (raw, present) in present.chain(differences.gone.iter().map(|raw| (raw, false))) {
            let path = match RepoPath::new(raw) {
                Err(PathError::Empty) => continue,
                other => other?,
            };
            if raw.ends_with(b"/") {
                set.excluded
                    .insert(path.clone(), NESTED_REPOSITORY.to_owned());
                set.nested.insert(path);
            } else if is_left_out(&path) {
                continue;
            } else if present {
                set.update.insert(path);
            } else {
                set.remove.insert(path);
            }
        }
        set.update
            .retain(|path| !set.nested.iter().any(|nested| path.is_within(nested)));
        Ok(set)
    }

    /// Whether there is nothing to stage.
    pub fn is_empty(&self) -> bool {
        self.update.is_empty() && self.remove.is_empty()
    }

    /// Announces that `path` was left out, unless it has a reason already.
    pub fn exclude(&mut self, path: RepoPath, reason: String) {
        self.excluded.entry(path).or_insert(reason);
    }

    /// What was left out, short enough to read even after `npm install` into a folder that is not
    /// ignored.
    pub fn exclusions(&self) -> Vec<Exclusion> {
        let mut groups: BTreeMap<(Option<RepoPath>, &String), Vec<&RepoPath>> = BTreeMap::new();
        for (path, reason) in &self.excluded {
            groups
                .entry((path.folders().next(), reason))
                .or_default()
                .push(path);
        }
        let mut exclusions = Vec::new();
        for ((folder, reason), paths) in groups {
            match folder {
                Some(path) if paths.len() > MAX_NAMED_IN_A_FOLDER => exclusions.push(Exclusion {
                    path,
                    reason: format!("{} files here: {reason}", paths.len()),
                }),
                _ => exclusions.extend(paths.into_iter().map(|path| Exclusion {
                    path: path.clone(),
                    reason: reason.clone(),
                })),
            }
        }
        exclusions.sort();
        exclusions
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build(present: &[&str], gone: &[&str], left_out: &[&str]) -> Result<PathSet, PathError> {
        let raw = |names: &[&str]| names.iter().map(|name| name.as_bytes().to_vec()).collect();
        let left_out = left_out
            .iter()
            .map(|name| (name.parse().unwrap(), "context".to_owned()))
            .collect();
        PathSet::build(
            &Differences {
                present: raw(present),
                gone: raw(gone),
            },
            &left_out,
        )
    }

    fn names(paths: &BTreeSet<RepoPath>) -> Vec<String> {
        paths.iter().map(RepoPath::to_string).collect()
    }

    #[test]
    fn empty_and_duplicate_entries_are_dropped() {
        let set = build(&["b", "", "a", "./a", "b"], &["c", "c", "."], &[]).unwrap();
        assert_eq!(
            (names(&set.update), names(&set.remove)),
            (vec!["a".into(), "b".into()], vec!["c".into()])
        );
    }

    #[test]
    fn paths_that_are_not_local_are_refused() {
        for bad in [
            "/etc/passwd",
            "../outside",
            "a/../../b",
            ".git/config",
            "sub/.git/HEAD",
        ] {
            assert!(build(&["fine", bad], &[], &[]).is_err(), "{bad}");
            assert!(build(&[], &[bad], &[]).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_context_input_is_neither_added_nor_removed_and_is_no_pattern() {
        let set = build(
            &["spec*", "spec.md", "spec*/inside"],
            &["tracked"],
            &["spec*", "tracked"],
        )
        .unwrap();
        assert_eq!(names(&set.update), ["spec.md"]);
        assert!(set.remove.is_empty());
        assert_eq!(set.exclusions().len(), 2);
    }

    #[test]
    fn context_alone_leaves_nothing_to_stage() {
        let set = build(&["docs/spec.md"], &[], &["docs/spec.md"]).unwrap();
        assert!(set.update.is_empty() && set.remove.is_empty());
        assert_eq!(set.exclusions()[0].path.to_string(), "docs/spec.md");
    }

    #[test]
    fn a_nested_repository_is_announced_and_nothing_in_it_is_staged() {
        let set = build(
            &["vendor/lib/forced", "vendor/lib/", "vendor/library"],
            &[],
            &[],
        )
        .unwrap();
        assert_eq!(names(&set.update), ["vendor/library"]);
        assert_eq!(set.exclusions()[0].reason, NESTED_REPOSITORY);
    }

    #[test]
    fn a_crowded_folder_is_announced_once() {
        let many: Vec<String> = (0..50).map(|n| format!("node_modules/{n}.js")).collect();
        let set = build(
            &[],
            &[],
            &many.iter().map(String::as_str).collect::<Vec<_>>(),
        )
        .unwrap();
        assert_eq!(
            set.exclusions(),
            [Exclusion {
                path: "node_modules".parse().unwrap(),
                reason: "50 files here: context".into()
            }]
        );
    }
}
