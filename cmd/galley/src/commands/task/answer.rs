use galley_engine::{Actor, TaskRequest};

use super::Named;
use crate::context::{Context, Result};

/// Answer the question at which a task stopped
///
/// The executor goes on with the same attempt, and every reviewer is shown the question with your
/// answer. If there are several questions, answer them all in one text.
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    task: Named,
    /// Your answer, in your own words or as the number of an option
    #[arg(allow_hyphen_values = true)]
    text: String,
}

impl Args {
    pub fn run(self, context: &Context) -> Result {
        let engine = context.engine()?;
        let task = self.task.find(&engine)?;
        let request = TaskRequest::Answer { text: self.text };
        engine.handle(request.on(&task), Actor::Terminal)?;
        super::show_outcome(context, &engine, &task.id)
    }
}
