//! What people have added to a task since it began.

use galley_engine::TaskView;
use maud::{Markup, html};

use super::parts::{card, prose};

/// The executor's earlier questions, each with its answer.
pub fn answers(task: &TaskView) -> Markup {
    let body = html! { div.body { @for answered in &task.answers {
        @for question in &answered.questions { p.text.muted { (prose(&question.to_string())) } }
        p.text { (prose(answered.answer.as_deref().unwrap_or("No answer was given."))) }
    } } };
    html! { @if !task.answers.is_empty() { (card("answers", "Questions", html! {}, body)) } }
}

/// What people told the task while it was under way.
pub fn instructions(task: &TaskView) -> Markup {
    let body = html! { div.body { @for told in &task.instructions {
        p.text { (prose(&told.text)) @if told.waiting { " " span.muted { "(not passed on yet)" } } }
    } } };
    html! { @if !task.instructions.is_empty() {
        (card("instructions", "Instructions", html! {}, body))
    } }
}
