//! The engine's one public face.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use galley_config::{DaemonConfig, DaemonOverrides, Document, Profiles, Report};
use galley_contract::{CommitId, Error, FindingId, RepoPath, TaskId, Usage};
use galley_process::ProcessScope;
use galley_store::{DaemonInfo, Lock, ProviderPause, Root};
use galley_task::Actor;
use galley_vcs::{Patch, Repo};
use jiff::Timestamp;
use jiff::civil::Date;

use crate::services::Services;
use crate::{
    Activity, ActivityReader, Batch, DaemonControl, DaemonOptions, DaemonStatus, FindingView,
    GcOptions, LandingResult, PlanOptions, PlanView, ProfileFiles, ProfileKind, ProfileView,
    Reclaimed, ReportView, Request, Response, Result, ReviewOptions, ReviewView, ScheduleView,
    Stamp, Summary, TaskFilter, TaskOverrides, TaskSource, TaskView, Trial, branch_review, checks,
    daemon, foreground, gc, intake, landing, planning, profiles, requests, schedules, view,
};

/// A root, with the settings that work on it runs under.
#[derive(Clone)]
pub struct Engine(Services);

/// Making one.
impl Engine {
    /// An engine for looking at tasks, which needs no settings and changes nothing.
    pub fn open(root: &Path) -> Result<Self> {
        Ok(Self(Services::new(Root::at(root)?)))
    }

    /// This engine with daemon.yaml read, and `flags` laid over it.
    pub fn configured(&self, flags: &DaemonOverrides) -> Result<Self> {
        configure(&self.0, flags).map(Self)
    }

    /// This engine with its root made, for commands that write to it.
    pub fn created(&self) -> Result<Self> {
        let root = self.0.root.create()?;
        let reporter = self.0.reporter.in_root(root.clone());
        let config = self.0.config.clone();
        Ok(Self(Services {
            reporter,
            config,
            ..Services::new(root)
        }))
    }

    /// Shows `observer` what happens as it happens. The daemon's own news has no task.
    #[must_use]
    pub fn observed(
        mut self,
        observer: impl Fn(Option<&TaskId>, &Activity) + Send + Sync + 'static,
    ) -> Self {
        self.0.reporter.observe(observer);
        self
    }
}

/// Changing things.
impl Engine {
    /// Carries out a request, if its task allows it. Every interface comes in here.
    pub fn handle(&self, request: Request, actor: Actor) -> Result<Response> {
        requests::handle(&self.0, request, actor)
    }

    /// Runs the queue until `control` says stop, and gives the number of tasks that failed.
    pub fn run_daemon(&self, options: &DaemonOptions, control: &DaemonControl) -> Result<usize> {
        daemon::run(&self.created()?.0, options, control)
    }

    /// Queues a task and runs it here, waiting out dependencies and rate limits.
    ///
    /// The task is left in the queue if it needs a person, or if `control` says stop. `warn` is
    /// shown the warnings about its file before it is queued.
    pub fn run_now(
        &self,
        source: &TaskSource,
        control: &DaemonControl,
        warn: impl Fn(&Report) + Sync,
    ) -> Result<TaskId> {
        foreground::run(&self.0, source, control, warn)
    }

    /// Lands `tasks` here, each after those that it depends on, on the branch `into` or else the
    /// one that it started from. One that cannot land holds up only those that depend on it.
    pub fn land(
        &self,
        tasks: &[Summary],
        into: Option<&str>,
        control: &DaemonControl,
    ) -> Result<Vec<LandingResult>> {
        landing::land(&self.0, tasks, into, control)
    }

    /// The tasks of the repository that holds `folder` which are waiting to land.
    pub fn landable(&self, folder: &Path, filter: &TaskFilter) -> Result<Vec<Summary>> {
        landing::landable(&self.0, folder, filter)
    }

    /// Ends whatever dead daemons left running, puts their tasks back in the queue, and says how
    /// many tasks that was.
    pub fn recover(&self) -> Result<usize> {
        crate::folders::recover_all(&self.0)
    }

    /// Removes the worktrees of tasks that are over, idle worktrees and expired reviews.
    pub fn gc(&self, options: GcOptions) -> Result<Vec<Reclaimed>> {
        gc::collect(&self.0, options)
    }

