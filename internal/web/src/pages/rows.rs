//! One task in a list.

use galley_contract::{OrLog, count, head_and_tail, one_line};
use galley_engine::{ActivityKind, Engine, Summary};
use maud::{Markup, html};

use super::parts::{self, StatusLabel, Tone, ago, prose, stopwatch};
use crate::repositories::Repositories;
use crate::words;

/// A longer reason is shown by its start and its end, where the cause usually is.
const MAX_REASON_BYTES: usize = 600;

/// `more` stands between the task's reason and its figures.
pub fn row(engine: &Engine, repositories: &Repositories, listed: &Summary, more: Markup) -> Markup {
    let is_running = parts::is_working(listed);
    let fresh = if is_running {
        engine
            .find(listed.id.as_str())
            .or_log("read a running task")
    } else {
        None
    };
    let task = fresh.as_ref().unwrap_or(listed);
    let held_job = fresh
        .as_ref()
        .filter(|it| it.is_active())
        .and_then(Summary::reason);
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
                @if let Some(reason) = listed.reason().or(held_job) {
                    span.why.text { (prose(&head_and_tail(&reason, MAX_REASON_BYTES))) }
                }
                @if let Some(step) = step { span.why {
                    (one_line(&step.text, 120))
                    @if let Some(doing) = doing { span.muted { " · " (doing.text) } }
                } }
                (more)
                span.meta {
                    span class={ "state " (standing.tone.class()) } { (standing.label) }
                    @for mark in &task.marks { (Tone::Caution.badge(mark.label())) }
                    span.mono { (task.id) }
                    @if let Some(repo) = repositories.name_of(task.repo.as_deref()) {
                        span.repo { (repo) }
                    }
                    @if let Some(worker) = task.workers.as_ref().and_then(|it| it.worker.as_ref()) {
                        span { "on " (worker) }
                    }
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
