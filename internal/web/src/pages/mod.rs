//! The pages, and the frame around them. maud escapes all text, and nothing here opts out of that.
//!
//! An element that comes and goes has an id, by which the browser's copy of the page is patched.

pub mod board;
pub mod diff;
pub mod evidence;
pub mod new_task;
pub mod plans;
pub mod report;
pub mod task;

mod attempts;
mod banners;
mod charts;
mod file_diff;
mod findings;
mod forms;
mod outcome;
mod parts;
mod people;
mod rows;

use galley_contract::one_line;
use galley_engine::TaskView;
use maud::{DOCTYPE, Markup, html};

use self::parts::{StatusLabel, ago, prose};
use crate::live::Subscription;
use crate::problem::Problem;
use crate::words;

const MAX_TITLE: usize = 160;

/// The pages that the masthead leads to.
const SECTIONS: [(&str, &str); 3] = [("/", "Board"), ("/plans", "Plans"), ("/report", "Report")];

/// A page that the masthead does not lead to.
fn frame(title: &str, live: Option<&Subscription>, content: Markup) -> Markup {
    section_frame("", title, live, content)
}

/// The page at `address`.
fn section_frame(
    address: &str,
    title: &str,
    live: Option<&Subscription>,
    content: Markup,
) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="color-scheme" content="light dark";
                title { (title) " · Galley" }
                link rel="icon" href="/icon.svg";
                link rel="stylesheet" href="/style.css";
                script type="module" src="/app.js" {}
            }
            body {
                a.skip href="#main" { "Skip to the content" }
                header.masthead {
                    a.brand href="/" { img src="/icon.svg" alt="" width="22" height="22"; span { "Galley" } }
                    nav.sections aria-label="Pages" { @for (each, name) in SECTIONS {
                        a href=(each) aria-current=[(each == address).then_some("page")] { (name) }
                    } }
                    span #connection role="status" {}
                    span.keys { kbd { "j" } kbd { "k" } " move " kbd { "b" } " board" }
                    a #new-task .button href="/new" { "New task" }
                }
                main #main data-events=[live.map(|it| &it.address)]
                    data-stamp=[live.map(|it| it.stamp)] { (content) }
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Tab {
    Overview,
    Changes,
    Evidence,
}

fn task_frame(task: &TaskView, tab: Tab, live: &Subscription, content: Markup) -> Markup {
    let summary = &task.summary;
    let id = &task.summary.id;
    let tabs = [
        (Tab::Overview, "", "Overview"),
        (Tab::Changes, "/diff", "Changes"),
        (Tab::Evidence, "/evidence", "Evidence"),
    ];
    let page = html! {
        header #heading .heading {
            nav.crumbs aria-label="Breadcrumb" { a href="/" { "Board" } " / " span.mono { (id) } }
            h1 { (parts::title(summary, MAX_TITLE)) }
            p.meta {
                span #status { (StatusLabel::of(summary).badge()) }
                @if let Some(repo) = &summary.repo { span { (words::path(repo)) } }
                @if let Some(branch) = &summary.branch { span.mono { (branch) } }
                (ago(summary.updated_at))
            }
            div.toolbar {
                nav.tabs aria-label="Views of this task" {
                    @for (each, path, name) in tabs {
                        a href={ "/tasks/" (id) (path) }
                            aria-current=[(each == tab).then_some("page")] { (name) }
                    }
                }
                (forms::task_actions(task))
            }
        }
        (content)
    };
    frame(&one_line(id.as_str(), 60), Some(live), page)
}

/// A problem's cause, and what to do about it.
fn explanation(problem: &Problem) -> Markup {
    html! {
        (prose(&problem.message))
        @for hint in &problem.hints { "\n" (prose(hint)) "." }
    }
}

pub fn problem(problem: &Problem) -> Markup {
    let title = match problem.status.as_u16() {
        404 => "Not found",
        400..500 => "That cannot be done",
        _ => "Something went wrong",
    };
    let page = html! {
        div.card.empty {
            h1 { (title) }
            p #problem .text { (explanation(problem)) }
            a.button href="/" { "Back to the board" }
        }
    };
    frame(title, None, page)
}