    /// Reviews a change in the repository that holds `folder`. Its files, index and branches stay
    /// as they are.
    pub fn review(
        &self,
        folder: &Path,
        options: &ReviewOptions,
        control: &DaemonControl,
    ) -> Result<ReviewView> {
        branch_review::review(&self.0, folder, options, control)
    }

    /// Finds up to `cases` bug fixes to measure reviewers on, in the repository that holds `folder`.
    pub fn eval(&self, folder: &Path, cases: usize) -> Result<crate::Eval> {
        crate::Eval::prepare(&self.0, folder, cases)
    }

    /// Runs the set-up and the checks of the repository that holds `folder`, in a clean checkout of
    /// its last commit.
    pub fn try_profile(&self, folder: &Path, control: &DaemonControl) -> Result<Trial> {
        checks::try_profile(&self.created()?.0, folder, control)
    }

    /// Has an agent split a goal into drafts, for the repository that holds `folder`.
    pub fn plan(
        &self,
        folder: &Path,
        options: &PlanOptions,
        control: &DaemonControl,
    ) -> Result<PlanView> {
        planning::plan(&self.0, folder, options, control)
    }

    /// Records a person's ruling on a finding of the review that `options` names.
    pub fn dismiss_in_review(
        &self,
        folder: &Path,
        options: &ReviewOptions,
        finding: FindingId,
        reason: &str,
    ) -> Result<FindingView> {
        branch_review::dismiss(&self.0, folder, options, finding, reason)
    }
}

/// Looking at tasks and the queue.
impl Engine {
    /// Every task: first those that need attention, and the latest first among equals.
    pub fn list(&self) -> Result<Vec<Summary>> {
        view::list(&self.0)
    }

    /// The task with this id, else the one whose id starts so, else the one whose file this is.
    pub fn find(&self, name: &str) -> Result<Summary> {
        view::find(&self.0, name)
    }

    /// The tasks that fit `filter`, each once: in the order of its names, else in that of
    /// [`Self::list`]. A name that fits no task is an error.
    pub fn select(&self, filter: &TaskFilter) -> Result<Vec<Summary>> {
        view::select(&self.0, filter)
    }

    /// Everything about a task that [`Self::find`] or [`Self::list`] gave.
    pub fn show(&self, task: &Summary) -> Result<TaskView> {
        view::show(&self.0, task)
    }

    /// An attempt's submission, by default the last, against the base or against attempt `since`.
    pub fn diff(&self, task: &TaskView, attempt: Option<u32>, since: Option<u32>) -> Result<Patch> {
        view::diff(&self.0, task, attempt, since)
    }

    /// Like [`Self::diff`], for the files in the task's worktree just now, if it has one. A running
    /// task is not disturbed.
    pub fn live_diff(&self, task: &TaskView, since: Option<u32>) -> Result<Option<Patch>> {
        view::live_diff(&self.0, task, since)
    }

    /// A file of the last submission, unless it is absent, not a regular file, or very large.
    pub fn submitted_file(&self, task: &TaskView, path: &RepoPath) -> Result<Option<Vec<u8>>> {
        view::submitted_file(&self.0, task, path)
    }

    /// The executor's program, ready to go on with its conversation for a person who has taken the
    /// task over.
    pub fn conversation(&self, id: &TaskId) -> Result<galley_agent::Interactive> {
        requests::conversation(&self.0, id)
    }

    /// Follows what a task does, from its start.
    pub fn activity(&self, id: &TaskId) -> ActivityReader {
        ActivityReader::new(&self.0.root.run(id))
    }

    /// Where a task's file should be.
    pub fn file_of(&self, task: &Summary) -> PathBuf {
        self.0.root.file(&task.place())
    }

    /// The folder that holds a task's prompts, logs and verdicts.
    pub fn evidence_folder(&self, id: &TaskId) -> PathBuf {
        self.0.root.run(id).path().to_owned()
    }

    /// Whether a process is working on the task now.
    pub fn is_claimed(&self, id: &TaskId) -> bool {
        self.0.root.run(id).is_claimed()
    }

    /// How the queue stands. It reads no task, so it is cheap however many have finished.
    pub fn daemon_status(&self) -> Result<DaemonStatus> {
        daemon::status(&self.0)
    }

    /// Each queue of workers that the root's settings name, as Temporal sees it now.
    pub fn workers(&self) -> Vec<crate::WorkersView> {
        crate::dispatch::views(&self.0, true)
    }

