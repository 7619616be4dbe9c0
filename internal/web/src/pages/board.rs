//! The board: what needs the owner, what is under way, what finished and what it cost.

use galley_contract::{Status, Usage, count};
use galley_engine::{DaemonStatus, Engine, ScheduleView, Summary};
use jiff::{SignedDuration, Timestamp};
use maud::{Markup, html};
use serde::Deserialize;

use super::parts::{Tone, ago, card, prose};
use super::{banners, charts, forms, rows, section_frame};
use crate::app::App;
use crate::listing::Listing;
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
        .filter(|task| sought.is_empty() || mentions(&listing, task, &sought))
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

    let banners = banners::all(app, &status);
    let is_held = !banners.0.is_empty();

    let content = html! {
        h1.unseen { "Board" }
        @if !listing.tasks.is_empty() { (tiles(&listing.tasks, is_held, &status, &yesterday)) }
        (banners)
        div #columns .columns {
            div.stack {
                @if listing.tasks.is_empty() { (welcome()) } @else if groups.is_empty() {
                    div #nothing .card.empty {
                        h2 { "No task here" }
                        p { @if sought.is_empty() { "Nothing is in this state just now." } @else {
                            "No task has all the words of “" (filter.q.trim())
                            "” in its goal, id, tags or repository."
                        } }
                        a.button href="/" { "Show the whole board" }
                    }
                } @else if filter.show.is_some() || !sought.is_empty() {
                    nav #back .crumbs { a href="/" { "← The whole board" } }
                }
                @for (group, members) in &groups {
                    (section(&engine, &listing, *group, members, filter))
                }
            }
            aside.stack {
                form #search role="search" action="/" {
                    input type="search" name="q" value=(filter.q) placeholder="Find a task"
                        aria-label="Find a task";
                    kbd aria-hidden="true" { "/" }
                }
                (charts::spending(&spending))
                (daemon(&status))
                (workers(&engine.known_workers()))
                (schedules(&listing.schedules))
            }
        }
    };
    Ok(section_frame(
        "/",
        &if needing > 0 {
            format!("({needing}) Board")
        } else {
            "Board".to_owned()
        },
        Some(&live),
        content,
    ))
}

/// Whether each word of `sought`, which is in lower case, is somewhere in the task.
fn mentions(listing: &Listing, task: &Summary, sought: &str) -> bool {
    let repo = listing.repositories.name_of(task.repo.as_deref());
    let tags = task.tags.join(" ");
    let texts = [task.id.as_str(), &task.goal, repo.unwrap_or(""), &tags];
    let text = texts.join(" ").to_lowercase();
    sought.split_whitespace().all(|word| text.contains(word))
}

fn tiles(tasks: &[Summary], is_held: bool, status: &DaemonStatus, yesterday: &Usage) -> Markup {
    let among = |group| tasks.iter().filter(|task| Group::of(task) == group).count();
    let since = Timestamp::now() - SignedDuration::from_hours(24);
    let accepted = tasks
        .iter()
        .filter(|it| it.accepted_at > Some(since))
        .count();
    let tile = |group: Group, tone: Tone, title: &str, number: usize, note: &str| {
        html! { a class={ "tile " @if number > 0 { (tone.class()) } } href={ "/?show="
            (group.names().0) } {
            span { (title) } strong { (number) } small { (note) }
        } }
    };
    let needing = among(Group::Attention);
    let verdict = match needing {
        0 if is_held => "but the queue is held up",
        0 => "all clear",
        _ => "to decide or fix",
    };
    let today = &status.spent_today;
    let mut notes = words::cost_notes(today);
    notes
        .extend(words::has_run(yesterday).then(|| format!("yesterday {}", words::cost(yesterday))));
    html! { div #tiles .tiles {
        (tile(Group::Attention, Tone::Caution, "Needs you", needing, verdict))
        (tile(Group::Finished, Tone::Good, "Accepted", accepted, "in the last 24 hours"))
        (tile(Group::Running, Tone::Busy, "Running", among(Group::Running), &format!("{} queued",
            among(Group::Queued))))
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
        @if !status.paused { (forms::button("pause", "/queue/pause", "Pause the queue", html! {})) }
    } };
    card("daemon", "Daemon", tone.badge(state), body)
}

fn workers(queues: &[galley_engine::WorkersView]) -> Markup {
    let body = html! { div.body.muted { @for queue in queues {
        p.text { (prose(&queue.to_string())) }
    } } };
    let state = match queues.iter().map(|it| it.workers.len()).sum::<usize>() {
        0 => Tone::Caution.badge("None"),
        number => html! { span.count { (number) } },
    };
    html! { @if !queues.is_empty() { (card("workers", "Workers", state, body)) } }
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
        a.button.primary href="/new" { "Write a task" }
        dl.steps {
            @for (purpose, command) in steps { dt { (purpose) } dd { code.command { (command) } } }
        }
    } }
}

fn section(
    engine: &Engine,
    listing: &Listing,
    group: Group,
    members: &[&Summary],
    filter: &Filter,
) -> Markup {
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
        ul.rows { @for task in members.iter().skip(skipped).take(most) {
            (rows::row(engine, &listing.repositories, task, html! {}))
        } }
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
