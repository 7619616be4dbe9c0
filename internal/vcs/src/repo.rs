//! The user's repository.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use bstr::ByteSlice;
use fs_err::File;
use galley_contract::{Remotes, RepoPath};
use galley_process::{Ending, ProcessScope};

use crate::config::Config;
use crate::git::{Git, Runner, Timing, message};
use crate::objects::SharedStore;
use crate::{Error, Objects, Result};

/// The user's repository, as seen from one of its checkouts. Clones share their timings.
#[derive(Debug, Clone)]
pub struct Repo {
    root: PathBuf,
    folder: Option<RepoPath>,
    /// The git folder that all worktrees share.
    pub(crate) common: PathBuf,
    /// The git folder of the user's checkout, which is another in a linked worktree.
    pub(crate) own_git_folder: PathBuf,
    pub(crate) sha256: bool,
    pub(crate) runner: Runner,
    pub(crate) remotes: Remotes,
    pub(crate) confiner: Option<Arc<crate::confined::Confiner>>,
    pub(crate) store: Arc<SharedStore>,
    config: Arc<OnceLock<Config>>,
}

impl Repo {
    /// The repository that holds `folder`.
    ///
    /// The error has the kind `NotFound` only if there is no checkout there. A checkout that git
    /// refuses to read has another. What a power cut left of any task's worktree is mended here,
    /// since it would break most git commands.
    pub fn discover(folder: &Path, scope: &ProcessScope) -> Result<Self> {
        if !folder.is_dir() {
            let message = format!("{} is not a folder", folder.display());
            return Err(galley_contract::Error::not_found(message).into());
        }
        let runner = Runner::new(scope);
        let output = runner
            .git(folder)
            .untranslated()
            .args([
                "rev-parse",
                "--path-format=absolute",
                "--show-object-format",
            ])
            .args(["--show-toplevel", "--git-common-dir", "--git-dir"])
            .arg("--show-prefix")
            .run()
            .map_err(|error| explain_discovery(folder, error))?;
        let lines: Vec<&[u8]> = output.lines().collect();
        let &[format, root, common, own, prefix] = lines.as_slice() else {
            return Err(Error::unreadable(format!(
                "the repository's path, {}",
                message(&output)
            )));
        };
        let path = |bytes| PathBuf::from(OsStr::from_bytes(bytes));
        let repo = Self {
            root: path(root),
            // The prefix is empty at the root, and that is no path.
            folder: RepoPath::new(prefix).ok(),
            common: path(common),
            own_git_folder: path(own),
            sha256: format == b"sha256",
            runner,
            remotes: Remotes::default(),
            confiner: None,
            store: Arc::default(),
            config: Arc::default(),
        };
        crate::worktree::admin::mend_all(&repo);
        Ok(repo)
    }

    /// Like [`Self::discover`], for the top of a checkout. Git is not asked if `known` was
    /// discovered from there and is still in place.
    pub fn rediscover(known: Option<&Self>, top: &Path, scope: &ProcessScope) -> Result<Self> {
        match known {
            Some(repo)
                if repo.root == top && repo.folder.is_none() && repo.own_git_folder.is_dir() =>
            {
                Ok(repo.with_scope(scope))
            }
            _ => Self::discover(top, scope),
        }
    }

    /// The same repository, for programs that belong to `scope`. Its settings are read anew.
    #[must_use]
    pub fn with_scope(&self, scope: &ProcessScope) -> Self {
        Self {
            runner: Runner::new(scope),
            config: Arc::default(),
            ..self.clone()
        }
    }

    /// The top of the user's checkout, with symlinks resolved.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The top of the main checkout, which differs from [`Self::root`] in a linked worktree.
    pub fn main_root(&self) -> &Path {
        match self.common.parent() {
            Some(parent) if self.common.ends_with(".git") => parent,
            _ => &self.root,
        }
    }

    /// The folder that it was discovered from, unless that is the root.
    pub fn folder(&self) -> Option<&RepoPath> {
        self.folder.as_ref()
    }

    /// The git commands run since the last call.
    pub fn take_timings(&self) -> Vec<Timing> {
        self.runner.take_timings()
    }

    /// A reader of the repository's commits, trees and blobs.
    pub fn objects(&self) -> Result<Objects<'_>> {
        Objects::open(self)
    }

    /// Who is acting, as git would name them.
    pub fn user(&self) -> Result<Option<String>> {
        self.setting("user.name")
    }

    /// The value of one of git's settings, if it is set.
    pub fn setting(&self, key: &str) -> Result<Option<String>> {
        self.git().args(["config", "--get", key]).ask()
    }

    /// The git folder that all of the repository's checkouts share.
    pub fn git_folder(&self) -> &Path {
        &self.common
    }

    /// Whether the user's checkout holds only some of the repository's files.
    pub fn is_sparse(&self) -> Result<bool> {
        Ok(self.config()?.flag("core.sparsecheckout") == Some(true))
    }

    /// The settings in the user's checkout, as they were when first asked for.
    pub(crate) fn config(&self) -> Result<&Config> {
        if let Some(config) = self.config.get() {
            return Ok(config);
        }
        let config = Config::read(&self.runner, &self.root)?;
        Ok(self.config.get_or_init(|| config))
    }

    pub(crate) fn git(&self) -> Git<'_> {
        self.runner.git(&self.root)
    }

    /// Locks the repository until the file is dropped.
    ///
    /// Git's list of worktrees and its config file are not safe to change from two processes at
    /// once.
    pub(crate) fn lock(&self) -> Result<File> {
        let folder = File::open(&self.common)?;
        folder.lock()?;
        Ok(folder)
    }
}

/// Tells a folder with no checkout from one that git refuses. Git exits 128 for both.
fn explain_discovery(folder: &Path, error: Error) -> Error {
    let Error::Git {
        ending: Ending::Exited(_),
        stderr,
        ..
    } = &error
    else {
        return error;
    };
    let folder = folder.display();
    let absent = format!("{folder} is not in a git repository's checkout");
    let explained = if stderr.contains("not a git repository (or any") {
        galley_contract::Error::not_found(absent)
    } else if stderr.contains("must be run in a work tree") {
        galley_contract::Error::not_found(format!("{absent} ({stderr})"))
    } else {
        galley_contract::Error::needs_user(format!("git cannot read {folder}: {stderr}"))
            .hint("Repair the repository so that `git status` works there")
    };
    explained.into()
}
