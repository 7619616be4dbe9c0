//! Reading and checking the file of a schedule.

use std::path::{Path, PathBuf};

use galley_config::{Document, Report, Task, peek_task};
use galley_contract::{Error, TaskId};
use galley_store::{Root, is_task_file_name};
use jiff::{Timestamp, ZonedDateTime};

use super::cron::Cron;
use crate::folders::modified;
use crate::services::Services;
use crate::{Result, TaskSource, intake, words};

/// The longest name that leaves room in an id for a date and a number.
const MAX_NAME_LENGTH: usize = 70;
const EXAMPLE: &str = "Write the minute, hour, day, month and weekday in quotes, as in \
                       `schedule: \"30 2 * * mon-fri\"`";

/// A schedule whose file has no faults.
pub(crate) struct Schedule {
    pub name: TaskId,
    pub(super) cron: Cron,
    /// When its file was last written.
    pub(super) written: Timestamp,
    path: PathBuf,
    /// The task, without its `schedule`.
    task: Task,
}

/// A file in `schedules/`, whatever it holds.
pub(super) struct Entry {
    pub path: PathBuf,
    pub name: TaskId,
    /// An earlier file that has the same name.
    twin: Option<PathBuf>,
}

/// The files in `schedules/`, in order.
pub(crate) fn files(root: &Root) -> Result<Vec<PathBuf>> {
    let folder = root.schedules();
    let mut names = galley_store::names_in(&folder)?;
    names.retain(|name| is_task_file_name(name));
    names.sort();
    Ok(names.iter().map(|name| folder.join(name)).collect())
}

/// Each of the [`files`] with its schedule's name.
pub(super) fn entries(root: &Root) -> Result<Vec<Entry>> {
    let mut entries: Vec<Entry> = Vec::new();
    for path in files(root)? {
        let name = peek_task(&path).id;
        let twin = entries.iter().find(|other| other.name == name);
        let twin = twin.map(|other| other.path.clone());
        entries.push(Entry { path, name, twin });
    }
    Ok(entries)
}

impl Entry {
    pub fn has_twin(&self) -> bool {
        self.twin.is_some()
    }

    /// The schedule, or its faults.
    pub fn read(&self, services: &Services) -> Result<Schedule> {
        let source = TaskSource::read(&self.path)?;
        let (schedule, report) = check(services, &source, self.twin.as_deref())?;
        Ok(schedule.ok_or(report)?)
    }
}

/// Whether `path` names a file in the root's `schedules/`.
pub(crate) fn is_schedule(root: &Root, path: &Path) -> bool {
    let real_parent = || {
        std::path::absolute(path)
            .ok()?
            .parent()?
            .canonicalize()
            .ok()
    };
    let folder = root.schedules().canonicalize();
    folder.is_ok_and(|folder| real_parent() == Some(folder))
}

/// Every fault of a file in `schedules/`, and the schedule if there is none.
pub(crate) fn inspect(
    services: &Services,
    source: &TaskSource,
) -> Result<(Option<Schedule>, Report)> {
    let entries = entries(&services.root)?;
    let is_own = |entry: &Entry| entry.path.file_name() == source.path.file_name();
    let twin = entries.into_iter().find(is_own).and_then(|own| own.twin);
    check(services, source, twin.as_deref())
}

/// The task file that a run of `source` would have, if `source` is a schedule.
pub(crate) fn sample_run(services: &Services, source: &TaskSource) -> Result<Option<TaskSource>> {
    if !is_schedule(&services.root, &source.path) {
        return Ok(None);
    }
    let (schedule, report) = inspect(services, source)?;
    let schedule = schedule.ok_or(report)?;
    Ok(Some(schedule.run(
        &schedule.id_at(&services.root, &ZonedDateTime::now()),
    )))
}