    /// Like [`Self::workers`], without waiting for Temporal: its last answers, if there are any.
    pub fn known_workers(&self) -> Vec<crate::WorkersView> {
        crate::dispatch::views(&self.0, false)
    }

    /// Changes with [`Self::known_workers`], once that has been called.
    pub fn workers_stamp(&self) -> Stamp {
        Stamp::default().with(self.0.probes.digest())
    }

    /// What has happened since a moment, by default in the last day.
    pub fn report(&self, since: Option<Timestamp>) -> Result<ReportView> {
        view::report(&self.0, since)
    }

    /// How each schedule stands. It checks each one's file, which starts git.
    pub fn schedules(&self) -> Result<Vec<ScheduleView>> {
        schedules::list(&self.0)
    }

    /// The daemons that are alive, oldest first.
    pub fn daemons(&self) -> Result<Vec<DaemonInfo>> {
        Ok(self.0.root.daemons()?)
    }

    /// The providers that are refusing work.
    pub fn provider_pauses(&self) -> Result<Vec<ProviderPause>> {
        Ok(self.0.root.provider_pauses()?)
    }

    /// What all agents used on one day.
    pub fn spent_on(&self, day: Date) -> Result<Usage> {
        Ok(self.0.root.spent_on(day)?)
    }

    /// The agents that would bill an API key if this process ran them, each with what holds it.
    pub fn api_keys(&self) -> std::collections::BTreeMap<String, String> {
        daemon::api_keys(&self.0.config)
    }

    /// Changes when a task file moves, or with a schedule or anything that a task can wait for.
    pub fn queue_stamp(&self) -> Stamp {
        Stamp::of_queue(&self.0.root)
    }

    /// Changes when the task's journal grows.
    pub fn journal_stamp(&self, id: &TaskId) -> Stamp {
        Stamp::default().with(self.0.root.run(id).journal_length())
    }

    /// Changes when the task's journal grows or its file is edited.
    pub fn task_stamp(&self, task: &Summary) -> Stamp {
        self.journal_stamp(&task.id).with_file(&self.file_of(task))
    }

    /// Changes when the task's journal or its activity grows, or the process that runs it dies.
    pub fn activity_stamp(&self, id: &TaskId) -> Stamp {
        let stamp = self.journal_stamp(id).with(self.activity(id).length());
        stamp.with(self.is_claimed(id))
    }
}

/// Checking files before they are used.
impl Engine {
    /// Every fault that can be found in one pass. No two of `sources` may share an id.
    pub fn validate(&self, sources: &[TaskSource]) -> Result<Report> {
        intake::validate_all(&self.0, sources, false)
    }

    /// Like [`Self::validate`], with a warning for changes that the tasks would not see if they were
    /// queued now.
    pub fn validate_for_queue(&self, sources: &[TaskSource]) -> Result<Report> {
        intake::validate_all(&self.0, sources, true)
    }

    /// Checks tasks that are to be queued together, with [`Request::QueueBatch`]. The error holds
    /// the faults of them all.
    pub fn check_batch(&self, sources: &[TaskSource]) -> Result<Batch> {
        Batch::check(&self.0, sources)
    }

    /// The prompt that the executor would get for its first attempt.
    pub fn work_order(&self, source: &TaskSource) -> Result<String> {
        intake::preview_work_order(&self.0, source)
    }

    /// The faults of a profile or daemon.yaml. Without a `kind`, a file whose name does not say
    /// what it is counts as the kind that it fits best.
    pub fn validate_profile(&self, file: &Path, kind: Option<ProfileKind>) -> Report {
        profiles::validate(&self.0.root, &self.0.config, file, kind)
    }

    /// Where the profiles of the repository that holds `folder` are, or would be.
    pub fn profile_files(&self, folder: &Path) -> Result<ProfileFiles> {
        Ok(ProfileFiles::of(
            &self.0.root,
            self.0.repo_at(folder)?.root(),
        ))
    }

    /// The settings that a task in the repository that holds `folder` gets, with their sources.
    pub fn profile(&self, folder: &Path) -> Result<ProfileView> {
        view::profile(&self.0, folder)
    }

    /// The root's profile called `name` that is in effect for `repo`, if it has one.
    pub fn own_profile(&self, repo: &Repo, name: &str) -> Option<PathBuf> {
        profiles::file_in_root(&self.0.root, repo, name)
    }

