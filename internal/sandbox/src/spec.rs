//! What one run may reach, as plain data.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use crate::Refusals;

/// Everything that a sandbox lets in, beyond system folders and toolchains.
///
/// Paths are absolute unless a field says otherwise. One that does not exist is left out.
#[derive(Clone)]
pub struct Spec {
    /// The folder in which the sandbox makes a folder of its own, for its home and temporary files.
    pub scratch: PathBuf,
    pub worktree: PathBuf,
    pub worktree_is_writable: bool,
    pub git: Option<GitFolders>,
    /// Files and folders to read. One inside the worktree or inside `write` is ignored, since it
    /// could be a link that an earlier run made.
    pub read: Vec<PathBuf>,
    /// Files, folders and sockets to write. The same ones are ignored.
    pub write: Vec<PathBuf>,
    /// Programs to make readable, each with the package that it belongs to.
    pub programs: Vec<PathBuf>,
    /// Folders to treat like those on `PATH`, which are readable with their packages.
    pub tool_folders: Vec<PathBuf>,
    pub home_mounts: Vec<HomeMount>,
    /// Files to make in the new home, by their paths relative to it. They go with the sandbox.
    pub home_files: BTreeMap<PathBuf, Vec<u8>>,
    /// The folder that keeps this repository's package caches. Without one they last for one run.
    pub caches: Option<PathBuf>,
    /// The hosts that the proxy admits beside [`crate::PACKAGE_HOSTS`].
    pub hosts: Vec<String>,
    /// The ports of the host's loopback that appear on the sandbox's.
    pub ports: Vec<u16>,
    /// The URLs of the model's endpoints, which stay open when the network is denied.
    pub model_urls: Vec<String>,
    /// Whether to close everything but `model_urls`.
    pub denies_network: bool,
    /// The variables that an unconfined program would inherit. `HOME`, `PATH` and the user's own
    /// proxy are read from here.
    pub environment: BTreeMap<OsString, OsString>,
    /// Names to pass on beside the usual ones. A name that ends in `*` is a prefix.
    pub pass: Vec<String>,
    /// Where the sandbox, as it ends, leaves what its proxy refused.
    pub refusals: Refusals,
}

/// Where git keeps a worktree's data. Never take these from the worktree's `.git` file.
#[derive(Debug, Clone)]
pub struct GitFolders {
    /// The repository's `.git` folder.
    pub common: PathBuf,
    /// The worktree's own folder, `.git/worktrees/NAME`. It is `common` for a main checkout, in
    /// which git can then only read.
    pub own: PathBuf,
    /// The name and the address for commits, which the user may keep in a file that is hidden.
    pub identity: Option<(String, String)>,
}

/// A file or folder of the host that appears in the new home.
#[derive(Debug, Clone)]
pub struct HomeMount {
    /// The path relative to the home, such as `.claude/projects`.
    pub inside: PathBuf,
    pub source: PathBuf,
    pub is_writable: bool,
}

impl Spec {
    /// A writable worktree, the package hosts and this process's variables, with nothing else.
    pub fn new(scratch: impl Into<PathBuf>, worktree: impl Into<PathBuf>) -> Self {
        Self {
            scratch: scratch.into(),
            worktree: worktree.into(),
            worktree_is_writable: true,
            git: None,
            read: Vec::new(),
            write: Vec::new(),
            programs: Vec::new(),
            tool_folders: Vec::new(),
            home_mounts: Vec::new(),
            home_files: BTreeMap::new(),
            caches: None,
            hosts: Vec::new(),
            ports: Vec::new(),
            model_urls: Vec::new(),
            denies_network: false,
            environment: std::env::vars_os().collect(),
            pass: Vec::new(),
            refusals: Refusals::default(),
        }
    }

    /// Whether showing `path` would show the home, the worktree or other sandboxes with it.
    pub fn is_too_wide(&self, path: &Path) -> bool {
        !crate::toolchains::may_show(self, path)
    }

    pub(crate) fn variable(&self, name: &str) -> Option<&OsStr> {
        let value = self.environment.get(OsStr::new(name))?;
        if value.is_empty() { None } else { Some(value) }
    }

    /// The user's home, or a path to use in its place if they have none.
    pub(crate) fn home(&self) -> &Path {
        match self.variable("HOME").map(Path::new) {
            Some(home) if home.is_absolute() && home.parent().is_some() => home,
            _ => Path::new("/home/galley"),
        }
    }
}
