//! A root, with the settings that work on it runs under.

use std::path::Path;
use std::sync::Arc;

use galley_config::{DaemonConfig, DaemonOverrides, Document};
use galley_contract::TaskId;
use galley_process::ProcessScope;
use galley_store::Root;
use galley_vcs::Repo;

use crate::dependencies::FinishedFiles;
use crate::notifications::Notifications;
use crate::{Activity, Result};

/// Git may start these on the way, but they hold the user's unlocked keys for every program.
const USERS_OWN_SERVICES: [&str; 3] = ["gpg-agent", "keyboxd", "git-credential-cache--daemon"];

pub(crate) type Observer = dyn Fn(Option<&TaskId>, &Activity) + Send + Sync;

#[derive(Clone)]
pub struct Engine {
    pub(crate) root: Root,
    pub(crate) config: Arc<DaemonConfig>,
    pub(crate) observer: Arc<Observer>,
    pub(crate) notifications: Arc<Notifications>,
    pub(crate) finished_files: Arc<FinishedFiles>,
}

impl Engine {
    /// For looking at tasks, which needs no settings and changes nothing.
    pub fn open(root: &Path) -> Result<Self> {
        Ok(Self {
            root: Root::at(root)?,
            config: Arc::default(),
            observer: Arc::new(|_, _| {}),
            notifications: Arc::default(),
            finished_files: Arc::default(),
        })
    }

    /// With daemon.yaml read, and `flags` laid over it.
    pub fn configured(&self, flags: &DaemonOverrides) -> Result<Self> {
        let file = self.root.config_file();
        let config = if file.exists() {
            Document::<DaemonConfig>::read(&file).finish()?
        } else {
            DaemonConfig::default()
        };
        let config = config.with(flags);
        match config.problems().first() {
            Some(problem) => Err(crate::Error::Refused(format!(
                "{}. {}",
                problem.message, problem.fix
            ))),
            None => Ok(Self {
                config: Arc::new(config),
                ..self.clone()
            }),
        }
    }

    /// With the root made, for commands that write to it.
    pub fn created(&self) -> Result<Self> {
        Ok(Self {
            root: self.root.create()?,
            ..self.clone()
        })
    }

    /// Shows `observer` what happens as it happens. The daemon's own news has no task.
    #[must_use]
    pub fn observed(
        self,
        observer: impl Fn(Option<&TaskId>, &Activity) + Send + Sync + 'static,
    ) -> Self {
        Self {
            observer: Arc::new(observer),
            ..self
        }
    }

    pub fn root(&self) -> &Root {
        &self.root
    }

    pub fn config(&self) -> &DaemonConfig {
        &self.config
    }

    pub(crate) fn tell(&self, task: Option<&TaskId>, activity: &Activity) {
        (self.observer)(task, activity);
    }

    pub fn new_scope(&self) -> ProcessScope {
        ProcessScope::new().sparing(self.spared())
    }

    pub(crate) fn spared(&self) -> Vec<String> {
        self.config
            .spare_processes
            .iter()
            .cloned()
            .chain(USERS_OWN_SERVICES.map(String::from))
            .collect()
    }

    /// For a look at a repository outside any task's run.
    pub fn repo_at(&self, folder: &Path) -> Result<Repo, galley_vcs::Error> {
        Repo::discover(folder, &self.new_scope())
    }
}
