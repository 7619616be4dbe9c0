use super::Named;
use galley_engine::{Actor, TaskRequest};

use crate::context::{Context, Result};

/// Stop a queued or running task
///
/// Its processes are ended and its work is saved, so a requeue goes on from there.
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    task: Named,
}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        let engine = context.reader()?;
        let task = self.task.find(&engine)?;
        engine.handle(TaskRequest::Cancel.on(&task), Actor::Terminal)?;
        super::show_outcome(context, &engine, &task.id)
    }
}
