//! The source of one task's sandboxes.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use galley_contract::{Error, ErrorKind, SandboxSettings};

use crate::{Backend, GitFolders, Helper, Refusal, Sandbox, Spec};

/// What all the sandboxes of one task, or of one review, have in common.
#[derive(Debug)]
pub struct Sandboxes {
    pub settings: SandboxSettings,
    pub helper: Helper,
    /// The folder in which each sandbox makes a folder of its own.
    pub scratch: PathBuf,
    /// The folder of the repository's package caches. Without one they last for one run.
    pub caches: Option<PathBuf>,
    /// Folders of the machine that the project puts on `PATH`.
    pub tool_folders: Vec<PathBuf>,
    pub denies_network: bool,
    /// Where each sandbox, as it ends, leaves what its proxy refused.
    pub refusals: Refusals,
}

impl Sandboxes {
    /// The back end that the next sandbox will have.
    pub fn backend(&self) -> Result<Backend, Error> {
        Backend::choose(self.settings.mode, &self.helper)
    }

    /// What any run in `worktree` gets, for the caller to add to.
    pub fn spec(&self, worktree: &Path, git: Option<GitFolders>) -> Spec {
        let settings = &self.settings;
        Spec {
            git,
            read: settings.read.clone(),
            write: settings.write.clone(),
            tool_folders: self.tool_folders.clone(),
            caches: self.caches.clone(),
            hosts: settings.hosts.clone(),
            ports: settings.ports.clone(),
            denies_network: self.denies_network,
            pass: settings.env.clone(),
            refusals: self.refusals.clone(),
            ..Spec::new(&self.scratch, worktree)
        }
    }

    /// Starts a sandbox. If the machine can start none, the error's source is an
    /// [`Unavailable`](crate::Unavailable).
    pub fn start(&self, spec: &Spec) -> Result<Arc<Sandbox>, Error> {
        let error = match Sandbox::start(&self.backend()?, &self.helper, spec) {
            Ok(sandbox) => return Ok(Arc::new(sandbox)),
            Err(error) if error.kind() == ErrorKind::Transient => error,
            Err(error) => return Err(error),
        };
        // The back end may have stopped working since it was chosen.
        Backend::forget_choice();
        self.backend()?;
        Err(error)
    }
}

/// The connections that some sandboxes were refused. Clones share one list.
#[derive(Debug, Clone, Default)]
pub struct Refusals(Arc<Mutex<Vec<Refusal>>>);

impl Refusals {
    /// Those that were added since the last call, each once.
    pub fn take(&self) -> Vec<Refusal> {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub(crate) fn add(&self, refusals: Vec<Refusal>) {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        for refusal in refusals {
            if !all.contains(&refusal) {
                all.push(refusal);
            }
        }
    }
}
