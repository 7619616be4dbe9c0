//! What holds up the whole queue.

use galley_engine::{DaemonStatus, ProviderPause};
use maud::{Markup, html};

use super::parts::{Tone, notice, prose};
use super::{explanation, forms};
use crate::app::App;
use crate::words;

/// Empty if nothing does.
pub fn all(app: &App, status: &DaemonStatus) -> Markup {
    let is_unserved = status.daemons.is_empty() && status.queued > 0;
    html! {
        @if let Err(fault) = app.configured() {
            (notice("settings", Tone::Bad, html! {
                p {
                    b { "daemon.yaml has an error." }
                    " Until it is fixed, no daemon starts and no task can be queued here."
                }
                p.text { (explanation(&fault.into())) }
            }))
        }
        @if is_unserved {
            (notice("no-daemon", Tone::Caution, html! { p {
                b { "No daemon is running." }
                " Queued tasks wait until you run " code.command { "galley daemon start" } "."
            } }))
        }
        @if status.paused {
            (notice("paused", Tone::Caution, html! {
                p { b { "The queue is paused." } " Running tasks go on, and no other starts." }
                (forms::button("resume", "/queue/resume", "Resume the queue", html! {}))
            }))
        }
        @if let Some(cap) = status.reached_cap() {
            (notice("cap", Tone::Caution, html! { p {
                b { "Today's spending has reached the cap of " (words::dollars(cap)) "." }
                " Work goes on tomorrow, or when you raise " code { "max_daily_cost_usd" }
                " in daemon.yaml."
            } }))
        }
        @for pause in &status.providers { (provider(pause)) }
    }
}

pub fn provider(pause: &ProviderPause) -> Markup {
    let id = format!("provider-{}", pause.provider);
    let label = "Resume, now that it is fixed";
    let content = html! {
        p.text {
            b { (pause.name()) " is paused until " (words::moment(pause.until)) ". " }
            (prose(&pause.reason))
        }
        @if pause.needs_person {
            (forms::button(&format!("resume-{id}"), "/queue/resume", label, html! {}))
        }
    };
    notice(&id, Tone::Caution, content)
}
