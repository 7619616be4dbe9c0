//! One task: its outcome and the next step first, then what was asked, what was found and what
//! happened.

use galley_contract::{CriterionStatus, ProofResult, count};
use galley_engine::{Activity, ActivityKind, TaskView};
use maud::{Markup, html};
use serde::Deserialize;

use super::parts::{self, Tone, bullets, card, prose};
use super::{MAX_TITLE, Tab, attempts, charts, diff, findings, outcome, people, plans, task_frame};
use crate::app::App;
use crate::live::Topic;
use crate::problem::Result;
use crate::words;

const LOG_LINES: usize = 300;

#[derive(Debug, Deserialize)]
pub struct Options {
    #[serde(default)]
    whole_log: bool,
}

pub fn page(app: &App, id: &str, options: &Options) -> Result<Markup> {
    let live = Topic::task(id).subscribe(app);
    let task = app.show(id)?;
    let summary = &task.summary;
    let activity = app.engine().activity(&task.summary.id).read_new();
    let listing = app.listings.current(&app.reader())?;
    let goal_is_cut = !summary
        .goal
        .split_whitespace()
        .eq(parts::title(summary, MAX_TITLE).split_whitespace());
    let text = |id, title, text: &str| {
        card(
            id,
            title,
            html! {},
            html! { div.body { p.text { (prose(text)) } } },
        )
    };
    let content = html! {
        (outcome::banner(&task, &activity))
        div #columns .columns {
            div.stack {
                @if let Some(report) = &task.report { (text("report", "Report", report)) }
                @if goal_is_cut && !summary.goal.is_empty() {
                    (text("goal", "Goal", &summary.goal))
                }
                (criteria(&task))
                (notices(&task))
                (people::answers(&task))
                (people::instructions(&task))
                (proof(&task))
                (found(&task))
                (plans::card_of(&listing.tasks, &summary.id))
                (attempts::timeline(&task))
                (log(&task, &activity, options))
            }
            aside.stack { (facts(&task)) (charts::scores(&task.rounds)) (notes(&task)) }
        }
    };
    Ok(task_frame(&task, Tab::Overview, &live, content))
}

fn criteria(task: &TaskView) -> Markup {
    let met = task
        .criteria
        .iter()
        .filter(|it| it.status == Some(CriterionStatus::Satisfied))
        .count();
    let body = html! { ul.rows { @for criterion in &task.criteria {
        @let (tone, ruling) = match criterion.status {
            Some(CriterionStatus::Satisfied) => (Tone::Good, "met"),
            Some(CriterionStatus::NotSatisfied) => (Tone::Bad, "not met"),
            None => (Tone::Waiting, "not judged"),
        };
        li.row {
            (tone.icon())
            div.what {
                p.text { (prose(&criterion.text)) }
                @if !criterion.evidence.is_empty() { p.text.muted { (prose(&criterion.evidence)) } }
            }
            span.meta {
                span class={ "state " (tone.class()) } { (ruling) } span.mono { (criterion.id) }
            }
        }
    } } };
    html! { @if !task.criteria.is_empty() {
        (card("criteria", "Criteria", html! { (met) " of " (task.criteria.len()) " met" }, body))
    } }
}

/// What Galley noticed by itself, such as the hosts that the sandbox refused.
fn notices(task: &TaskView) -> Markup {
    let body = html! { ul.rows { @for notice in &task.notices {
        li.row { (Tone::Caution.icon()) div.what { p.text { (prose(notice)) } } }
    } } };
    html! { @if !task.notices.is_empty() { (card("notices", "Notices", html! {}, body)) } }
}

fn proof(task: &TaskView) -> Markup {
    let body = html! { ul.rows { @for proof in &task.proof {
        @let tone = match proof.result {
            ProofResult::FailsWithoutChange => Tone::Good,
            ProofResult::PassesWithoutChange => Tone::Caution,
            ProofResult::Inconclusive => Tone::Waiting,
        };
        li.row {
            (tone.icon())
            div.what { p.text { (prose(&format!("{} {proof}", proof.check))) } }
        }
    } } };
    html! { @if !task.proof.is_empty() { (card("proof", "Proof", html! {}, body)) } }
}

fn found(task: &TaskView) -> Markup {
    let open = task
        .findings
        .iter()
        .filter(|finding| findings::is_open(finding))
        .count();
    let body = html! { div.body.findings {
        @if let Some(summary) =
            task.supervisor_summary.as_ref().filter(|summary| !summary.is_empty()) {
            p.text { span.muted { "The supervisor: " } (prose(summary)) }
        }
        @for finding in findings::by_weight(task) {
            (findings::finding(task, finding,
                html! { @if let Some(place) = findings::place(finding) {
                a.mono href=(diff::address_of(task, finding)) { (place) }
            } }))
        }
    } };
    let tally = html! {
        @if task.findings.is_empty() { "no findings" } @else {
            (count(task.findings.len(), "finding")) ", " (open) " open"
        }
    };
    html! {
        @if !task.rounds.is_empty() || !task.findings.is_empty() {
            (card("review", "Review", tally, body))
        }
    }
}

