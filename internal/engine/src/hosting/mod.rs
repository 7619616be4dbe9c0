//! Running other machines' jobs: all that a worker does, but for talking to Temporal.
//!
//! A [`JobHost`] has a root of its own, with a clone of each remote that it serves. It keeps the
//! checkouts of the last few tasks, so that a task's next job finds its set-up done and its
//! conversations there, and hands older ones to the pools.

mod hosted_task;
mod job;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use galley_config::DaemonOverrides;
use galley_contract::{CommitId, Error, ErrorKind, OrLog, TaskId, digest, slug};
use galley_process::ProcessScope;
use galley_remote::{JobRef, JobRequest, LiveLog, Parcel, Ticket};
use galley_store::{Lock, Root};
use galley_vcs::Repo;

use self::hosted_task::HostedTask;
use crate::Result;
use crate::services::Services;

/// How long a task's checkouts are kept after its last job.
const IDLE_LIMIT: Duration = Duration::from_secs(60 * 60);
/// How often, and how far apart, a result is offered to a remote that is out of reach.
const PUSH_TRIES: u32 = 120;
const PUSH_PAUSE: Duration = Duration::from_secs(5);
const TICK: Duration = Duration::from_millis(50);

/// A worker's root, and the remotes whose jobs it runs.
pub struct JobHost {
    services: Services,
    name: String,
    /// The folder of each remote's clone, by its URL.
    clones: BTreeMap<String, PathBuf>,
    /// The series of jobs whose folders are in use.
    busy: Mutex<BTreeSet<TaskId>>,
    /// Those whose folders could not be removed, which is not tried again until a restart.
    stuck: Mutex<BTreeSet<TaskId>>,
    _only_one: Lock,
}

/// The sole use of one series' folder, until it is dropped.
struct Turn<'a> {
    host: &'a JobHost,
    series: TaskId,
}

impl JobHost {
    /// Takes `root` for this process alone, and clones each of `remotes` that it lacks.
    pub fn open(root: &Path, name: &str, remotes: &[String]) -> Result<Self> {
        let root = Root::at(root)?.create()?;
        let only_one = root.try_lock("worker")?.ok_or_else(|| {
            let message = format!("another worker is running in {}", root.path().display());
            Error::busy(message).hint("Give that one more `--slots`, or this one another `--root`")
        })?;
        let services = crate::engine::configure(&Services::new(root), &DaemonOverrides::default())?;
        let mut clones = BTreeMap::new();
        for remote in remotes {
            clones.insert(remote.clone(), clone(&services, remote)?);
        }
        Ok(Self {
            services,
            name: name.to_owned(),
            clones,
            busy: Mutex::default(),
            stuck: Mutex::default(),
            _only_one: only_one,
        })
    }

    pub fn root(&self) -> &Path {
        self.services.root.path()
    }

    /// Each remote's URL, and the folder of its clone.
    pub fn clones(&self) -> &BTreeMap<String, PathBuf> {
        &self.clones
    }

    /// A scope for the programs of one job.
    pub fn new_scope(&self) -> ProcessScope {
        self.services.new_scope()
    }

    /// The programs that may outlive their job.
    pub fn spared_programs(&self) -> Vec<String> {
        self.services.spared_programs()
    }

