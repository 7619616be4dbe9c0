//! Tasks that depend on each other, as pictures.

use std::collections::HashSet;

use galley_contract::{Status, TaskId, count, one_line};
use galley_engine::Summary;
use maud::{Markup, html};

use super::parts::{self, StatusLabel, Tone, card};
use super::{forms, section_frame};
use crate::app::App;
use crate::graph::{BOX_HEIGHT, BOX_WIDTH, Dependencies, Group, MAX_TASKS, Point};
use crate::live::Topic;
use crate::problem::Result;

const MAX_PLANS: usize = 20;
/// Room round the picture for the outline of a box.
const MARGIN: u32 = 4;
/// How much of an arrow is straight before it meets a box.
const STRAIGHT_END: u32 = 10;

pub fn page(app: &App) -> Result<Markup> {
    let live = Topic::default().settled().subscribe(app);
    let listing = app.listings.current(&app.reader())?;
    let dependencies = Dependencies::of(&listing.tasks);
    let mut drawn = HashSet::new();
    let mut groups = Vec::new();
    for task in listing.tasks.iter().filter(|task| !is_over(task)) {
        if !drawn.contains(&task.id)
            && let Some(group) = dependencies.group_of(&task.id)
        {
            drawn.extend(group.tasks.keys().copied());
            groups.push(group);
        }
    }
    let content = html! {
        h1 { "Plans" }
        @if groups.is_empty() { div #nothing .card.empty {
            h2 { "No open task depends on another" }
            p {
                code.command { "galley plan \"a larger goal\"" }
                " has an agent split a goal into drafts. They appear here with their \
                 dependencies, and you can queue them together."
            }
        } }
        @for group in groups.iter().take(MAX_PLANS) { (plan(group)) }
        @if groups.len() > MAX_PLANS { p #more .muted {
            "This leaves out " (count(groups.len() - MAX_PLANS, "plan"))
            ". Each task's page shows its own."
        } }
    };
    Ok(section_frame("/plans", "Plans", Some(&live), content))
}

/// The picture for one task's page, if it has anything to do with another.
pub fn card_of(tasks: &[Summary], id: &TaskId) -> Markup {
    html! { @if let Some(group) = Dependencies::of(tasks).group_of(id) {
        (card("dependencies", "Dependencies", html! {}, picture(&group, Some(id))))
    } }
}

fn is_over(task: &Summary) -> bool {
    matches!(
        task.status,
        Status::Merged | Status::Closed | Status::Archived
    )
}

fn plan(group: &Group) -> Markup {
    let ids = group.rows().concat();
    let tasks = Vec::from_iter(ids.iter().filter_map(|id| group.tasks[id]));
    let first = tasks.first().map_or("", |task| task.id.as_str());
    let is_in_all = |tag: &&String| tasks.iter().all(|task| task.tags.contains(tag));
    let tag = tasks.first().and_then(|it| it.tags.iter().find(is_in_all));
    let title = tag.map_or_else(|| format!("From {first}"), |tag| one_line(tag, 60));
    let accepted = tasks.iter().filter(|task| task.accepted).count();
    let drafts = tasks.iter().filter(|task| task.status == Status::Draft);
    let drafts = Vec::from_iter(drafts.map(|it| format!("{}:{}", it.id, it.version())));
    let label = format!("Queue {}", count(drafts.len(), "draft"));
    let seen = html! { input type="hidden" name="drafts" value=(drafts.join(" ")); };
    let body = html! {
        (picture(group, None))
        @if !drafts.is_empty() {
            footer { (forms::button(&format!("queue-{first}"), "/plans/queue", &label, seen)) }
        }
    };
    let tally = html! { (accepted) " of " (group.tasks.len()) " accepted" };
    card(&format!("plan-{first}"), &title, tally, body)
}

/// Each task stands below those that it depends on. `current` is the one whose page this is.
fn picture(group: &Group, current: Option<&TaskId>) -> Markup {
    let layout = group.layout();
    let width = layout.width + 2 * MARGIN;
    let height = layout.height + 2 * MARGIN;
    html! { div.picture {
        svg width=(width) height=(height)
            viewBox={ "-" (MARGIN) " -" (MARGIN) " " (width) " " (height) } {
            @for points in &layout.arrows { path.arrow d=(arrow(points)) {} }
            @for id in group.rows().concat() {
                @let Point { x, y } = layout.boxes[id];
                foreignObject x=(x - BOX_WIDTH / 2) y=(y) width=(BOX_WIDTH) height=(BOX_HEIGHT) {
                    (task_box(id, group.tasks[id], current == Some(id)))
                }
            }
        }
        @if group.is_cut { p.muted { "Only the nearest " (MAX_TASKS) " tasks are shown." } }
    } }
}

fn task_box(id: &TaskId, task: Option<&Summary>, is_current: bool) -> Markup {
    let Some(task) = task else {
        return html! { div.node.missing.caution {
            span.goal.mono { (id) }
            span.meta { (Tone::Caution.icon()) span.state { "No such task" } }
        } };
    };
    let status = StatusLabel::of(task);
    let needed = Vec::from_iter(task.depends_on.iter().map(TaskId::as_str));
    html! {
        a class={ "node " (status.tone.class()) } id={ "node-" (id) } data-stop
            href={ "/tasks/" (id) } title=(parts::title(task, 300))
            aria-current=[is_current.then_some("page")] {
            span.goal { (parts::title(task, 80)) }
            span.meta { (status.tone.icon()) span.state { (status.label) } span.mono { (id) } }
            @if !needed.is_empty() { span.unseen { "Depends on " (needed.join(", ")) } }
        }
    }
}

/// A curve through `points`, which leaves and enters each straight down, with a head at its end.
fn arrow(points: &[Point]) -> String {
    let mut path = String::new();
    for [from, to] in points.array_windows() {
        let end = to.y - STRAIGHT_END;
        let middle = from.y.midpoint(end);
        if path.is_empty() {
            path = format!("M{} {}", from.x, from.y);
        }
        path += &format!(
            "C{0} {middle} {1} {middle} {1} {end}V{2}",
            from.x, to.x, to.y
        );
    }
    path + "m-4 -6l4 6l4 -6"
}
