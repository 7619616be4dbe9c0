//! The surroundings that a run inherits, as a value, so that a test can give a run different ones.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use galley_contract::OrLog;
use rustix::fs::{Access, access};

/// Where programs are looked for when `PATH` is not set.
pub(crate) const DEFAULT_PATH: &str = "/usr/bin:/bin";

#[derive(Clone)]
pub(crate) struct Environment {
    pub variables: BTreeMap<OsString, OsString>,
    /// The running program.
    pub program: Option<PathBuf>,
    pub is_root: bool,
}

impl Environment {
    pub fn current() -> Self {
        Self {
            variables: std::env::vars_os().collect(),
            program: std::env::current_exe().or_log("find the running program"),
            is_root: rustix::process::getuid().is_root(),
        }
    }

    /// A variable's value. An empty one counts as not set.
    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.variables
            .get(OsStr::new(name))
            .map(OsString::as_os_str)
            .filter(|value| !value.is_empty())
    }

    /// The folder that `variable` names, else `default` in the home folder.
    pub fn folder(&self, variable: &str, default: &str) -> Option<PathBuf> {
        self.get(variable)
            .map(PathBuf::from)
            .or_else(|| self.in_home(default))
    }

    pub fn in_home(&self, path: &str) -> Option<PathBuf> {
        self.get("HOME").map(|home| Path::new(home).join(path))
    }

    /// The file that `program` means for a run that starts in `cwd`, or its name if there is none.
    pub fn locate(&self, program: &str, cwd: &Path) -> PathBuf {
        if program.contains('/') {
            let path = cwd.join(program);
            return std::path::absolute(&path).unwrap_or(path);
        }
        self.find_on_path(program).unwrap_or_else(|| program.into())
    }

    /// Where `program` is installed. Relative entries of PATH are passed over: they would find
    /// programs in the tree that an agent can write to.
    pub fn find_on_path(&self, program: &str) -> Option<PathBuf> {
        let folders = std::env::split_paths(self.get("PATH").unwrap_or(OsStr::new(DEFAULT_PATH)));
        folders
            .filter(|folder| folder.is_absolute())
            .map(|folder| folder.join(program))
            .find(|path| is_program(path))
    }
}

pub(crate) fn is_program(path: &Path) -> bool {
    path.is_file() && access(path, Access::EXEC_OK).is_ok()
}
