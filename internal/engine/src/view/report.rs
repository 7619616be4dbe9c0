//! `galley report`: what happened while the user was away.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use galley_contract::{OrLog, Status, Usage, count};
use galley_review::Ledger;
use galley_store::{Journal, ProviderPause};
use galley_task::{Attempt, Event, Lifecycle, Task};
use galley_vcs::Repo;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::Remarks;
use super::reviewers::{FindingCounts, count_findings};
use crate::services::Services;
use crate::{Result, ScheduleView, Summary, schedules, waiting};

const DEFAULT_PERIOD: SignedDuration = SignedDuration::from_hours(24);
/// How many tasks from before the default period are shown in each group. The rest are counted.
const MAX_CARRIED_OVER: usize = 20;

/// The tasks of one period, in groups by what is to be done with them.
#[derive(Debug, Clone, Default, Serialize)]
pub struct ReportView {
    pub since: Timestamp,
    pub needs_you: Vec<ReportedTask>,
    /// Accepted, with a commit and no pull request, unless a landing of it has been held.
    pub ready_to_land: Vec<ReportedTask>,
    /// Those with an open pull request that nothing blocks.
    pub pull_requests: Vec<ReportedTask>,
    /// Running or queued.
    pub under_way: Vec<ReportedTask>,
    /// Those with which nothing is left to do.
    pub finished: Vec<ReportedTask>,
    /// The sums over those of the above that changed in the period.
    pub totals: Totals,
    /// What became of the findings in those same tasks, by the name of their reviewer.
    pub reviewers: BTreeMap<String, FindingCounts>,
    /// How many tasks from before `since` still wait, and are not listed.
    pub earlier: Earlier,
    /// The schedules that cannot run.
    pub broken_schedules: Vec<ScheduleView>,
    /// The providers that refuse work until a person acts.
    pub blocked_providers: Vec<ProviderPause>,
}

/// One task in a report. Its figures are for its whole life.
#[derive(Debug, Clone, Serialize)]
pub struct ReportedTask {
    #[serde(flatten)]
    pub summary: Summary,
    /// The command that most likely comes next.
    pub next: Option<String>,
    /// The size of the last submission, if there is one and its repository can be read.
    pub lines: Option<Lines>,
    /// How long it ran, without the time that it spent queued or stopped.
    pub duration_ms: u64,
    #[serde(flatten)]
    pub remarks: Remarks,
}

/// The size of a change.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Lines {
    pub added: u64,
    pub removed: u64,
    pub files: usize,
}

impl std::fmt::Display for Lines {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let files = count(self.files, "file");
        write!(f, "+{} -{} lines in {files}", self.added, self.removed)
    }
}

/// The sums over the tasks that changed in a report's period.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Totals {
    pub tasks: usize,
    pub accepted: usize,
    /// Of the accepted tasks only.
    pub lines: Lines,
    pub attempts: usize,
    pub duration_ms: u64,
    pub usage: Usage,
}

/// The numbers of waiting tasks that a report leaves out.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Earlier {
    pub needs_you: usize,
    pub ready_to_land: usize,
}

