use galley_contract::{Status, Usage, count, one_line};
use galley_engine::{FindingCounts, ReportView, ReportedTask, ScheduleView, parse_past_time};
use jiff::Timestamp;

use crate::context::{Context, Result};
use crate::terminal::outline::{Item, Outline, Section};
use crate::terminal::words;

/// The most characters of a goal, a reason or a remark. `task show` has the whole of each.
const MAX_CHARS: usize = 240;
/// The most notes, and the most warnings, that are shown for one task.
const MAX_REMARKS: usize = 3;

/// Show what happened while you were away
///
/// Says what needs you and what is ready to land, with lines, attempts, time and cost, and with the
/// notes, warnings and missing proof of accepted tasks. Use `-o markdown` to paste it
/// somewhere, and `-o json` for a script.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Only tasks that changed since then, such as 8h, yesterday, 18:00 or 2026-03-01 [default: the
    /// last 24 hours, and older tasks that still wait]
    #[arg(long, value_name = "TIME", value_parser = parse_past_time)]
    since: Option<Timestamp>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        let view = context.reader()?.report(self.since)?;
        context.print(&view, || {
            let outline = outline(&view);
            if context.markdown {
                outline.markdown()
            } else {
                outline.text()
            }
        })
    }
}

fn outline(view: &ReportView) -> Outline {
    let section = |heading, tasks: &[ReportedTask]| Section {
        heading,
        items: tasks.iter().map(item).collect(),
        ..Section::default()
    };
    let earlier =
        |number: usize| (number > 0).then(|| format!("{number} more from before this period"));
    let mut needs_you = section("Needs you", &view.needs_you);
    needs_you.items.extend(other_troubles(view));
    needs_you.footer = earlier(view.earlier.needs_you);
    let mut ready = section("Ready to land", &view.ready_to_land);
    ready.footer = earlier(view.earlier.ready_to_land);
    if !ready.items.is_empty() {
        ready.command = Some(("In each repository", "galley task land --all".to_owned()));
    }
    Outline {
        title: format!("Since {}", words::local(view.since, "%a %F %H:%M")),
        lead: totals(view),
        sections: vec![
            needs_you,
            ready,
            section("Pull requests", &view.pull_requests),
            section("Under way", &view.under_way),
            section("Finished", &view.finished),
            Section {
                heading: "Reviewers",
                items: view.reviewers.iter().map(reviewer).collect(),
                ..Section::default()
            },
        ],
    }
}

fn totals(view: &ReportView) -> Vec<String> {
    let totals = &view.totals;
    if totals.tasks == 0 {
        return vec!["No task has changed.".to_owned()];
    }
    let tasks = count(totals.tasks, "task");
    let mut lines = vec![format!("{tasks} changed, {} accepted.", totals.accepted)];
    let mut figures = Vec::new();
    if totals.lines.files > 0 {
        figures.push(format!("{} accepted", totals.lines));
    }
    figures.extend(words::effort(totals.attempts, totals.duration_ms));
    if totals.usage != Usage::default() {
        figures.push(words::cost(&totals.usage));
    }
    if !figures.is_empty() {
        lines.push(figures.join(" · "));
    }
    lines
}

fn item(task: &ReportedTask) -> Item {
    let summary = &task.summary;
    let mut facts = vec![summary.label().to_owned()];
    let repo = summary.repo.as_ref().and_then(|repo| repo.file_name());
    facts.extend(repo.map(|name| name.to_string_lossy().into_owned()));
    facts.extend(
        task.lines
            .filter(|lines| lines.files > 0)
            .map(|it| it.to_string()),
    );
    facts.extend(words::effort(summary.attempt_count, task.duration_ms));
    if summary.usage.cost_usd.is_some() {
        facts.push(words::short_cost(&summary.usage));
    }
    let mut details = Vec::new();
    if summary.needs_person() {
        details.extend(summary.error.iter().map(|it| ("Why", it.message.clone())));
    }
    if let Some(landing) = &summary.landing {
        facts.extend(landing.headline());
        details.extend(landing.reason.iter().map(|why| ("Not landed", why.clone())));
    }
    let waits = summary.stuck.as_ref().or(summary.waiting.as_ref());
    details.extend(waits.map(|why| ("Waits", why.clone())));
    if let Some(pr) = &summary.pr {
        details.push(("Pull request", pr.url.clone()));
        if summary.status == Status::PrOpened && !pr.failing_checks.is_empty() {
            details.push(("Failing", pr.failing_checks.join(", ")));
        }
        if summary.status == Status::PrOpened && pr.conflicts {
            details.push(("Why", "It conflicts with its base".to_owned()));
        }
    }
    let remarks = &task.remarks;
    for (label, texts) in [("Note", &remarks.notes), ("Warning", &remarks.warnings)] {
        details.extend(texts.iter().take(MAX_REMARKS).map(|it| (label, it.clone())));
        if texts.len() > MAX_REMARKS {
            details.push((label, format!("and {} more", texts.len() - MAX_REMARKS)));
        }
    }
    details.extend(remarks.no_proof.iter().map(|why| ("No proof", why.clone())));
    for (_, text) in &mut details {
        *text = one_line(text, MAX_CHARS);
    }
    let first_line = summary.goal.trim().lines().next().unwrap_or_default();
    Item {
        name: summary.id.to_string(),
        title: one_line(first_line, MAX_CHARS),
        facts,
        details,
        command: if summary.needs_person() {
            task.next.clone()
        } else {
            None
        },
    }
}

/// What became of one reviewer's findings.
fn reviewer((name, counts): (&String, &FindingCounts)) -> Item {
    Item {
        name: name.clone(),
        title: count(counts.raised, "finding"),
        facts: counts.outcomes(),
        ..Item::default()
    }
}

/// What needs a person, and is no task.
fn other_troubles(view: &ReportView) -> Vec<Item> {
    let schedules = view.broken_schedules.iter().map(|schedule| Item {
        name: schedule.name.to_string(),
        title: "This schedule cannot run".to_owned(),
        details: faults(schedule),
        ..Item::default()
    });
    let providers = view.blocked_providers.iter().map(|pause| Item {
        name: pause.name().to_owned(),
        title: "This provider refuses work".to_owned(),
        details: vec![("Why", pause.reason.clone())],
        command: Some("galley daemon resume".to_owned()),
        ..Item::default()
    });
    schedules.chain(providers).collect()
}

fn faults(schedule: &ScheduleView) -> Vec<(&'static str, String)> {
    let lines = schedule.error.iter().flat_map(|error| error.lines());
    lines.map(|line| ("Why", line.to_owned())).collect()
}
