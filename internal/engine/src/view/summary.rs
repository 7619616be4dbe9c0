//! A task in brief. Each run folder caches its own, so that a listing replays no journal.

use std::fs;
use std::path::PathBuf;

use galley_config::peek_task;
use galley_contract::{CommitId, Failure, FailureKind, Folder, Status, TaskId, Usage};
use galley_store::{Journal, Place, RunDir};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::history::{Hold, State};
use crate::{Engine, Error, Result};

/// A cache of any other version is not read; the journal is.
const CACHE_VERSION: u32 = 1;

const OPEN: &str = "open";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Summary {
    pub id: TaskId,
    pub status: Status,
    pub goal: String,
    pub repo: Option<PathBuf>,
    pub branch: Option<String>,
    pub worktree: Option<PathBuf>,
    pub commit: Option<CommitId>,
    /// Why a queued task has not started.
    pub waiting: Option<String>,
    pub error: Option<Failure>,
    pub pr: Option<PrView>,
    pub usage: Usage,
    pub attempt_count: usize,
    pub priority: i64,
    pub depends_on: Vec<TaskId>,
    /// The task file's name.
    pub file: String,
    pub queued_at: Timestamp,
    pub updated_at: Timestamp,
    /// Its work was accepted, whatever has become of the task since.
    pub accepted: bool,
    pub(crate) hold: Option<Hold>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PrView {
    pub url: String,
    /// `open`, `merged` or `closed`.
    pub status: String,
    /// The names of the forge's checks that fail on the pushed commit.
    pub failing_checks: Vec<String>,
    /// It cannot be merged into its base as it is.
    pub conflicts: bool,
}

impl PrView {
    pub fn is_open(&self) -> bool {
        self.status == OPEN
    }
}

#[derive(Serialize, Deserialize)]
struct Cached<T> {
    version: u32,
    journal_length: u64,
    summary: T,
}

impl Summary {
    pub(crate) fn of(id: &TaskId, state: &State) -> Self {
        let task = state.order.as_ref().map(|order| &order.task);
        Self {
            id: id.clone(),
            status: state.status(),
            goal: state.goal.clone(),
            repo: state.order.as_ref().map(|order| order.repo.clone()),
            branch: state.plan.as_ref().map(|plan| plan.branch.clone()),
            worktree: state
                .plan
                .as_ref()
                .filter(|_| state.owns_folder)
                .map(|plan| plan.path.clone()),
            commit: state.commit.clone(),
            waiting: None,
            error: state.failure.clone(),
            pr: state.forged.pull.as_ref().map(|pull| PrView {
                url: pull.url.clone(),
                status: pull
                    .ending
                    .map_or(OPEN, |ending| ending.status().as_str())
                    .to_owned(),
                failing_checks: pull.health.failing_checks.clone(),
                conflicts: pull.health.conflicts,
            }),
            usage: state.usage,
            attempt_count: state.attempts.len(),
            priority: task.map_or(0, |task| task.priority),
            depends_on: task.map(|task| task.depends_on.clone()).unwrap_or_default(),
            file: state.file.clone(),
            queued_at: state.queued_at,
            updated_at: state.updated_at,
            accepted: (state.is_accepted() || state.forged.resting_status() == Status::Merged)
                && matches!(state.status().folder(), Folder::Done | Folder::Archived),
            hold: state.hold.clone(),
        }
    }

    /// Whoever cancelled a task has already decided.
    pub fn needs_person(&self) -> bool {
        match self.status {
            Status::PrOpened => self
                .pr
                .as_ref()
                .is_some_and(|pr| pr.conflicts || !pr.failing_checks.is_empty()),
            status => status.folder() == Folder::Failed && !self.is_cancelled(),
        }
    }

    pub fn is_cancelled(&self) -> bool {
        self.status == Status::Failed
            && self
                .error
                .as_ref()
                .is_some_and(|error| error.kind == FailureKind::Cancelled)
    }

    /// Also once it has been archived.
    pub(crate) fn is_merged(&self) -> bool {
        self.accepted
            && self
                .pr
                .as_ref()
                .is_some_and(|pr| pr.status == Status::Merged.as_str())
    }

    /// The cache can always be rebuilt, so it is neither synced nor worth an error.
    pub(crate) fn cache(&self, dir: &RunDir, journal_length: u64) {
        let cached = Cached {
            version: CACHE_VERSION,
            journal_length,
            summary: self,
        };
        let _ = serde_json::to_vec(&cached).map(|json| fs::write(cache_file(dir), json));
    }

    /// The command that a user most likely wants next.
    pub fn next_command(&self) -> Option<String> {
        use FailureKind::{
            CheckFailsOnBase, HardStop, HumanDecision, LoopBudgetExhausted, NoProgress,
        };
        let id = &self.id;
        Some(
            match (self.status, self.error.as_ref().map(|error| error.kind)) {
                (Status::Draft, _) => format!("galley task queue {id}"),
                (Status::Queued | Status::Running, _) => format!("galley task logs {id} -f"),
                (Status::Archived | Status::Merged | Status::Closed, _) => return None,
                (Status::PrOpened, _) if self.pr.as_ref().is_some_and(|pr| pr.conflicts) => {
                    format!("galley task requeue {id} --update")
                }
                (Status::Accepted | Status::PrOpened, _) => format!("galley task diff {id}"),
                (_, Some(CheckFailsOnBase)) => format!("galley task approve {id}"),
                (_, Some(HardStop | HumanDecision | LoopBudgetExhausted | NoProgress)) => {
                    format!(
                        "galley task requeue {id} --revision-request \"what to do differently\""
                    )
                }
                _ => format!("galley task requeue {id}"),
            },
        )
    }
}

fn cache_file(dir: &RunDir) -> PathBuf {
    dir.path().join("summary.json")
}

impl Engine {
    /// A task with a history, without `waiting`.
    pub(crate) fn summary(&self, id: &TaskId) -> Result<Summary> {
        let dir = self.root.run(id);
        let cached = fs::read(cache_file(&dir))
            .ok()
            .and_then(|json| serde_json::from_slice::<Cached<Summary>>(&json).ok());
        match cached
            .filter(|it| it.version == CACHE_VERSION && it.journal_length == dir.journal_length())
        {
            Some(cached) => Ok(cached.summary),
            None => Ok(self.brief(id, &self.state(id)?)),
        }
    }

    pub(crate) fn state(&self, id: &TaskId) -> Result<State> {
        let state = State::fold(Journal::open(&self.root.run(id).journal())?.1);
        if state.exists() {
            Ok(state)
        } else {
            Err(Error::Refused(format!(
                "{id} has no history: it has never been queued here"
            )))
        }
    }

    /// A task has ended only once its file has been put away, so that a script that waits for one finds the other.
    pub(super) fn brief(&self, id: &TaskId, state: &State) -> Summary {
        let summary = Summary::of(id, state);
        let running = self.root.file(&Place {
            folder: Folder::Running,
            name: state.file.clone(),
        });
        let is_ending =
            state.status() != Status::Running && running.exists() && self.root.run(id).is_claimed();
        if is_ending {
            Summary {
                status: Status::Running,
                ..summary
            }
        } else {
            summary
        }
    }

    /// A file with no history: a draft, a fresh drop, or the Go program's.
    pub(crate) fn summary_of_file(&self, place: &Place) -> Summary {
        let path = self.root.file(place);
        let peek = peek_task(&path);
        let by_folder = match place.folder {
            Folder::Done => Status::Accepted,
            folder => Status::named(folder.as_str()).unwrap_or(Status::Failed),
        };
        let modified = path
            .metadata()
            .and_then(|file| file.modified())
            .ok()
            .and_then(|time| time.try_into().ok());
        Summary {
            status: peek
                .status
                .filter(|status| status.folder() == place.folder)
                .unwrap_or(by_folder),
            goal: peek.goal,
            repo: peek.cwd.map(PathBuf::from),
            pr: peek.pr_url.map(|url| PrView {
                url,
                status: peek.pr_status.unwrap_or_default(),
                ..PrView::default()
            }),
            file: place.name.clone(),
            queued_at: modified.unwrap_or_default(),
            updated_at: modified.unwrap_or_default(),
            ..Summary::of(&peek.id, &State::default())
        }
    }
}
