//! What the parts of the engine work with.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use galley_config::DaemonConfig;
use galley_contract::Error;
use galley_process::ProcessScope;
use galley_store::{Lock, Root};
use galley_vcs::{Pool, Repo};
use jiff::Timestamp;

use crate::Result;
use crate::activity::Reporter;
use crate::notifications::Notifier;
use crate::tasks::Tasks;

/// Git may start these on the way, but they hold the user's unlocked keys for every program.
const USERS_OWN_SERVICES: [&str; 3] = ["gpg-agent", "keyboxd", "git-credential-cache--daemon"];

/// A root, its settings, and the ways to read its tasks and report on them.
///
/// Nothing here changes a task. That takes a claim.
#[derive(Clone)]
pub(crate) struct Services {
    pub root: Root,
    pub config: Arc<DaemonConfig>,
    pub tasks: Tasks,
    pub reporter: Reporter,
    pub notifier: Arc<Notifier>,
    pub probes: Arc<crate::dispatch::Probes>,
    /// When the daemon that this belongs to started. It tries at once what failed before then.
    pub started_at: Option<Timestamp>,
}

impl Services {
    pub fn new(root: Root) -> Self {
        Self {
            config: Arc::default(),
            tasks: Tasks::new(root.clone()),
            reporter: Reporter::new(root.clone()),
            notifier: Arc::default(),
            probes: Arc::default(),
            started_at: None,
            root,
        }
    }

    /// A scope for programs that are to be ended together.
    pub fn new_scope(&self) -> ProcessScope {
        ProcessScope::new().sparing(self.spared_programs())
    }

    /// Ends the processes that carry `mark`, which a Galley that has died left running.
    pub fn end_marked_processes(&self, mark: &str) {
        if let Some(scope) = ProcessScope::from_token(mark) {
            scope.sparing(self.spared_programs()).end_all();
        }
    }

    /// The repository that holds `folder`, for a look at it outside any task's run.
    pub fn repo_at(&self, folder: &Path) -> Result<Repo> {
        Ok(Repo::discover(folder, &self.new_scope())?)
    }

    /// The idle checkouts in which only set-up and checks have ever run.
    pub fn check_pool(&self) -> Pool {
        Pool::at(self.root.path().join("check-pool"))
    }

    /// The idle worktrees of executors.
    pub fn pool(&self) -> Pool {
        Pool::at(self.root.path().join("pool"))
    }

    /// Waits for one of the root's locks until `scope` says to stop. If it has to wait, it calls
    /// `on_wait` once.
    pub fn wait_for_lock(
        &self,
        name: &str,
        scope: &ProcessScope,
        on_wait: impl Fn(),
    ) -> Result<Lock> {
        let mut has_waited = false;
        while !scope.should_stop() {
            if let Some(lock) = self.root.try_lock(name)? {
                return Ok(lock);
            }
            if !has_waited {
                on_wait();
                has_waited = true;
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Err(Error::transient("the wait was interrupted"))
    }

    /// The names of the programs that no scope ends.
    pub fn spared_programs(&self) -> Vec<String> {
        let mut spared = self.config.spare_processes.clone();
        spared.extend(USERS_OWN_SERVICES.map(String::from));
        spared
    }
}
