//! Letting a task into the queue, whether a command brought its file or someone dropped it there.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use galley_config::peek_task;
use galley_contract::{Failure, FailureKind, Folder, Phase, Status, TaskId};
use galley_store::{At, Place, is_task_file_name};

use super::inputs::with_copies;
use super::inspect::Sound;
use crate::claimed::{Claimed, find_file};
use crate::history::{Event, Order};
use crate::{ActivityKind, Draft, Engine, Error, Result};

/// What a file in `tasks/queued` turned out to be.
pub(crate) enum Arrival {
    Ready(Box<Claimed>),
    /// It has faults, and is in `tasks/failed` now.
    Refused(Box<Claimed>),
    /// Another process has its id just now.
    Busy,
    Gone,
}

impl Engine {
    /// Checks a task and queues a copy of its file, or with `take` the file itself.
    pub fn queue(&self, draft: &Draft, reason: Option<String>, take: bool) -> Result<TaskId> {
        let task = self.admit_draft(draft, reason)?;
        if take && task.place != self.root.place_of(&draft.path) && draft.path.exists() {
            fs::remove_file(&draft.path).at(&draft.path)?;
        }
        Ok(task.id.clone())
    }

    pub(crate) fn admit_draft(&self, draft: &Draft, reason: Option<String>) -> Result<Claimed> {
        let sound = self.sound(draft, None)?;
        let id = sound.id.clone();
        let duplicate = |why| {
            Error::Refused(format!(
                "{why}. Give this one another `id`, or go on with that one: galley task requeue {id}"
            ))
        };
        if let Some(why) = self.id_in_use(&id, &draft.path)? {
            return Err(duplicate(why));
        }
        let mut task = self.claim(&id)?;
        if task.state.order.is_some() && (task.state.plan.is_some() || task.place.is_some()) {
            return Err(duplicate(format!(
                "a task with the id {id} has already been queued"
            )));
        }
        let order = with_copies(sound, &task.dir, None, false)?;
        let name = draft.file_name();
        let name = if is_task_file_name(&name) {
            name
        } else {
            format!("{id}.yaml")
        };
        let place = match self
            .root
            .place_of(&draft.path)
            .filter(|place| place.folder == Folder::Queued)
        {
            Some(place) => place,
            None => self
                .root
                .add_task_file(Folder::Queued, &name, &draft.content)?,
        };
        task.dir.forget_cancel()?;
        task.record(Event::Queued {
            file: place.name.clone(),
            order: Box::new(order),
            reason,
        })?;
        self.replace_refused_file(&mut task, place)?;
        task.file()?;
        Ok(task)
    }

    /// Claims the task of a file in `tasks/queued`, admitting it first if it is new or has been edited.
    pub(crate) fn receive(&self, place: &Place) -> Result<Arrival> {
        let path = self.root.file(place);
        if path.symlink_metadata().is_err() {
            return Ok(Arrival::Gone);
        }
        let id = peek_task(&path).id;
        let Some(mut task) = self.try_claim(&id)? else {
            return if self.has_other_file(&id, place) {
                self.refuse_duplicate(&id, place)
            } else {
                Ok(Arrival::Busy)
            };
        };
        if path.symlink_metadata().is_err() {
            return Ok(Arrival::Gone);
        }
        // A task that was refused has only held its id for a corrected file.
        let is_taken =
            task.state.order.is_some() && task.place.as_ref().is_some_and(|own| own != place);
        if is_taken || !task.state.exists() && self.finished_twin(&id).is_some() {
            return self.refuse_duplicate(&id, place);
        }
        self.replace_refused_file(&mut task, place.clone())?;
        match self.read_again(&mut task, &path) {
            Ok(()) => Ok(Arrival::Ready(Box::new(task))),
            Err(Error::Invalid(report)) => {
                let faults = report.errors.iter().map(|it| {
                    format!(
                        "{}:{}:{}: {} ({})",
                        place.name, it.line, it.column, it.message, it.fix
                    )
                });
                self.refuse(task, place, faults.collect::<Vec<_>>().join("\n"))
            }
            Err(Error::Store(error)) => Err(error.into()),
            Err(other) => self.refuse(task, place, other.to_string()),
        }
    }

