//! The queue of `galley task land`, which runs each task here until it has landed or cannot.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::time::Duration;

use galley_contract::{ActivityKind, Error, Folder, OrLog, Status, TaskId};
use galley_process::KeepAwake;
use galley_store::Place;
use galley_task::{Action, Actor, Event, LandingEvent, LandingRun, Lifecycle, availability};
use serde::Serialize;

use super::{dependencies, find_merged, target, tip_of};
use crate::claim::ClaimedTask;
use crate::error::required;
use crate::services::Services;
use crate::{
    DaemonControl, Result, Summary, TaskFilter, driver, folders, steps, tasks, view, waiting,
};

/// How often a task that has to wait is looked at.
const TICK: Duration = Duration::from_millis(100);

/// What became of one task of the queue.
#[derive(Debug, Clone, Serialize)]
pub struct LandingResult {
    #[serde(flatten)]
    pub task: Summary,
    pub landed: bool,
    /// Why it has not landed.
    pub reason: Option<String>,
}

/// The tasks of the repository at `folder` that are ready to land or were interrupted at it.
pub(crate) fn landable(
    services: &Services,
    folder: &Path,
    filter: &TaskFilter,
) -> Result<Vec<Summary>> {
    let repo = services.repo_at(folder)?;
    let mut is_here = HashMap::new();
    let mut tasks = view::select(services, filter)?;
    tasks.retain(|task| {
        (task.is_waiting_to_land() || is_unfiled(services, task))
            && *is_here
                .entry(task.repo.clone())
                .or_insert_with(|| dependencies::is_in(services, task, &repo))
    });
    Ok(tasks)
}

/// Whether a landing was killed just before it put the task's file away.
fn is_unfiled(services: &Services, task: &Summary) -> bool {
    let running = Place {
        folder: Folder::Running,
        name: task.file.clone(),
    };
    task.status == Status::Merged && task.landing.is_some() && services.root.file(&running).exists()
}

/// Who asks for a landing, and where to.
struct LandingOptions<'a> {
    into: Option<&'a str>,
    actor: Actor,
    /// The tasks that land only if they still have these versions.
    seen: HashMap<TaskId, String>,
    control: &'a DaemonControl,
}

/// Lands `tasks` in turn, each after those that it depends on. One that stops holds up only those.
pub(crate) fn land(
    services: &Services,
    tasks: &[Summary],
    into: Option<&str>,
    control: &DaemonControl,
) -> Result<Vec<LandingResult>> {
    let options = LandingOptions {
        into: into.map(|branch| branch.strip_prefix("refs/heads/").unwrap_or(branch)),
        actor: Actor::Terminal,
        seen: HashMap::new(),
        control,
    };
    land_in_order(services, tasks, &options)
}

/// Lands one task where it was last asked to. The error says why it has not landed.
pub(crate) fn land_as_seen(
    services: &Services,
    task: &Summary,
    seen: Option<&str>,
    actor: Actor,
) -> Result {
    let other = task.landing.as_ref().filter(|it| it.other_branch);
    let options = LandingOptions {
        into: other.and_then(|landing| landing.branch.as_deref()),
        actor,
        seen: match seen {
            Some(version) => versions_seen(services, task, version)?,
            None => HashMap::new(),
        },
        control: &DaemonControl::default(),
    };
    let mut results = land_in_order(services, std::slice::from_ref(task), &options)?;
    match results.pop().and_then(|result| result.reason) {
        Some(reason) => Err(Error::conflict(format!(
            "{} has not landed: {reason}",
            task.id
        ))),
        None => Ok(()),
    }
}

/// The version of `task` that a person saw, and those of the dependencies that land before it.
///
/// The person has only seen the work that `task` was built on, so a dependency that has been revised
/// since is an error.
fn versions_seen(
    services: &Services,
    task: &Summary,
    version: &str,
) -> Result<HashMap<TaskId, String>> {
    let mut versions = HashMap::from([(task.id.clone(), version.to_owned())]);
    let mut queue = Vec::new();
    add_in_order(services, task, &mut HashSet::new(), &mut queue);
    for below in queue.iter().filter(|below| below.id != task.id) {
        let repo = services.repo_at(required(task.repo.as_ref(), "repository")?)?;
        let theirs = required(below.commit.as_ref(), "commit")?;
        if !repo.is_ancestor(theirs, required(task.commit.as_ref(), "commit")?)? {
            let message = format!(
                "{} has moved on since {} was built on it, so nothing was done",
                below.id, task.id
            );
            return Err(Error::conflict(message).hint("Look at that task, and land it first"));
        }
        versions.insert(below.id.clone(), below.version());
    }
    Ok(versions)
}

fn land_in_order(
    services: &Services,
    tasks: &[Summary],
    options: &LandingOptions,
) -> Result<Vec<LandingResult>> {
    if let (Some(branch), Some(folder)) =
        (options.into, tasks.iter().find_map(|it| it.repo.as_ref()))
    {
        tip_of(&services.repo_at(folder)?, branch)?;
    }
    let mut queue = Vec::new();
    let mut seen = HashSet::new();
    for task in tasks {
        add_in_order(services, task, &mut seen, &mut queue);
    }
    let _awake = KeepAwake::start();
    let mut results = Vec::new();
    for listed in queue {
        let outcome = land_one(services, &listed, options);
        let task = services
            .tasks
            .summary_if_readable(&listed.id)
            .unwrap_or(listed);
        results.push(LandingResult {
            task,
            landed: outcome.is_ok(),
            reason: outcome.err().map(|error| error.to_string()),
        });
    }
    Ok(results)
}