    /// The root's profiles for `repo`, then those in `.galley/` at `base`, with all their faults.
    pub fn profiles(&self, repo: &Repo, base: Option<&CommitId>) -> Result<(Profiles, Report)> {
        profiles::read(&self.0.root, repo, base)
    }

    /// A task that has a goal and `overrides`, for the repository that holds `folder`.
    pub fn source_for_goal(
        &self,
        goal: &str,
        folder: &Path,
        overrides: &TaskOverrides,
    ) -> Result<TaskSource> {
        intake::from_goal(&self.0, goal, folder, overrides)
    }

    /// The task that would mend a review's open findings, if it has any.
    pub fn source_for_fix(
        &self,
        folder: &Path,
        options: &ReviewOptions,
        view: &ReviewView,
    ) -> Result<Option<TaskSource>> {
        branch_review::fixing_task(&self.0, folder, options, view)
    }

    /// A task whose goal is the text of an issue on the forge of the repository at `folder`.
    pub fn source_for_issue(
        &self,
        number: u64,
        folder: &Path,
        overrides: &TaskOverrides,
    ) -> Result<TaskSource> {
        crate::pulls::source_for_issue(&self.0, number, folder, overrides)
    }

    /// The tasks in a stream of YAML documents, whose relative paths start at `folder`.
    pub fn sources_in_stream(&self, stream: &[u8], folder: &Path) -> Vec<TaskSource> {
        intake::from_stream(&self.0, stream, folder)
    }

    /// The task that a model in `folder` describes with `keys`, which are those of a task file.
    /// Only such a task can be queued by [`Actor::Model`].
    pub fn source_for_model(
        &self,
        keys: serde_json::Map<String, serde_json::Value>,
        folder: &Path,
    ) -> Result<TaskSource> {
        intake::from_model(&self.0, keys, folder)
    }

    /// Fails unless a model that was started at `origin` may start work in `repo`.
    pub fn check_repository_for_model(&self, repo: &Repo, origin: &Path) -> Result {
        crate::models::check_repository(&self.0, repo, Some(origin))
    }

    /// Whether `folder` is in a checkout in which Galley is running agents.
    pub fn runs_agents_in(&self, folder: &Path) -> Result<bool> {
        crate::models::runs_agents_in(&self.0, folder)
    }

    /// An id of the goal's first words that no task has, and whose branch is free in `repo`.
    pub fn id_for_goal(
        &self,
        goal: &str,
        repo: &Repo,
        is_usable: impl Fn(&TaskId) -> bool,
    ) -> TaskId {
        intake::id_for_goal(&self.0.root, goal, repo, is_usable)
    }
}

/// What setting Galley up needs.
impl Engine {
    pub fn root(&self) -> &Root {
        &self.0.root
    }

    pub fn config(&self) -> &DaemonConfig {
        &self.0.config
    }

    /// A scope for programs that are to be ended together.
    pub fn new_scope(&self) -> ProcessScope {
        self.0.new_scope()
    }

    /// The repository that holds `folder`.
    pub fn repo_at(&self, folder: &Path) -> Result<Repo> {
        self.0.repo_at(folder)
    }

    /// The sandboxes that `settings` ask for, if any, with the package caches of `repo`.
    pub fn sandboxes(
        &self,
        settings: &galley_contract::Settings,
        repo: Option<&Repo>,
    ) -> Result<Option<std::sync::Arc<galley_sandbox::Sandboxes>>> {
        crate::sandboxes::of(&self.0.root, settings, repo)
    }

    /// Waits for the root's lock called `name`.
    pub fn lock(&self, name: &str) -> Result<Lock> {
        Ok(self.0.root.lock(name)?)
    }
}

/// `services` with daemon.yaml read, and `flags` laid over it.
pub(crate) fn configure(services: &Services, flags: &DaemonOverrides) -> Result<Services> {
    let file = services.root.config_file();
    let config = if file.exists() {
        Document::<DaemonConfig>::read(&file).finish()?
    } else {
        DaemonConfig::default()
    };
    let config = config.with(flags);
    match config.problems().first() {
        Some(problem) => Err(Error::invalid(&problem.message).hint(&problem.fix)),
        None => Ok(Services {
            config: Arc::new(config),
            ..services.clone()
        }),
    }
}
