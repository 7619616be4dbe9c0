//! The board: what needs the owner, what is under way, what finished and what it cost.

use galley_contract::{OrLog, Status, Usage, count, one_line};
use galley_engine::{ActivityKind, DaemonStatus, Engine, ScheduleView, Summary};
use jiff::{SignedDuration, Timestamp};
use maud::{Markup, html};
use serde::Deserialize;

use super::parts::{self, StatusLabel, Tone, ago, card, prose, repo_name, stopwatch};
use super::{charts, frame};
use crate::app::App;
use crate::live::Topic;
use crate::problem::Result;
use crate::words;

const ROWS_ON_BOARD: usize = 12;
/// A long queue must not push what has finished out of sight.
const QUEUED_ON_BOARD: usize = 5;
const ROWS_ON_PAGE: usize = 100;

#[derive(Debug, Deserialize)]
pub struct Filter {
    /// One group, page by page.
    show: Option<Group>,
    #[serde(default)]
    page: usize,
    #[serde(default)]
    q: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Group {
    Attention,
    Running,
    Queued,
    Finished,
    Drafts,
    Archived,
}

impl Group {
    const ALL: [Self; 6] = [
        Self::Attention,
        Self::Running,
        Self::Queued,
        Self::Finished,
        Self::Drafts,
        Self::Archived,
    ];

    fn of(task: &Summary) -> Self {
        match task.status {
            _ if task.needs_person() => Self::Attention,
            Status::Running => Self::Running,
            Status::Queued => Self::Queued,
            Status::Draft => Self::Drafts,
            Status::Archived => Self::Archived,
            _ => Self::Finished,
        }
    }

    /// In an address, and on the page.
    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Attention => ("attention", "Needs you"),
            Self::Running => ("running", "Running"),
            Self::Queued => ("queued", "Queued"),
            Self::Finished => ("finished", "Finished"),
            Self::Drafts => ("drafts", "Drafts"),
            Self::Archived => ("archived", "Archived"),
        }
    }

    fn address(self, filter: &Filter, page: usize) -> String {
        format!(
            "/?show={}&page={page}&q={}",
            self.names().0,
            words::percent_encoded(&filter.q)
        )
    }

    /// The queue in the order it will run, and the rest with the latest first.
    fn members<'a>(self, tasks: &[&'a Summary]) -> Vec<&'a Summary> {
        let mut members: Vec<_> = tasks
            .iter()
            .copied()
            .filter(|task| Self::of(task) == self)
            .collect();
        match self {
            Self::Queued | Self::Running => {
                members.sort_by_key(|it| (std::cmp::Reverse(it.priority), it.queued_at))
            }
            _ => members.sort_by_key(|task| std::cmp::Reverse(task.updated_at)),
        }
        members
    }
}

pub fn page(app: &App, filter: &Filter) -> Result<Markup> {
    let live = Topic::default().subscribe(app);
    let engine = app.reader();
    let listing = app.listings.current(&engine)?;
    let status = engine.daemon_status()?;
    let sought = filter.q.trim().to_lowercase();
    let found: Vec<&Summary> = listing
        .tasks
        .iter()
        .filter(|task| sought.is_empty() || mentions(task, &sought))
        .collect();
    let groups = Group::ALL
        .into_iter()
        .filter(|&group| filter.show.is_none_or(|shown| shown == group));
    let groups: Vec<_> = groups
        .map(|group| (group, group.members(&found)))
        .filter(|it| !it.1.is_empty())
        .collect();
    let mut spending = listing.spending.clone();
    let yesterday = spending.last().map(|day| day.1).unwrap_or_default();
    spending.push((words::today(), status.spent_today));
    let needing = listing
        .tasks
        .iter()
        .filter(|task| Group::of(task) == Group::Attention)
        .count();

    let content = html! {
        h1.unseen { "Board" }
        @if !listing.tasks.is_empty() { (tiles(&listing.tasks, needing, &status, &yesterday)) }
        (holds(&status))
        div #columns .columns {
            div.stack {
                @if listing.tasks.is_empty() { (welcome()) } @else if groups.is_empty() {
                    div #nothing .card.empty {
                        h2 { "No task here" }
                        p { @if sought.is_empty() { "Nothing is in this state just now." } @else {
                            "No goal, id, tag or repository has “" (filter.q.trim()) "” in it."
                        } }
                        a.button href="/" { "Show the whole board" }
                    }
                } @else if filter.show.is_some() || !sought.is_empty() {
                    nav #back .crumbs { a href="/" { "← The whole board" } }
                }
                @for (group, members) in &groups { (section(&engine, *group, members, filter)) }
            }
            aside.stack {
                form #search role="search" action="/" {
                    input type="search" name="q" value=(filter.q) placeholder="Find a task"
                        aria-label="Find a task";
                    kbd aria-hidden="true" { "/" }
                }
                (charts::spending(&spending))
                (daemon(&status))
                (schedules(&listing.schedules))
            }
        }
    };
    Ok(frame(
        &if needing > 0 {
            format!("({needing}) Board")
        } else {
            "Board".to_owned()
        },
        Some(&live),
        content,
    ))
}

