use super::Named;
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
        let id = self.task.find(&engine)?.id;
        engine.approve(&id, self.reason)?;
        super::show_outcome(context, &engine, &id)
    }
}
