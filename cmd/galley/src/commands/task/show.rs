use galley_engine::TaskView;

use super::Named;
use crate::context::{Context, Result};

/// Show where a task stands, why, and what to type next
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    task: Named,
}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        let engine = context.reader()?;
        let task = engine.show(&self.task.find(&engine)?)?;
        context.print(&task, || outcome(&task))
    }
}

pub fn outcome(task: &TaskView) -> String {
    format!("{} {}", task.summary.id, task.summary.status)
}