fn mentions(task: &Summary, sought: &str) -> bool {
    let repo = repo_name(task).unwrap_or_default();
    [task.id.as_str(), &task.goal, &repo]
        .into_iter()
        .chain(task.tags.iter().map(String::as_str))
        .any(|text| text.to_lowercase().contains(sought))
}

fn tiles(tasks: &[Summary], needing: usize, status: &DaemonStatus, yesterday: &Usage) -> Markup {
    let among = |status| tasks.iter().filter(|task| task.status == status).count();
    let since = Timestamp::now() - SignedDuration::from_hours(24);
    let accepted = tasks
        .iter()
        .filter(|it| StatusLabel::of(it).tone == Tone::Good && it.updated_at > since)
        .count();
    let tile = |group: Group, tone: Tone, title: &str, number: usize, note: &str| {
        html! { a class={ "tile " @if number > 0 { (tone.class()) } } href={ "/?show="
            (group.names().0) } {
            span { (title) } strong { (number) } small { (note) }
        } }
    };
    let today = &status.spent_today;
    let mut notes = words::cost_notes(today);
    notes
        .extend(words::has_run(yesterday).then(|| format!("yesterday {}", words::cost(yesterday))));
    html! { div #tiles .tiles {
        (tile(Group::Attention, Tone::Caution, "Needs you", needing, if needing > 0 {
            "to decide or mend"
        } else { "all clear" }))
        (tile(Group::Finished, Tone::Good, "Accepted", accepted, "in the last 24 hours"))
        (tile(Group::Running, Tone::Busy, "Running", among(Status::Running), &format!("{} queued",
            among(Status::Queued))))
        a.tile href="#spending" {
            span { "Spent today" }
            strong { (words::cost(today)) }
            small {
                @if notes.is_empty() && !words::has_run(today) {
                    "no usage reported"
                } (notes.join(" · "))
            }
        }
    } }
}

/// What keeps the queue from moving.
fn holds(status: &DaemonStatus) -> Markup {
    let notice = |id: &str, text: Markup| {
        html! {
            p.notice.caution id=(id) { (Tone::Caution.icon()) span { (text) } }
        }
    };
    html! {
        @if status.paused {
            (notice("paused", html! {
                b { "The queue is paused." } " Go on with " code { "galley daemon resume" } "."
            }))
        }
        @for pause in &status.providers {
            (notice(&format!("provider-{}", pause.provider), html! {
                b {
                    (pause.name()) " is paused until " (words::local(pause.until, "%a %H:%M")) ". "
                }
                (prose(&pause.reason))
                @if pause.needs_person { " Then run " code { "galley daemon resume" } "." }
            }))
        }
    }
}

fn daemon(status: &DaemonStatus) -> Markup {
    let (tone, state) = match status.daemons.len() {
        0 => (Tone::Quiet, "Not running"),
        _ if status.paused => (Tone::Caution, "Paused"),
        _ => (Tone::Good, "Running"),
    };
    let body = html! { div.body.muted {
        @for daemon in &status.daemons {
            p { "Process " (daemon.pid) ", started " (ago(daemon.started)) }
        }
        @if status.daemons.is_empty() {
            p { "Queued tasks wait until you run " code { "galley daemon start" } "." }
        }
        @if let Some(cap) = status.max_daily_cost_usd {
            p { "New work stops at " (words::dollars(cap)) " a day." }
        }
    } };
    card("daemon", "Daemon", tone.badge(state), body)
}

