use crate::context::{Context, Result};

/// List tasks, with those that need you first
#[derive(Debug, clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        let tasks = context.reader()?.list()?;
        context.print(&tasks, || tasks.iter().map(|task| format!("{} {}\n", task.id, task.status)).collect())
    }
}
