use serde_json::json;

use galley_engine::{Actor, Request};

use crate::context::{Context, Result};

/// Start no more tasks until `resume`; those that are running go on
#[derive(Debug, clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        let engine = context.reader()?.created()?;
        engine.handle(Request::Pause, Actor::Terminal)?;
        context.print(&json!({"paused": true}), || {
            "Paused. Running tasks go on, and no other starts until `galley daemon resume`."
                .to_owned()
        })
    }
}
