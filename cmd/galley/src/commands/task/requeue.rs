use galley_engine::Requeue;

use super::Named;
use crate::context::{Context, Result};

/// Go on from a task's saved work, with a new loop budget
///
/// The task file is read again, so edit it first if it needs to change. With nothing new asked for,
/// the task picks up at the step where it stopped, and no finished agent run is repeated.
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    task: Named,
    /// Why, for the task's history
    #[arg(long, allow_hyphen_values = true)]
    reason: Option<String>,
    /// Something for the executor to do, which the supervisor then checks like a criterion
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    revision_request: Option<String>,
    /// Merge the base branch in first; the executor is called only if there are conflicts or a
    /// request
    #[arg(long)]
    update: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        let engine = context.engine()?;
        let mut how = Requeue::default();
        (how.reason, how.revision_request, how.update) =
            (self.reason, self.revision_request, self.update);
        let id = engine.requeue(&self.task.find(&engine)?, how)?;
        super::show_outcome(context, &engine, &id)
    }
}