/// With no `since`, it is the last day, and the older tasks that still wait for the user.
pub(crate) fn report(services: &Services, since: Option<Timestamp>) -> Result<ReportView> {
    let mut view = ReportView {
        since: since.unwrap_or_else(|| Timestamp::now() - DEFAULT_PERIOD),
        broken_schedules: schedules::list(services)?,
        blocked_providers: services.root.provider_pauses()?,
        ..ReportView::default()
    };
    view.broken_schedules.retain(|it| it.error.is_some());
    view.blocked_providers.retain(|pause| pause.needs_person);
    let mut repos = HashMap::new();
    let mut tasks = super::list(services)?;
    tasks.retain(|task| task.status != Status::Draft);
    tasks.sort_by_key(|task| std::cmp::Reverse(task.updated_at));
    for task in tasks {
        let (group, left_out) = if task.needs_person() {
            (&mut view.needs_you, Some(&mut view.earlier.needs_you))
        } else if task.is_ready_to_land() {
            (
                &mut view.ready_to_land,
                Some(&mut view.earlier.ready_to_land),
            )
        } else if task.status == Status::PrOpened {
            (&mut view.pull_requests, None)
        } else if task.is_active() {
            (&mut view.under_way, None)
        } else {
            (&mut view.finished, None)
        };
        let still_waits = left_out.is_some() || task.is_active();
        let is_carried_over = since.is_none() && still_waits && group.len() < MAX_CARRIED_OVER;
        let has_changed = task.updated_at >= view.since;
        if has_changed || is_carried_over {
            let (reported, ledger) = measure(services, task, &mut repos);
            if has_changed {
                view.totals.add(&reported);
                count_findings(&ledger, &mut view.reviewers);
            }
            group.push(reported);
        } else if let Some(number) = left_out {
            *number += 1;
        }
    }
    Ok(view)
}

fn measure(
    services: &Services,
    summary: Summary,
    repos: &mut HashMap<PathBuf, Option<Repo>>,
) -> (ReportedTask, Ledger) {
    // A history that cannot be read is in the summary as the task's error.
    let replayed = replay(services, &summary).or_log("read a task");
    let (task, running) = replayed.unwrap_or_default();
    let lines = task.last_submitted().and_then(|attempt| {
        let folder = summary.repo.as_ref()?;
        let open = || services.repo_at(folder).or_log("open a task's repository");
        let repo = repos.entry(folder.clone()).or_insert_with(open);
        count_lines(repo.as_ref()?, &task, attempt)
    });
    let reported = ReportedTask {
        next: waiting::unblocking_command(services, &summary).or_else(|| summary.next_command()),
        lines,
        duration_ms: running.as_millis().try_into().unwrap_or_default(),
        remarks: if summary.accepted {
            Remarks::of(&task)
        } else {
            Remarks::default()
        },
        summary,
    };
    (reported, task.review.ledger)
}

/// The task, and how long it has been running in all.
fn replay(services: &Services, summary: &Summary) -> Result<(Task, SignedDuration)> {
    let dir = services.root.run(&summary.id);
    let (_, entries) = Journal::open::<Event>(&dir.journal())?;
    let mut task = Task::default();
    let mut running = SignedDuration::ZERO;
    let mut last = Timestamp::UNIX_EPOCH;
    for entry in entries {
        // The time before this event may be a night during which the daemon was dead.
        let was_interrupted = matches!(entry.event, Event::Parked { wait: None, .. });
        if task.lifecycle == Lifecycle::Running && !was_interrupted {
            running += entry.at.duration_since(last).max(SignedDuration::ZERO);
        }
        last = entry.at;
        task.apply(entry.at, entry.event);
    }
    if task.lifecycle == Lifecycle::Running && dir.is_claimed() {
        running += Timestamp::now().duration_since(last);
    }
    Ok((task, running))
}

fn count_lines(repo: &Repo, task: &Task, attempt: &Attempt) -> Option<Lines> {
    let base = task.work.base.as_ref()?;
    let tree = attempt.tree()?;
    let diff = || repo.diff(&repo.objects()?.tree_of(base)?, tree);
    let files = diff().or_log("measure a task's change")?.files;
    Some(Lines {
        added: files.iter().map(|file| file.added).sum(),
        removed: files.iter().map(|file| file.removed).sum(),
        files: files.len(),
    })
}

impl Totals {
    fn add(&mut self, task: &ReportedTask) {
        self.tasks += 1;
        self.attempts += task.summary.attempt_count;
        self.duration_ms += task.duration_ms;
        self.usage += task.summary.usage;
        if task.summary.accepted {
            let lines = task.lines.unwrap_or_default();
            self.accepted += 1;
            self.lines.added += lines.added;
            self.lines.removed += lines.removed;
            self.lines.files += lines.files;
        }
    }
}
