use super::Named;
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
        engine.cancel(&task)?;
        super::show_outcome(context, &engine, &task.id)
    }
}