    /// The refused file goes to the task's evidence. In `tasks/failed` it would hold the name, and belong to no task.
    fn replace_refused_file(&self, task: &mut Claimed, corrected: Place) -> Result<()> {
        let refused = task
            .place
            .replace(corrected)
            .filter(|place| place.folder == Folder::Failed);
        let is_own = |id: TaskId| id == task.id || self.root.run(&id).journal_length() == 0;
        let file = refused
            .map(|place| self.root.file(&place))
            .filter(|file| is_own(peek_task(file).id));
        let Some(file) = file else { return Ok(()) };
        let kept = task.dir.path().join(format!(
            "refused-{}.yaml",
            jiff::Timestamp::now().as_millisecond()
        ));
        Ok(fs::rename(&file, kept).at(&file)?)
    }

    /// Whether a task that someone else holds has a file other than the one at `place`.
    fn has_other_file(&self, id: &TaskId, place: &Place) -> bool {
        // Its holder may be moving its file about meanwhile, and any move changes this time.
        let changed = || {
            self.root
                .file(place)
                .symlink_metadata()
                .ok()
                .map(|it| (it.ino(), it.ctime(), it.ctime_nsec()))
        };
        let before = changed();
        let own = self
            .state(id)
            .ok()
            .filter(|it| it.order.is_some())
            .and_then(|it| find_file(&self.root, id, &it));
        own.is_some_and(|own| own != *place) && changed() == before
    }

    /// The fault is recorded under an id of its own, so that the other task's history is not touched.
    fn refuse_duplicate(&self, id: &TaskId, place: &Place) -> Result<Arrival> {
        let _one_daemon = self.root.lock("duplicates")?;
        if self.root.file(place).symlink_metadata().is_err() {
            return Ok(Arrival::Gone);
        }
        let why = format!(
            "{}: another task already has the id {id}. Give this one another `id`",
            place.name
        );
        match self.try_claim(&self.free_id(&format!("{id}-duplicate"), |_| true))? {
            Some(twin) => self.refuse(twin, place, why),
            None => Ok(Arrival::Busy),
        }
    }

    fn read_again(&self, task: &mut Claimed, path: &Path) -> Result<()> {
        let (draft, earlier) = (Draft::dropped(path)?, task.state.order.clone());
        let document = draft.parse();
        let is_waiting = matches!(task.state.status(), Status::Queued | Status::Running);
        if is_waiting
            && document.report.is_valid()
            && earlier
                .as_ref()
                .is_some_and(|it| document.value.as_ref() == Some(&it.task))
        {
            return Ok(());
        }
        let (sound, report) = self.inspect(&draft, document, earlier.as_deref())?;
        for warning in &report.warnings {
            self.say(&task.id, ActivityKind::Warning, &warning.to_string());
        }
        let order =
            Box::new(self.order_for(task, sound.ok_or(Error::Invalid(report))?, is_waiting)?);
        if task.state.plan.is_none() {
            task.record(Event::Queued {
                file: draft.file_name(),
                order,
                reason: None,
            })?;
        } else {
            let reason = if is_waiting {
                "its file was edited"
            } else {
                "its file was moved back to the queue"
            };
            task.record(Event::Requeued {
                order,
                reason: Some(reason.to_owned()),
                request: None,
                update: false,
            })?;
        }
        Ok(())
    }

