//! A task that this process alone may change.

use std::time::{Duration, Instant};

use galley_config::peek_task;
use galley_contract::{Folder, TaskId};
use galley_process::ProcessScope;
use galley_store::{Claim, Entry, Journal, Place, Root, RunDir};
use jiff::Timestamp;

use crate::history::{Event, State};
use crate::{Engine, Error, Result, Summary};

/// How long a command waits for a task that a daemon may only be glancing at.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub(crate) struct Claimed {
    pub id: TaskId,
    pub dir: RunDir,
    pub state: State,
    /// Where its file is, unless someone has removed it.
    pub place: Option<Place>,
    root: Root,
    journal: Journal,
    claim: Claim,
}

impl Engine {
    /// `None` if someone else has it. A task with no history can be claimed too, to start one.
    pub(crate) fn try_claim(&self, id: &TaskId) -> Result<Option<Claimed>> {
        let dir = self.root.run(id);
        let Some(claim) = dir.try_claim()? else {
            return Ok(None);
        };
        let (journal, entries) = Journal::open(&dir.journal()).inspect_err(|_| {
            // The task cannot go on, but what a dead daemon left running for it must still end.
            end_abandoned(&claim, self.spared());
        })?;
        let state = State::fold(entries);
        let place = find_file(&self.root, id, &state);
        Ok(Some(Claimed {
            id: id.clone(),
            dir,
            state,
            place,
            root: self.root.clone(),
            journal,
            claim,
        }))
    }

    /// For a person's command.
    pub(crate) fn claim(&self, id: &TaskId) -> Result<Claimed> {
        let deadline = Instant::now() + PATIENCE;
        while Instant::now() < deadline {
            if let Some(task) = self.try_claim(id)? {
                return Ok(task);
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Err(Error::Refused(format!(
            "{id} is running. Wait for it with `galley task wait {id}`, or stop it with `galley task cancel {id}`"
        )))
    }
}

impl Claimed {
    /// Returns once the event is on disk.
    pub fn record(&mut self, event: Event) -> Result<(), galley_store::Error> {
        let entry = Entry {
            at: Timestamp::now(),
            event,
        };
        self.journal.append(&entry)?;
        self.state.apply(entry);
        Ok(())
    }

    /// Moves the task file to the folder of its status.
    pub fn file(&mut self) -> Result<(), galley_store::Error> {
        if let Some(place) = self
            .place
            .take()
            .filter(|place| self.root.file(place).symlink_metadata().is_ok())
        {
            let place = self.root.file_under(&place, self.state.status())?;
            if place.name != self.state.file {
                self.record(Event::FileRenamed {
                    file: place.name.clone(),
                })?;
            }
            self.place = Some(place);
        }
        Ok(())
    }

    /// Ends whatever a holder that died left running.
    pub fn end_abandoned(&self, spare: Vec<String>) {
        end_abandoned(&self.claim, spare);
    }

    /// Records the mark of what this holder starts, so that the next can end it all.
    pub fn take_custody(
        &self,
        scope: &ProcessScope,
        spare: Vec<String>,
    ) -> Result<(), galley_store::Error> {
        self.end_abandoned(spare);
        self.claim.set_mark(&scope.token())
    }

    pub fn end_custody(&self, scope: &ProcessScope) {
        end_custody(&self.claim, scope);
    }

    pub fn summary(&self) -> Summary {
        Summary::of(&self.id, &self.state)
    }
}

impl Drop for Claimed {
    fn drop(&mut self) {
        if self.state.exists() {
            self.summary().cache(&self.dir, self.journal.length());
        }
    }
}

fn end_abandoned(claim: &Claim, spare: Vec<String>) {
    if let Some(abandoned) = claim
        .abandoned_mark()
        .and_then(|mark| ProcessScope::from_token(&mark))
    {
        end_custody(claim, &abandoned.sparing(spare));
    }
}

fn end_custody(claim: &Claim, scope: &ProcessScope) {
    scope.end_all();
    // A stale mark only costs the next holder a search.
    let _ = claim.set_mark("");
}

/// The journal says where the file should be, but a crash or a person may have left it elsewhere.
pub(crate) fn find_file(root: &Root, id: &TaskId, state: &State) -> Option<Place> {
    if !state.exists() {
        return None;
    }
    let exists = |place: &Place| root.file(place).symlink_metadata().is_ok();
    let is_own = |place: &Place| exists(place) && peek_task(&root.file(place)).id == *id;
    let named = |folder| Place {
        folder,
        name: state.file.clone(),
    };
    let expected = named(state.status().folder());
    let folders = [
        Folder::Running,
        Folder::Queued,
        Folder::Failed,
        Folder::Done,
        Folder::Archived,
    ];
    let under_any_name = || {
        folders[..2]
            .iter()
            .flat_map(|&folder| root.task_files(folder).unwrap_or_default())
            .find(is_own)
    };
    // A file that was refused, or has been edited since, may not give this id.
    let unclaimed = |place: &Place| {
        exists(place)
            && (state.order.is_none()
                || root.run(&peek_task(&root.file(place)).id).journal_length() == 0)
    };
    (Some(expected.clone()).filter(|place| is_own(place) || unclaimed(place)))
        .or_else(|| folders.map(named).into_iter().find(is_own))
        .or_else(under_any_name)
}