fn check(
    services: &Services,
    source: &TaskSource,
    twin: Option<&Path>,
) -> Result<(Option<Schedule>, Report)> {
    let mut document = source.parse();
    let Some(task) = &mut document.value else {
        return Ok((None, document.report));
    };
    let text = task.schedule.take();
    let task = task.clone();
    let Some(name) = task.id.clone() else {
        return Ok((None, document.report));
    };
    let cron = match text {
        Some(text) => Cron::parse(&text),
        None => Err("a file in schedules/ needs a `schedule`".to_owned()),
    };
    let cron = cron.map_err(|fault| document.error("schedule", fault, EXAMPLE));
    check_name(&name, twin, &mut document);
    for (key, value) in [
        ("branch", &task.worktree.branch),
        ("path", &task.worktree.path),
    ] {
        if value.is_some() {
            let message = format!("the runs of a schedule cannot share one `worktree.{key}`");
            let fix = "Remove the key, so that each run gets its own";
            document.error(&format!("worktree.{key}"), message, fix);
        }
    }
    // Without it, the repository would depend on the folder that the daemon was started in.
    if task.scope.cwd.is_none() {
        let message = "a schedule must name its repository in `scope.cwd`";
        let fix = "Set `scope.cwd` to the path of a git checkout, such as ~/code/app";
        document.error("scope.cwd", message, fix);
        return Ok((None, document.report));
    }
    let (validated, report) = intake::inspect(services, source, document, None)?;
    let (Some(_), Ok(cron)) = (validated, cron) else {
        return Ok((None, report));
    };
    let written = modified(&source.path).and_then(|time| time.try_into().ok());
    let schedule = Schedule {
        name,
        cron,
        written: written.unwrap_or_else(Timestamp::now),
        path: source.path.clone(),
        task,
    };
    Ok((Some(schedule), report))
}

fn check_name(name: &TaskId, twin: Option<&Path>, document: &mut Document<Task>) {
    if let Some(twin) = twin {
        let message = format!("the schedule {} is called {name} too", words::path(twin));
        document.error("id", message, "Give each schedule its own `id`");
    } else if name.as_str().len() > MAX_NAME_LENGTH {
        let message = "the schedule's name leaves no room for a date in the ids of its runs";
        let fix = format!("Give it an `id` of at most {MAX_NAME_LENGTH} characters");
        document.error("id", message, fix);
    }
}

/// Adds the fault of a task that has a `schedule`, and is about to be taken as a single task.
pub(crate) fn refuse_schedule_key(root: &Root, source: &TaskSource, document: &mut Document<Task>) {
    if is_schedule(root, &source.path) {
        let message = "this file is a schedule, and only a daemon queues its runs";
        let fix = "To run it once now, queue a copy that has no `schedule`";
        return document.error("schedule", message, fix);
    }
    let folder = words::path(&root.schedules());
    let message = format!("`schedule` only works in a file in {folder}");
    let fix = "Move the file there, or remove the key to run the task once";
    document.error("schedule", message, fix);
}

/// Why a schedule cannot run, with each fault of its file on a line.
pub(super) fn describe(error: &Error) -> String {
    let Some(report) = error.find_source::<Report>() else {
        return error.to_string();
    };
    let lines = report.errors.iter();
    let lines: Vec<String> = lines
        .map(|fault| format!("{fault} ({})", fault.fix))
        .collect();
    lines.join("\n")
}

impl Schedule {
    /// An id for the run that is due at `time`, which no task has.
    pub(super) fn id_at(&self, root: &Root, time: &ZonedDateTime) -> TaskId {
        let dated = format!("{}-{}", self.name, time.strftime("%Y-%m-%d-%H%M"));
        intake::free_id(root, &dated, |_| true)
    }

    /// The task file of one run. Its relative paths start in `schedules/`.
    pub(super) fn run(&self, id: &TaskId) -> TaskSource {
        let task = Task {
            id: Some(id.clone()),
            ..self.task.clone()
        };
        let file = words::path(&self.path).replace('\n', " ");
        TaskSource {
            path: self.path.with_file_name(format!("{id}.yaml")),
            content: format!("# One run of the schedule {file}\n{}", task.to_yaml()).into_bytes(),
            origin: self.path.parent().map(Path::to_owned),
        }
    }
}