    /// Ends the programs of the scopes that had these `marks`, and clears up after them.
    pub fn recover<'a>(&self, marks: impl IntoIterator<Item = &'a str>) {
        for mark in marks {
            self.services.end_marked_processes(mark);
        }
        crate::sandboxes::remove_abandoned(&self.services.root);
    }

    /// Fetches a job, runs it, and pushes its result. Run again after a crash, it repeats no agent
    /// that had finished.
    ///
    /// Once `scope` says to stop, the programs are ended and what they have done is pushed. An
    /// error means that there is no result on the remote.
    pub fn run(&self, ticket: &Ticket, scope: &ProcessScope, log: &Arc<LiveLog>) -> Result {
        let repo = Repo::discover(self.clone_of(&ticket.remote)?, &scope.unstoppable())?;
        let stoppable = repo.with_scope(scope);
        let tip = JobRef::new(&stoppable, &ticket.remote, ticket.id.as_str()).fetch()?;
        match tip {
            Some(tip) if tip == ticket.commit => {}
            Some(tip) if repo.objects()?.parents(&tip)? == [ticket.commit.clone()] => return Ok(()),
            _ => {
                let message = format!("{} does not hold the job", ticket.remote);
                return Err(Error::transient(message)
                    .hint("Make sure that this URL is the same repository on both machines"));
            }
        }
        let request = Parcel::<JobRequest>::open(&repo, &ticket.commit)?;
        let series = request.message.series.parse();
        let series = series.map_err(|_| Error::invalid("the job names no series"))?;
        let turn = self.wait_for_turn(series, scope)?;
        let task = HostedTask::open(&self.services, &turn.series, ticket, &request.message)?;
        let (mut result, tree) = job::run(&task, &repo, ticket, request, scope, log);
        result.message.worker.clone_from(&self.name);
        scope.end_all();
        let is_whole = result.message.outcome.is_ok()
            && (result.message.staging.as_ref()).is_none_or(|it| it.unresolved.is_none());
        let commit = result.pack(&repo, &ticket.commit, &tree)?;
        push(&repo, ticket, &commit, scope)?;
        if is_whole && task.unfinished().as_ref() == Some(&ticket.id) {
            task.set_unfinished(None)
                .or_log("note that a job has ended");
        }
        Ok(())
    }

    /// Whether [`Self::tidy`] would find anything to do.
    pub fn has_surplus(&self, kept: usize) -> bool {
        !self.surplus(kept).is_empty()
    }

    /// Tears down and pools the checkouts of all but the last `kept` tasks, and of those that have
    /// been idle for long. The answer is what the user should know of that.
    pub fn tidy(&self, kept: usize, scope: &ProcessScope) -> Vec<String> {
        let mut notices = Vec::new();
        for series in self.surplus(kept) {
            let Some(turn) = self.try_turn(series.clone()) else {
                continue;
            };
            match hosted_task::remove(&self.services, &turn.series, &self.clones, scope) {
                Ok(more) => notices.extend(more),
                Err(error) => {
                    notices.push(format!(
                        "The checkouts of {series} are left as they are: {error}"
                    ));
                    locked(&self.stuck).insert(series);
                }
            }
        }
        notices
    }

    fn surplus(&self, kept: usize) -> Vec<TaskId> {
        let mut all = hosted_task::by_last_use(&self.services);
        all.retain(|(series, _)| !locked(&self.stuck).contains(series));
        let mut surplus = Vec::new();
        for (index, (series, idle_for)) in all.into_iter().enumerate() {
            if (index >= kept || idle_for > IDLE_LIMIT) && !locked(&self.busy).contains(&series) {
                surplus.push(series);
            }
        }
        surplus
    }

    /// Another worker on the queue may serve a remote that this one does not.
    fn clone_of(&self, remote: &str) -> Result<&PathBuf> {
        self.clones.get(remote).ok_or_else(|| {
            Error::transient(format!("it does not serve {remote}"))
                .hint(format!("Start it with `--remote {remote}`"))
        })
    }

    /// A job that was given up may still be ending here when its next try arrives.
    fn wait_for_turn(&self, series: TaskId, scope: &ProcessScope) -> Result<Turn<'_>> {
        while !scope.should_stop() {
            if let Some(turn) = self.try_turn(series.clone()) {
                return Ok(turn);
            }
            std::thread::sleep(TICK);
        }
        Err(Error::transient("it was stopped"))
    }

    fn try_turn(&self, series: TaskId) -> Option<Turn<'_>> {
        let is_free = locked(&self.busy).insert(series.clone());
        is_free.then(|| Turn { host: self, series })
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        locked(&self.host.busy).remove(&self.series);
    }
}

fn locked(set: &Mutex<BTreeSet<TaskId>>) -> MutexGuard<'_, BTreeSet<TaskId>> {
    set.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The folder of the clone of `remote`, which is made if need be.
fn clone(services: &Services, remote: &str) -> Result<PathBuf> {
    let name = remote.trim_end_matches('/').rsplit(['/', ':']).next();
    let name = slug(name.unwrap_or_default().trim_end_matches(".git"));
    let clones = services.root.path().join("clones");
    let folder = clones.join(format!("{name:.40}-{:.8}", digest(remote)));
    let scope = services.new_scope();
    if folder.exists() {
        let repo = Repo::discover(&folder, &scope)?;
        repo.collect_garbage().or_log("pack a clone");
        return Ok(folder);
    }
    // A crash must not leave half a clone under the real name.
    let draft = clones.join("unfinished");
    galley_vcs::remove_all(&draft)?;
    fs_err::create_dir_all(&clones)?;
    Repo::clone_from(remote, &draft, &scope).map_err(|error| {
        Error::from(error).hint("Check `--remote`, and that this user's git can fetch from it")
    })?;
    fs_err::rename(&draft, &folder)?;
    Ok(folder)
}

/// The result has been paid for, so an outage of the remote is waited out.
fn push(repo: &Repo, ticket: &Ticket, result: &CommitId, scope: &ProcessScope) -> Result {
    let job_ref = JobRef::new(repo, &ticket.remote, ticket.id.as_str());
    let mut tries = 1;
    loop {
        match job_ref.swap(Some(&ticket.commit), Some(result)) {
            Ok(true) => return Ok(()),
            Ok(false) => return Err(Error::transient("the daemon has given the job up")),
            Err(error)
                if error.kind() == ErrorKind::Transient
                    && tries < PUSH_TRIES
                    && !scope.should_stop() =>
            {
                tracing::debug!("trying again after {error}");
                std::thread::sleep(PUSH_PAUSE.min(TICK * 10 * tries));
                tries += 1;
            }
            Err(error) => return Err(error),
        }
    }
}
