//! The list of a task's evidence, by attempt.

use std::collections::BTreeMap;
use std::path::Path;

use galley_contract::printable;
use galley_engine::TaskView;
use maud::{Markup, html};

use super::parts::card;
use super::{Tab, task_frame};
use crate::app::App;
use crate::evidence::{MAX_LISTED, list};
use crate::live::Topic;
use crate::problem::Result;
use crate::words;

pub fn page(app: &App, id: &str) -> Result<Markup> {
    let live = Topic::task(id).settled().subscribe(app);
    let task = app.show(id)?;
    let files = list(&task.run_dir);
    let mut by_attempt = BTreeMap::<Option<u32>, Vec<_>>::new();
    for (path, size) in &files {
        let inside = path
            .strip_prefix("attempt-")
            .and_then(|rest| rest.split_once('/'));
        let (number, name) = inside
            .and_then(|(number, name)| Some((number.parse().ok()?, name)))
            .unzip();
        by_attempt
            .entry(number)
            .or_default()
            .push((path, name.unwrap_or(path), *size));
    }
    let content = html! { div #evidence .stack {
        @if files.is_empty() { div.card.empty {
            h2 { "No evidence yet" }
            p {
                "Prompts, raw agent output, check logs and verdicts are kept here once the task \
                 runs."
            }
        } }
        @for (number, files) in by_attempt.iter().rev() {
            @let title = number.map_or("The whole task".to_owned(),
                |number| format!("Attempt {number}"));
            (card(&format!("files-{}", number.unwrap_or(0)), &title, html! {
                span.count { (files.len()) }
            }, html! {
                ul.body.listing { @for (path, name, size) in files { li {
                    span.mono { (link(&task, &task.run_dir.join(path), &printable(name))) }
                    span.muted { (words::size(*size)) }
                } } }
            }))
        }
        @if files.len() == MAX_LISTED {
            p.muted {
                "Only " (MAX_LISTED) " files are listed. All are in " code {
                    (task.run_dir.display())
                } "."
            }
        }
    } };
    Ok(task_frame(&task, Tab::Evidence, &live, content))
}

pub fn link(task: &TaskView, file: &Path, text: &str) -> Markup {
    html! { @if let Some(path) = file.strip_prefix(&task.run_dir).ok().and_then(Path::to_str) {
        a href={ "/tasks/" (task.summary.id) "/evidence/" (words::percent_encoded(path)) } {
            (text)
        }
    } }
}