fn schedules(schedules: &[ScheduleView]) -> Markup {
    if schedules.is_empty() {
        return html! {};
    }
    let body = html! { div.body.muted {
        @for schedule in schedules {
            p {
                b { (schedule.name) } " "
                @if let Some(error) = &schedule.error {
                    span.state.caution { "cannot run:" } " " (prose(error))
                } @else { (schedule.standing()) }
            }
        }
    } };
    let number = html! { span.count { (schedules.len()) } };
    card("schedules", "Schedules", number, body)
}

fn welcome() -> Markup {
    let steps = [
        ("See a task run, with no account", "galley demo"),
        ("Set a repository up", "galley init"),
        (
            "Give an agent something to do",
            "galley run \"Add a --json flag to list\"",
        ),
    ];
    html! { div #welcome .card.empty {
        h2 { "No tasks yet" }
        p { "A task appears here as soon as it is queued." }
        dl.steps {
            @for (purpose, command) in steps { dt { (purpose) } dd { code.command { (command) } } }
        }
    } }
}

fn section(engine: &Engine, group: Group, members: &[&Summary], filter: &Filter) -> Markup {
    let (name, title) = group.names();
    let pages = members.len().div_ceil(ROWS_ON_PAGE).max(1);
    let page = filter.page.clamp(1, pages);
    let (skipped, most) = match filter.show {
        Some(_) => ((page - 1) * ROWS_ON_PAGE, ROWS_ON_PAGE),
        None if group == Group::Archived && filter.q.is_empty() => (0, 0),
        None if group == Group::Queued => (0, QUEUED_ON_BOARD),
        None => (0, ROWS_ON_BOARD),
    };
    let body = html! {
        ul.rows { @for task in members.iter().skip(skipped).take(most) { (row(engine, task)) } }
        @if members.len() > most { footer {
            @if filter.show.is_none() {
                a href=(group.address(filter, 1)) { "Show " (count(members.len(), "task")) " →" }
            } @else {
                @if page > 1 {
                    a rel="prev" href=(group.address(filter, page - 1)) { "← Previous" }
                }
                span.muted { "Page " (page) " of " (pages) }
                @if page < pages {
                    a rel="next" href=(group.address(filter, page + 1)) { "Next →" }
                }
            }
        } }
    };
    card(name, title, html! { span.count { (members.len()) } }, body)
}

fn row(engine: &Engine, listed: &Summary) -> Markup {
    let is_running = listed.status == Status::Running;
    let fresh = if is_running {
        engine
            .find(listed.id.as_str())
            .or_log("read a running task")
    } else {
        None
    };
    let task = fresh.as_ref().unwrap_or(listed);
    let standing = StatusLabel::of(listed);
    let activity = if is_running {
        engine.activity(&task.id).read_new()
    } else {
        Vec::new()
    };
    let step = activity.iter().rfind(|it| it.kind == ActivityKind::Step);
    let doing = activity.last().filter(|it| it.kind == ActivityKind::Agent);
    html! { li id={ "task-" (task.id) } {
        a.row data-stop href={ "/tasks/" (task.id) } {
            (standing.tone.icon())
            span.what {
                span.goal { (parts::title(task, 200)) }
                @if let Some(reason) = parts::reason(listed) {
                    span.why { (prose(&one_line(reason.lines().next().unwrap_or_default(), 240))) }
                }
                @if let Some(step) = step { span.why {
                    (one_line(&step.text, 120))
                    @if let Some(doing) = doing { span.muted { " · " (doing.text) } }
                } }
                span.meta {
                    span class={ "state " (standing.tone.class()) } { (standing.label) }
                    @for mark in &task.marks { (Tone::Caution.badge(mark.label())) }
                    span.mono { (task.id) }
                    @if let Some(repo) = repo_name(task) { span { (repo) } }
                    @if task.attempt_count > 1 { span { (count(task.attempt_count, "attempt")) } }
                }
            }
            span.figures {
                @if words::has_run(&task.usage) {
                    @let notes = words::cost_notes(&task.usage).join("; ");
                    span.cost.muted[task.usage.cost_usd.is_none()]
                        title=[(!notes.is_empty()).then_some(&notes)] {
                        @if task.usage.cost_usd.is_none() { "cost " }
                        (words::cost(&task.usage))
                        @if task.usage.notional_usd > 0.0 { small.muted { " notional" } }
                    }
                }
                @if let Some(step) = step { (stopwatch(step.at)) } @else { (ago(task.updated_at)) }
            }
        }
    } }
}
