//! A task's change: the list of files, the switch between rounds, and which files come with the
//! page.

use axum::http::StatusCode;
use galley_contract::{FileDiff, OrLog, RepoPath, count, digest};
use galley_engine::{FindingView, TaskView};
use maud::{Markup, html};
use serde::Deserialize;

use super::file_diff::{self, Placed};
use super::parts::{Tone, card, notice};
use super::{Tab, explanation, findings, forms, outcome, task_frame};
use crate::app::App;
use crate::changes::carry;
use crate::live::Topic;
use crate::problem::{Problem, Result};

/// Bytes of patch that come with the page. Further files load as they are scrolled to.
const SENT_AT_ONCE: u64 = 120_000;
/// A file with more bytes of patch waits to be asked for.
const LARGE_FILE: u64 = 100_000;

#[derive(Debug, Deserialize)]
pub struct Options {
    /// A round's number.
    since: Option<u32>,
    /// Only the file with this key.
    file: Option<String>,
}

/// A changed file, or an unchanged one that has findings.
struct Entry<'a> {
    path: RepoPath,
    diff: Option<&'a FileDiff>,
    findings: Vec<Placed<'a>>,
}

impl Entry<'_> {
    /// A path may hold any bytes, and this is fit for an address.
    fn key(&self) -> String {
        digest(self.path.as_bytes()).chars().take(16).collect()
    }

    fn size(&self) -> u64 {
        self.diff
            .filter(|diff| !diff.binary)
            .map_or(0, |diff| diff.span.end - diff.span.start)
    }
}

pub fn address_of(task: &TaskView, finding: &FindingView) -> String {
    format!("/tasks/{}/diff#{}", task.summary.id, finding.id)
}

/// A change that cannot be shown still has the task's heading and actions above the reason.
pub fn page(app: &App, id: &str, options: &Options) -> Result<(StatusCode, Markup)> {
    let live = Topic::task(id).settled().subscribe(app);
    let task = app.show(id)?;
    let content = if task.tree.is_some() {
        match changes(app, &task, options) {
            Ok(changes) => changes,
            Err(problem) => {
                let content = html! { div #nothing .card.empty {
                    h2 { "The changes cannot be shown" }
                    p #problem .text { (explanation(&problem)) }
                } };
                return Ok((
                    problem.status,
                    task_frame(&task, Tab::Changes, &live, content),
                ));
            }
        }
    } else {
        html! { div #nothing .card.empty {
            h2 { "Nothing has been submitted yet" }
            p { "The diff appears here when the executor finishes an attempt." }
        } }
    };
    Ok((
        StatusCode::OK,
        task_frame(&task, Tab::Changes, &live, content),
    ))
}

fn changes(app: &App, task: &TaskView, options: &Options) -> Result<Markup> {
    let round = options.since.map(|number| {
        let round = task.rounds.iter().find(|round| round.number == number);
        round.ok_or_else(|| Problem::missing(format!("This task has had no round {number}.")))
    });
    let patch = app.patch(task, round.transpose()?.map(|round| &round.subject.tree))?;
    let (entries, unplaced) = entries(app, task, &patch.files);
    let address = |key: &str| {
        options.since.map_or(format!("?file={key}"), |round| {
            format!("?since={round}&file={key}")
        })
    };
    let body = |entry: &Entry| {
        file_diff::body(app, task, &patch, &entry.path, entry.diff, &entry.findings)
    };

    if let Some(key) = &options.file {
        let entry = entries.iter().find(|entry| entry.key() == *key);
        let entry =
            entry.ok_or_else(|| Problem::missing("That file is no longer part of this change."))?;
        return Ok(html! {
            (switch(task, options, &patch.files)) (file(entry, body(entry))) (forms::comments(task))
        });
    }
    let mut allowance = SENT_AT_ONCE;
    let mut body_or_link = |entry: &Entry| {
        let is_large = entry.size() > LARGE_FILE;
        let left = if is_large {
            None
        } else {
            allowance.checked_sub(entry.size())
        };
        allowance = left.unwrap_or(allowance);
        // A finding is never hidden behind a link.
        if left.is_some() || !entry.findings.is_empty() {
            return body(entry);
        }
        html! { a.load href=(address(&entry.key())) data-on-sight[!is_large] {
            @if is_large { "This diff is large. Show it" } @else { "Show this file" }
        } }
    };
    let uncommitted = outcome::uncommitted(task);
    Ok(html! {
        @if !uncommitted.0.is_empty() { (notice("uncommitted", Tone::Caution, uncommitted)) }
        (switch(task, options, &patch.files))
        div #changes .changes {
            @if !entries.is_empty() { (file_list(&entries)) }
            div #files .stack {
                @if patch.files.is_empty() { div #unchanged .card.empty { @match options.since {
                    Some(round) => {
                        h2 { "No change since round " (round) } p {
                            "The reviewers saw this very tree."
                        }
                    }
                    None => {
                        h2 { "No file was changed" } p { "The submission is the same as its base." }
                    }
                } } }
                @if !unplaced.is_empty() { (card("general", "On the change as a whole", html! {},
                    html! {
                    div.body.findings {
                        @for finding in &unplaced { (findings::finding(task, finding, html! {})) }
                    }
                })) }
                @for entry in &entries { (file(entry, body_or_link(entry))) }
            }
        }
        (forms::comments(task))
    })
}

