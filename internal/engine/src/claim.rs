//! A task that this process alone may change.

use std::time::{Duration, Instant};

use galley_contract::{Error, OrLog, TaskId};
use galley_process::ProcessScope;
use galley_store::{Claim, Entry, Journal, Place, RunDir};
use galley_task::{Actor, Event, Lifecycle, Message, Task};
use galley_vcs::Repo;
use jiff::Timestamp;

use crate::error::required;
use crate::services::Services;
use crate::{Result, Summary, folders, tasks};

/// How long a command waits for a task that a daemon may only be glancing at.
const PATIENCE: Duration = Duration::from_secs(2);

/// A task with its claim, and so the right to add to its journal.
#[derive(Debug)]
pub(crate) struct ClaimedTask {
    pub id: TaskId,
    pub dir: RunDir,
    pub task: Task,
    /// Where its file is, unless someone has removed it.
    pub place: Option<Place>,
    /// Its repository, once that has been found under this claim.
    pub found_repo: Option<Repo>,
    journal: Journal,
    claim: Claim,
}

/// The output of a step: events, each on disk before the step goes on.
pub(crate) struct Recorder<'a> {
    journal: &'a mut Journal,
    written: Vec<Entry<Event>>,
}

impl Recorder<'_> {
    pub fn record(&mut self, event: Event) -> Result {
        let entry = Entry {
            at: Timestamp::now(),
            event,
        };
        self.journal.append(&entry)?;
        self.written.push(entry);
        Ok(())
    }

    /// How the jobs of `task` stand, with what this step has recorded. One step may send several.
    pub fn remote_state(&self, task: &Task) -> galley_task::RemoteState {
        let mut state = task.remote.clone();
        for entry in &self.written {
            state.apply(&entry.event);
        }
        state
    }
}

impl ClaimedTask {
    /// `None` if someone else has it. A task with no history can be claimed too, to start one.
    pub fn try_claim(services: &Services, id: &TaskId) -> Result<Option<Self>> {
        let dir = services.root.run(id);
        let Some(claim) = dir.try_claim()? else {
            return Ok(None);
        };
        // If the task cannot go on, what a dead daemon left running for it must still end.
        let (journal, task) =
            tasks::open_journal(&dir).inspect_err(|_| end_abandoned(services, &claim))?;
        let place = folders::find_file(&services.root, id, &task);
        let mut claimed = Self {
            id: id.clone(),
            dir,
            task,
            place,
            found_repo: None,
            journal,
            claim,
        };
        // The last holder died, and its agent may have outlived it and edited the task's file.
        if claimed.task.lifecycle == Lifecycle::Running {
            claimed.end_abandoned_processes(services);
            folders::undo_edits(services, &mut claimed)?;
            folders::forget_file(&claimed);
        }
        Ok(Some(claimed))
    }

    /// Claims a task for a person's request, waiting a moment if need be.
    pub fn claim(services: &Services, id: &TaskId) -> Result<Self> {
        let deadline = Instant::now() + PATIENCE;
        while Instant::now() < deadline {
            if let Some(claimed) = Self::try_claim(services, id)? {
                return Ok(claimed);
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Err(Error::busy(format!("{id} is running")).hint(format!(
            "Wait for it with `galley task wait {id}`, or stop it with `galley task cancel {id}`"
        )))
    }

    /// Returns once the event is on disk.
    pub fn record(&mut self, event: Event) -> Result {
        self.with_recorder(|_, recorder| recorder.record(event))
    }

    /// Runs `work` on the task as it is now, and then folds in the events that it recorded.
    pub fn with_recorder<T>(&mut self, work: impl FnOnce(&Task, &mut Recorder) -> T) -> T {
        let mut recorder = Recorder {
            journal: &mut self.journal,
            written: Vec::new(),
        };
        let output = work(&self.task, &mut recorder);
        for Entry { at, event } in recorder.written {
            self.task.apply(at, event);
        }
        output
    }

    /// Turns the messages in the task's inbox into events, and drops those that have come too late.
    ///
    /// A message is removed only once its event is on disk, so a crash loses none.
    pub fn read_inbox(&mut self) -> Result {
        let inbox = self.dir.inbox();
        for id in inbox.ids()? {
            if let Some(message) = inbox.read(&id)? {
                self.receive(message)?;
            }
            inbox.remove(&id)?;
        }
        let cancel_file = self.dir.cancel_file();
        if cancel_file.exists() {
            self.receive(Message::Cancel {
                actor: Actor::Terminal,
            })?;
            galley_store::remove_if_present(&cancel_file)?;
        }
        Ok(())
    }

    fn receive(&mut self, message: Message) -> Result {
        tracing::debug!("the inbox of {} has {message:?}", self.id);
        match message.into_event(&self.task) {
            Some(event) => self.record(event),
            None => Ok(()),
        }
    }

    /// Ends whatever a holder that died left running.
    pub fn end_abandoned_processes(&self, services: &Services) {
        end_abandoned(services, &self.claim);
    }

    /// The task's repository, for a look at it outside a run. Git is asked for it once.
    pub fn repo(&mut self, services: &Services) -> Result<Repo> {
        let folder = &required(self.task.admitted.as_ref(), "task")?.repo;
        let repo = Repo::rediscover(self.found_repo.as_ref(), folder, &services.new_scope())?;
        Ok(self.found_repo.insert(repo).clone())
    }

    /// Removes the locks that git left for a holder that died. Its processes must have ended.
    pub fn clear_stale_locks(&mut self, services: &Services) {
        let Some(repo) = self.repo(services).or_log("open a task's repository") else {
            return;
        };
        let checkout = self.task.checkout.as_ref();
        let branch = checkout.map(|checkout| checkout.plan.branch.as_str());
        let repo = repo.with_remotes(self.task.forge.remotes.clone());
        repo.clear_stale_locks(&self.id, branch);
    }

    /// Records the mark of what this holder starts, so that the next can end it all.
    pub fn begin_scope(&self, services: &Services, scope: &ProcessScope) -> Result {
        self.end_abandoned_processes(services);
        Ok(self.claim.set_mark(&scope.token())?)
    }

    pub fn end_scope(&self, scope: &ProcessScope) {
        scope.end_all();
        clear_mark(&self.claim);
    }

    /// Deletes the task's history and evidence, after which its id is free.
    pub fn erase(mut self) -> Result {
        // The history goes first, so that a crash leaves no task that lacks its evidence.
        galley_store::remove_if_present(&self.dir.journal())?;
        self.task = Task::default();
        Ok(galley_vcs::remove_all(self.dir.path())?)
    }

    pub fn summary(&self) -> Summary {
        Summary::of(&self.id, &self.task)
    }
}

impl Drop for ClaimedTask {
    fn drop(&mut self) {
        if self.task.exists() {
            tasks::cache_summary(&self.dir, &self.summary(), self.journal.length());
        }
    }
}

fn end_abandoned(services: &Services, claim: &Claim) {
    if let Some(mark) = claim.abandoned_mark() {
        services.end_marked_processes(&mark);
        clear_mark(claim);
    }
}

fn clear_mark(claim: &Claim) {
    // A stale mark only costs the next holder a search.
    claim.set_mark("").or_log("clear a claim's mark");
}
