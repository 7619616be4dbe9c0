use galley_engine::{Actor, Requeue, TaskRequest};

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
        let task = self.task.find(&engine)?;
        let request = TaskRequest::Requeue(Requeue {
            reason: self.reason,
            revision_request: self.revision_request,
            update: self.update,
        });
        let id = engine
            .handle(request.on(&task), Actor::Terminal)?
            .into_task()?;
        super::show_outcome(context, &engine, &id)
    }
}
