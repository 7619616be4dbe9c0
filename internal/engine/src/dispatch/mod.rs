//! Having a worker on another machine run a task's job.
//!
//! The journal learns of a job before anyone else does, and of its result before the job's ref is
//! deleted. Everything between can be done twice, so a [`Dispatcher`] that finds its job in the
//! journal simply goes on with it.

mod follow;
mod presence;
mod progress;
mod watch;

use std::cell::RefCell;

use galley_contract::{ActivityKind, Error, OrLog, TaskId, WorkersSettings, digest};
use galley_process::ProcessScope;
use galley_remote::{JobRef, JobRequest, JobResult, Parcel, Work, gather_inputs};
use galley_store::RunDir;
use galley_task::{Event, JobEvent, QueuedJob, RemoteJob, RemoteState, RunResult};
use galley_vcs::Repo;
use galley_work::{AgentCall, JobIo};

use self::follow::Ending;
pub use self::presence::WorkersView;
pub(crate) use self::presence::{Probes, is_worth_retrying, views, wait_for_workers};
use self::progress::JobProgress;
use crate::Result;
use crate::activity::Progress;
use crate::agents::settle_run;
use crate::driver::StopSignal;
use crate::error::required;
use crate::services::Services;

/// How many workers in a row a job may lose before its task stops, since it may be what ends them.
const MAX_LOSSES: u32 = 10;

/// Sends one task's jobs to workers, one at a time.
pub(crate) struct Dispatcher<'a> {
    pub services: &'a Services,
    pub id: &'a TaskId,
    pub dir: &'a RunDir,
    /// The task's repository. No stop ends its commands, so that a stopped job's work comes home.
    pub repo: Repo,
    /// Says when the job is to be cancelled.
    pub scope: ProcessScope,
    /// Says when the job is to be left running for the next daemon.
    pub shutdown: Option<&'a StopSignal>,
    pub state: RefCell<RemoteState>,
    pub record: &'a (dyn Fn(Event) -> Result + Sync),
}

/// What came back from a job.
pub(crate) struct Returned {
    /// What the worker was asked, which an earlier daemon may have written.
    pub request: JobRequest,
    pub result: JobResult,
}

/// The source of the error with which a shutdown ends the wait for a job.
#[derive(Debug)]
pub(crate) struct LeftRunning;

impl std::fmt::Display for LeftRunning {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("the job was left to its worker")
    }
}

impl std::error::Error for LeftRunning {}

