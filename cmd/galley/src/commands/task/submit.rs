use galley_engine::{Actor, TaskRequest};

use super::Named;
use crate::context::{Context, Result};

/// Queue the files in a stopped task's worktree for checks and review
///
/// No executor runs. The files are taken as they are on disk, whether or not you committed them. If
/// they are sent back, the task stops again for you.
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    task: Named,
    /// The commit message, in place of the task's or the executor's
    #[arg(short, long, allow_hyphen_values = true)]
    message: Option<String>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        let engine = context.engine()?;
        let task = self.task.find(&engine)?;
        let request = TaskRequest::Submit {
            commit_message: self.message,
        };
        engine.handle(request.on(&task), Actor::Terminal)?;
        super::show_outcome(context, &engine, &task.id)
    }
}
