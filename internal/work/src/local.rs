//! Running jobs on this machine.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use galley_config::DaemonConfig;
use galley_contract::{Error, RepoPath, TreeId};
use galley_process::ProcessScope;
use galley_sandbox::Sandbox;
use galley_vcs::Worktree;

use crate::confine::Confiner;
use crate::{Job, JobIo, JobKey, Outcome, Result, TaskContext, Worker};
use crate::{agent, check, review, set_up, stage, tear_down};

/// A worker that has one checkout, and a folder for the evidence.
pub struct LocalWorker<'a> {
    checkout: RefCell<&'a mut Worktree>,
    evidence: &'a Path,
    config: &'a DaemonConfig,
    scope: &'a ProcessScope,
    context: TaskContext,
}

impl<'a> LocalWorker<'a> {
    /// Whatever the jobs start belongs to `scope`, and ends when that says so.
    pub fn new(
        checkout: &'a mut Worktree,
        evidence: &'a Path,
        config: &'a DaemonConfig,
        scope: &'a ProcessScope,
    ) -> Self {
        Self {
            checkout: RefCell::new(checkout),
            evidence,
            config,
            scope,
            context: TaskContext::default(),
        }
    }

    /// Says which of a task's checkouts this is, and which ports are the task's own.
    #[must_use]
    pub fn with_context(self, context: TaskContext) -> Self {
        Self { context, ..self }
    }
}

impl Worker for LocalWorker<'_> {
    fn run(&self, key: &JobKey, job: &Job, io: &dyn JobIo) -> Result<Outcome> {
        let _span = tracing::debug_span!("job", name = %key.name).entered();
        let checkout = &mut **self.checkout.borrow_mut();
        let confiner = Confiner::of(checkout, job)?;
        let site = JobSite {
            confiner: confiner.as_ref(),
            shared_sandbox: None,
            key,
            io,
            top: checkout.path().to_owned(),
            repository: checkout.repo().root().to_owned(),
            evidence: self.evidence,
            config: self.config,
            scope: self.scope,
            context: self.context,
        };
        match job {
            Job::SetUp(job) => set_up::run(&site, checkout, job),
            Job::Execute(call) => agent::execute(&site, checkout, call),
            Job::Stage(job) => stage::run(&site, checkout, job),
            Job::Check(job) => check::run(&site, checkout, job),
            Job::Review(job) => review::run(&site, checkout, job),
            Job::TearDown(job) => tear_down::run(&site, job),
        }
    }
}

/// What gives a job's relative names their meaning on this machine.
#[derive(Clone)]
pub(crate) struct JobSite<'a> {
    pub key: &'a JobKey,
    pub io: &'a dyn JobIo,
    /// The top of the checkout.
    pub top: PathBuf,
    /// The top of the user's own checkout.
    pub repository: PathBuf,
    pub evidence: &'a Path,
    pub config: &'a DaemonConfig,
    pub scope: &'a ProcessScope,
    pub context: TaskContext,
    pub confiner: Option<&'a Confiner>,
    /// The sandbox that commands share with a run's services. Without one, each gets its own.
    pub shared_sandbox: Option<Arc<Sandbox>>,
}

impl JobSite<'_> {
    /// The same site, for programs that belong to another scope.
    pub fn in_scope<'s>(&'s self, scope: &'s ProcessScope) -> JobSite<'s> {
        JobSite {
            scope,
            ..self.clone()
        }
    }

    /// A folder of the checkout, which is made if the tree lacks it. `None` is the top.
    pub fn folder(&self, folder: Option<&RepoPath>) -> Result<PathBuf> {
        let Some(folder) = folder else {
            return Ok(self.top.clone());
        };
        let path = self.top.join(folder.as_path());
        fs_err::create_dir_all(&path)?;
        Ok(path)
    }
}

/// Refuses to judge any tree but the one that the job names.
pub(crate) fn expect_tree(checkout: &Worktree, tree: &TreeId) -> Result {
    if checkout.tree() == tree {
        return Ok(());
    }
    Err(Error::conflict(format!(
        "the job is about tree {}, but the checkout holds {}",
        tree.short(),
        checkout.tree().short()
    )))
}