/// Also gives the findings that name no file.
fn entries<'a>(
    app: &App,
    task: &'a TaskView,
    files: &'a [FileDiff],
) -> (Vec<Entry<'a>>, Vec<&'a FindingView>) {
    let entry = |diff: &'a FileDiff| Entry {
        path: diff.path.clone(),
        diff: Some(diff),
        findings: Vec::new(),
    };
    let (mut entries, mut unplaced): (Vec<_>, _) = (files.iter().map(entry).collect(), Vec::new());
    // Findings are anchored in the tree that was last reviewed, and a later attempt may have moved
    // their lines.
    let reviewed = task
        .rounds
        .last()
        .map(|round| &round.subject.tree)
        .filter(|&tree| Some(tree) != task.tree.as_ref());
    let later = reviewed.and_then(|tree| {
        app.patch(task, Some(tree))
            .or_log("compare two submissions")
    });
    for finding in findings::by_weight(task) {
        let Some(path) = &finding.file else {
            unplaced.push(finding);
            continue;
        };
        let (path, line) = carry(
            later.as_ref().map_or(&[], |patch| &patch.files),
            path,
            finding.line,
        );
        let placed = Placed { finding, line };
        match entries.iter_mut().find(|entry| entry.path == path) {
            Some(entry) => entry.findings.push(placed),
            None => entries.push(Entry {
                path,
                diff: None,
                findings: vec![placed],
            }),
        }
    }
    (entries, unplaced)
}

fn switch(task: &TaskView, options: &Options, files: &[FileDiff]) -> Markup {
    let current = |since| (options.since == since && options.file.is_none()).then_some("page");
    let (added, removed) = files.iter().fold((0, 0), |sum, file| {
        (sum.0 + file.added, sum.1 + file.removed)
    });
    html! { div #scope .scope {
        nav.switch aria-label="Which changes to show" {
            a href={ "/tasks/" (task.summary.id) "/diff" } aria-current=[current(None)] {
                "Whole change"
            }
            @for round in &task.rounds {
                a href={ "?since=" (round.number) } aria-current=[current(Some(round.number))] {
                    "Since round " (round.number)
                }
            }
        }
        p.muted.comment-hint { "Click a line's number to comment on it." }
        p.muted { (count(files.len(), "file")) " " (tally(added, removed)) }
    } }
}

fn tally(added: u64, removed: u64) -> Markup {
    html! {
        span.tally {
            @if added > 0 { ins { "+" (added) } } @if removed > 0 { del { "−" (removed) } }
        }
    }
}

fn file_list(entries: &[Entry]) -> Markup {
    html! { nav #file-list .file-list aria-label="Files" { @for entry in entries {
        @let path = entry.path.to_string();
        @let (folder, name) = path.rsplit_once('/').unwrap_or(("", &path));
        @let open = entry.findings.iter().filter(|it| findings::is_open(it.finding)).count();
        a href={ "#file-" (entry.key()) } title=(path) {
            span.name { (name) @if !folder.is_empty() { small.muted { (folder) } } }
            @if open > 0 { span.badge.caution title=(count(open, "open finding")) { (open) } }
            @if let Some(diff) = entry.diff { (tally(diff.added, diff.removed)) }
        }
    } } }
}

fn file(entry: &Entry, body: Markup) -> Markup {
    use galley_contract::Change::{Added, Deleted, Modified, Renamed};

    let change = entry
        .diff
        .map_or(Some("unchanged"), |diff| match diff.change {
            Added => Some("new"),
            Deleted => Some("deleted"),
            Renamed => Some("renamed"),
            Modified => None,
        });
    html! { details.file id={ "file-" (entry.key()) } data-path=(entry.path) open {
        summary data-stop {
            span.mono.path {
                @if let Some(from) = entry.diff.and_then(|diff| diff.renamed_from.as_ref()) {
                    span.muted { (from) " → " }
                }
                (entry.path)
            }
            @if let Some(change) = change { span.badge.quiet { (change) } }
            @if let Some(diff) = entry.diff { (tally(diff.added, diff.removed)) }
        }
        div.content { (body) }
    } }
}