impl Dispatcher<'_> {
    /// Has `request` run, or takes up the job that already does the same work. Reviewers' runs go
    /// to `io`, and the evidence is in place by the time that this returns.
    pub fn run(
        &self,
        workers: &WorkersSettings,
        request: &JobRequest,
        io: &dyn JobIo,
    ) -> Result<Returned> {
        let purpose = purpose(request)?;
        let mut job = match self.job() {
            Some(job) if job.serves(&purpose, &agents(request)) && self.still_has(&job) => job,
            _ => {
                self.recall()?;
                self.queue(workers, request, &purpose)?
            }
        };
        loop {
            let mut calls = match &request.work {
                Work::Review(review) => review.calls.clone(),
                _ => Vec::new(),
            };
            calls.retain(|call| job.awaited.contains(&call.name));
            let mut progress = JobProgress::new(self.dir, &job, calls, io);
            let ending = match job.result {
                Some(_) => Ending::Done,
                None => self.follow(&job, &mut progress)?,
            };
            if let Some(returned) = self.collect(&mut progress)? {
                if returned.result.outcome.is_err() {
                    self.drop_job(&returned, progress.delivered())?;
                }
                return Ok(returned);
            }
            let who = self.job().and_then(|job| job.worker);
            let who = who.map_or("its worker".to_owned(), |name| format!("the worker {name}"));
            let lost = matches!(ending, Ending::Done);
            self.record(JobEvent::Dropped { lost })?;
            match ending {
                Ending::Cancelled => return Err(Error::transient("the job was cancelled")),
                Ending::Refused(error) => {
                    return Err(error.context(format!("{who} refused the job")));
                }
                Ending::Done => self.report_loss(&who)?,
            }
            // Whoever has answered is not asked again, so the step has to make a new request.
            if !progress.delivered().is_empty() || request.calls().len() > job.awaited.len() {
                return Ok(Returned::with_nothing_more(request));
            }
            job = self.queue(workers, request, &purpose)?;
        }
    }

    /// Cancels the job that is open, if there is one, and books what its agents used. The answer is
    /// what came back, if no step has had it yet.
    pub fn recall(&self) -> Result<Option<Returned>> {
        let Some(job) = self.job().filter(RemoteJob::is_open) else {
            return Ok(None);
        };
        let io = self.progress();
        let mut progress = JobProgress::new(self.dir, &job, Vec::new(), &io);
        if job.result.is_none() {
            self.cancel(&job, &mut progress)?;
        }
        if !self.still_has(&job) {
            self.forget(&job);
            return self
                .record(JobEvent::Dropped { lost: false })
                .map(|()| None);
        }
        let Some(returned) = self.collect(&mut progress)? else {
            return self
                .record(JobEvent::Dropped { lost: false })
                .map(|()| None);
        };
        self.drop_job(&returned, &[])?;
        Ok(Some(returned).filter(|_| !job.awaited.is_empty()))
    }

    fn queue(
        &self,
        workers: &WorkersSettings,
        request: &JobRequest,
        purpose: &str,
    ) -> Result<RemoteJob> {
        let id = format!("{:.60}-{:016x}", self.id, fastrand::u64(..));
        let series = self.state.borrow().first_job.clone();
        let parcel = Parcel {
            files: gather_inputs(self.dir.path(), request)?,
            message: JobRequest {
                series: series.unwrap_or_else(|| id.clone()),
                ..request.clone()
            },
        };
        self.record(JobEvent::Queued(Box::new(QueuedJob {
            commit: parcel.pack(&self.repo)?,
            id,
            purpose: purpose.to_owned(),
            agents: agents(request),
            workers: workers.clone(),
        })))?;
        required(self.job(), "job")
    }

    /// Takes the job's ref off the remote, and brings home the result that it holds, if any.
    fn collect(&self, progress: &mut JobProgress) -> Result<Option<Returned>> {
        let job = required(self.job(), "job")?;
        let sent = &job.queued.commit;
        let job_ref = self.job_ref(&job);
        let mut result = job.result.clone();
        while result.is_none() {
            match job_ref.fetch()? {
                None => return Ok(None),
                Some(commit) if commit != *sent => {
                    result = Some(commit.clone());
                    self.record(JobEvent::Returned { commit })?;
                }
                // From now on its worker can push nothing.
                Some(_) if job_ref.swap(Some(sent), None)? => return Ok(None),
                Some(_) => {}
            }
        }
        let commit = required(result, "result")?;
        if !job.is_cleared {
            self.delete_ref(&job_ref, &commit)?;
            self.record(JobEvent::Cleared)?;
        }
        let opened = Parcel::<JobRequest>::open(&self.repo, sent)
            .and_then(|request| Ok((request.message, Parcel::open(&self.repo, &commit)?)));
        let (request, result): (_, Parcel<JobResult>) = match opened {
            Ok(opened) => opened,
            Err(error) => {
                return self
                    .record(JobEvent::Dropped { lost: false })
                    .and(Err(error));
            }
        };
        self.note_worker(&result.message.worker)?;
        progress.finish(&request, &result)?;
        Ok(Some(Returned {
            request,
            result: result.message,
        }))
    }

    /// A remote that lets no ref be deleted is no reason to stop a task.
    fn delete_ref(&self, job_ref: &JobRef, commit: &galley_contract::CommitId) -> Result {
        match job_ref.swap(Some(commit), None) {
            Err(error) if error.kind() != galley_contract::ErrorKind::Transient => {
                let text = format!("{} is left on the remote: {error}", job_ref.name());
                self.progress().emit(ActivityKind::Warning, &text);
                Ok(())
            }
            swapped => swapped.map(drop),
        }
    }

    /// Records the runs that no step will, so that their cost counts, and is done with the job.
    fn drop_job(&self, returned: &Returned, delivered: &[String]) -> Result {
        let job = required(self.job(), "job")?;
        for finished in &returned.result.runs {
            let name = &finished.name;
            let is_its_call = |call: &&AgentCall| call.name == *name;
            if let Some(call) = returned.request.calls().iter().find(is_its_call)
                && job.awaited.contains(name)
                && !delivered.contains(name)
            {
                let key = format!("{}/{name}", job.queued.id);
                let (run, _) = settle_run(self.services, call, &key, finished.run.clone())?;
                (self.record)(Event::AgentRan {
                    attempt: returned.request.key.attempt,
                    run,
                    result: RunResult::Void,
                })?;
            }
        }
        self.record(JobEvent::Dropped { lost: false })
    }

    /// Deletes the ref of a job whose commits git has collected.
    fn forget(&self, job: &RemoteJob) {
        let job_ref = self.job_ref(job);
        let deleted = job_ref
            .fetch()
            .and_then(|tip| job_ref.swap(tip.as_ref(), None));
        deleted.or_log("delete an old job's ref");
    }

    fn report_loss(&self, who: &str) -> Result {
        if self.state.borrow().losses >= MAX_LOSSES {
            let message = format!(
                "{MAX_LOSSES} workers in a row were lost during this step, the last being {who}, \
                 so the task may be what ends them"
            );
            return Err(Error::needs_user(message).hint("Look at their logs, and requeue the task"));
        }
        let text = format!("The job has lost {who}. It is sent again, which costs no attempt");
        self.progress().emit(ActivityKind::Warning, &text);
        Ok(())
    }

    fn note_worker(&self, name: &str) -> Result {
        if self.job().is_some_and(|job| job.worker.is_none()) {
            let worker = galley_contract::one_line(name, 100);
            let text = format!("On the worker {worker}");
            self.progress().emit(ActivityKind::Note, &text);
            self.record(JobEvent::Taken { worker })?;
        }
        Ok(())
    }

    /// Whether the repository has the job's commits. No ref holds them, so git drops them in time.
    fn still_has(&self, job: &RemoteJob) -> bool {
        let mut commits = job.result.iter().chain([&job.queued.commit]);
        commits.all(|commit| {
            let tree = self.repo.objects().and_then(|it| it.tree_of(commit));
            tree.or_log("read a job's commit").is_some()
        })
    }

    fn job(&self) -> Option<RemoteJob> {
        self.state.borrow().job.clone()
    }

    fn job_ref<'r>(&'r self, job: &'r RemoteJob) -> JobRef<'r> {
        JobRef::new(&self.repo, &job.queued.workers.remote, &job.queued.id)
    }

    fn record(&self, event: JobEvent) -> Result {
        let event = Event::Remote(event);
        (self.record)(event.clone())?;
        self.state.borrow_mut().apply(&event);
        Ok(())
    }

    fn progress(&self) -> Progress<'_> {
        Progress {
            reporter: &self.services.reporter,
            task: Some(self.id),
        }
    }
}

impl Returned {
    /// The end of a review whose worker was lost after some reviewers had answered.
    fn with_nothing_more(request: &JobRequest) -> Self {
        let undone = Vec::new();
        Self {
            request: request.clone(),
            result: JobResult::of(String::new(), Ok(galley_work::Outcome::Reviewed { undone })),
        }
    }
}

fn agents(request: &JobRequest) -> Vec<String> {
    let calls = request.calls().iter();
    calls.map(|call| call.name.clone()).collect()
}

/// What tells one piece of work from another. An agent's job is the same one after a restart, even
/// if its prompt would be worded otherwise by then.
fn purpose(request: &JobRequest) -> Result<String> {
    let key = &request.key;
    Ok(match &request.work {
        Work::Execute { .. } => format!("execute-{}", key.attempt),
        Work::Review(_) => format!("review-{}-{}", key.attempt, key.name),
        Work::SetUp | Work::Check { .. } => {
            let work = serde_json::to_vec(&(&request.checkout, &request.work));
            let work = digest(work.map_err(std::io::Error::from)?);
            format!("{}-{work:.16}", key.name)
        }
    })
}
