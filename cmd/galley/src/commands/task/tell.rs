use galley_engine::{Actor, TaskRequest};

use super::Named;
use crate::context::{Context, Result};

/// Give an instruction to a queued or running task
///
/// The executor gets it as soon as its present run has ended, with a new loop budget, and the
/// supervisor checks it like a criterion. Nothing is accepted before then.
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    task: Named,
    /// What the executor should do
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// End the agent's run at once, and resume its conversation with the instruction
    #[arg(long)]
    now: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        let engine = context.engine()?;
        let task = self.task.find(&engine)?;
        let request = TaskRequest::Tell {
            text: self.text,
            now: self.now,
        };
        engine.handle(request.on(&task), Actor::Terminal)?;
        super::show_outcome(context, &engine, &task.id)
    }
}
