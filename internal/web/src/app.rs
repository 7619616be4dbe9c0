//! What requests share. Every method may block.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use galley_config::DaemonOverrides;
use galley_contract::{CommitId, Error, ErrorKind, OrLog, TaskId, TreeId};
use galley_engine::{Engine, Patch, Summary, TaskView};

use crate::listing::Listings;
use crate::problem::{Problem, Result};

/// The base, the tree that the patch starts from if that is not the base's, and the submission.
type PatchKey = (Option<CommitId>, Option<TreeId>, Option<TreeId>);

/// One page needs two: the change itself, and the one that carries findings to it.
const PATCHES_KEPT: usize = 4;

pub struct App {
    engine: Engine,
    pub listings: Listings,
    /// The repository in which the dashboard was started, if it was started in one.
    pub home_repo: Option<PathBuf>,
    patches: Mutex<Vec<(PatchKey, Arc<Patch>)>>,
}

impl App {
    pub fn new(engine: Engine) -> Self {
        let repo = engine.repo_at(Path::new("."));
        let repo = repo.or_log("find the current repository");
        Self {
            home_repo: repo.map(|repo| repo.root().to_owned()),
            engine,
            listings: Listings::default(),
            patches: Mutex::default(),
        }
    }

    /// With the settings that the dashboard started with.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// With daemon.yaml as it is now. Looking works even when that is broken.
    pub fn reader(&self) -> Engine {
        let engine = self.configured().or_log("read daemon.yaml");
        engine.unwrap_or_else(|| self.engine.clone())
    }

    /// With daemon.yaml as it is now, or else what is wrong with that.
    pub fn configured(&self) -> std::result::Result<Engine, Error> {
        self.engine.configured(&DaemonOverrides::default())
    }

    /// With sound settings and a root to write to.
    pub fn writer(&self) -> Result<Engine> {
        Ok(self.configured()?.created()?)
    }

    /// By its whole id. A prefix or a file's path would do for a command, but an address must keep
    /// its meaning.
    pub fn find(&self, id: &str) -> Result<Summary> {
        let missing = || Problem::missing(format!("No task is called `{id}`."));
        let id: TaskId = id.parse().map_err(|_| missing())?;
        match self.engine.find(id.as_str()) {
            Ok(task) if task.id == id => Ok(task),
            Ok(_) => Err(missing()),
            // The start of several ids is invalid as a name.
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Invalid) => {
                Err(missing())
            }
            Err(error) => Err(error.into()),
        }
    }

    pub fn show(&self, id: &str) -> Result<TaskView> {
        Ok(self.reader().show(&self.find(id)?)?)
    }

    /// The last submission against the base, or against an earlier one. Kept, since a browser asks
    /// file by file.
    pub fn patch(&self, task: &TaskView, since: Option<&TreeId>) -> Result<Arc<Patch>> {
        let key = (task.base.clone(), since.cloned(), task.tree.clone());
        let mut patches = self.patches.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, patch)) = patches.iter().find(|(kept, _)| *kept == key) {
            return Ok(patch.clone());
        }
        let attempt = since.map(|tree| {
            let attempt = task
                .attempts
                .iter()
                .find(|attempt| attempt.tree.as_ref() == Some(tree));
            attempt
                .map(|it| it.number)
                .ok_or_else(|| Problem::missing("That round's submission has been replaced."))
        });
        let patch = Arc::new(self.engine.diff(task, None, attempt.transpose()?)?);
        patches.insert(0, (key, patch.clone()));
        patches.truncate(PATCHES_KEPT);
        Ok(patch)
    }
}
