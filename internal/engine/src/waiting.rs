//! Why a queued task has not started.

use std::cell::LazyCell;
use std::collections::VecDeque;
use std::path::Path;

use galley_contract::{Folder, OrLog, Status, TaskId, one_line};
use galley_store::{Place, Root, is_full};
use galley_task::WaitReason;
use jiff::{SignedDuration, Timestamp};

use crate::daemon::Forecast;
use crate::services::Services;
use crate::{Summary, words};

const FIRST_RETRY: SignedDuration = SignedDuration::from_secs(5);
const MAX_RETRY: SignedDuration = SignedDuration::from_mins(10);

/// What a task waits for, in words.
#[derive(Debug)]
pub(crate) struct Explanation {
    pub text: String,
    /// Whether it will not pass soon unless a person acts.
    pub is_lasting: bool,
    /// What a person has to do for this task alone, in a sentence. A wait that holds the whole
    /// queue has none, and nor has one for a task that may yet be accepted.
    pub remedy: Option<String>,
}

impl Explanation {
    fn new(text: String, is_lasting: bool) -> Self {
        Self {
            text,
            is_lasting,
            remedy: None,
        }
    }

    fn with_remedy(text: String, remedy: String) -> Self {
        Self {
            text,
            is_lasting: true,
            remedy: Some(remedy),
        }
    }
}

/// What holds a queued task back, if a free slot would not start it.
pub(crate) fn explain(services: &Services, task: &Summary) -> Option<Explanation> {
    if task.status != Status::Queued {
        return None;
    }
    if let Some(wait) = for_dependencies(services, task) {
        return Some(wait);
    }
    if let Some(text) = full_disk(&services.root, task) {
        return Some(Explanation::new(text, true));
    }
    let reason = task.hold.as_ref()?;
    let is_new_daemon = services.started_at > Some(task.updated_at);
    if is_new_daemon && matches!(reason, WaitReason::Retry { .. }) {
        return None;
    }
    if crate::sandboxes::is_worth_retrying(services, task, reason)
        || crate::dispatch::is_worth_retrying(services, task, reason)
    {
        return None;
    }
    explain_reason(services, reason)
}

/// The dependencies that a task lacks, if it lacks any.
pub(crate) fn for_dependencies(services: &Services, task: &Summary) -> Option<Explanation> {
    let unmet: Vec<Explanation> = awaited(task)
        .iter()
        .filter_map(|id| unmet_dependency(services, id))
        .collect();
    let texts: Vec<&str> = unmet.iter().map(|unmet| unmet.text.as_str()).collect();
    (!unmet.is_empty()).then(|| Explanation {
        text: format!("it depends on {}", texts.join(", and on ")),
        is_lasting: unmet.iter().any(|unmet| unmet.is_lasting),
        remedy: unmet.iter().find_map(|unmet| unmet.remedy.clone()),
    })
}

/// Says which of the disks that a task writes to is full, if one is.
pub(crate) fn full_disk(root: &Root, task: &Summary) -> Option<String> {
    Some(format!(
        "the disk that holds {} is full. Free some space; `galley gc` may help",
        full_folder(root, task)?.display()
    ))
}

/// A folder that a task writes to and whose disk is full, if there is one.
pub(crate) fn full_folder<'a>(root: &'a Root, task: &'a Summary) -> Option<&'a Path> {
    let beside_worktree = task.worktree.as_deref().and_then(Path::parent);
    let folders = [Some(root.path()), task.repo.as_deref(), beside_worktree];
    folders.into_iter().flatten().find(|folder| is_full(folder))
}

/// The wait after the same step has failed `earlier` times already, in a way that passes by itself.
pub(crate) fn retry_later(earlier: u32, cause: &str) -> WaitReason {
    let wait = (FIRST_RETRY * (1 << earlier.min(8))).min(MAX_RETRY);
    let now = Timestamp::now();
    WaitReason::Retry {
        at: now.saturating_add(wait).unwrap_or(now),
        cause: one_line(&galley_review::redact(cause), 500),
    }
}

