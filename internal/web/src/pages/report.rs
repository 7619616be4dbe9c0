//! What happened while the owner was away, as `galley report` tells it.

use galley_contract::{count, one_line};
use galley_engine::{Engine, ReportView, ReportedTask, parse_past_time};
use maud::{Markup, html};
use serde::Deserialize;

use super::parts::{Tone, card, notice, prose};
use super::{banners, rows, section_frame};
use crate::app::App;
use crate::live::Topic;
use crate::problem::{Problem, Result};
use crate::repositories::Repositories;
use crate::words;

const PERIODS: [(Option<&str>, &str); 3] = [
    (Some("8h"), "8 hours"),
    (None, "24 hours"),
    (Some("7d"), "7 days"),
];
const MAX_REMARKS: usize = 5;
const MAX_REMARK_CHARS: usize = 300;

#[derive(Debug, Deserialize)]
pub struct Options {
    /// As `galley report --since` takes it.
    since: Option<String>,
}

pub fn page(app: &App, options: &Options) -> Result<Markup> {
    let live = Topic::default().settled().subscribe(app);
    let engine = app.reader();
    let listing = app.listings.current(&engine)?;
    let since = options.since.as_deref().map(parse_past_time);
    let view = engine.report(since.transpose().map_err(Problem::refused)?)?;
    let groups = [
        (
            "attention",
            "Needs you",
            &view.needs_you,
            view.earlier.needs_you,
        ),
        (
            "ready",
            "Ready to land",
            &view.ready_to_land,
            view.earlier.ready_to_land,
        ),
        ("pulls", "Pull requests", &view.pull_requests, 0),
        ("running", "Under way", &view.under_way, 0),
        ("finished", "Finished", &view.finished, 0),
    ];
    let content = html! {
        div #scope .scope {
            h1 { "Since " (words::local(view.since, "%a %F %H:%M")) }
            nav.switch aria-label="Period" { @for (since, name) in PERIODS {
                a href={ "/report" @if let Some(since) = since { "?since=" (since) } }
                    aria-current=[(options.since.as_deref() == since).then_some("page")] { (name) }
            } }
        }
        (totals(&view))
        @for pause in &view.blocked_providers { (banners::provider(pause)) }
        @for schedule in &view.broken_schedules {
            (notice(&format!("schedule-{}", schedule.name), Tone::Caution, html! { p.text {
                b { "The schedule " (schedule.name) " cannot run. " }
                (prose(schedule.error.as_deref().unwrap_or_default()))
            } }))
        }
        @for (id, title, tasks, earlier) in groups { @if tasks.len() + earlier > 0 {
            (card(id, title, html! { span.count { (tasks.len()) } }, html! {
                ul.rows { @for task in tasks { (row(&engine, &listing.repositories, task)) } }
                @if earlier > 0 { footer.muted { (earlier) " more from before this period" } }
            }))
        } }
        (reviewers(&view))
    };
    Ok(section_frame("/report", "Report", Some(&live), content))
}

fn totals(view: &ReportView) -> Markup {
    let totals = &view.totals;
    let effort = words::effort(totals.attempts, totals.duration_ms);
    let tile = |title: &str, figure: String, note: String| {
        html! { div.tile { span { (title) } strong { (figure) } small { (note) } } }
    };
    let lines = &totals.lines;
    html! { div #totals .tiles {
        (tile("Tasks changed", totals.tasks.to_string(), effort.join(" · ")))
        (tile("Accepted", totals.accepted.to_string(), count(lines.files, "file")))
        (tile("Lines accepted", format!("+{}", lines.added), format!("{} removed", lines.removed)))
        (tile("Cost", words::cost(&totals.usage), words::cost_notes(&totals.usage).join(" · ")))
    } }
}

fn row(engine: &Engine, repositories: &Repositories, task: &ReportedTask) -> Markup {
    let remarks = &task.remarks;
    let notes = remarks.notes.iter().map(|text| ("Note", text));
    let warnings = remarks.warnings.iter().map(|text| ("Warning", text));
    let no_proof = remarks.no_proof.iter().map(|text| ("No proof", text));
    let remarks: Vec<_> = no_proof.chain(warnings).chain(notes).collect();
    let lines = task.lines.filter(|lines| lines.files > 0);
    let mut facts = Vec::from_iter(lines.map(|lines| lines.to_string()));
    let time = words::effort(task.summary.attempt_count, task.duration_ms).pop();
    facts.extend(time.map(|time| format!("ran for {time}")));
    facts.extend(task.summary.landing.as_ref().and_then(|it| it.headline()));
    let more = html! {
        @for (label, text) in remarks.iter().take(MAX_REMARKS) {
            span.why { span.muted { (label) ": " } (prose(&one_line(text, MAX_REMARK_CHARS))) }
        }
        @if remarks.len() > MAX_REMARKS {
            span.why.muted { "and " (remarks.len() - MAX_REMARKS) " more" }
        }
        @if !facts.is_empty() { span.why.muted { (facts.join(" · ")) } }
    };
    rows::row(engine, repositories, &task.summary, more)
}

fn reviewers(view: &ReportView) -> Markup {
    let body = html! { dl.body.facts { @for (name, counts) in &view.reviewers {
        dt { (one_line(name, 60)) }
        dd { (count(counts.raised, "finding")) @for it in counts.outcomes() { " · " (it) } }
    } } };
    html! { @if !view.reviewers.is_empty() { (card("reviewers", "Reviewers", html! {}, body)) } }
}