fn log(task: &TaskView, activity: &[Activity], options: &Options) -> Markup {
    let hidden = if options.whole_log {
        0
    } else {
        activity.len().saturating_sub(LOG_LINES)
    };
    let class = |kind| match kind {
        ActivityKind::Step => "step",
        ActivityKind::Agent => "agent",
        ActivityKind::Note => "note",
        ActivityKind::Warning => "warning",
        ActivityKind::Outcome => "outcome",
    };
    let body = html! {
        @if activity.is_empty() {
            p.body.muted { "Once the task starts, each step and what the agent does appear here." }
        }
        @else { ol #lines .log tabindex="0" aria-label="Log" { @for (number, line) in
            activity.iter().enumerate().skip(hidden) {
            li id={ "line-" (number) } class=(class(line.kind)) {
                time datetime=(line.at) {
                    (words::local(line.at, "%T"))
                } span { (line.text.trim_end()) }
            }
        } } }
    };
    let earlier = html! {
        @if hidden > 0 { a href="?whole_log=true#log" { "Show " (count(hidden, "earlier line")) } }
    };
    // While the task runs, the style sheet moves the log to the top.
    html! {
        div #log-place .first[parts::is_working(&task.summary)] {
            (card("log", "Log", earlier, body))
        }
    }
}

fn facts(task: &TaskView) -> Markup {
    let usage = &task.summary.usage;
    let reviewers: Vec<_> = task
        .reviewers
        .iter()
        .map(|(name, cli)| format!("{name} ({cli})"))
        .collect();
    let body = html! { dl.body.facts {
        dt { "Cost" }
        dd #cost {
            @if words::has_run(usage) {
                b { (words::cost(usage)) }
            } @else { "nothing reported yet" }
            @for note in words::cost_notes(usage) { small.muted { (note) } }
        }
        @if usage.tokens() > 0 {
            dt { "Tokens" } dd {
                (words::quantity(usage.input_tokens)) " in, "
                    (words::quantity(usage.output_tokens)) " out"
            }
        }
        @if let Some(executor) = &task.executor { dt { "Executor" } dd { (executor) } }
        @if !reviewers.is_empty() { dt { "Reviewers" } dd { (reviewers.join(", ")) } }
        @if let Some(sandbox) = task.sandbox { dt { "Sandbox" } dd { (sandbox.to_string()) } }
        @if let Some(place) = &task.summary.workers { dt { "Runs on" } dd { (place.words()) } }
        @if let Some(base) = &task.base { dt { "Base" } dd.mono title=(base) { (base.short()) } }
        @if let Some(tree) = &task.tree { dt { "Tree" } dd.mono title=(tree) { (tree.short()) } }
        @if let Some(landing) = task.summary.landed() {
            @let reviewed = &landing.reviewed_tree;
            dt { "Reviewed tree" } dd.mono title=(reviewed) { (reviewed.short()) }
            @if let Some(landed) = &landing.landed_tree {
                dt { "Landed tree" } dd.mono title=(landed) { (landed.short()) }
            }
        }
        @if !task.summary.depends_on.is_empty() {
            dt { "Depends on" }
            dd {
                @for id in &task.summary.depends_on { a.mono href={ "/tasks/" (id) } { (id) } " " }
            }
        }
        @if !task.summary.tags.is_empty() { dt { "Tags" } dd { (task.summary.tags.join(", ")) } }
        dt { "Task file" } dd.mono { (words::path(&task.task_file)) }
        @if let Some(worktree) = &task.summary.worktree {
            dt { "Worktree" }
            dd {
                span.mono { (words::path(worktree)) }
                @if let Some(why) = &task.worktree_kept_because { small.muted { (prose(why)) } }
            }
        }
    } };
    card("facts", "Details", html! {}, body)
}

fn notes(task: &TaskView) -> Markup {
    let lists = html! {
        (bullets("To discuss", &task.discussion_items))
        (bullets("Risks", &task.risks))
        (bullets("Decisions", &task.decisions))
        (bullets("Changed outside the expected paths", &task.outside_scope))
    };
    html! {
        @if !lists.0.is_empty() {
            (card("notes", "Notes", html! {}, html! { div.body { (lists) } }))
        }
    }
}
