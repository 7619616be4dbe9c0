//! What the journal knows of the jobs that a task has sent to workers.

use galley_contract::{CommitId, Exclusion, RepoPath, TreeId, WorkersSettings, some_of};
use galley_review::SecretHit;
use serde::{Deserialize, Serialize};

use crate::{Event, Staged};

/// One thing that happened to a task's latest job. This is a stored form.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "job", rename_all = "snake_case")]
pub enum JobEvent {
    /// A job is about to be sent. From here on it may be running somewhere.
    Queued(Box<QueuedJob>),
    /// The job is held up for this reason, or with `None` no longer is.
    Waiting {
        cause: Option<String>,
    },
    Taken {
        worker: String,
    },
    /// Its result has been fetched, and is this commit.
    Returned {
        commit: CommitId,
    },
    /// Its ref is gone from the remote.
    Cleared,
    /// Nothing more is to be had from it. It was `lost` if its worker fell silent.
    Dropped {
        lost: bool,
    },
    /// An executor's files have been brought home.
    BroughtHome {
        attempt: u32,
        notes: Box<StagingNotes>,
    },
}

/// A job as it was sent.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct QueuedJob {
    /// Its id in Temporal and on the remote, which ends in a random part.
    pub id: String,
    /// Says what work it does. A step that wants the same work takes this job up.
    pub purpose: String,
    /// The names of the agents that it runs.
    pub agents: Vec<String>,
    /// The commit that holds its request and its files.
    pub commit: CommitId,
    pub workers: WorkersSettings,
}

/// What a worker saw as it staged an executor's files, and the tree itself cannot show.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct StagingNotes {
    /// The tree that it sent.
    pub tree: TreeId,
    pub excluded: Vec<Exclusion>,
    pub ignored: Vec<RepoPath>,
    pub unresolved: Option<String>,
    /// The secrets because of which it kept the edits to some files back.
    pub withheld: Vec<SecretHit>,
}

impl StagingNotes {
    /// The files whose edits were kept back, in words, if there are any.
    pub fn withheld_paths(&self) -> Option<String> {
        let mut paths: Vec<_> = self.withheld.iter().map(|hit| &hit.path).collect();
        paths.dedup();
        (!paths.is_empty()).then(|| some_of(paths, 10))
    }

    /// Adds the notes to what staging found at home. They can close a gate, and never open one.
    pub fn add_to(&self, staged: &mut Staged) {
        for exclusion in &self.excluded {
            if staged.excluded.iter().all(|it| it.path != exclusion.path) {
                staged.excluded.push(exclusion.clone());
            }
        }
        for hit in &self.withheld {
            if !staged.inspected.secrets.contains(hit) {
                staged.inspected.secrets.push(hit.clone());
            }
        }
        staged.ignored.extend(self.ignored.iter().cloned());
        staged.unresolved = staged.unresolved.take().or(self.unresolved.clone());
    }
}

/// A task's latest job.
#[derive(Debug, Clone)]
pub struct RemoteJob {
    pub queued: QueuedJob,
    /// Those of its agents whose runs the journal does not hold yet.
    pub awaited: Vec<String>,
    pub worker: Option<String>,
    pub waiting: Option<String>,
    pub result: Option<CommitId>,
    pub is_cleared: bool,
}

impl RemoteJob {
    /// Whether it may still be running, have a ref on the remote, or hold a run that was paid for.
    pub fn is_open(&self) -> bool {
        !self.is_cleared || !self.awaited.is_empty()
    }

    /// Whether a step that wants `agents` run for `purpose` can have that from this job.
    pub fn serves(&self, purpose: &str, agents: &[String]) -> bool {
        let has_agent = agents.iter().any(|name| self.awaited.contains(name));
        self.is_open() && self.queued.purpose == purpose && (agents.is_empty() || has_agent)
    }
}

/// A task's dealings with workers.
#[derive(Debug, Clone, Default)]
pub struct RemoteState {
    pub job: Option<RemoteJob>,
    /// The id of its first job, by which workers tell it from other roots' tasks of the same id.
    pub first_job: Option<String>,
    /// The worker that last took one of its jobs.
    pub last_worker: Option<String>,
    /// How many jobs in a row have lost their worker.
    pub losses: u32,
    /// The notes on the files that last came home, and the number of their attempt.
    pub staging: Option<(u32, StagingNotes)>,
}

impl RemoteState {
    /// The job that has been sent, if its result has yet to come.
    pub fn unreturned(&self) -> Option<&RemoteJob> {
        self.job.as_ref().filter(|job| job.result.is_none())
    }

    /// What an executor has to know of the edits that its worker kept back in `attempt`.
    pub(crate) fn withheld_edits(&self, attempt: u32) -> Option<String> {
        let (_, notes) = self
            .staging
            .as_ref()
            .filter(|(number, _)| *number == attempt)?;
        let paths = notes.withheld_paths()?;
        Some(format!(
            "Your last edits to {paths} were dropped with the secret. Make them again without it."
        ))
    }

    /// Takes in any of a task's events.
    pub fn apply(&mut self, event: &Event) {
        match event {
            Event::Remote(event) => self.apply_job_event(event.clone()),
            Event::AgentRan { run, .. } => {
                self.change_job(|job| job.awaited.retain(|name| *name != run.name));
            }
            Event::Stopped { .. } => self.losses = 0,
            _ => {}
        }
    }

    fn apply_job_event(&mut self, event: JobEvent) {
        match event {
            JobEvent::Queued(queued) => {
                self.first_job.get_or_insert_with(|| queued.id.clone());
                self.job = Some(RemoteJob {
                    awaited: queued.agents.clone(),
                    queued: *queued,
                    worker: None,
                    waiting: None,
                    result: None,
                    is_cleared: false,
                });
            }
            JobEvent::Waiting { cause } => self.change_job(|job| job.waiting = cause),
            JobEvent::Taken { worker } => {
                self.last_worker = Some(worker.clone());
                self.change_job(|job| {
                    job.worker = Some(worker);
                    job.waiting = None;
                });
            }
            JobEvent::Returned { commit } => {
                self.losses = 0;
                self.change_job(|job| {
                    job.result = Some(commit);
                    job.waiting = None;
                });
            }
            JobEvent::Cleared => self.change_job(|job| job.is_cleared = true),
            JobEvent::Dropped { lost } => {
                self.losses += u32::from(lost);
                self.job = None;
            }
            JobEvent::BroughtHome { attempt, notes } => self.staging = Some((attempt, *notes)),
        }
    }

    fn change_job(&mut self, change: impl FnOnce(&mut RemoteJob)) {
        if let Some(job) = &mut self.job {
            change(job);
        }
    }
}
