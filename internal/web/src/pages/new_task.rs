//! Writing a task, with its faults and its file beside the form.

use galley_config::{Diagnostic, Report};
use galley_contract::printable;
use maud::{Markup, html};

use super::parts::{Tone, card, notice, prose};
use super::{banners, explanation, frame};
use crate::app::App;
use crate::problem::Result;
use crate::words;
use crate::writing::{TaskForm, known_repos};

pub fn page(app: &App) -> Result<Markup> {
    let engine = app.reader();
    let repos = known_repos(app, &engine)?;
    let agents = engine.config().agent_names();
    let agent = |name: &str, label: &str| {
        html! { label {
            (label)
            select name=(name) {
                option value="" { "Default" }
                @for agent in &agents { option { (agent) } }
            }
        } }
    };
    let form = html! { form #writing .card method="post" action="/new" {
        label {
            "Goal"
            textarea name="goal" rows="6" required autofocus
                placeholder="What should be done, and why?" {}
        }
        label {
            span { "Criteria " span.muted { "(optional, one on each line)" } }
            textarea name="criteria" rows="4"
                placeholder="What must be true for the work to be accepted?" {}
        }
        label {
            "Repository"
            select name="repo" { @for repo in &repos {
                option value=(repo.to_string_lossy()) { (words::path(repo)) }
            } }
        }
        div.pair { (agent("executor", "Executor")) (agent("supervisor", "Supervisor")) }
        output.text {}
        button.button.primary { "Queue the task" }
    } };
    let content = html! {
        h1 { "New task" }
        (banners::all(app, &engine.daemon_status()?))
        @if repos.is_empty() {
            div.card.empty {
                h2 { "Galley knows no repository yet" }
                p {
                    "Start " code.command { "galley ui" } " in a repository, or queue one task \
                    there from a terminal. It is then offered here."
                }
            }
        } @else {
            div.halves {
                (form)
                div #preview .stack aria-live="polite" { (preview(app, &TaskForm::default())) }
            }
        }
    };
    Ok(frame("New task", None, content))
}

/// What queueing the form would meet, and the file that it would write.
pub fn preview(app: &App, form: &TaskForm) -> Markup {
    if !form.has_goal() {
        let text = html! { p { "As you type, the task is checked, and its file appears here." } };
        return notice("verdict", Tone::Waiting, text);
    }
    let check = || -> Result<(String, Report)> {
        let engine = app.configured()?;
        let source = form.source(app, &engine)?;
        Ok((source.text(), engine.validate_for_queue(&[source])?))
    };
    let (file, report) = match check() {
        Ok(checked) => checked,
        Err(problem) => {
            return notice(
                "verdict",
                Tone::Bad,
                html! { p.text { (explanation(&problem)) } },
            );
        }
    };
    let file = html! { pre.body.text { (printable(&file)) } };
    html! {
        @if report.is_valid() {
            (notice("verdict", Tone::Good, html! { p { "The task can be queued." } }))
        } @else {
            (notice("verdict", Tone::Bad, faults(&report.errors)))
        }
        @if !report.warnings.is_empty() {
            (notice("warnings", Tone::Caution, faults(&report.warnings)))
        }
        (card("file", "Task file", html! {}, file))
    }
}

fn faults(faults: &[Diagnostic]) -> Markup {
    html! { @for fault in faults { p.text {
        // The form's own file is on the page, and any other has to be found.
        @if std::path::Path::new(&fault.file).is_file() {
            span.mono { (printable(&fault.file)) ":" (fault.line) } "\n"
        }
        b { (prose(&fault.message)) } "\n" (prose(&fault.fix))
    } } }
}