    /// A task that has started belongs to its repository for good.
    pub(crate) fn order_for(
        &self,
        task: &Claimed,
        sound: Sound,
        keep_inputs: bool,
    ) -> Result<Order> {
        let earlier = task.state.order.as_deref();
        if task.state.plan.is_some()
            && earlier.is_some_and(|earlier| earlier.repo != sound.order.repo)
        {
            let why = format!(
                "{} has started in another repository. Put `scope.cwd` back, or give the file a new `id`",
                task.id
            );
            return Err(Error::Refused(why));
        }
        let is_moved = |earlier: &Order| earlier.task.worktree != sound.order.task.worktree;
        if task.state.tree.is_some() && earlier.is_some_and(is_moved) {
            let why = "It has started, so it keeps its branch and its folder, and only `task requeue --update` takes \
                       in another `worktree.base`. To start afresh, give the file a new `id`";
            self.say(&task.id, ActivityKind::Warning, why);
        }
        with_copies(sound, &task.dir, earlier, keep_inputs)
    }

    fn refuse(&self, mut task: Claimed, place: &Place, message: String) -> Result<Arrival> {
        let failure = Failure::new(
            Phase::Intake,
            FailureKind::InvalidTask,
            galley_review::redact(&message),
        );
        let goal = peek_task(&self.root.file(place)).goal;
        task.record(Event::Refused {
            file: place.name.clone(),
            goal,
            failure,
        })?;
        task.place = Some(place.clone());
        task.file()?;
        self.announce(&task);
        Ok(Arrival::Refused(Box::new(task)))
    }

    /// Says which other task has `id`, if one has.
    pub(super) fn id_in_use(&self, id: &TaskId, file: &Path) -> Result<Option<String>> {
        let own = self.root.place_of(file);
        if let Ok(task) = self.summary(id) {
            let is_own = own
                == Some(Place {
                    folder: task.status.folder(),
                    name: task.file.clone(),
                });
            let was_refused = task.repo.is_none();
            // Taking a file out of the queue before it starts withdraws the task.
            let was_withdrawn = task.status == Status::Queued
                && task.branch.is_none()
                && find_file(&self.root, id, &self.state(id)?).is_none();
            let is_taken = !is_own && !was_refused && !was_withdrawn;
            return Ok(is_taken
                .then(|| format!("a task with the id {id} already exists ({})", task.status)));
        }
        let mut dropped = self.root.task_files(Folder::Queued)?;
        // Reading is much cheaper than parsing, and rules nearly every file out.
        dropped.retain(|place| {
            let path = self.root.file(place);
            let mentions = || {
                path.is_file()
                    && fs::read_to_string(&path).map_or(true, |text| text.contains(id.as_str()))
            };
            (TaskId::from_file_name(&place.name) == *id || mentions()) && peek_task(&path).id == *id
        });
        let twin = dropped
            .into_iter()
            .chain(self.finished_twin(id))
            .find(|place| Some(place) != own.as_ref());
        Ok(twin.map(|place| {
            format!(
                "a task with the id {id} already exists in tasks/{}/{}",
                place.folder, place.name
            )
        }))
    }

    /// A finished task from before this root had histories, as after a switch from the Go program.
    fn finished_twin(&self, id: &TaskId) -> Option<Place> {
        let places = [Folder::Done, Folder::Failed]
            .into_iter()
            .flat_map(|folder| {
                ["yaml", "yml"].map(|extension| Place {
                    folder,
                    name: format!("{id}.{extension}"),
                })
            });
        let mut places = places.chain(self.finished_files.find(&self.root, id));
        places.find(|place| {
            self.root.file(place).is_file() && peek_task(&self.root.file(place)).id == *id
        })
    }

    /// An id like `wanted` that no task has.
    pub(crate) fn free_id(&self, wanted: &str, is_usable: impl Fn(&TaskId) -> bool) -> TaskId {
        let first = TaskId::from_text(wanted);
        let numbered = (2..10_000).filter_map(|number| format!("{first}-{number}").parse().ok());
        let mut ids = [first.clone()].into_iter().chain(numbered);
        ids.find(|id| self.root.run(id).journal_length() == 0 && is_usable(id))
            .unwrap_or(first.clone())
    }
}