/// `None` if the reason no longer holds.
pub(crate) fn explain_reason(services: &Services, reason: &WaitReason) -> Option<Explanation> {
    match reason {
        WaitReason::Provider(provider) => {
            let pause = services
                .root
                .last_pause(provider)
                .or_log("read a provider's pause")??;
            if pause.until <= Timestamp::now() {
                return None;
            }
            let until = words::moment(pause.until);
            let then = if pause.needs_person {
                ", then run `galley daemon resume`"
            } else {
                ""
            };
            let text = format!(
                "{} is paused until {until}: {}{then}",
                pause.name(),
                pause.reason
            );
            Some(Explanation::new(text, pause.needs_person))
        }
        WaitReason::Retry { at, cause } => (*at > Timestamp::now()).then(|| {
            let at = words::moment(*at);
            Explanation::new(format!("it is tried again at {at}, since {cause}"), false)
        }),
        WaitReason::Sandbox { cause, .. } => Some(Explanation::with_remedy(
            cause.clone(),
            "`galley doctor` says what the sandbox needs.".to_owned(),
        )),
        WaitReason::Workers { cause, .. } => Some(Explanation::new(cause.clone(), true)),
        WaitReason::DailySpend => {
            let cap = services.config.max_daily_cost_usd?;
            let today = services
                .root
                .spent_on(words::today())
                .or_log("read today's spending")?;
            let spent = today.metered_usd();
            let text = format!(
                "today's spending of ${spent:.2} has reached max_daily_cost_usd (${cap:.2}). It \
                 goes on tomorrow, or when you raise that in daemon.yaml"
            );
            (spent >= cap).then_some(Explanation::new(text, true))
        }
    }
}

/// Whether [`for_dependencies`] has anything to say, without the cost of finding the words.
pub(crate) fn lacks_dependency(services: &Services, task: &Summary) -> bool {
    awaited(task).iter().any(|id| {
        let other = services.tasks.dependency(id).or_log("read a dependency");
        !other.flatten().is_some_and(|other| can_be_built_on(&other))
    })
}

fn can_be_built_on(dependency: &Summary) -> bool {
    dependency.accepted && dependency.status != Status::Closed
}

/// A task that has stopped or is missing, and that `task` waits for directly or through other
/// queued tasks.
fn stopped_dependency(services: &Services, task: &Summary) -> Option<TaskId> {
    /// With no limit, listing a long chain of tasks would read each once for every later one.
    const MAX_VISITED: usize = 20;

    if task.status != Status::Queued {
        return None;
    }
    let mut waiting = VecDeque::from(awaited(task).to_vec());
    for _ in 0..MAX_VISITED {
        let id = waiting.pop_front()?;
        let below = services.tasks.dependency(&id).or_log("read a dependency");
        match below.flatten() {
            Some(below) if can_be_built_on(&below) || below.status == Status::Running => {}
            Some(below) if below.status == Status::Queued => {
                waiting.extend(awaited(&below).iter().cloned());
            }
            _ => return Some(id),
        }
    }
    None
}

fn unmet_dependency(services: &Services, id: &TaskId) -> Option<Explanation> {
    let stuck = |text: String, remedy: String| {
        let remedy = format!("{remedy}, or correct `depends_on` in this task's file.");
        Some(Explanation::with_remedy(text, remedy))
    };
    let see = format!("see `galley task show {id}`");
    let task = match services.tasks.dependency(id).or_log("read a dependency") {
        None => {
            let text = format!("{id}, whose history cannot be read; {see}");
            return stuck(text, format!("Repair the history of {id}"));
        }
        Some(None) => {
            return stuck(
                format!("{id}, which has not been queued"),
                format!("Queue {id}"),
            );
        }
        Some(Some(task)) => task,
    };
    if can_be_built_on(&task) {
        return None;
    }
    if let Some(cause) = stopped_dependency(services, &task) {
        let text = format!("{id}, which cannot start until {cause} is accepted");
        return Some(Explanation::new(text, true));
    }
    let text = format!("{id}, which {}", task.predicate());
    let is_lasting = match task.status {
        Status::Running => !services.root.run(id).is_claimed() && has_no_daemon(&services.root),
        Status::Queued => has_no_daemon(&services.root),
        status if status.folder() == Folder::Failed => {
            return stuck(format!("{text}; {see}"), format!("Get {id} accepted"));
        }
        _ => return stuck(text, format!("Requeue {id}")),
    };
    Some(Explanation::new(text, is_lasting))
}

