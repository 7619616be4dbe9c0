use galley_contract::{printable, some_of};
use galley_engine::{Actor, Request};
use serde_json::json;

use crate::context::{Context, Result};

/// Let tasks start again, and try paused providers again now
#[derive(Debug, clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        let engine = context.reader()?;
        let was_paused = engine.root().is_paused();
        let pauses = engine.provider_pauses()?;
        let providers: Vec<String> = pauses.into_iter().map(|pause| pause.provider).collect();
        engine.handle(Request::Resume, Actor::Terminal)?;
        let has_daemon = !engine.daemons()?.is_empty();
        context.print(&json!({"paused": false, "providers": providers}), || {
            let mut lifted = Vec::new();
            if was_paused {
                lifted.push("the queue");
            }
            lifted.extend(providers.iter().map(String::as_str));
            let news = match printable(&some_of(lifted, 8)) {
                nothing if nothing.is_empty() => "Nothing was paused.".to_owned(),
                lifted => format!("Resumed {lifted}."),
            };
            if has_daemon {
                news
            } else {
                news + "\nNo daemon is running; start one with `galley daemon start`."
            }
        })
    }
}
