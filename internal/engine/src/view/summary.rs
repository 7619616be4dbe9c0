//! A task in brief.

use std::path::{Path, PathBuf};

use galley_config::peek_task;
use galley_contract::{
    CommitId, Error, Failure, FailureKind, Folder, Status, TaskId, Usage, digest,
};
use galley_store::{Place, Root};
use galley_task::{Task, WaitReason};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Mark, Remarks, TaskState};
use crate::folders::modified;
use crate::{LandingView, Result};

const OPEN: &str = "open";

/// A task's line in a list.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Summary {
    pub id: TaskId,
    pub status: Status,
    pub goal: String,
    pub repo: Option<PathBuf>,
    pub branch: Option<String>,
    pub worktree: Option<PathBuf>,
    pub commit: Option<CommitId>,
    /// Why a queued task has not started, or what a running one's job waits for.
    pub waiting: Option<String>,
    /// Why a queued or running task will not go on until a person acts, and what to do.
    #[serde(default)]
    pub stuck: Option<String>,
    /// Present if its jobs go to workers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workers: Option<PlacementView>,
    pub error: Option<Failure>,
    pub pr: Option<PrView>,
    /// The number of the issue that its goal came from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub issue: Option<u64>,
    /// Whether a model wrote and queued it.
    #[serde(default)]
    pub by_model: bool,
    pub landing: Option<LandingView>,
    pub usage: Usage,
    pub attempt_count: usize,
    pub priority: i64,
    pub depends_on: Vec<TaskId>,
    #[serde(default)]
    pub tags: Vec<String>,
    /// The name of the task's file.
    pub file: String,
    pub queued_at: Timestamp,
    pub updated_at: Timestamp,
    /// Whether its work was accepted, whatever has become of the task since.
    pub accepted: bool,
    /// When its work was last accepted. A cache that lacks this field is made again.
    #[serde(deserialize_with = "Option::deserialize")]
    pub accepted_at: Option<Timestamp>,
    /// The reasons to read its accepted work more closely.
    pub marks: Vec<Mark>,
    /// Whether `gc` has removed its branch, refs and evidence.
    #[serde(default)]
    pub pruned: bool,
    pub(crate) hold: Option<WaitReason>,
}

/// Where a task's jobs run, if that is not this machine.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlacementView {
    pub queue: String,
    /// The worker that has the task's job just now.
    pub worker: Option<String>,
    /// The worker that last took one of its jobs.
    pub last_worker: Option<String>,
}

impl PlacementView {
    fn of(task: &Task) -> Option<Self> {
        let workers = task.settings()?.workers.as_ref()?;
        Some(Self {
            queue: workers.temporal.queue.clone(),
            worker: task.remote.unreturned().and_then(|job| job.worker.clone()),
            last_worker: task.remote.last_worker.clone(),
        })
    }

    /// The place in a few words, as after "runs on".
    pub fn words(&self) -> String {
        match (&self.worker, &self.last_worker) {
            (Some(worker), _) => format!("the worker {worker}"),
            (None, Some(last)) => format!("workers, last on {last}"),
            (None, None) => "workers".to_owned(),
        }
    }
}

/// A task's pull request.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PrView {
    pub url: String,
    /// `open`, `merged` or `closed`.
    pub status: String,
    /// The names of the forge's checks that fail on the pushed commit.
    pub failing_checks: Vec<String>,
    /// Whether it cannot be merged into its base as it is.
    pub conflicts: bool,
}

impl PrView {
    pub fn is_open(&self) -> bool {
        self.status == OPEN
    }
}

impl Summary {
    pub(crate) fn of(id: &TaskId, task: &Task) -> Self {
        let spec = task.admitted.as_ref().map(|admitted| &admitted.spec);
        let checkout = task.checkout.as_ref();
        let was_accepted = task.is_accepted() || task.forge.finished_status() == Status::Merged;
        let accepted =
            was_accepted && matches!(task.status().folder(), Folder::Done | Folder::Archived);
        let attempts = task.attempts.iter().rev();
        let mut judged = attempts.filter(|it| !task.landing.carried.contains(&it.number));
        Self {
            id: id.clone(),
            status: task.status(),
            goal: task.goal.clone(),
            repo: task.admitted.as_ref().map(|admitted| admitted.repo.clone()),
            branch: checkout.map(|checkout| checkout.plan.branch.clone()),
            worktree: checkout
                .filter(|checkout| checkout.owns_folder())
                .map(|checkout| checkout.plan.path.clone()),
            commit: task.commit().cloned(),
            stuck: None,
            waiting: match task.status() {
                Status::Running => task.remote.unreturned().and_then(|job| job.waiting.clone()),
                _ => None,
            },
            workers: PlacementView::of(task),
            error: task.failure().cloned(),
            pr: task.forge.pull.as_ref().map(|pull| PrView {
                url: pull.url.clone(),
                status: pull
                    .ending
                    .map_or(OPEN, |ending| ending.status().as_str())
                    .to_owned(),
                failing_checks: pull.health.failing_checks.clone(),
                conflicts: pull.health.conflicts,
            }),
            issue: task.issue(),
            by_model: task.is_by_model(),
            landing: LandingView::of(task),
            usage: task.usage,
            attempt_count: task.attempts.len(),
            priority: spec.map_or(0, |spec| spec.priority),
            depends_on: spec.map(|spec| spec.depends_on.clone()).unwrap_or_default(),
            tags: spec.map(|spec| spec.tags.clone()).unwrap_or_default(),
            file: task.file.clone(),
            queued_at: task.queued_at,
            updated_at: task.updated_at,
            accepted,
            accepted_at: judged.find_map(|attempt| attempt.accepted_at),
            marks: if accepted {
                Remarks::of(task).marks()
            } else {
                Vec::new()
            },
            pruned: task.is_pruned,
            hold: task.wait_reason().cloned(),
        }
    }

