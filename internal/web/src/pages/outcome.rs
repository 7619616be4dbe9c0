//! The top of a task's page: how it stands, why, and what to do next.

use galley_contract::{head_and_tail, printable};
use galley_engine::{Activity, ActivityKind, TaskState, TaskView};
use maud::{Markup, html};

use super::parts::{self, StatusLabel, Tone, bullets, notice, prose, stopwatch};
use crate::words;

const MAX_REASON_BYTES: usize = 4000;

pub fn banner(task: &TaskView, activity: &[Activity]) -> Markup {
    let summary = &task.summary;
    let needs_terminal = summary.needs_person() || summary.state() == TaskState::Queued;
    let content = html! {
        (headline(task, activity))
        @if summary.error.is_some() && let Some(why) = summary.why_not_landed() {
            p.text { (prose(&why)) }
        }
        (uncommitted(task))
        @if let Some(approval) = &task.approval {
            p.text {
                "Approved by " (printable(&approval.by))
                @if let Some(reason) = &approval.reason { ": " (prose(reason)) }
            }
            (bullets("Overruled", &approval.overruled))
            @if let Some(edits) = &approval.left_out { p.text { (prose(&edits.to_string())) } }
        }
        @if let Some(pr) = &summary.pr {
            // A task file can supply this address, so it is a link only if it leads to a web page.
            @if pr.url.starts_with("https://") || pr.url.starts_with("http://") {
                p { a href=(pr.url) rel="noreferrer" target="_blank" { (printable(&pr.url)) } }
            } @else { p { (printable(&pr.url)) } }
        }
        @if needs_terminal && let Some(next) = &task.next {
            p.muted { "In a terminal: " code.command { (printable(next)) } }
        } @else if summary.is_ready_to_land() {
            p.muted {
                "Land puts it on your branch. In a terminal: "
                code.command { (printable(&summary.land_command())) }
            }
        }
    };
    html! {
        (notice("outcome", StatusLabel::of(summary).tone, content))
        @if let Some(repo) = summary.repo.as_ref().filter(|it| it.is_absolute() && !it.is_dir()) {
            (notice("gone", Tone::Caution, html! { p {
                b { "The repository is no longer at " (words::path(repo)) "." }
                " Put it back, or correct " code { "scope.cwd" } " in the task's file and requeue."
            } }))
        }
    }
}

fn headline(task: &TaskView, activity: &[Activity]) -> Markup {
    let summary = &task.summary;
    let label = StatusLabel::of(summary).label;
    let step = activity.iter().rfind(|it| it.kind == ActivityKind::Step);
    let doing = activity.last().filter(|it| it.kind == ActivityKind::Agent);
    html! {
        @if parts::is_working(summary) && let Some(step) = step {
            p { b { (step.text) } " " span.muted { (stopwatch(step.at)) } }
            @if let Some(doing) = doing { p { (doing.text) } }
            @if let Some(why) = &summary.waiting { p.text { "Waiting: " (prose(why)) } }
        } @else if let Some(reason) = summary.reason() {
            p.text { (prose(&head_and_tail(&reason, MAX_REASON_BYTES))) }
        } @else if let Some(landing) = summary.landed() {
            p { b { (printable(&landing.headline().unwrap_or_default())) "." } }
            @if let Some(relation) = landing.relation() { p { (relation) } }
        } @else { p {
            b { (label) "." }
            @match (&summary.commit, &summary.branch) {
                _ if !summary.accepted => {}
                (Some(commit), Some(branch)) => {
                    " Committed as " code { (commit.short()) } " on " code { (branch) } "."
                }
                _ if task.report.is_none() => " There was nothing to change.",
                _ => {}
            }
        } }
    }
}

/// Says so if the task has a commit, and has submitted other changes since.
pub fn uncommitted(task: &TaskView) -> Markup {
    let last = task.attempts.iter().rfind(|it| it.tree.is_some());
    let is_uncommitted = last.is_some_and(|attempt| !attempt.accepted);
    html! { @if is_uncommitted && let Some(commit) = &task.summary.commit {
        p {
            "The last submission has not been accepted, and is in no commit. Commit "
            code { (commit.short()) } " holds an earlier one."
        }
    } }
}
