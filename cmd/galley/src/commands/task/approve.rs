use super::Named;
use galley_engine::{Actor, TaskRequest};

use crate::context::{Context, Result};

/// Commit a stopped task's last submission on your own authority
///
/// This overrules reviewers and waives failing checks, and the task's record says so. Forbidden
/// paths, secrets and the limit on changes still hold, and your hooks still run.
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    task: Named,
    /// Why, for the record
    #[arg(long, allow_hyphen_values = true)]
    reason: Option<String>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        let engine = context.engine()?;
        let task = self.task.find(&engine)?;
        let request = TaskRequest::Approve {
            reason: self.reason,
            tree: None,
        };
        engine.handle(request.on(&task), Actor::Terminal)?;
        super::show_outcome(context, &engine, &task.id)
    }
}