    /// For a file with no history: a draft, a fresh drop, or the Go program's.
    pub(crate) fn of_file(root: &Root, place: &Place) -> Self {
        let path = root.file(place);
        let peek = peek_task(&path);
        let by_folder = match place.folder {
            Folder::Done => Status::Accepted,
            folder => Status::named(folder.as_str()).unwrap_or(Status::Failed),
        };
        let pr_status = peek.pr_status.unwrap_or_default();
        let written = time_written(&path);
        Self {
            status: peek
                .status
                .filter(|status| status.folder() == place.folder)
                .unwrap_or(by_folder),
            goal: peek.goal,
            tags: peek.tags,
            depends_on: peek.depends_on,
            repo: peek.cwd.map(PathBuf::from),
            pr: peek.pr_url.map(|url| PrView {
                url,
                status: pr_status,
                ..PrView::default()
            }),
            file: place.name.clone(),
            queued_at: written,
            updated_at: written,
            ..Self::of(&peek.id, &Task::default())
        }
    }

    /// Where its file should be.
    pub(crate) fn place(&self) -> Place {
        Place {
            folder: self.status.folder(),
            name: self.file.clone(),
        }
    }

    /// Why it stopped, unless it has been put away since.
    pub fn failure_kind(&self) -> Option<FailureKind> {
        let failure = self.error.as_ref()?;
        (self.status != Status::Archived).then_some(failure.kind)
    }

    /// Its status as a person is told it, such as "needs you".
    pub fn label(&self) -> &'static str {
        match self.state() {
            TaskState::Interrupted => "interrupted",
            TaskState::Blocked => "blocked",
            _ => self.status.label(self.failure_kind()),
        }
    }

    /// Its status as the rest of a sentence that starts with its id.
    pub fn predicate(&self) -> String {
        self.status.predicate(self.failure_kind())
    }

    /// Why it stopped, if [`Self::label`] does not say that already.
    pub fn unlabelled_kind(&self) -> Option<FailureKind> {
        let kind = self.failure_kind()?;
        (self.label() == self.status.label(None)).then_some(kind)
    }

    /// Whether it is queued or running.
    pub fn is_active(&self) -> bool {
        matches!(self.status, Status::Queued | Status::Running)
    }

    /// Whether it waits for a person.
    pub fn needs_person(&self) -> bool {
        self.state().needs_person()
    }

    /// A digest of what a person decides on. It changes when the task stops, is queued again or
    /// gets another commit, and not while it goes from step to step.
    pub fn version(&self) -> String {
        let mut text = self.queued_at.to_string();
        if !self.is_active() {
            let state = (
                self.status,
                self.failure_kind(),
                self.attempt_count,
                &self.commit,
            );
            text += &format!("{state:?}");
        }
        format!("{:.16}", digest(text))
    }

    /// Fails if someone has `seen` another version of the task than this.
    pub fn check_version(&self, seen: Option<&str>) -> Result {
        if seen.is_none_or(|seen| seen == self.version()) {
            return Ok(());
        }
        let message = format!(
            "{} has moved on since you saw it, so nothing was done. It {} now",
            self.id,
            self.predicate()
        );
        Err(Error::conflict(message).hint("Look at it again"))
    }

    pub fn is_cancelled(&self) -> bool {
        self.status == Status::Failed
            && self
                .error
                .as_ref()
                .is_some_and(|error| error.kind == FailureKind::Cancelled)
    }

    /// Whether it has landed or its pull request was merged, also once the task has been archived.
    pub(crate) fn is_merged(&self) -> bool {
        let pull_is_merged = self
            .pr
            .as_ref()
            .is_some_and(|pr| pr.status == Status::Merged.as_str());
        self.landed().is_some() || (self.accepted && pull_is_merged)
    }

    /// The command that a user most likely wants next.
    pub fn next_command(&self) -> Option<String> {
        use FailureKind::{CheckFailsOnBase, HardStop, NoProgress};
        let id = &self.id;
        if self.status == Status::Accepted && self.landing.is_some() {
            return Some(self.land_command());
        }
        Some(
            match (self.status, self.error.as_ref().map(|error| error.kind)) {
                (Status::Draft, _) => format!("galley task queue {id}"),
                (Status::Queued | Status::Running, _) => format!("galley task logs {id} -f"),
                (Status::Archived | Status::Merged | Status::Closed, _) => return None,
                (Status::PrOpened, _) if self.pr.as_ref().is_some_and(|pr| pr.conflicts) => {
                    format!("galley task requeue {id} --update")
                }
                (Status::Accepted | Status::PrOpened, _) => format!("galley task diff {id}"),
                (_, Some(FailureKind::Taken)) => format!("galley task submit {id}"),
                (_, Some(FailureKind::Question)) => {
                    format!("galley task answer {id} \"your answer\"")
                }
                (_, Some(CheckFailsOnBase)) if self.attempt_count > 0 => {
                    format!("galley task approve {id}")
                }
                (_, Some(HardStop | NoProgress)) => {
                    format!(
                        "galley task requeue {id} --revision-request \"what to do differently\""
                    )
                }
                _ => format!("galley task requeue {id}"),
            },
        )
    }
}

/// When a file was last written, or the start of 1970 if that cannot be told.
pub(super) fn time_written(path: &Path) -> Timestamp {
    modified(path)
        .and_then(|time| time.try_into().ok())
        .unwrap_or_default()
}
