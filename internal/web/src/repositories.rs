//! Short names for repositories, no two of which are alike.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use galley_config::expand_path;
use galley_contract::printable;

/// Each repository, with as much of the end of its path as tells it from the others.
#[derive(Debug, Default)]
pub struct Repositories(BTreeMap<PathBuf, String>);

impl Repositories {
    pub fn new<'a>(paths: impl IntoIterator<Item = &'a Path>) -> Self {
        let paths: BTreeSet<&Path> = paths.into_iter().collect();
        let paths: BTreeSet<PathBuf> = paths.into_iter().filter_map(expanded).collect();
        let name = |path: &PathBuf| {
            let is_own = |end: &PathBuf| paths.iter().all(|it| it == path || !it.ends_with(end));
            let starts = (0..path.iter().count()).rev();
            let mut ends = starts.map(|start| path.iter().skip(start).collect());
            let end = ends.find(is_own).unwrap_or_else(|| path.to_owned());
            (path.to_owned(), printable(&end.to_string_lossy()))
        };
        Self(paths.iter().map(name).collect())
    }

    pub fn name_of(&self, path: Option<&Path>) -> Option<&str> {
        self.0.get(&expanded(path?)?).map(String::as_str)
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.keys().map(PathBuf::as_path)
    }
}

/// A draft gives its repository as its file spells it. `None` for a relative path.
fn expanded(path: &Path) -> Option<PathBuf> {
    if path.is_absolute() {
        return Some(path.to_owned());
    }
    expand_path(path.to_str()?, None).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_grows_only_until_it_is_unlike_the_others() {
        let paths = ["/a/x/app", "/b/x/app", "/c/app", "/app", "/c/site"].map(Path::new);
        let repositories = Repositories::new(paths);
        assert_eq!(
            paths.map(|path| repositories.name_of(Some(path)).unwrap()),
            ["a/x/app", "b/x/app", "c/app", "/app", "site"]
        );
    }
}
