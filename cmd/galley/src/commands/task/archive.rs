use super::Named;
use galley_engine::{Actor, TaskRequest};

use crate::context::{Context, Result};

/// Put a task away
///
/// Its work is saved under refs/galley/ and its worktree removed. The branch and the evidence stay.
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    task: Named,
}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        let engine = context.reader()?;
        let task = self.task.find(&engine)?;
        engine.handle(TaskRequest::Archive.on(&task), Actor::Terminal)?;
        super::show_outcome(context, &engine, &task.id)
    }
}
