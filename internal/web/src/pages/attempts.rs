//! A task's attempts as a timeline, the latest first.

use galley_contract::{VerdictStatus, count, printable, some_of};
use galley_engine::CheckView;
use galley_engine::{AttemptView, TaskView};
use maud::{Markup, html};

use super::evidence;
use super::parts::{Tone, bullets, card, is_working, prose, stopwatch};
use crate::words;

const MAX_EXCLUSIONS: usize = 100;

pub fn timeline(task: &TaskView) -> Markup {
    let body = html! { ol.body.timeline { @for (age, each) in
        task.attempts.iter().rev().enumerate() {
        (attempt(task, each, age == 0))
    } } };
    html! { @if !task.attempts.is_empty() {
        (card("attempts", "Attempts", html! { span.count { (task.attempts.len()) } }, body))
    } }
}

fn outcome(attempt: &AttemptView, is_running: bool) -> (Tone, &'static str) {
    match (attempt.verdict, &attempt.error) {
        _ if attempt.same_patch => (Tone::Good, "Same patch, checked on a newer base"),
        _ if attempt.accepted => (Tone::Good, "Accepted"),
        _ if attempt
            .checks
            .iter()
            .any(|check| check.required && !check.passed) =>
        {
            (Tone::Bad, "A check failed")
        }
        (Some(VerdictStatus::NeedsRevision), _) => (Tone::Caution, "Changes requested"),
        (Some(VerdictStatus::NeedsSupervisorReview), _) => (Tone::Caution, "Left to you"),
        (_, Some(_)) => (Tone::Bad, "Stopped"),
        _ if attempt.sent_back.is_some() => (Tone::Caution, "Sent back"),
        _ if is_running => (Tone::Busy, "Under way"),
        _ => (Tone::Quiet, "Not finished"),
    }
}

fn attempt(task: &TaskView, attempt: &AttemptView, is_latest: bool) -> Markup {
    let (tone, outcome) = outcome(attempt, is_latest && is_working(&task.summary));
    let setback = attempt
        .sent_back
        .as_ref()
        .or(attempt.error.as_ref().map(|error| &error.message));
    html! { li id={ "attempt-" (attempt.number) } { details open[is_latest] {
        summary data-stop {
            (tone.icon())
            b { "Attempt " (attempt.number) }
            span class={ "state " (tone.class()) } { (outcome) }
            span.meta {
                @if attempt.author == "person" { span { "by hand" } }
                @if attempt.tree.is_some() { span { (count(attempt.changed_paths.len(), "file")) } }
                span { (words::local(attempt.started_at, "%b %-d, %H:%M")) }
                @if let Some(ended) = attempt.ended_at {
                    span { (words::duration(ended.duration_since(attempt.started_at).as_secs())) }
                } @else if tone == Tone::Busy { (stopwatch(attempt.started_at)) }
            }
        }
        div.account {
            @if let Some(setback) = setback { p.text { (prose(setback)) } }
            @if let Some(summary) = &attempt.summary {
                h3 { "What the executor says" } p.text { (prose(summary)) }
            }
            @if !attempt.changed_paths.is_empty() {
                h3 { "Submitted" } p.mono { (some_of(&attempt.changed_paths, 12)) }
            }
            @if !attempt.checks.is_empty() {
                h3 { "Checks" }
                div.checks id={ "checks-" (attempt.number) } {
                    @for each in &attempt.checks { (check(task, each)) }
                }
            }
            @if !attempt.excluded.is_empty() {
                h3 { "Left out of the submission" }
                ul.bullets {
                    @for exclusion in attempt.excluded.iter().take(MAX_EXCLUSIONS) {
                        li {
                            code { (exclusion.path) } " " span.muted { (prose(&exclusion.reason)) }
                        }
                    }
                    @if attempt.excluded.len() > MAX_EXCLUSIONS { li {
                        "and " (attempt.excluded.len() - MAX_EXCLUSIONS) " more, in "
                        (evidence::link(task, &attempt.dir.join("review_staging.json"),
                            "review_staging.json"))
                    } }
                }
            }
            (bullets("Pointed out to the reviewers", &attempt.warnings))
            (bullets("Notices", &attempt.notices))
        }
    } } }
}

fn check(task: &TaskView, check: &CheckView) -> Markup {
    let (tone, result) = match (check.passed, check.flaky, check.required) {
        (true, true, _) => (Tone::Caution, "flaky"),
        (true, false, _) => (Tone::Good, "passed"),
        (false, _, true) => (Tone::Bad, "failed"),
        (false, _, false) => (Tone::Caution, "failed, not required"),
    };
    html! { details.check open[!check.passed] {
        summary {
            (tone.icon())
            b { (check.id) }
            span.mono.muted { (printable(&check.command)) }
            span.meta {
                span class={ "state " (tone.class()) } { (result) }
                span { (format!("{:.1}s", check.duration_ms as f64 / 1000.0)) }
            }
        }
        @if check.output.trim().is_empty() { p.muted { "It printed nothing." } } @else {
            pre tabindex="0" { (printable(check.output.trim_end())) }
            p { (evidence::link(task, &check.log, "The whole output")) }
        }
        @for command in &check.failed_commands {
            p.muted { "Tried first, and failed: " code { (printable(command)) } }
        }
    } }
}