/// Adds `task` to `queue`, after those of its dependencies that are waiting to land.
fn add_in_order(
    services: &Services,
    task: &Summary,
    seen: &mut HashSet<TaskId>,
    queue: &mut Vec<Summary>,
) {
    if !seen.insert(task.id.clone()) {
        return;
    }
    if task.is_waiting_to_land()
        && !task.depends_on.is_empty()
        && let Some(folder) = &task.repo
    {
        // The task's own step meets the same error, and reports it.
        let below = services
            .repo_at(folder)
            .and_then(|repo| dependencies::with_commits(services, &task.depends_on, &repo));
        for below in below
            .or_log("read a task's dependencies")
            .unwrap_or_default()
        {
            if below.is_waiting_to_land() {
                add_in_order(services, &below, seen, queue);
            }
        }
    }
    queue.push(task.clone());
}

/// Runs one task until it has landed, waiting out rate limits and whoever else has it.
fn land_one(services: &Services, listed: &Summary, options: &LandingOptions) -> Result {
    let id = &listed.id;
    if services.tasks.summary(id)?.is_none() {
        return Err(tasks::never_queued(id));
    }
    let mut is_wanted = listed.is_landing();
    let mut has_begun = false;
    let mut last_reported = None;
    while !options.control.is_stopping() {
        let summary = required(services.tasks.summary(id)?, "start")?;
        let wait = waiting::explain(services, &summary);
        // A daemon that has taken over an interrupted landing brings the task as far as `accepted`.
        is_wanted |= summary.is_landing();
        if !is_wanted && summary.is_active() {
            return Err(Error::busy(format!("{id} is {}", summary.status))
                .hint(format!("Wait for it with `galley task wait {id}`")));
        }
        let why = match wait {
            Some(wait) if wait.is_lasting => return Err(Error::needs_user(wait.text)),
            Some(wait) => wait.text,
            None => match ClaimedTask::try_claim(services, id)? {
                Some(mut claimed) => {
                    if !has_begun {
                        let seen = options.seen.get(id).map(String::as_str);
                        claimed.summary().check_version(seen)?;
                    }
                    has_begun = true;
                    run(services, &mut claimed, options)?;
                    if !claimed.task.is_active() {
                        return outcome(&claimed);
                    }
                    is_wanted = true;
                    continue;
                }
                None => "another Galley is at work on it".to_owned(),
            },
        };
        if last_reported.as_ref() != Some(&why) {
            services
                .reporter
                .emit(Some(id), ActivityKind::Step, &format!("Waiting: {why}"));
            last_reported = Some(why);
        }
        std::thread::sleep(TICK);
    }
    Err(Error::transient("the landing was interrupted").hint("Run it again to go on"))
}

/// Asks a claimed task to land, and drives it as far as it goes.
fn run(services: &Services, claimed: &mut ClaimedTask, options: &LandingOptions) -> Result {
    let id = claimed.id.clone();
    let was_interrupted = claimed.task.landing.run != LandingRun::Idle;
    if !was_interrupted && claimed.summary().is_merged() {
        return folders::refile(&services.root, claimed);
    }
    let branch = target(&id, &claimed.task, options.into).map(str::to_owned);
    if let Ok(branch) = &branch
        && !was_interrupted
        && settle_if_merged(services, claimed, branch)?
    {
        return Ok(());
    }
    availability(&id, &claimed.task, claimed.task.status(), Action::Land).into_result()?;
    let branch = branch?;
    tip_of(&claimed.repo(services)?, &branch)?;
    if !was_interrupted && claimed.task.lifecycle != Lifecycle::Running {
        // The gates and the checks are those of today's profiles.
        driver::outside_run(services, claimed, steps::read_profiles_again)?;
        // This drops any cancellation that was meant for an earlier run.
        claimed.read_inbox()?;
    }
    claimed.record(Event::Landing(LandingEvent::Requested {
        branch,
        actor: options.actor,
    }))?;
    driver::drive(services, claimed, &options.control.signal())
}

fn outcome(claimed: &ClaimedTask) -> Result {
    let task = &claimed.task;
    match (task.failure(), &task.landing.held) {
        _ if claimed.summary().is_merged() => Ok(()),
        (Some(failure), _) => Err(Error::needs_user(&failure.message)),
        (None, Some(reason)) => Err(Error::conflict(reason)),
        (None, None) => Err(Error::conflict("it has no commit to land")),
    }
}

/// Marks a task that is at rest as merged if a person has put its change on `branch`.
pub(crate) fn settle_if_merged(
    services: &Services,
    claimed: &mut ClaimedTask,
    branch: &str,
) -> Result<bool> {
    let task = &claimed.task;
    let is_at_rest = matches!(task.lifecycle, Lifecycle::Finished | Lifecycle::Stopped(_));
    if !is_at_rest || !task.has_final_commit() || task.forge.pull.is_some() {
        return Ok(false);
    }
    let repo = claimed.repo(services)?;
    let task = &claimed.task;
    let Some(tip) = repo.branch_tip(branch)? else {
        return Ok(false);
    };
    let Some(landed) = find_merged(&repo, &claimed.id, task, branch, &tip)? else {
        return Ok(false);
    };
    if task.failure().is_some() {
        driver::outside_run(services, claimed, |task, env| {
            steps::release_finished(task, env, false)
        })?;
    }
    claimed.record(Event::Landing(LandingEvent::Landed(landed)))?;
    folders::refile(&services.root, claimed)?;
    driver::report_outcome(services, claimed);
    Ok(true)
}