/// Says why each of the queued tasks has not started, and which tasks are stuck. One that is about
/// to start waits for nothing.
pub(crate) fn fill_in(services: &Services, tasks: &mut [Summary]) {
    let root = &services.root;
    let forecast = LazyCell::new(|| Forecast::of(services));
    for task in tasks {
        match task.status {
            Status::Running => task.stuck = interruption(services, task),
            Status::Queued if !is_filed(root, task) => {
                let text = format!("file {} is no longer in tasks/queued", task.file);
                let remedy = "it back, or requeue or archive the task";
                task.stuck = Some(format!("Its {text}. Put {remedy}."));
                task.waiting = Some(format!("its {text}; put {remedy}"));
            }
            Status::Queued => {
                if let Some(Explanation { text, remedy, .. }) = explain(services, task) {
                    let cause = text.trim_end_matches('.');
                    task.stuck = remedy.map(|remedy| format!("It cannot start: {cause}. {remedy}"));
                    task.waiting = Some(text);
                } else if task.is_landing() {
                    task.stuck = interruption(services, task);
                    task.waiting = Some("its landing was interrupted".to_owned());
                } else {
                    task.waiting = forecast.wait_of(&task.id).map(str::to_owned);
                }
            }
            _ => {}
        }
    }
}

/// What to do for a task that has begun, if no process is at work on it and no daemon will be.
fn interruption(services: &Services, task: &Summary) -> Option<String> {
    let root = &services.root;
    if root.run(&task.id).is_claimed() || !has_no_daemon(root) {
        return None;
    }
    // Its holder may have finished since it was read.
    if services.tasks.summary_if_readable(&task.id)?.status != task.status {
        return None;
    }
    Some(if task.is_landing() {
        let command = task.land_command();
        format!("Its landing was interrupted. `{command}` goes on with it.")
    } else {
        "Its daemon has died. `galley daemon start` goes on from the last finished step.".to_owned()
    })
}

/// What a person has to type before a task that nobody is running can go on, if anything.
pub(crate) fn unblocking_command(services: &Services, task: &Summary) -> Option<String> {
    let root = &services.root;
    let is_orphan = task.status == Status::Running && !root.run(&task.id).is_claimed();
    if task.status != Status::Queued && !is_orphan {
        return None;
    }
    if task.is_landing() {
        return Some(task.land_command());
    }
    let for_dependency = |id: &TaskId| match services.tasks.dependency(id) {
        Ok(Some(other)) if other.accepted || other.is_active() => None,
        Ok(None) => Some(format!("galley task queue FILE   # of {id}")),
        Ok(Some(_)) | Err(_) => Some(format!("galley task show {id}")),
    };
    if !is_filed(root, task) {
        let command = if is_orphan { "cancel" } else { "archive" };
        Some(format!("galley task {command} {}", task.id))
    } else if let Some(command) = awaited(task).iter().find_map(for_dependency) {
        Some(command)
    } else if root.is_paused() {
        Some("galley daemon resume".to_owned())
    } else {
        has_no_daemon(root).then(|| "galley daemon start".to_owned())
    }
}

/// Whether the task's file is where a daemon looks.
fn is_filed(root: &Root, task: &Summary) -> bool {
    let is_in = |folder| {
        root.file(&Place {
            folder,
            name: task.file.clone(),
        })
        .exists()
    };
    is_in(Folder::Queued) || is_in(Folder::Running)
}

fn has_no_daemon(root: &Root) -> bool {
    root.daemons()
        .or_log("list the daemons")
        .is_some_and(|daemons| daemons.is_empty())
}

/// The dependencies that a task still needs. One with a commit has had what it needed, whatever has
/// become of them since.
fn awaited(task: &Summary) -> &[TaskId] {
    if task.commit.is_some() {
        &[]
    } else {
        &task.depends_on
    }
}
